/*
 * Exact reuse distances of any sequence of lines: how many distinct other lines were touched since a line's last touch.
 * A fully associative LRU cache of N lines hits exactly the touches whose distance is below N.
 *
 * It needs only the allocator, so it also runs inside the profiled program. analysis/reuse_store.h writes the result
 * into a run. Memory is about 14 bytes for each distinct line, if lines lie close together, up to 2^30 of them.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* The distance of a first touch. */
constexpr uint64_t REUSE_COLD = UINT64_MAX;

struct reuse_histogram {
    uint64_t cold;
    uint64_t *counts; /* by distance */
    size_t size;
};

/* Start from {0}; free `counts` when done. */
void reuse_histogram_add(struct reuse_histogram *histogram, uint64_t distance, uint64_t count);

struct reuse;

struct reuse *reuse_new(void);
void reuse_free(struct reuse *reuse);

/* A line is any number but UINT64_MAX, usually an address divided by the line size. Returns the distance. */
uint64_t reuse_touch(struct reuse *reuse, uint64_t line);
/* The same for many lines, and faster. */
void reuse_touch_all(struct reuse *reuse, const uint64_t *lines, size_t count);

/* The distances so far. A caller that knows the distance of touches which change nothing may add them itself. */
struct reuse_histogram *reuse_histogram(struct reuse *reuse);

/* Whether there were too many distinct lines. From then on every touch is cold. */
bool reuse_overflowed(const struct reuse *reuse);
