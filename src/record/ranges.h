/*
 * NVTX records become items: a "range" for all ranges of one name and domain, under it a "span" for each of them, and a
 * "mark" for each mark. A profiler's `interpret` finds these in `recording->ranges`, and adds its own numbers.
 */
#pragma once

#include "record/profiler.h"

struct nvtx_ranges;

struct nvtx_ranges *nvtx_ranges_load(const struct recording *recording, struct run *run, struct error *err);
void nvtx_ranges_free(struct nvtx_ranges *ranges);

/*
 * The range items that enclose work done on a path (nvtx/hooks.h), outermost first and each once. Under --range, only
 * those from the selected one inwards. The array lives as long as `ranges`; `*count` is 0 for an unknown path.
 */
const item_id *nvtx_ranges_on_path(struct nvtx_ranges *ranges, uint32_t pid, uint32_t number, size_t *count);
