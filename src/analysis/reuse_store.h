/* Reuse distances in a run: their histogram, and the miss-ratio curve of a fully associative LRU cache. */
#pragma once

#include "analysis/reuse.h"
#include "run/run.h"

/* Gives `item` the distances in powers of two, the miss ratio at those sizes, and both as series over every size. */
bool reuse_store(struct run *run, item_id item, const struct reuse_histogram *histogram, uint64_t line_bytes,
                 struct error *err);
