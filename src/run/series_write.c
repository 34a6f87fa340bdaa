#include <inttypes.h>
#include <string.h>

#include "run/run_internal.h"
#include "run/series_tile.h"

/* One resolution: the tile being filled and, above level 0, the cell that the finer level is filling. */
struct level {
    struct series_tile tile;
    struct series_pool *pools; /* by row */
    uint32_t *pooled_rows;
    uint32_t pooled_count;
};

struct series_writer {
    struct run *run;
    int64_t id;
    char *metric;
    bool is_total, absent_is_zero;
    int64_t samples, x_start, x_shift;

    uint32_t row_count, row_capacity;
    GArray *new_rows; /* struct series_row: the last rows, not yet stored */
    bool too_many_rows;

    struct series_entry *entries; /* the open sample; then scratch for the cells that it completes */
    uint32_t entry_count;
    uint32_t *entry_of_row; /* trusted only if that entry names the row, so it never needs clearing */

    struct level levels[SERIES_MAX_LEVELS];
    int level_count;
};

static void *grow_zeroed(void *array, size_t old_count, size_t new_count, size_t size)
{
    char *grown = g_realloc_n(array, new_count, size);
    memset(grown + old_count * size, 0, (new_count - old_count) * size);
    return grown;
}

static void grow_level(const struct series_writer *writer, struct level *level, size_t old_rows)
{
    size_t rows = writer->row_capacity;
    if (writer->is_total)
        level->tile.totals = grow_zeroed(level->tile.totals, old_rows, rows, sizeof *level->tile.totals);
    if (level->tile.level > 0) {
        level->pools = grow_zeroed(level->pools, old_rows, rows, sizeof *level->pools);
        level->pooled_rows = g_renew(uint32_t, level->pooled_rows, rows);
    }
}

static void reserve_rows(struct series_writer *writer, uint32_t rows)
{
    size_t old_rows = writer->row_capacity;
    if (rows <= old_rows)
        return;
    writer->row_capacity = MAX(rows, writer->row_capacity * 2);
    writer->entries = g_renew(struct series_entry, writer->entries, writer->row_capacity);
    writer->entry_of_row = grow_zeroed(writer->entry_of_row, old_rows, writer->row_capacity, sizeof(uint32_t));
    for (int i = 0; i < writer->level_count; i++)
        grow_level(writer, &writer->levels[i], old_rows);
}

static struct level *level_at(struct series_writer *writer, int number)
{
    struct level *level = &writer->levels[number];
    if (number == writer->level_count) {
        level->tile = (struct series_tile){.level = number, .x_begin = writer->x_start, .x_end = writer->x_start};
        grow_level(writer, level, 0);
        writer->level_count++;
    }
    return level;
}

static void clear_row(void *row)
{
    g_free((char *)((struct series_row *)row)->name);
}

static struct series_writer *writer_new(struct run *run, int64_t id, const struct series_spec *spec)
{
    struct series_writer *writer = g_new0(struct series_writer, 1);
    writer->run = run;
    writer->id = id;
    writer->metric = g_strdup(spec->metric);
    writer->is_total = spec->kind == SERIES_TOTAL;
    writer->absent_is_zero = spec->absent_is_zero;
    writer->x_start = spec->x_start;
    writer->new_rows = g_array_new(false, false, sizeof(struct series_row));
    g_array_set_clear_func(writer->new_rows, clear_row);
    reserve_rows(writer, 1);
    level_at(writer, 0);
    return writer;
}

static bool check_x(const char *metric, int64_t x, struct error *err)
{
    return (x >= -SERIES_MAX_X && x <= SERIES_MAX_X) ||
           error_set(err, "the series %s has x = %" PRId64 ", which is out of range", metric, x);
}

