/* Rows of numbers that pile up by item, for the totals, kernels and ranges that many launches add to. */
#pragma once

#include "gpu/interpret/stream.h"

struct tally;

struct tally *tally_new(size_t width);
void tally_free(struct tally *tally);

/* An item's row, all zero at first. It stays where it is. */
double *tally_row(struct tally *tally, item_id item);

/* NULL if the item has no row. */
const double *tally_find(const struct tally *tally, item_id item);

/* The items that have rows, in the order that they got them. */
size_t tally_count(const struct tally *tally);
item_id tally_item(const struct tally *tally, size_t index);

/* Appends to `items` all that work on an NVTX path counts towards: the totals, `owner` unless it is 0, and the ranges.
 */
void tally_list_targets(const struct gpu_stream *stream, item_id owner, uint32_t path, GArray *items);

/* Adds the first `count` of `values` to the row of each of those. */
void tally_add(struct tally *tally, const struct gpu_stream *stream, item_id owner, uint32_t path, const double *values,
               size_t count);
