/*
 * One of MemSysExplorer's profilers, as a translation onto ours: its flags become `record` options, and the finished
 * run becomes the files that it wrote. Nothing here measures or analyses.
 */
#pragma once

#include <glib.h>

#include "record/profiler.h"

struct memsys_job {
    json_t *flags;   /* MemSysExplorer's, parsed */
    char **argv;     /* the program and its arguments; NULL when only extracting */
    char *name;      /* the program's base name, or "unknown" */
    json_t *options; /* for `record` */
    json_t *extras;  /* the tool's own keys in the metadata file */
    struct run *run;
    void *state; /* the tool's own, to g_free */
};

struct memsys_tool {
    const char *name;
    const struct profiler *profiler;
    const char *flags[8]; /* those that it takes beyond the common ones */

    /* Fills `options`. */
    bool (*translate)(struct memsys_job *job, struct error *err);

    /* Writes the raw output of `profiling` from `run`. */
    bool (*write)(struct memsys_job *job, struct error *err);

    /* Optional. Writes what extraction leaves besides the pattern and metadata files. */
    bool (*extract)(struct memsys_job *job, struct error *err);
};

extern const struct memsys_tool memsys_nvbit, memsys_ncu, memsys_dynamorio, memsys_perf, memsys_sniper;

extern const struct profiler gpu_memory_profiler, gpu_counters_profiler, cpu_memory_profiler, cpu_counters_profiler,
    cpu_sim_profiler;

/* The run that sniper's `profiling` leaves beside sim.out. */
#define MEMSYS_SNIPER_RUN "sim.mlens"

/* Adds one value of a `record` option; "" for a flag. */
void memsys_add_option(struct memsys_job *job, const char *name, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Passes a flag on under another name, if it was given. */
void memsys_pass_flag(struct memsys_job *job, const char *flag, const char *option);

/* Replaces the file. */
bool memsys_write_file(const char *path, const GString *text, struct error *err);

/* The first item of this kind and name, or 0. */
item_id memsys_item(struct run *run, const char *kind, const char *name);

json_t *memsys_metadata(const struct memsys_job *job, const struct memsys_tool *tool);
