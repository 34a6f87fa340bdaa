/* The settings file of MemSysExplorer's DynamoRIO client: lines of key=value. */
#pragma once

#include <limits.h>
#include <stdint.h>

#include "base/error.h"

struct memcount_settings {
    uint64_t line_bytes, window_accesses, threshold;
    uint64_t ignored; /* sizes of buffers and sketches, where memlens is exact */
    bool traces, has_windows, estimates, has_threshold, ignored_flag;
    char trace_stem[PATH_MAX], windows_stem[PATH_MAX];
};

/* With a NULL path, the defaults. */
bool memcount_settings_read(struct memcount_settings *settings, const char *path, struct error *err);
