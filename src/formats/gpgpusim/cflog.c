/* CFLog lines, `CFLog<core>: line weight ...`, as three series: by core, by PTX line and by source line. */
#include <inttypes.h>
#include <math.h>

#include "formats/gpgpusim/gpgpusim.h"

enum { BY_CORE, BY_PTX_LINE, BY_SOURCE_LINE, VIEW_COUNT };
enum { MAX_PTX_LINE = 1 << 23 };

static const struct {
    const char *metric, *row_label;
} view_names[VIEW_COUNT] = {{"CFLOG_core", "core"}, {"CFLOG", "PTX line"}, {"CFLOG_source", "source line"}};

struct view {
    struct series_writer *writer;
    GHashTable *rows; /* by position; row numbers from 1 */
};

/* A PTX line's row in both views, from 1; 0 before its first use, and the second while no line has a source. */
struct line_rows {
    uint32_t ptx, source;
};

struct gpgpusim_cflog {
    struct import *import;
    struct view views[VIEW_COUNT];
    GArray *lines;     /* struct line_rows, by PTX line */
    GHashTable *sites; /* items by PTX line */
    char *ptx_file;
    int64_t strays;
};

/* The log does not name the PTX file, so its lines lead to sites only if these all belong to one. */
static bool find_sites(struct gpgpusim_cflog *cflog)
{
    struct run *run = cflog->import->run;
    sqlite3_stmt *query =
        run_statement(run, "SELECT min(value) FROM item_values WHERE metric = (SELECT id FROM metrics "
                           "WHERE name = 'ptx_file') HAVING min(value) = max(value)");
    if (run_step(run, query))
        cflog->ptx_file = g_strdup((const char *)sqlite3_column_text(query, 0));
    sqlite3_reset(query);
    bool has_source = false;
    query = run_statement(run, "SELECT position, item, line FROM sites");
    while (cflog->ptx_file && run_step(run, query)) {
        g_hash_table_insert(cflog->sites, GSIZE_TO_POINTER(sqlite3_column_int64(query, 0)),
                            GSIZE_TO_POINTER(sqlite3_column_int64(query, 1)));
        has_source |= sqlite3_column_int(query, 2) > 0;
    }
    return has_source;
}

static bool open_view(struct gpgpusim_cflog *cflog, int number, const GPtrArray *stored, int64_t x_start,
                      struct error *err)
{
    struct run *run = cflog->import->run;
    struct view *view = &cflog->views[number];
    view->rows = g_hash_table_new(NULL, NULL);
    struct series *series = series_find(stored, view_names[number].metric);
    if (series && !series_load_rows(run, series, err))
        return false;
    for (uint32_t row = 0; series && row < series->row_count; row++)
        g_hash_table_insert(view->rows, GSIZE_TO_POINTER(series->rows[row].position), GUINT_TO_POINTER(row + 1));
    struct series_spec spec = {.metric = view_names[number].metric,
                               .axis = SERIES_AXIS_CYCLES,
                               .kind = SERIES_AMOUNT,
                               .layout = SERIES_UNITS,
                               .row_label = view_names[number].row_label,
                               .absent_is_zero = true,
                               .x_start = x_start};
    view->writer = series ? series_append(run, series->id, err) : series_create(run, &spec, err);
    return view->writer;
}

struct gpgpusim_cflog *gpgpusim_cflog_new(struct import *import, const GPtrArray *stored, int64_t x_start,
                                          struct error *err)
{
    struct gpgpusim_cflog *cflog = g_new0(struct gpgpusim_cflog, 1);
    cflog->import = import;
    cflog->lines = g_array_new(false, true, sizeof(struct line_rows));
    cflog->sites = g_hash_table_new(NULL, NULL);
    int view_count = find_sites(cflog) ? VIEW_COUNT : BY_SOURCE_LINE;
    for (int view = 0; view < view_count; view++) {
        if (!open_view(cflog, view, stored, x_start, err)) {
            gpgpusim_cflog_finish(cflog, &(struct error){""});
            return NULL;
        }
    }
    return cflog;
}

