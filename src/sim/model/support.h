/* Everything under sim/model also runs inside the profiled program, where there is no GLib: see cpu/stream.h. */
#pragma once

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define SIM_NEW(type, count) ((type *)sim_allocated(calloc(count, sizeof(type))))
#define SIM_UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define SIM_INLINE static inline __attribute__((always_inline))
constexpr uint64_t SIM_HASH_FACTOR = 0x9e3779b97f4a7c15; /* 2^64 over the golden ratio */

static inline void *sim_allocated(void *memory)
{
    if (!memory)
        __builtin_trap();
    return memory;
}

/* Like realloc, but the new elements are zero. */
static inline void *sim_grown(void *array, size_t count, size_t new_count, size_t element_bytes)
{
    char *grown = sim_allocated(realloc(array, new_count * element_bytes));
    memset(grown + count * element_bytes, 0, (new_count - count) * element_bytes);
    return grown;
}

static inline uint64_t sim_min(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static inline uint64_t sim_max(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}
