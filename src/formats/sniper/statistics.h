/* Sniper's numbers, core by core, whichever of its files they came from. They are stored as cpu-sim stores its own. */
#pragma once

#include "formats/importer.h"

#define SNIPER_TOOL "sniper"
constexpr double SNIPER_FS_PER_NS = 1e6;

enum { SNIPER_MAX_CORES = 4096 };

/* A level's names in memlens, in Sniper's results and in its configuration. */
struct sniper_level {
    const char *ours, *theirs, *section;
};

/* Ended by one with no names. */
extern const struct sniper_level sniper_levels[];

item_id sniper_core(struct import *import, int core);

/* Keeps a value under Sniper's own name, as the metric "sniper.NAME". */
void sniper_keep(struct import *import, int core, const char *name, double value);

/* Sets a metric on each core, of a level unless that is NULL, and their sum on the level or the run. NAN is unknown. */
void sniper_set_counts(struct import *import, const char *level, const char *metric, const double *values, int cores);

/* A statistic such as "L2.load-misses": keeps it, and sets what memlens calls it if it has such a name. */
void sniper_add_statistic(struct import *import, const char *name, const double *values, int cores);

/* "l1d" for "L1-D"; NULL for anything but a cache or DRAM. */
const char *sniper_level(const char *object, size_t length);