static int64_t insert_series(struct run *run, const struct series_spec *spec)
{
    int64_t metric = run_metric_id(run, spec->metric);
    sqlite3_stmt *insert =
        run_statement(run, "INSERT INTO series (metric, item, axis, kind, layout, row_label, absent_is_zero, x_start, "
                           "x_end) VALUES (?1, max(?2, 1), ?3, ?4, ?5, ?6, ?7, ?8, ?8)");
    sqlite3_bind_int64(insert, 1, metric);
    sqlite3_bind_int64(insert, 2, spec->item);
    run_bind_text(insert, 3, series_axis_name(spec->axis));
    run_bind_text(insert, 4, series_kind_name(spec->kind));
    run_bind_text(insert, 5, series_layout_name(spec->layout));
    run_bind_text(insert, 6, spec->row_label);
    sqlite3_bind_int(insert, 7, spec->absent_is_zero);
    sqlite3_bind_int64(insert, 8, spec->x_start);
    run_step(run, insert);
    return sqlite3_last_insert_rowid(run_db(run));
}

struct series_writer *series_create(struct run *run, const struct series_spec *spec, struct error *err)
{
    if (!check_x(spec->metric, spec->x_start, err))
        return NULL;
    int64_t id = insert_series(run, spec);
    if (!run_ok(run, err))
        return NULL;

    struct series_writer *writer = writer_new(run, id, spec);
    if (spec->layout == SERIES_SCALAR)
        series_add_row(writer, &(struct series_row){.name = spec->metric});
    return writer;
}

static inline void pool_entries(struct level *level, const struct series_entry *entries, uint32_t count)
{
    int64_t samples = series_cell_samples(level->tile.level - 1);
    for (const struct series_entry *entry = entries; entry < entries + count; entry++) {
        struct series_pool *pool = &level->pools[entry->row];
        if (pool->covered == 0)
            level->pooled_rows[level->pooled_count++] = entry->row;
        series_pool_add(pool, &entry->cell, samples);
    }
}

/* Takes up a level where it stopped, and pools again those of its cells that the next level has yet to sum up. */
static bool resume_level(struct series_writer *writer, const struct series *series, int number, struct error *err)
{
    int64_t cells = series->samples / series_cell_samples(number);
    struct series_tile *tile = &level_at(writer, number)->tile;
    struct level *next = level_at(writer, number + 1);
    struct series_cursor cursor;
    series_cursor_init(&cursor, writer->run, series, number);
    bool ok = true;
    for (int64_t cell = cells - cells % SERIES_FANOUT; ok && cell < cells; cell++) {
        ok = series_cursor_read(&cursor, cell, err);
        if (ok)
            pool_entries(next, cursor.entries, cursor.entry_count);
    }
    ok = ok && series_cursor_read(&cursor, cells - 1, err);
    if (ok) {
        tile->first_cell = cells;
        tile->x_begin = tile->x_end = cursor.x_end - series->x_shift;
        if (writer->is_total)
            memcpy(tile->totals, cursor.totals, series->row_count * sizeof *tile->totals);
    }
    series_cursor_clear(&cursor);
    return ok;
}

struct series_writer *series_append(struct run *run, int64_t id, struct error *err)
{
    struct series *series = series_open(run, id, err);
    if (!series)
        return NULL;
    struct series_spec spec = series->spec;
    spec.x_start -= series->x_shift;
    struct series_writer *writer = writer_new(run, id, &spec);
    writer->samples = series->samples;
    writer->x_shift = series->x_shift;
    writer->row_count = series->row_count;
    reserve_rows(writer, series->row_count);

    bool ok = true;
    for (int level = 0; ok && series_cell_samples(level) <= series->samples; level++)
        ok = resume_level(writer, series, level, err);
    series_free(series);
    if (ok)
        return writer;
    series_abandon(writer);
    return NULL;
}

uint32_t series_add_row(struct series_writer *writer, const struct series_row *row)
{
    if (writer->row_count == SERIES_MAX_ROWS) {
        writer->too_many_rows = true;
        return 0;
    }
    struct series_row copy = *row;
    copy.name = g_strdup(row->name);
    g_array_append_val(writer->new_rows, copy);
    reserve_rows(writer, writer->row_count + 1);
    return writer->row_count++;
}

