/*
 * Reading a range of a series. The levels form a tree, which is walked from the coarsest cells down: a cell that lies
 * inside the range and is no wider than a bin is used as it is, and any other that touches the range gives way to its
 * eight parts. The range's ends are therefore exact, and sparse stretches of an uneven series keep their detail.
 */
#include <string.h>

#include "run/series_tile.h"

/* Takes the cell that a cursor has just read. Returning false ends the walk. */
typedef bool cell_visitor(void *context, const struct series_cursor *cursor);

struct walk {
    int64_t x_from, x_to;
    int64_t widest; /* of the summary cells that may be used; negative for none */
    cell_visitor *visit;
    void *context;
    bool ended;
    struct series_cursor cursors[SERIES_MAX_LEVELS];
};

static bool sample_overlaps(const struct walk *walk, int64_t begin, int64_t end)
{
    if (begin == end)
        return true;
    return (end > walk->x_from || walk->x_from == walk->x_to) && begin < walk->x_to;
}

/* NOLINTNEXTLINE(misc-no-recursion): as deep as there are levels */
static bool walk_cells(struct walk *walk, int level, int64_t first, int64_t end, struct error *err)
{
    struct series_cursor *cursor = &walk->cursors[level];
    for (int64_t cell = first; cell < end && !walk->ended; cell++) {
        if (!series_cursor_read(cursor, cell, err))
            return false;
        int64_t begin_x = cursor->x_begin;
        int64_t end_x = cursor->x_end;
        if (end_x < walk->x_from)
            continue;
        if (begin_x > walk->x_to)
            walk->ended = true;
        else if (level == 0)
            walk->ended = sample_overlaps(walk, begin_x, end_x) && !walk->visit(walk->context, cursor);
        else if (begin_x >= walk->x_from && end_x <= walk->x_to && end_x - begin_x <= walk->widest)
            walk->ended = !walk->visit(walk->context, cursor);
        else if (!walk_cells(walk, level - 1, cell * SERIES_FANOUT, (cell + 1) * SERIES_FANOUT, err))
            return false;
    }
    return true;
}

static bool walk_series(struct run *run, const struct series *series, struct walk *walk, struct error *err)
{
    for (int level = 0; level < SERIES_MAX_LEVELS; level++)
        series_cursor_init(&walk->cursors[level], run, series, level);
    walk->ended = walk->x_from > walk->x_to;
    bool ok = true;
    for (int level = SERIES_MAX_LEVELS - 1; ok && level >= 0; level--) {
        int64_t cells = series->samples / series_cell_samples(level);
        ok = walk_cells(walk, level, cells - cells % SERIES_FANOUT, cells, err);
    }
    for (int level = 0; level < SERIES_MAX_LEVELS; level++)
        series_cursor_clear(&walk->cursors[level]);
    return ok;
}

static void spread_sample(const struct series_cursor *cursor, double *values)
{
    const struct series *series = cursor->series;
    for (uint32_t row = 0; row < series->row_count; row++)
        values[row] = !series->spec.absent_is_zero ? NAN : cursor->totals ? cursor->totals[row] : 0;
    for (uint32_t i = 0; i < cursor->entry_count; i++)
        values[cursor->entries[i].row] = cursor->entries[i].value;
}

struct reader {
    struct series_reader public;
    struct series_cursor cursor;
    int64_t next;
};

struct series_reader *series_reader_new(struct run *run, const struct series *series)
{
    struct reader *reader = g_new0(struct reader, 1);
    reader->public.values = g_new(double, series->row_count + 1);
    series_cursor_init(&reader->cursor, run, series, 0);
    return &reader->public;
}

bool series_reader_next(struct series_reader *reader)
{
    struct reader *self = (struct reader *)reader;
    struct error kept;
    if (self->next == self->cursor.series->samples || !series_cursor_read(&self->cursor, self->next++, &kept))
        return false;
    reader->x_begin = self->cursor.x_begin;
    reader->x_end = self->cursor.x_end;
    spread_sample(&self->cursor, reader->values);
    return true;
}

void series_reader_free(struct series_reader *reader)
{
    series_cursor_clear(&((struct reader *)reader)->cursor);
    g_free(reader->values);
    g_free(reader);
}

struct scan {
    series_visitor *visit;
    void *context;
    double *values;
};

static bool scan_sample(void *context, const struct series_cursor *cursor)
{
    struct scan *scan = context;
    spread_sample(cursor, scan->values);
    return scan->visit(scan->context, cursor->x_begin, cursor->x_end, scan->values);
}

bool series_scan(struct run *run, const struct series *series, int64_t x_from, int64_t x_to, series_visitor *visit,
                 void *context, struct error *err)
{
    g_autofree double *values = g_new(double, series->row_count + 1);
    struct scan scan = {.visit = visit, .context = context, .values = values};
    struct walk walk = {.x_from = x_from, .x_to = x_to, .widest = -1, .visit = scan_sample, .context = &scan};
    return walk_series(run, series, &walk, err);
}

struct binner {
    const struct series *series;
    const int32_t *groups;
    struct series_bins *result;
    uint32_t capacity;

    int64_t x_from;
    double slots_per_x; /* zero when every sample gets a bin of its own */
    int64_t slot;       /* of the open bin, among the equal parts of the range */
    bool is_open;

    struct series_pool *pools; /* the open bin, by result row */
    int64_t *group_sizes;
    double *totals; /* by series row, at the end of the open bin */
};

static inline int64_t group_of(const struct binner *binner, uint32_t row)
{
    return binner->groups ? binner->groups[row] : (int64_t)row;
}

