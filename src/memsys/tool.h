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
    struct run *run;
    void *state;              /* the tool's own, to g_free */
    json_t *protobuf_outputs; /* dynamorio's files, for the metadata */
};

struct memsys_tool {
    const char *name;
    const struct profiler *profiler;
    const char *flags[8]; /* those that it takes beyond the common ones */
    const char *source;   /* the flag that names what `extract_metrics` reads */
    const char *format;   /* the importer of its report, if the program's output may hide that from detection */

    /* Fills `options`. */
    bool (*translate)(struct memsys_job *job, struct error *err);

    /* Writes the raw output of `profiling` from `run`. */
    bool (*write)(struct memsys_job *job, struct error *err);

    /* The rest is optional. The run that `profiling` left among its results, if they are still that run's. */
    struct run *(*open_own_run)(const struct memsys_job *job);

    /* Writes what extraction leaves besides the pattern files. */
    bool (*extract)(struct memsys_job *job, struct error *err);

    /* Adds the tool's own keys to the metadata. */
    void (*describe)(const struct memsys_job *job, json_t *metadata);
};

extern const struct memsys_tool memsys_nvbit, memsys_ncu, memsys_dynamorio, memsys_perf, memsys_sniper;

extern const struct profiler gpu_memory_profiler, gpu_counters_profiler, cpu_memory_profiler, cpu_counters_profiler,
    cpu_sim_profiler;

/* Adds one value of a `record` option; "" for a flag. */
void memsys_add_option(struct memsys_job *job, const char *name, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Passes a flag on under another name, if it was given. */
void memsys_pass_flag(struct memsys_job *job, const char *flag, const char *option);

/* Adds a line for each of the run's gaps, which the importers read back. */
void memsys_add_gaps(GString *text, struct run *run);

json_t *memsys_metadata(const struct memsys_job *job, const struct memsys_tool *tool);
