/* The run files of a job's ranks as one run. */
#pragma once

#include "run/run.h"

struct merge_request {
    const char *const *paths; /* ended by NULL */
    const char *output;
    bool overwrite;
    const char *mark; /* the NVTX mark or range to align on; NULL for the wall clock */
};

/* A file that is missing or cannot be read becomes a gap, and the others are merged. Returns the run, committed. */
struct run *merge_runs(const struct merge_request *request, struct error *err);
