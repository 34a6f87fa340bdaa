/* What the report's formats share. */
#include "report/report.h"

#include <glib.h>

const char *const report_overview_kinds[] = {"config", "level",     "stall",    "core",  "event",
                                             "kernel", "transfer",  "function", "range", "process",
                                             "rank",   "imbalance", "workload", NULL};

int *report_columns(const struct table *table, const struct report_request *request, struct error *err)
{
    size_t count = request->metrics ? 1 + g_strv_length((char **)request->metrics) : table_width(table);
    g_autofree int *columns = g_new(int, count + 1);
    for (size_t i = 0; i < count; i++) {
        columns[i] = request->metrics && i > 0 ? table_find(table, request->metrics[i - 1]) : (int)i;
        if (request->metrics && columns[i] < 0) {
            error_format(err, "no metric '%s' in this table; --format csv shows those it has", request->metrics[i - 1]);
            return NULL;
        }
    }
    columns[count] = -1;
    return g_steal_pointer(&columns);
}

bool report_has_kind(struct run *run, const char *kind, struct error *err)
{
    g_auto(GStrv) kinds = table_kinds(run);
    if (!kind || strcmp(kind, "run") == 0 || g_strv_contains((const char *const *)kinds, kind))
        return true;
    g_autofree char *list = g_strjoinv(", ", kinds);
    return run_ok(run, err) && error_set(err, "%s has nothing by %s%s; --by takes run%s%s", run_path(run), kind,
                                         strcmp(kind, "line") == 0 ? " (build the program with -g or -lineinfo)" : "",
                                         *list ? ", " : "", list);
}

char *report_plural(const char *kind)
{
    if (g_str_has_suffix(kind, "y"))
        return g_strdup_printf("%.*sies", (int)strlen(kind) - 1, kind);
    return g_strconcat(kind, g_str_has_suffix(kind, "s") || g_str_has_suffix(kind, "ch") ? "es" : "s", NULL);
}

static json_t *column_string(sqlite3_stmt *query, int column)
{
    const char *text = (const char *)sqlite3_column_text(query, column);
    g_autofree char *valid = g_utf8_make_valid(text ? text : "", -1);
    return json_string(valid);
}

json_t *report_gaps(struct run *run)
{
    json_t *gaps = json_array();
    sqlite3_stmt *query = run_statement(
        run, "SELECT g.reason, total(g.count), count(DISTINCT nullif(g.item, 1)), iif(i.id = 1, NULL, "
             "iif(i.kind = 'instruction' OR i.name IS NULL, p.name, i.name)), min(g.rowid) FROM gaps g "
             "LEFT JOIN items i ON i.id = g.item LEFT JOIN items p ON p.id = i.parent GROUP BY g.reason ORDER BY 5");
    while (run_step(run, query)) {
        json_t *gap = json_pack("{so}", "reason", column_string(query, 0));
        if (sqlite3_column_int64(query, 1))
            json_object_set_new(gap, "count", json_integer(sqlite3_column_int64(query, 1)));
        if (sqlite3_column_type(query, 3) != SQLITE_NULL) {
            json_object_set_new(gap, "places", json_integer(sqlite3_column_int64(query, 2)));
            json_object_set_new(gap, "first", column_string(query, 3));
        }
        json_array_append_new(gaps, gap);
    }
    return gaps;
}

json_t *report_findings(struct run *run)
{
    json_t *findings = json_array();
    sqlite3_stmt *query = run_statement(run, "SELECT text, weight FROM findings ORDER BY weight DESC, rowid");
    while (run_step(run, query))
        json_array_append_new(
            findings, json_pack("{so sf}", "text", column_string(query, 0), "weight", sqlite3_column_double(query, 1)));
    return findings;
}

json_t *report_facts(struct run *run)
{
    json_t *facts = json_object();
    sqlite3_stmt *query = run_statement(run, "SELECT key, value FROM facts WHERE key NOT NULL AND value NOT NULL");
    while (run_step(run, query))
        json_object_set_new(facts, (const char *)sqlite3_column_text(query, 0),
                            json_string((const char *)sqlite3_column_text(query, 1)));
    return facts;
}
