/*
 * cpu-counters' records. One JSON file names the events: {"family": N, "events": [{"name": "", "problem": ""}]}, with a
 * problem only where an event could not be opened. The other holds entries, each followed by a reading of every event.
 */
#pragma once

#include "cpu/counters/event.h"
#include "record/profiler.h"

#define COUNTER_EVENTS_FILE "counters.json"
#define COUNTER_LOG_FILE "counters.log"

enum { COUNTER_MAX_EVENTS = 256 };

enum counter_entry_type {
    COUNTER_ENTRY_START, /* of one run of the program, where every reading is zero */
    COUNTER_ENTRY_TICK,
    COUNTER_ENTRY_PATH, /* a thread's NVTX path changed */
    COUNTER_ENTRY_PATHS_LOST,
    COUNTER_ENTRY_END,
};

struct counter_entry {
    uint32_t type;
    uint32_t pid, thread, path;
    int64_t monotonic_ns;
};

bool counters_interpret(const struct recording *recording, struct run *run, struct error *err);
