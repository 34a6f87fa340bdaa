#include "figure/overview.h"

#include <string.h>

#include "analysis/table.h"
#include "figure/timeline.h"

enum { MAX_SUBPLOTS = 5, MAX_RANKINGS = 3, MAX_ITEMS_IN_TABLE = 200000 };

/* Simulators have dozens of series. These few tell whether a run is bound by memory; the second marks the kind of run.
 */
static const char *const SELECTIONS[][MAX_SUBPLOTS] = {
    {"IPC", "shaderInsn", "averagemflatency", "dramUtil", "WarpDivergenceBreakdown"},
    {"instructions", "l1d.read_misses", "l2.read_misses", "dram.reads", "dram.writes"},
};

static const char *const LEADING_KINDS[] = {"config", "rank",  "imbalance", "level", "kernel", "stall",
                                            "object", "range", "function",  "line",  NULL};
/* These are read in the source view and on the timeline. */
static const char *const UNLISTED_KINDS[] = {"instruction", "span", "mark", NULL};

static bool is_small_enough(struct run *run, const char *kind)
{
    sqlite3_stmt *query = run_statement(run, "SELECT 1 FROM items WHERE kind = ? LIMIT 1 OFFSET ?");
    sqlite3_bind_text(query, 1, kind, -1, SQLITE_TRANSIENT);
    sqlite3_bind_int(query, 2, MAX_ITEMS_IN_TABLE);
    bool more = run_step(run, query);
    sqlite3_reset(query);
    return !more;
}

char **overview_kinds(struct run *run)
{
    g_auto(GStrv) present = table_kinds(run);
    g_autoptr(GStrvBuilder) kinds = g_strv_builder_new();
    for (const char *const *kind = LEADING_KINDS; *kind; kind++)
        if (g_strv_contains((const char *const *)present, *kind))
            g_strv_builder_add(kinds, *kind);
    for (char **kind = present; *kind; kind++)
        if (!g_strv_contains(LEADING_KINDS, *kind) && !g_strv_contains(UNLISTED_KINDS, *kind) &&
            is_small_enough(run, *kind))
            g_strv_builder_add(kinds, *kind);
    return g_strv_builder_end(kinds);
}

bool overview_keeps_order(const char *kind)
{
    static const char *const KINDS[] = {"rank", "process", "thread", "core", "level", "config", NULL};
    return g_strv_contains(KINDS, kind);
}

static int prominence(const struct metric *metric)
{
    return metric->ranks ? 2 : metric->headline;
}

int *overview_columns(const struct table *table)
{
    int *columns = g_new(int, table_width(table) + 1);
    size_t count = 0;
    for (int wanted = 2; wanted >= 0; wanted--)
        for (size_t i = 0; i < table_width(table); i++)
            if (table_column(table, i)->kind != METRIC_LABEL && prominence(table_column(table, i)) == wanted)
                columns[count++] = (int)i;
    columns[count] = -1;
    return columns;
}

static void add_series(json_t *subplots, const char *name)
{
    if (json_array_size(subplots) < MAX_SUBPLOTS)
        json_array_append_new(subplots, json_pack("{ss}", "metric", name));
}

/* Instructions over instructions say nothing. */
static bool counts_its_own_axis(const struct series *series)
{
    const char *dot = strrchr(series->spec.metric, '.');
    return strcmp(dot ? dot + 1 : series->spec.metric, series_axis_name(series->spec.axis)) == 0;
}

/* Drawn as a rate, this series would repeat the other. */
static bool has_rate_twin(struct dataset *dataset, const struct series *series)
{
    g_autofree char *twin = g_strconcat(series->spec.metric, "_per_second", NULL);
    return dataset_find_series(dataset, twin) != NULL;
}

static const char *find_curve(const struct dataset *dataset)
{
    for (guint i = 0; i < dataset->series->len; i++) {
        const struct series_spec *spec = &((const struct series *)g_ptr_array_index(dataset->series, i))->spec;
        if (spec->axis == SERIES_AXIS_BYTES && spec->kind == SERIES_LEVEL)
            return g_ptr_array_index(dataset->series_names, i);
    }
    return NULL;
}

/* The first series of each layout, and then further ones while there is room, all on one axis and in the run's order.
 * A curve over sizes, such as the miss ratio, goes below them. */
