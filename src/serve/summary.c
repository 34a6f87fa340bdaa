/* The summary page's data, from the tables that `memlens report` prints. */
#include <string.h>

#include "figure/overview.h"
#include "report/report.h"
#include "serve/describe.h"

static json_t *json_of(struct value value)
{
    if (value.type == VALUE_TEXT)
        return json_string(value.text);
    return value.type == VALUE_UNKNOWN ? json_null() : json_real(value_number(value));
}

struct weighed_row {
    json_t *json;
    double weight;
};

static void clear_row(void *row)
{
    json_decref(((struct weighed_row *)row)->json);
}

static int by_falling_weight(const void *a, const void *b)
{
    double first = ((const struct weighed_row *)a)->weight, second = ((const struct weighed_row *)b)->weight;
    return (first < second) - (first > second);
}

static double weight_of(const struct table *table, const struct value *row, const GArray *columns)
{
    double weight = 0;
    for (guint i = 0; i < columns->len; i++) {
        int column = g_array_index(columns, int, i);
        if (i == 0 || table_column(table, (size_t)column)->ranks)
            weight += fmax(value_number(row[column]), 0);
    }
    return weight;
}

/* The numbers, most telling first, and then the labels that the row's name does not repeat. */
static GArray *choose_columns(const struct table *table)
{
    static const char *const SHOWN_OTHERWISE[] = {"name", "complete", "listing", "color", NULL};
    GArray *columns = g_array_new(FALSE, FALSE, sizeof(int));
    g_autofree int *numbers = overview_columns(table);
    for (const int *column = numbers; *column >= 0; column++)
        g_array_append_val(columns, *column);
    for (int column = 0; column < (int)table_width(table); column++) {
        const struct metric *metric = table_column(table, (size_t)column);
        if (metric->kind == METRIC_LABEL && !g_strv_contains(SHOWN_OTHERWISE, metric->name))
            g_array_append_val(columns, column);
    }
    return columns;
}

static void drop_redundant_totals(const struct table *table, const struct value *row, GArray *columns)
{
    for (guint i = columns->len; i-- > 0;)
        if (report_total_is_redundant(table, row, table_column(table, (size_t)g_array_index(columns, int, i))->name))
            g_array_remove_index(columns, i);
}

static json_t *describe_row(const struct table *table, const struct value *row, const GArray *columns)
{
    json_t *values = json_array();
    for (guint i = 0; i < columns->len; i++)
        json_array_append_new(values, json_of(row[g_array_index(columns, int, i)]));
    int complete = table_find(table, "complete");
    return json_pack("{ss so sb}", "name", row[0].type == VALUE_TEXT ? row[0].text : "", "values", values, "incomplete",
                     complete >= 0 && value_number(row[complete]) == 0);
}

static void keep_heaviest(GArray *rows)
{
    g_array_sort(rows, by_falling_weight);
    g_array_set_size(rows, MIN(rows->len, DESCRIBE_MAX_ROWS));
}

static json_t *describe_table(struct run *run, const char *kind)
{
    struct table *table = table_open(run, kind);
    g_autoptr(GArray) columns = choose_columns(table);
    const struct value *row = table_next(table);
    if (row && strcmp(kind, "run") == 0)
        drop_redundant_totals(table, row, columns);
    g_autoptr(GArray) rows = g_array_new(FALSE, FALSE, sizeof(struct weighed_row));
    g_array_set_clear_func(rows, clear_row);
    json_int_t count = 0;
    double least_kept = -INFINITY;
    for (; row; row = table_next(table), count++) {
        double weight = weight_of(table, row, columns);
        if (weight <= least_kept)
            continue;
        struct weighed_row kept = {describe_row(table, row, columns), weight};
        g_array_append_val(rows, kept);
        if (rows->len == 2 * DESCRIBE_MAX_ROWS) {
            keep_heaviest(rows);
            least_kept = g_array_index(rows, struct weighed_row, DESCRIBE_MAX_ROWS - 1).weight;
        }
    }
    if (!overview_keeps_order(kind) || rows->len > DESCRIBE_MAX_ROWS)
        keep_heaviest(rows);

    json_t *headings = json_array(), *list = json_array();
    for (guint i = 0; i < columns->len; i++) {
        const struct metric *metric = table_column(table, (size_t)g_array_index(columns, int, i));
        json_t *heading = describe_metric(metric);
        json_object_set_new(heading, "label", json_boolean(metric->kind == METRIC_LABEL));
        json_object_set_new(heading, "headline", json_boolean(metric->headline));
        json_array_append_new(headings, heading);
    }
    for (guint i = 0; i < rows->len; i++)
        json_array_append(list, g_array_index(rows, struct weighed_row, i).json);
    table_close(table);
    return json_pack("{ss so so sI}", "by", kind, "columns", headings, "rows", list, "omitted", count - rows->len);
}

json_t *describe_summary(struct dataset *dataset, struct error *err)
{
    struct run *run = dataset->run;
    json_t *tables = json_array();
    g_auto(GStrv) kinds = overview_kinds(run);
    for (char **kind = kinds; *kind; kind++)
        json_array_append_new(tables, describe_table(run, *kind));
    json_t *summary =
        json_pack("{ss so so so so so}", "name", dataset->name, "facts", report_facts(run), "gaps", report_gaps(run),
                  "findings", report_findings(run), "totals", describe_table(run, "run"), "tables", tables);
    return unless_run_failed(run, summary, err);
}
