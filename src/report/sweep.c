#include "report/sweep.h"

#include <string.h>

struct sweep {
    const struct report_request *request;
    enum grid_format format;
    struct grid *grid;
    GHashTable *metrics_found;
};

/* These differ between any two runs, or are too long for a cell. */
static bool is_incidental(const char *key)
{
    return g_regex_match_simple("^(import|start_|clock_|ptx\\.)|^(pid|pattern_file|first_window_utc|config\\.text)$|_"
                                "time_ns$|_dir$|trace_prefix$",
                                key, G_REGEX_RAW, 0);
}

static json_t *facts_of(const char *path, struct error *err)
{
    struct run *run = run_open(path, err);
    json_t *facts = run ? report_facts(run) : NULL;
    run_close(run);
    return facts;
}

/* The keys of the facts that are not the same in every run, as the keys of an object. */
static json_t *differing_facts(const json_t *all)
{
    json_t *differing = json_object();
    for (size_t i = 1; i < json_array_size(all); i++) {
        for (int turn = 0; turn < 2; turn++) {
            const char *key;
            json_t *value;
            json_object_foreach (json_array_get(all, turn ? i : 0), key, value) {
                if (!json_equal(value, json_object_get(json_array_get(all, turn ? 0 : i), key)) &&
                    !json_object_get(differing, key) && !is_incidental(key))
                    json_object_set_new(differing, key, json_true());
            }
        }
    }
    return differing;
}

static bool is_wanted(struct sweep *sweep, const struct table *table, size_t index, const char *column)
{
    const struct metric *metric = table_column(table, index);
    const char *const *named = sweep->request->metrics;
    for (const char *const *name = named; name && *name; name++) {
        bool is_short_name = strcmp(column, metric->name) == 0 && table_find(table, *name) == (int)index;
        if (is_short_name || report_name_covers(*name, column)) {
            g_hash_table_add(sweep->metrics_found, (char *)*name);
            return true;
        }
    }
    return !named && (sweep->format != GRID_TEXT || metric->headline);
}

static void add_cells(struct sweep *sweep, const struct table *table, const struct value *row, const char *group)
{
    for (size_t i = 1; i < table_width(table); i++) {
        const struct metric *metric = table_column(table, i);
        g_autofree char *column = group ? g_strjoin(".", group, metric->name, NULL) : g_strdup(metric->name);
        if (row[i].type != VALUE_UNKNOWN && strcmp(metric->name, "complete") != 0 && is_wanted(sweep, table, i, column))
            grid_set(sweep->grid, column, row[i], metric);
    }
}

static void start_row(struct sweep *sweep, struct run *run, const json_t *facts, json_t *differing)
{
    grid_add_row(sweep->grid);
    grid_set_text(sweep->grid, "run", run_path(run));
    const char *key;
    json_t *unused;
    json_object_foreach (differing, key, unused) {
        const char *value = json_string_value(json_object_get(facts, key));
        grid_set(sweep->grid, key, (struct value){value ? VALUE_TEXT : VALUE_UNKNOWN, .text = value}, NULL);
    }
    grid_set_number(sweep->grid, "complete", run_complete(run), metric_find("complete"));
}

static void add_run(struct sweep *sweep, struct run *run, const json_t *facts, json_t *differing)
{
    const char *by = sweep->request->by;
    struct table *table = table_open(run, by ? by : "run");
    for (const struct value *row; (row = table_next(table));) {
        start_row(sweep, run, facts, differing);
        if (by)
            grid_set(sweep->grid, "name", row[0], table_column(table, 0));
        add_cells(sweep, table, row, NULL);
    }
    table_close(table);
    if (by || grid_row_count(sweep->grid) == 0)
        return;
    table = table_open(run, "level");
    for (const struct value *row; (row = table_next(table));)
        add_cells(sweep, table, row, row[0].type == VALUE_TEXT ? row[0].text : "level");
    table_close(table);
}

static bool fill(struct sweep *sweep, const char *const *paths, struct error *err)
{
    json_auto_t *facts = json_array();
    for (const char *const *path = paths; *path; path++) {
        if (json_array_append_new(facts, facts_of(*path, err)) != 0)
            return false;
    }
    json_auto_t *differing = differing_facts(facts);
    for (size_t i = 0; paths[i]; i++) {
        struct run *run = run_open(paths[i], err);
        if (run)
            add_run(sweep, run, json_array_get(facts, i), differing);
        bool ok = run && run_ok(run, err);
        run_close(run);
        if (!ok)
            return false;
    }
    for (const char *const *name = sweep->request->metrics; name && *name; name++) {
        if (!g_hash_table_contains(sweep->metrics_found, *name))
            return error_set(err, "none of the runs has the metric '%s'; --format csv shows those they have", *name);
    }
    return grid_row_count(sweep->grid) > 0 || error_set(err, "none of the runs has anything by %s", sweep->request->by);
}

bool report_sweep(FILE *out, const char *const *paths, enum grid_format format, const struct report_request *request,
                  struct error *err)
{
    if (request->sort)
        return error_set(err, "--sort applies to one run; several come in the order given");
    g_autoptr(GHashTable) metrics_found = g_hash_table_new(g_str_hash, g_str_equal);
    struct sweep sweep = {request, format, grid_new(), metrics_found};
    bool ok = fill(&sweep, paths, err);
    if (ok) {
        fputs(format == GRID_JSON ? "{\"runs\": " : "", out);
        grid_write(out, sweep.grid, format);
        fputs(format == GRID_JSON ? "}\n" : "", out);
    }
    grid_free(sweep.grid);
    return ok;
}
