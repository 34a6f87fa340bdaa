/*
 * How a series is stored; private to src/run/series*.c.
 *
 * Level 0 has a cell for each sample. A cell of level n + 1 sums up eight of level n, and exists only once all eight
 * do, so nothing stored ever changes: appending adds tiles, and a reader takes the tail from the finer levels.
 *
 * A tile is a zstd frame holding consecutive cells of one level. A cell lists only the rows that were set in it, so a
 * sparse series costs what it holds:
 *
 *   cell   = varint(width in x) varint(entries) entry...
 *   entry  = [JUMP varint(row)] number                        level 0; without a jump, the row after the last one
 *          | [JUMP varint(row)] number number number varint   above: sum, minimum, maximum, unknown samples
 *   number = varint(zigzag(integer - base) * 2) | DOUBLE and eight bytes | UNKNOWN, which also ends the entry
 *
 * The base is 0, but the minimum for a maximum. A running total stores the total in place of the sum, with the row's
 * previous total as its base, and each of its tiles opens with an extra level-0 cell that holds the totals so far.
 */
#pragma once

#include <math.h>
#include <zstd.h>

#include "run/series.h"

enum {
    SERIES_FANOUT_BITS = 3,
    SERIES_FANOUT = 1 << SERIES_FANOUT_BITS,
    SERIES_MAX_LEVELS = 16,
};

/* Far enough from the ends of int64_t that sums and differences of two such x cannot overflow. */
constexpr int64_t SERIES_MAX_X = INT64_C(1) << 60;
constexpr int64_t SERIES_MAX_SAMPLES = INT64_C(1) << (SERIES_FANOUT_BITS * (SERIES_MAX_LEVELS - 1));

/* One row of one cell. */
struct series_entry {
    uint32_t row;
    double value; /* what is stored first: the sample, the sum or the running total */
    struct series_cell cell;
};

/* One row's entries, pooled over several cells. All zeros is the empty pool. */
struct series_pool {
    struct series_cell cell;
    int64_t covered; /* samples that the entries spoke for, known or not */
};

static inline int64_t series_cell_samples(int level)
{
    return INT64_C(1) << (SERIES_FANOUT_BITS * level);
}

/* The cell of one sample; `before` is the previous running total, or zero. */
static inline struct series_cell series_cell_of(double value, double before)
{
    double step = value - before;
    return (struct series_cell){.sum = step, .min = step, .max = step, .count = isnan(value) ? 0 : 1};
}

static inline void series_pool_add(struct series_pool *pool, const struct series_cell *cell, int64_t samples)
{
    pool->covered += samples;
    if (cell->count == 0)
        return;
    if (pool->cell.count == 0) {
        pool->cell = *cell;
        return;
    }
    pool->cell.sum += cell->sum;
    pool->cell.count += cell->count;
    pool->cell.min = cell->min < pool->cell.min ? cell->min : pool->cell.min;
    pool->cell.max = cell->max > pool->cell.max ? cell->max : pool->cell.max;
}

/* Empties a pool that spans `samples`, giving those that no entry spoke for their default. */
static inline struct series_cell series_pool_take(struct series_pool *pool, int64_t samples, bool absent_is_zero)
{
    if (absent_is_zero && pool->covered < samples)
        series_pool_add(pool, &(struct series_cell){.count = (double)(samples - pool->covered)}, 0);
    struct series_cell cell = pool->cell.count == 0 ? series_cell_of(NAN, 0) : pool->cell;
    *pool = (struct series_pool){0};
    return cell;
}

/* The tile of one level that is being filled. */
struct series_tile {
    int level;
    int64_t first_cell, cells;
    int64_t x_begin, x_end;
    double *totals; /* running totals only: by row, as of the last cell */
    uint8_t *bytes;
    size_t size, capacity, full_size;
};

void series_tile_put(struct series_tile *tile, int64_t x_end, const struct series_entry *entries, uint32_t count,
                     uint32_t row_count);

/* Stores the tile, unless it is empty, and starts the next. */
bool series_tile_store(struct series_tile *tile, struct run *run, int64_t series_id, struct error *err);

/* Reads the cells of one level. It is quickest when they are asked for in rising order. */
struct series_cursor {
    struct run *run;
    const struct series *series;
    int level;

    /* The cell last read. */
    int64_t x_begin, x_end;
    struct series_entry *entries;
    uint32_t entry_count;
    double *totals; /* running totals only: by row, at the cell's end */

    ZSTD_DCtx *zstd;
    int64_t next_cell, end_cell;
    uint8_t *bytes;
    const uint8_t *at, *end;
};

void series_cursor_init(struct series_cursor *cursor, struct run *run, const struct series *series, int level);
bool series_cursor_read(struct series_cursor *cursor, int64_t cell, struct error *err);
void series_cursor_clear(struct series_cursor *cursor);
