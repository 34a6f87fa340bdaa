/* What a stored series is and which rows it has. series_read.c reads its values. */
#include <inttypes.h>
#include <string.h>

#include "run/series_tile.h"

static const char *const axis_names[SERIES_AXIS_COUNT] = {"ns",       "cycles",   "instructions",
                                                          "accesses", "launches", "bytes"};
static const char *const kind_names[SERIES_KIND_COUNT] = {"amount", "level", "total"};
static const char *const layout_names[SERIES_LAYOUT_COUNT] = {"scalar", "units", "stacked", "points"};

#define SELECT_SERIES                                                                                                  \
    "SELECT s.id, m.name, nullif(item, 1), axis, s.kind, layout, row_label, absent_is_zero, x_start, x_end, x_shift, " \
    "samples, row_count FROM series s JOIN metrics m ON m.id = s.metric "

const char *series_axis_name(enum series_axis axis)
{
    return axis_names[axis];
}

const char *series_kind_name(enum series_kind kind)
{
    return kind_names[kind];
}

const char *series_layout_name(enum series_layout layout)
{
    return layout_names[layout];
}

static char *column_dup(sqlite3_stmt *select, int column)
{
    const char *text = (const char *)sqlite3_column_text(select, column);
    return text ? g_utf8_make_valid(text, -1) : NULL;
}

/* Gives `count` for a word that is not among the names. */
static int column_choice(sqlite3_stmt *select, int column, const char *const *names, int count)
{
    const char *word = (const char *)sqlite3_column_text(select, column);
    int choice = 0;
    while (choice < count && g_strcmp0(word, names[choice]) != 0)
        choice++;
    return choice;
}

static bool within(int64_t value, int64_t low, int64_t high)
{
    return value >= low && value <= high;
}

static struct series *series_from_row(struct run *run, sqlite3_stmt *select)
{
    struct series *series = g_new0(struct series, 1);
    struct series_spec *spec = &series->spec;
    series->id = sqlite3_column_int64(select, 0);
    spec->metric = column_dup(select, 1);
    spec->item = sqlite3_column_int64(select, 2);
    spec->axis = column_choice(select, 3, axis_names, SERIES_AXIS_COUNT);
    spec->kind = column_choice(select, 4, kind_names, SERIES_KIND_COUNT);
    spec->layout = column_choice(select, 5, layout_names, SERIES_LAYOUT_COUNT);
    spec->row_label = column_dup(select, 6);
    spec->absent_is_zero = sqlite3_column_int(select, 7);
    spec->x_start = sqlite3_column_int64(select, 8);
    series->x_end = sqlite3_column_int64(select, 9);
    series->x_shift = sqlite3_column_int64(select, 10);
    series->samples = sqlite3_column_int64(select, 11);
    int64_t rows = sqlite3_column_int64(select, 12);

    if (!spec->metric || spec->axis == SERIES_AXIS_COUNT || spec->kind == SERIES_KIND_COUNT ||
        spec->layout == SERIES_LAYOUT_COUNT || !within(spec->x_start, -SERIES_MAX_X, SERIES_MAX_X) ||
        !within(series->x_end, spec->x_start, SERIES_MAX_X) || !within(series->x_shift, -SERIES_MAX_X, SERIES_MAX_X) ||
        !within(series->samples, 0, SERIES_MAX_SAMPLES / SERIES_FANOUT) || !within(rows, 0, SERIES_MAX_ROWS)) {
        run_fail(run, "the description of series %" PRId64 " is damaged", series->id);
        series_free(series);
        return NULL;
    }
    series->row_count = (uint32_t)rows;
    spec->x_start += series->x_shift;
    series->x_end += series->x_shift;
    return series;
}

GPtrArray *series_list(struct run *run, struct error *err)
{
    g_autoptr(GPtrArray) list = g_ptr_array_new_with_free_func((GDestroyNotify)series_free);
    sqlite3_stmt *select = run_statement(run, SELECT_SERIES "ORDER BY s.id");
    for (struct series *series; run_step(run, select) && (series = series_from_row(run, select));)
        g_ptr_array_add(list, series);
    return run_ok(run, err) ? g_steal_pointer(&list) : NULL;
}

bool series_is_named(const struct series *series, const char *name)
{
    const char *metric = series->spec.metric;
    return g_ascii_strcasecmp(metric, name) == 0 || (g_str_has_prefix(metric, METRIC_COUNTER_PREFIX) &&
                                                     strcmp(metric + strlen(METRIC_COUNTER_PREFIX), name) == 0);
}

struct series *series_find(const GPtrArray *list, const char *metric)
{
    for (guint i = 0; i < list->len; i++) {
        struct series *series = list->pdata[i];
        if (strcmp(series->spec.metric, metric) == 0)
            return series;
    }
    return NULL;
}

struct series *series_open(struct run *run, int64_t id, struct error *err)
{
    sqlite3_stmt *select = run_statement(run, SELECT_SERIES "WHERE s.id = ?");
    sqlite3_bind_int64(select, 1, id);
    struct series *series = run_step(run, select) ? series_from_row(run, select) : NULL;
    sqlite3_reset(select);
    if (!series && run_ok(run, err))
        error_format(err, "%s: there is no series %" PRId64, run_path(run), id);
    if (series && !series_load_rows(run, series, err))
        g_clear_pointer(&series, series_free);
    return series;
}

static void free_rows(struct series *series)
{
    for (uint32_t row = 0; series->rows && row < series->row_count; row++)
        g_free((char *)series->rows[row].name);
    g_clear_pointer(&series->rows, g_free);
}

bool series_load_rows(struct run *run, struct series *series, struct error *err)
{
    if (series->rows)
        return true;
    sqlite3_stmt *select = run_statement(
        run, "SELECT coalesce(name, ''), position, item FROM series_rows WHERE series = ? ORDER BY number");
    sqlite3_bind_int64(select, 1, series->id);
    series->rows = g_new0(struct series_row, series->row_count + 1);
    uint32_t loaded = 0;
    for (; loaded < series->row_count && run_step(run, select); loaded++) {
        series->rows[loaded] = (struct series_row){.name = column_dup(select, 0),
                                                   .position = sqlite3_column_int64(select, 1),
                                                   .item = sqlite3_column_int64(select, 2)};
    }
    sqlite3_reset(select);
    if (loaded == series->row_count)
        return true;
    free_rows(series);
    return run_ok(run, err) &&
           error_set(err, "%s: the series %s has lost some of its rows", run_path(run), series->spec.metric);
}

void series_free(struct series *series)
{
    if (!series)
        return;
    free_rows(series);
    g_free((char *)series->spec.metric);
    g_free((char *)series->spec.row_label);
    g_free(series);
}

static int compare_positions(const void *a, const void *b, void *context)
{
    const struct series_row *rows = context;
    int64_t first = rows[*(const uint32_t *)a].position;
    int64_t second = rows[*(const uint32_t *)b].position;
    return (first > second) - (first < second);
}

uint32_t *series_row_order(const struct series *series)
{
    uint32_t *order = g_new(uint32_t, series->row_count + 1);
    for (uint32_t row = 0; row < series->row_count; row++)
        order[row] = row;
    g_qsort_with_data(order, (int)series->row_count, sizeof *order, compare_positions, series->rows);
    return order;
}