/* Takes the name. */
static uint32_t row_at(struct view *view, int64_t position, item_id item, char *name)
{
    uint32_t row = GPOINTER_TO_UINT(g_hash_table_lookup(view->rows, GSIZE_TO_POINTER(position)));
    if (!row) {
        row = 1 + series_add_row(view->writer, &(struct series_row){name, position, item});
        g_hash_table_insert(view->rows, GSIZE_TO_POINTER(position), GUINT_TO_POINTER(row));
    }
    g_free(name);
    return row;
}

static struct line_rows add_line(struct gpgpusim_cflog *cflog, uint32_t line)
{
    struct run *run = cflog->import->run;
    item_id site = (item_id)GPOINTER_TO_SIZE(g_hash_table_lookup(cflog->sites, GUINT_TO_POINTER(line)));
    char *name = cflog->ptx_file ? g_strdup_printf("%s:%u", cflog->ptx_file, line) : g_strdup_printf("%u", line);
    struct line_rows rows = {.ptx = row_at(&cflog->views[BY_PTX_LINE], line, site, name)};
    struct view *by_source = &cflog->views[BY_SOURCE_LINE];
    if (!by_source->writer)
        return rows;
    sqlite3_stmt *query = run_statement(run, "SELECT (file << 32) + line, path || ':' || line "
                                             "FROM sites JOIN files ON id = file WHERE item = ?");
    sqlite3_bind_int64(query, 1, site);
    if (run_step(run, query))
        rows.source = row_at(by_source, sqlite3_column_int64(query, 0), site,
                             g_strdup((const char *)sqlite3_column_text(query, 1)));
    else
        rows.source = row_at(by_source, 0, 0, g_strdup("(no line)"));
    sqlite3_reset(query);
    return rows;
}

void gpgpusim_cflog_add(struct gpgpusim_cflog *cflog, int64_t core, const double *pairs, uint32_t count)
{
    double total = 0;
    for (uint32_t i = 0; i + 1 < count; i += 2) {
        double weight = pairs[i + 1];
        total += weight;
        bool is_line = pairs[i] >= 0 && pairs[i] < MAX_PTX_LINE;
        cflog->strays += !is_line;
        if (weight == 0 || !is_line)
            continue;
        uint32_t line = (uint32_t)pairs[i];
        if (line >= cflog->lines->len)
            g_array_set_size(cflog->lines, line + 1);
        struct line_rows *rows = &g_array_index(cflog->lines, struct line_rows, line);
        if (!rows->ptx)
            *rows = add_line(cflog, line);
        series_add(cflog->views[BY_PTX_LINE].writer, rows->ptx - 1, weight);
        if (rows->source)
            series_add(cflog->views[BY_SOURCE_LINE].writer, rows->source - 1, weight);
    }
    struct view *by_core = &cflog->views[BY_CORE];
    uint32_t row = GPOINTER_TO_UINT(g_hash_table_lookup(by_core->rows, GSIZE_TO_POINTER(core)));
    if (!row)
        row = row_at(by_core, core, 0, g_strdup_printf("%" PRId64, core));
    series_add(by_core->writer, row - 1, total);
}

bool gpgpusim_cflog_advance(struct gpgpusim_cflog *cflog, int64_t x, struct error *err)
{
    for (struct view *view = cflog->views; view < cflog->views + VIEW_COUNT; view++) {
        if (view->writer && !series_advance(view->writer, x, err))
            return false;
    }
    return true;
}

bool gpgpusim_cflog_finish(struct gpgpusim_cflog *cflog, struct error *err)
{
    if (!cflog)
        return true;
    if (cflog->strays > 0)
        run_add_gap(cflog->import->run, RUN_TOTALS, cflog->strays, "CFLOG entries whose PTX line is out of range");
    bool ok = true;
    for (struct view *view = cflog->views; view < cflog->views + VIEW_COUNT; view++) {
        ok = series_finish(view->writer, err) && ok;
        g_clear_pointer(&view->rows, g_hash_table_unref);
    }
    g_array_unref(cflog->lines);
    g_hash_table_unref(cflog->sites);
    g_free(cflog->ptx_file);
    g_free(cflog);
    return ok;
}
