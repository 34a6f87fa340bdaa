/* What every collector asks of the system on its hot paths. */
#pragma once

#include <stdint.h>
#include <time.h>

/* CLOCK_MONOTONIC, the one clock of all records. */
static inline uint64_t guest_now_ns(void)
{
    enum { NS_PER_SECOND = 1000 * 1000 * 1000 };
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * NS_PER_SECOND + (uint64_t)now.tv_nsec;
}
