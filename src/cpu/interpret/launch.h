/* Starting a program under the translator, for any profiler that is built on it. */
#pragma once

#include "cpu/records.h"
#include "record/profiler.h"

struct cpu_request {
    unsigned features; /* enum cpu_feature, less those set below; counts by block come always */
    unsigned line_shift;
    uint64_t window;
    uint64_t skip, limit; /* in instructions, over all threads and processes; 0 for none */
    const char *consumer; /* one of probes/consumers.c, or NULL */
    const void *settings;
    size_t settings_size;
};

/* A profiler's `check`. */
bool cpu_check(struct error *err);

/* For a profiler's `prepare`: makes the recording run its program under the translator. It honours --range. */
bool cpu_launch(struct recording *recording, const struct cpu_request *request, struct error *err);

/* A profiler's `detach`. Helpers often end just after their program, so it gives those that still run a second. */
bool cpu_await_processes(struct recording *recording);

/* Reads the control file back, as the program left it, without the settings. */
bool cpu_read_control(const char *folder, struct cpu_control *control, struct error *err);
