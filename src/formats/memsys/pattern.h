/* MemSysExplorer's pattern files, memsyspatternconfig_NAME.json, from any run. What is unknown is null. */
#pragma once

#include <glib.h>
#include <jansson.h>

#include "run/run.h"

enum memsys_profiler { MEMSYS_NVBIT, MEMSYS_NCU, MEMSYS_DYNAMORIO, MEMSYS_PERF, MEMSYS_SNIPER, MEMSYS_OTHER };

struct memsys_profiler_names {
    const char *name;       /* on MemSysExplorer's command line */
    const char *experiment; /* its exp_name */
    const char *ours;       /* the profiler that replaces it */
};

extern const struct memsys_profiler_names memsys_profilers[MEMSYS_OTHER + 1];

/*
 * The files' contents, in the manner of the profiler that the run's own replaces: an array with one element for each
 * file. ncu has a file for each launch, and sniper's one file is itself an array. `level` is l1, l2, l3 or dram, or
 * NULL for the first that the run has.
 */
json_t *memsys_patterns(struct run *run, const char *level, struct error *err);

/*
 * Writes them into a folder. A file is named after its kernel (ncu) or else `name`, and a name that is taken gets _1,
 * _2 and so on. Each path written is added to `paths`, if that is not NULL, as a string for the caller to free.
 */
bool memsys_write_patterns(const json_t *patterns, const char *folder, const char *name, GPtrArray *paths,
                           struct error *err);

/* Writes STEM.json, or STEM_1.json and so on if that is taken. The table, which remembers where to go on, may be NULL.
 */
bool memsys_write_json(const json_t *pattern, const char *stem, GHashTable *next_numbers, GPtrArray *paths,
                       struct error *err);
