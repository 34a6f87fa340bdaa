/*
 * Private to src/merge.
 *
 * Each input becomes an item of kind "rank" that holds its totals. What all ranks have in common (kernels, functions,
 * levels, ranges, lines and sites) is pooled into one item each, so that the tables and the source view show the whole
 * job; the first four are also kept for each rank, as "rank_kernel" and so on. Everything else is copied, labelled with
 * its rank. Ranks are read one at a time, so memory grows with the pooled items and not with the number of ranks.
 */
#pragma once

#include <glib.h>

#include "run/series.h"

struct merge_rank {
    const char *path;
    int64_t number;
    char *host;
    int64_t start_unix_ns, mark_ns; /* MERGE_UNKNOWN where the run has none */
    double clock_error_ns;          /* NAN if the clock was not synchronised */
    int64_t shift_ns;
    item_id item;
};

constexpr int64_t MERGE_UNKNOWN = INT64_MIN;

struct merge_pool;

/* ---- pool.c */

struct merge_pool *merge_pool_new(struct run *out);
void merge_pool_free(struct merge_pool *pool);

/* The pooled item for this key, and in `is_new` whether the caller has to describe it further. */
item_id merge_pool_item(struct merge_pool *pool, const char *kind, item_id parent, const char *name, int64_t position,
                        bool *is_new);
void merge_pool_add(struct merge_pool *pool, item_id item, int64_t metric, double value, int64_t rank);

/* Stores the pooled values, and how unevenly the ranks share them. */
void merge_pool_store(struct merge_pool *pool, int64_t rank_count);

/* ---- copy.c */

/* Failures are kept in the two runs. */
void merge_copy_rank(struct run *out, struct merge_pool *pool, struct run *in, struct merge_rank *rank);

/* ---- overview.c */

/* For each metric that ranks have a series of, adds "by_rank.METRIC" with a row for each rank, on one even grid. */
bool merge_add_overviews(struct run *out, const GArray *ranks, struct error *err);