static void close_bin(struct binner *binner)
{
    struct series_bins *result = binner->result;
    size_t first = (size_t)result->bin_count * result->row_count;
    int64_t samples = result->bins[result->bin_count++].samples;
    for (uint32_t row = 0; row < result->row_count; row++) {
        int64_t expected = samples > INT64_MAX / SERIES_MAX_ROWS ? INT64_MAX : samples * binner->group_sizes[row];
        result->cells[first + row] =
            series_pool_take(&binner->pools[row], expected, binner->series->spec.absent_is_zero);
    }
    if (result->totals) {
        for (uint32_t row = 0; row < result->row_count; row++)
            result->totals[first + row] = result->cells[first + row].count > 0 ? 0 : NAN;
        for (uint32_t row = 0; row < binner->series->row_count; row++) {
            if (group_of(binner, row) != SERIES_SKIP_ROW)
                result->totals[first + (size_t)group_of(binner, row)] += binner->totals[row];
        }
    }
    binner->is_open = false;
}

static bool bin_cell(void *context, const struct series_cursor *cursor)
{
    struct binner *binner = context;
    struct series_bins *result = binner->result;
    int64_t slot = binner->slot + 1;
    if (binner->slots_per_x > 0) {
        double place = ceil((double)(cursor->x_end - binner->x_from) * binner->slots_per_x);
        slot = (int64_t)CLAMP(place, 1, binner->capacity);
    }
    if (binner->is_open && slot != binner->slot && result->bin_count + 1 < binner->capacity)
        close_bin(binner);

    struct series_bin *bin = &result->bins[result->bin_count];
    if (!binner->is_open) {
        *bin = (struct series_bin){.x_begin = cursor->x_begin};
        binner->slot = slot;
        binner->is_open = true;
        if (binner->totals)
            memcpy(binner->totals, cursor->totals, binner->series->row_count * sizeof *binner->totals);
    }
    int64_t samples = series_cell_samples(cursor->level);
    bin->x_end = cursor->x_end;
    bin->samples += samples;
    for (const struct series_entry *entry = cursor->entries; entry < cursor->entries + cursor->entry_count; entry++) {
        int64_t group = group_of(binner, entry->row);
        if (group == SERIES_SKIP_ROW)
            continue;
        series_pool_add(&binner->pools[group], &entry->cell, samples);
        if (binner->totals)
            binner->totals[entry->row] = cursor->totals[entry->row];
    }
    /* A long sample, such as a stretch in which nothing was measured, must not take on its short neighbours' values. It
     * has left a slot empty, so there is room for its own bin. */
    if ((double)(cursor->x_end - cursor->x_begin) * binner->slots_per_x >= 2 &&
        result->bin_count + 1 < binner->capacity)
        close_bin(binner);
    return true;
}

static bool count_samples(void *context, const struct series_cursor *cursor)
{
    *(int64_t *)context += series_cell_samples(cursor->level);
    return true;
}

static bool fill_bins(struct run *run, struct binner *binner, struct walk *walk, struct error *err)
{
    const struct series *series = binner->series;
    struct series_bins *result = binner->result;
    size_t cells = (size_t)binner->capacity * result->row_count + 1;
    bool is_total = series->spec.kind == SERIES_TOTAL;
    result->bins = g_new(struct series_bin, binner->capacity);
    result->cells = g_new(struct series_cell, cells);
    result->totals = is_total ? g_new(double, cells) : NULL;
    binner->pools = g_new0(struct series_pool, result->row_count + 1);
    binner->group_sizes = g_new0(int64_t, result->row_count + 1);
    binner->totals = is_total ? g_new(double, series->row_count + 1) : NULL;
    for (uint32_t row = 0; row < series->row_count; row++) {
        if (group_of(binner, row) != SERIES_SKIP_ROW)
            binner->group_sizes[group_of(binner, row)]++;
    }

    walk->visit = bin_cell;
    walk->context = binner;
    bool ok = walk_series(run, series, walk, err);
    if (binner->is_open)
        close_bin(binner);
    g_free(binner->pools);
    g_free(binner->group_sizes);
    g_free(binner->totals);
    return ok;
}

struct series_bins *series_read_bins(struct run *run, const struct series *series, const struct series_query *query,
                                     struct error *err)
{
    int64_t samples = 0;
    struct walk walk = {
        .x_from = query->x_from, .x_to = query->x_to, .widest = INT64_MAX, .visit = count_samples, .context = &samples};
    if (!walk_series(run, series, &walk, err))
        return NULL;

    uint32_t max_bins = MAX(query->max_bins, 1);
    uint32_t rows = query->groups ? query->group_count : series->row_count;
    struct binner binner = {
        .series = series, .groups = query->groups, .capacity = (uint32_t)CLAMP(samples, 1, max_bins)};
    if ((uint64_t)binner.capacity * rows > SERIES_MAX_CELLS) {
        error_format(err, "%s: %u rows by %u bins are too many to read at once", series->spec.metric, rows,
                     binner.capacity);
        return NULL;
    }
    walk.widest = -1;
    if (samples > max_bins) {
        binner.x_from = MAX(query->x_from, series->spec.x_start);
        int64_t range = MAX(MIN(query->x_to, series->x_end) - binner.x_from, 1);
        binner.slots_per_x = (double)max_bins / (double)range;
        walk.widest = range / max_bins;
    }
    binner.result = g_new0(struct series_bins, 1);
    binner.result->row_count = rows;
    if (fill_bins(run, &binner, &walk, err))
        return binner.result;
    series_bins_free(binner.result);
    return NULL;
}

void series_bins_free(struct series_bins *bins)
{
    if (!bins)
        return;
    g_free(bins->bins);
    g_free(bins->cells);
    g_free(bins->totals);
    g_free(bins);
}
