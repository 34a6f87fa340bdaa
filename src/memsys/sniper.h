/* Sniper's result files, from a simulated or imported run. */
#pragma once

#include <glib.h>

#include "run/run.h"
#include "sim/settings.h"

/* The machine's cores, also those that never ran. */
struct sniper_cores {
    struct run *run;
    unsigned count;
    item_id items[]; /* 0 for a core that never ran */
};

/* The caller frees the result. */
struct sniper_cores *sniper_cores_new(struct run *run);

/* Adds up metrics joined by + and -, such as "reads+writes". `level` is NULL for the core's own. NAN if one was not
 * simulated. */
double sniper_sum(const struct sniper_cores *cores, unsigned core, const char *level, const char *terms);

/* The texts of sim.out, and of memsys_stats.out for a --level or, with NULL, for all. The caller frees them. */
GString *sniper_table(const struct sniper_cores *cores);
GString *sniper_list(const struct sniper_cores *cores, const char *level);

/* Writes sim.stats.sqlite3. */
bool sniper_write_database(const struct sniper_cores *cores, struct sim_settings *settings, const char *path,
                           struct error *err);
