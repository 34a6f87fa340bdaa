/* What the report's formats share. */
#include "report/report.h"

#include <glib.h>

#include "base/text.h"

#include "base/spelling.h"

const char *const report_overview_kinds[] = {"config", "level",     "stall",    "core",  "event",
                                             "kernel", "transfer",  "function", "range", "process",
                                             "rank",   "imbalance", "workload", NULL};

bool report_name_covers(const char *name, const char *column)
{
    g_autofree char *members = g_strconcat(name, ".*", NULL);
    return g_pattern_match_simple(name, column) || g_pattern_match_simple(members, column);
}

static bool add_columns(GArray *columns, const struct table *table, const char *name, struct error *err)
{
    guint before = columns->len;
    int exact = table_find(table, name);
    struct spelling spelling = {name};
    for (int i = 0; i < (int)table_width(table); i++) {
        const char *column = table_column(table, i)->name;
        if (exact >= 0 ? i == exact : i > 0 && report_name_covers(name, column))
            g_array_append_val(columns, i);
        spelling_offer(&spelling, column);
    }
    g_autofree char *hint = spelling_hint(&spelling, "");
    return columns->len > before ||
           error_set(err, "no metric '%s' in this table%s; --format csv shows those it has", name, hint);
}

int *report_columns(const struct table *table, const struct report_request *request, struct error *err)
{
    g_autoptr(GArray) columns = g_array_new(FALSE, FALSE, sizeof(int));
    for (int i = 0; i < (request->metrics ? 1 : (int)table_width(table)); i++)
        g_array_append_val(columns, i);
    for (const char *const *name = request->metrics; name && *name; name++)
        if (!add_columns(columns, table, *name, err))
            return NULL;
    g_array_append_val(columns, (int){-1});
    return g_array_steal(columns, NULL);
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

/* The plain totals are global memory's already, and a space that was never used needs no lines. */
bool report_total_is_redundant(const struct table *totals, const struct value *row, const char *name)
{
    int group = metric_group_length(name);
    g_autofree char *requests = g_strdup_printf("%.*srequests", group, name);
    int column = table_find(totals, requests);
    bool has_plain_twin = table_find(totals, table_short_name(name)) != table_find(totals, name);
    return group && (has_plain_twin || (column >= 0 && value_number(row[column]) == 0));
}

size_t report_whole_digits(struct value value, char digits[REPORT_MAX_DIGITS])
{
    const double first_with_exponent = 1e15; /* at the reports' precision */
    if (value.type == VALUE_REAL && !signbit(value.real) && value.real < first_with_exponent &&
        run_is_whole(value.real))
        value = (struct value){VALUE_INT, .integer = (int64_t)value.real};
    if (value.type != VALUE_INT || value.integer < 0)
        return 0;
    return (size_t)(text_put_number(digits, (uint64_t)value.integer, 10) - digits);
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
