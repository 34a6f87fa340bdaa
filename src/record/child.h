/* Runs the profiled program as a shell would, and stays out of its way. */
#pragma once

#include "record/profiler.h"

/* The statuses that shells and env(1) use. */
enum { EXIT_OWN_FAILURE = 125, EXIT_CANNOT_EXECUTE = 126, EXIT_NOT_FOUND = 127, EXIT_SIGNAL_BASE = 128 };

struct child_result {
    int status; /* as a shell reports it */
    int signal; /* that ended the program, or 0 */
    int64_t wall_ns;
};

/* The file that a shell would run for `name`, or NULL with `*status` set. The caller frees it. */
char *child_find_program(const char *name, int *status, struct error *err);

/* Runs the recording's program to its end. A native run's output is dropped, as the user has seen it once. False, with
 * `result->status` set, if the program never started. */
bool child_run(struct recording *recording, struct child_result *result, struct error *err);
