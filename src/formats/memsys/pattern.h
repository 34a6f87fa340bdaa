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

/* The profiler that made the run, or that the run's own replaces. */
enum memsys_profiler memsys_profiler_of(struct run *run);

typedef bool memsys_pattern_visitor(void *context, const json_t *pattern, struct error *err);

/*
 * Visits each file's content, in that profiler's manner: ncu has a file for each launch, and sniper's one file is an
 * array. `level` is l1, l2, l3 or dram, or NULL for the first that the run has.
 */
bool memsys_each_pattern(struct run *run, const char *level, memsys_pattern_visitor *visit, void *context,
                         struct error *err);

json_t *memsys_nvbit_pattern(struct run *run);