static inline struct series_entry *open_entry(struct series_writer *writer, uint32_t row)
{
    g_assert(row < writer->row_count);
    uint32_t index = writer->entry_of_row[row];
    if (index < writer->entry_count && writer->entries[index].row == row)
        return &writer->entries[index];
    writer->entry_of_row[row] = writer->entry_count;
    struct series_entry *entry = &writer->entries[writer->entry_count++];
    entry->row = row;
    entry->value = 0;
    return entry;
}

void series_set(struct series_writer *writer, uint32_t row, double value)
{
    open_entry(writer, row)->value = value;
}

void series_add(struct series_writer *writer, uint32_t row, double value)
{
    open_entry(writer, row)->value += value;
}

static void describe_sample(struct series_writer *writer)
{
    const double *totals = writer->levels[0].tile.totals;
    for (struct series_entry *entry = writer->entries; entry < writer->entries + writer->entry_count; entry++) {
        if (isinf(entry->value))
            entry->value = NAN;
        entry->cell = series_cell_of(entry->value, totals ? totals[entry->row] : 0);
    }
}

static void take_pooled_cell(struct series_writer *writer, struct level *level)
{
    const double *totals = writer->levels[0].tile.totals;
    int64_t samples = series_cell_samples(level->tile.level);
    for (uint32_t i = 0; i < level->pooled_count; i++) {
        struct series_entry *entry = &writer->entries[i];
        entry->row = level->pooled_rows[i];
        entry->cell = series_pool_take(&level->pools[entry->row], samples, writer->absent_is_zero);
        entry->value = totals ? totals[entry->row] : entry->cell.sum;
    }
    writer->entry_count = level->pooled_count;
    level->pooled_count = 0;
}

bool series_advance(struct series_writer *writer, int64_t x, struct error *err)
{
    if (writer->too_many_rows)
        return error_set(err, "the series %s has more than %d rows", writer->metric, SERIES_MAX_ROWS);
    if (!check_x(writer->metric, x, err))
        return false;
    x -= writer->x_shift;
    if (x < writer->levels[0].tile.x_end)
        return error_set(err, "the series %s goes back from x = %" PRId64 " to %" PRId64, writer->metric,
                         writer->levels[0].tile.x_end, x);

    describe_sample(writer);
    writer->samples++;
    for (int number = 0;; number++) {
        struct series_tile *tile = &writer->levels[number].tile;
        series_tile_put(tile, x, writer->entries, writer->entry_count, writer->row_count);
        if (tile->size >= tile->full_size && !series_tile_store(tile, writer->run, writer->id, err))
            return false;
        struct level *next = level_at(writer, number + 1);
        pool_entries(next, writer->entries, writer->entry_count);
        if (writer->samples & (series_cell_samples(number + 1) - 1))
            break;
        take_pooled_cell(writer, next);
    }
    writer->entry_count = 0;
    return true;
}

static void insert_rows(struct run *run, int64_t id, uint32_t first, const struct series_row *rows, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++) {
        sqlite3_stmt *insert = run_statement(run, "INSERT INTO series_rows VALUES (?, ?, ?, ?, nullif(?, 0))");
        sqlite3_bind_int64(insert, 1, id);
        sqlite3_bind_int64(insert, 2, first + i);
        run_bind_text(insert, 3, rows[i].name);
        sqlite3_bind_int64(insert, 4, rows[i].position);
        sqlite3_bind_int64(insert, 5, rows[i].item);
        run_step(run, insert);
    }
}

