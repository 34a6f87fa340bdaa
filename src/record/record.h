/* The whole of one `memlens record`: set up, run the program, interpret, tidy. */
#pragma once

#include "record/profiler.h"

/* The options that every profiler takes. */
extern const struct option_spec record_options[];

/* Records `argv`. Returns the finished run, or NULL. `*status` is the exit status for the command either way. */
struct run *record_program(const struct profiler *profiler, json_t *options, char **argv, int *status,
                           struct error *err);
