/*
 * GPGPU-Sim's files. Each is read by an importer of its own, and they meet only in the run: the PTX is embedded, the
 * line statistics add sites for it, the simulator's stdout adds launches, and the log looks both up. A log that has
 * grown can therefore be read on with nothing but the run at hand.
 */
#pragma once

#include "formats/gpgpusim/log.h"
#include "formats/importer.h"

#define GPGPUSIM_TOOL "gpgpu-sim"
#define GPGPUSIM_TRACK "GPU"

/* ---- code.c */

/* Adds the sites of the one PTX file in the run, unless line statistics have added some already. */
void gpgpusim_add_sites_of_only_ptx(struct import *import);

/* ---- variables.c */

/* `struct gpgpusim_meaning` by lower-case tag, from the variables.txt imported or else AerialVision's own. */
GHashTable *gpgpusim_variables(struct import *import, struct error *err);

/* ---- launches.c */

/* A launch as the simulator's stdout gives it. The last one in a list stands for the kernel that is still running. */
struct gpgpusim_launch {
    int64_t start_cycle, cycles;
    double instructions_before;
};

/* Empty if no stdout was imported. */
GArray *gpgpusim_launches(struct run *run);

/* ---- cflog.c */

struct gpgpusim_cflog;

/* `stored` lists the series that the run holds already. */
struct gpgpusim_cflog *gpgpusim_cflog_new(struct import *import, const GPtrArray *stored, int64_t x_start,
                                          struct error *err);
void gpgpusim_cflog_add(struct gpgpusim_cflog *cflog, int64_t core, const double *pairs, uint32_t count);
bool gpgpusim_cflog_advance(struct gpgpusim_cflog *cflog, int64_t x, struct error *err);
bool gpgpusim_cflog_finish(struct gpgpusim_cflog *cflog, struct error *err); /* and frees it */

/* ---- columns.c: every other tag's series */

struct gpgpusim_columns;

struct gpgpusim_step {
    int64_t x_begin, x_end;
    bool starts_kernel;
    bool is_stored; /* the run's last sample, read again to take up the counters where they were */
    double earlier_instructions;
};

struct gpgpusim_columns *gpgpusim_columns_new(struct import *import, const GPtrArray *stored, struct error *err);
bool gpgpusim_columns_add(struct gpgpusim_columns *columns, const struct gpgpusim_sample *sample,
                          const struct gpgpusim_step *step, struct error *err);
bool gpgpusim_columns_finish(struct gpgpusim_columns *columns, struct error *err); /* and frees them */

/* ---- derived.c */

/* Works out, from the stored series, all that needs the whole log: ratios, totals and the kernels' spans. */
bool gpgpusim_derive(struct import *import, struct error *err);
