/*
 * MemSysExplorer's time series: each thread's accesses in windows of equal length, as protobuf or as the CSV and JSON
 * that its tools print. Its clock ran under instrumentation, so the series run over accesses rather than time.
 */
#pragma once

#include "formats/memsys/memsys.h"

enum window_field { WINDOW_THREAD, WINDOW_READS, WINDOW_WRITES, WINDOW_LINES, WINDOW_TIME, WINDOW_FIELDS };

/* Ended by NULL. */
extern const char *const window_field_names[WINDOW_FIELDS + 1];

struct windows {
    struct import *import;
    GArray *all;
    double sizes[2][MEMSYS_SIZE_COUNT];
};

struct windows windows_new(struct import *import);

/* False unless it has a thread and its counts. A double cannot hold the time exactly, so `exact_us` wins unless it is
 * 0. */
bool windows_add(struct windows *windows, const double *fields, uint64_t exact_us);

void windows_set_metadata(struct run *run, const char *command, double pid, double window_accesses, double line_bytes);

/* Frees the windows. Returns `ok` unless this fails. */
bool windows_store(struct windows *windows, const struct input *in, bool ok, struct error *err);

/* windows_json.c */
bool windows_read_json(struct windows *windows, struct input *in, struct error *err);