static void add_varied_series(struct dataset *dataset, json_t *subplots, enum series_axis axis)
{
    const GPtrArray *all = dataset->series;
    g_autofree bool *chosen = g_new0(bool, all->len);
    bool layout_seen[SERIES_LAYOUT_COUNT] = {0};
    const char *curve = axis == SERIES_AXIS_BYTES ? NULL : find_curve(dataset);
    size_t room = MAX_SUBPLOTS - json_array_size(subplots) - (curve != NULL);
    for (int pass = 0; pass < 2; pass++) {
        for (guint i = 0; i < all->len && room; i++) {
            const struct series *series = g_ptr_array_index(all, i);
            const struct series_spec *spec = &series->spec;
            if (chosen[i] || spec->axis != axis || counts_its_own_axis(series) || has_rate_twin(dataset, series) ||
                (pass == 0 && layout_seen[spec->layout]))
                continue;
            chosen[i] = layout_seen[spec->layout] = true;
            room--;
        }
    }
    for (guint i = 0; i < all->len; i++)
        if (chosen[i])
            add_series(subplots, g_ptr_array_index(dataset->series_names, i));
    if (curve)
        add_series(subplots, curve);
}

static bool add_selection(struct dataset *dataset, json_t *subplots)
{
    for (size_t i = 0; i < G_N_ELEMENTS(SELECTIONS); i++) {
        const struct series *marker = dataset_find_series(dataset, SELECTIONS[i][1]);
        if (!marker || marker->spec.item > RUN_TOTALS)
            continue;
        for (size_t j = 0; j < MAX_SUBPLOTS; j++)
            if (dataset_find_series(dataset, SELECTIONS[i][j]))
                add_series(subplots, SELECTIONS[i][j]);
        return true;
    }
    return false;
}

/* A merged run is for seeing imbalance, so it opens on the series that have a row for each rank. */
static bool add_series_by_rank(struct dataset *dataset, json_t *subplots)
{
    size_t before = json_array_size(subplots);
    for (guint i = 0; i < dataset->series_names->len && json_array_size(subplots) + 1 < MAX_SUBPLOTS; i++)
        if (g_str_has_prefix(g_ptr_array_index(dataset->series_names, i), "by_rank.") &&
            !counts_its_own_axis(g_ptr_array_index(dataset->series, i)))
            add_series(subplots, g_ptr_array_index(dataset->series_names, i));
    return json_array_size(subplots) > before;
}

/* Up to `limit` subplots in all. Kinds whose tables have no metric to rank by appear only if no other does. */
static void add_rankings(struct dataset *dataset, json_t *subplots, size_t limit)
{
    g_auto(GStrv) kinds = overview_kinds(dataset->run);
    size_t before = json_array_size(subplots);
    for (int pass = 0; pass < 2 && json_array_size(subplots) == before; pass++) {
        for (char **kind = kinds; *kind && json_array_size(subplots) < limit; kind++) {
            struct table *table = table_open(dataset->run, *kind);
            g_autofree int *columns = overview_columns(table);
            const struct metric *first = columns[0] < 0 ? NULL : table_column(table, (size_t)columns[0]);
            if (first && (first->ranks || pass > 0))
                json_array_append_new(subplots,
                                      json_pack("{ss ss ss}", "type", "ranking", "by", *kind, "metric", first->name));
            table_close(table);
        }
    }
}

json_t *overview_figure(struct dataset *dataset)
{
    json_t *subplots = json_array();
    const struct series *first = dataset->series->len ? g_ptr_array_index(dataset->series, 0) : NULL;
    const char *unit = first ? series_axis_name(first->spec.axis) : NULL;
    const struct timeline_axis *spans = timeline_find_axis(dataset_timeline(dataset), unit);
    /* One lane of kernels needs no subplot: the strip above the first series shows it. */
    if (spans && (!first || spans->lanes->len > 1 || spans->launches->len < spans->span_count))
        json_array_append_new(subplots, json_pack("{ss}", "type", "spans"));

    if (add_selection(dataset, subplots))
        return json_pack("{so}", "subplots", subplots);
    if (add_series_by_rank(dataset, subplots)) {
        add_rankings(dataset, subplots, json_array_size(subplots) + 1);
    } else if (first) {
        add_varied_series(dataset, subplots, first->spec.axis);
    } else {
        add_rankings(dataset, subplots, json_array_size(subplots) + MAX_RANKINGS);
    }
    return json_pack("{so}", "subplots", subplots);
}
