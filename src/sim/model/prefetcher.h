/*
 * A stride prefetcher. It follows a few flows of lines, each the nearest within a page of the line before, and once a
 * flow has made the same step twice it keeps a fixed number of steps ahead of it.
 */
#pragma once

#include "sim/model/parameters.h"

struct prefetcher;

/* free it. */
struct prefetcher *prefetcher_new(const struct sim_prefetch_config *config, unsigned line_shift);

/* Learns from a wanted line. Writes the lines to fetch, at most SIM_MAX_PREFETCH_DEGREE, and returns their number. */
unsigned prefetcher_train(struct prefetcher *prefetcher, uint64_t line, uint64_t *lines);
