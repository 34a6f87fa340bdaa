/*
 * How the NVTX injector has the command read the counters at the moment that a thread enters or leaves a range: a
 * file in the records folder that both map. The program needs no counters of its own, which would compete for the PMU.
 */
#pragma once

#include <semaphore.h>
#include <stdint.h>

#define COUNTER_GATE_FILE "counters.gate"

struct counter_gate {
    sem_t vacant; /* one request at a time, over all processes */
    sem_t asked, answered;
    uint32_t pid, thread, path;
    int32_t cpu;             /* where the thread that asks is running */
    _Atomic uint32_t closed; /* by the command at the end, or by a thread that waited in vain */
};