bool series_flush(struct series_writer *writer, struct error *err)
{
    for (int i = 0; i < writer->level_count; i++) {
        if (!series_tile_store(&writer->levels[i].tile, writer->run, writer->id, err))
            return false;
    }
    GArray *rows = writer->new_rows;
    insert_rows(writer->run, writer->id, writer->row_count - rows->len, (struct series_row *)rows->data, rows->len);
    g_array_set_size(rows, 0);
    sqlite3_stmt *update =
        run_statement(writer->run, "UPDATE series SET samples = ?1, x_end = ?2, row_count = ?3, "
                                   "layout = iif(layout = 'scalar' AND ?3 > 1, 'units', layout) WHERE id = ?4");
    sqlite3_bind_int64(update, 1, writer->samples);
    sqlite3_bind_int64(update, 2, writer->levels[0].tile.x_end);
    sqlite3_bind_int64(update, 3, writer->row_count);
    sqlite3_bind_int64(update, 4, writer->id);
    run_step(writer->run, update);
    return run_ok(writer->run, err);
}

bool series_finish(struct series_writer *writer, struct error *err)
{
    bool ok = !writer || series_flush(writer, err);
    series_abandon(writer);
    return ok;
}

void series_abandon(struct series_writer *writer)
{
    if (!writer)
        return;
    for (struct level *level = writer->levels; level < writer->levels + writer->level_count; level++) {
        g_free(level->tile.totals);
        g_free(level->tile.bytes);
        g_free(level->pools);
        g_free(level->pooled_rows);
    }
    g_array_unref(writer->new_rows);
    g_free(writer->entries);
    g_free(writer->entry_of_row);
    g_free(writer->metric);
    g_free(writer);
}

bool series_create_all(struct run *run, const struct series_spec *specs, struct series_writer **writers, int count,
                       struct error *err)
{
    for (int i = 0; i < count; i++)
        writers[i] = i == 0 || writers[i - 1] ? series_create(run, &specs[i], err) : NULL;
    return writers[count - 1];
}

bool series_finish_all(struct series_writer **writers, int count, bool ok, struct error *err)
{
    struct error later;
    for (int i = 0; i < count; i++)
        ok = series_finish(writers[i], ok ? err : &later) && ok;
    return ok;
}

void series_copy(struct run *run, struct run *from, const struct series *series, int64_t item, int64_t shift)
{
    struct series_spec spec = series->spec;
    spec.item = item;
    spec.x_start -= series->x_shift;
    int64_t id = insert_series(run, &spec);
    sqlite3_stmt *update =
        run_statement(run, "UPDATE series SET (samples, x_end, row_count, x_shift) = (?, ?, ?, ?) WHERE id = ?");
    sqlite3_bind_int64(update, 1, series->samples);
    sqlite3_bind_int64(update, 2, series->x_end - series->x_shift);
    sqlite3_bind_int64(update, 3, series->row_count);
    sqlite3_bind_int64(update, 4, series->x_shift + shift);
    sqlite3_bind_int64(update, 5, id);
    run_step(run, update);
    insert_rows(run, id, 0, series->rows, series->row_count);

    sqlite3_stmt *tiles = run_statement(
        from, "SELECT series, level, first_cell, cells, x_begin, data FROM series_tiles WHERE series = ?");
    sqlite3_bind_int64(tiles, 1, series->id);
    while (run_step(from, tiles)) {
        sqlite3_stmt *insert = run_statement(run, "INSERT OR IGNORE INTO series_tiles VALUES (?, ?, ?, ?, ?, ?)");
        sqlite3_bind_int64(insert, 1, id);
        for (int column = 1; column < sqlite3_column_count(tiles); column++)
            sqlite3_bind_value(insert, column + 1, sqlite3_column_value(tiles, column));
        run_step(run, insert);
    }
}

void series_delete(struct run *run, int64_t id)
{
    static const char *const deletions[] = {"DELETE FROM series_tiles WHERE series = ?",
                                            "DELETE FROM series_rows WHERE series = ?",
                                            "DELETE FROM series WHERE id = ?"};
    for (size_t i = 0; i < G_N_ELEMENTS(deletions); i++) {
        sqlite3_stmt *deletion = run_statement(run, deletions[i]);
        sqlite3_bind_int64(deletion, 1, id);
        run_step(run, deletion);
    }
}
