/* The counts of one `perf stat` command, of which a file may hold several. */
#pragma once

#include "formats/importer.h"
#include "formats/perf/line.h"

struct perf_block {
    struct import *import;
    int number;   /* from 1 */
    bool is_main; /* the run's totals, levels and series are this block's */
    char *command;
    double runs, elapsed_s, elapsed_error_s, user_s, system_s;

    GPtrArray *events;
    GHashTable *events_by_name;
    double time_s;     /* of the open interval */
    int64_t x_begin;   /* where it began, in ns */
    uint64_t interval; /* its number */
    size_t cell_count, count_count;
};

struct perf_block *perf_block_new(struct import *import, int number, bool is_main);

/* Whether a count belongs to a further command: time has gone back or, if `by_repeat`, the first event is here again.
 */
bool perf_block_is_over(const struct perf_block *block, const struct perf_count *count, bool by_repeat);

bool perf_block_add(struct perf_block *block, const struct perf_count *count, struct error *err);

/* Stores the block and frees it. With `as_item` it also becomes a row of kind "block". */
bool perf_block_finish(struct perf_block *block, bool as_item, struct error *err);
