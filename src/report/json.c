/* The top level is written by hand, a row at a time, so that a million launches need no more memory than one. */
#include <glib.h>
#include <string.h>

#include "report/json_rows.h"

json_t *report_json_value(struct value value, const char *metric)
{
    if (value.type == VALUE_TEXT)
        return json_string(value.text);
    if (value.type == VALUE_REAL)
        return json_real(value.real);
    return strcmp(metric, "complete") == 0 ? json_boolean(value.integer) : json_integer(value.integer);
}

void report_write_json(FILE *out, json_t *owned)
{
    if (json_dumpf(owned, out, REPORT_JSON_FLAGS) != 0)
        fputs("null", out);
    json_decref(owned);
}

static void write_key(FILE *out, const char *key)
{
    fputs(",\n ", out);
    report_write_json(out, json_string(key));
    fputs(": ", out);
}

static void write_member(FILE *out, const char *key, json_t *owned)
{
    write_key(out, key);
    report_write_json(out, owned);
}

static void write_totals(FILE *out, struct run *run)
{
    struct error unused;
    struct table *table = table_open(run, "run");
    g_autofree int *columns = report_columns(table, &(struct report_request){0}, &unused);
    const struct value *row = table_next(table);
    json_t *totals = row ? json_rows_object(table, row, columns) : json_object();
    table_close(table);

    json_t *counters = json_incref(json_object_get(totals, "counters"));
    json_object_del(totals, "counters");
    json_object_del(totals, "name");
    json_object_del(totals, "complete");
    write_member(out, "totals", totals);
    if (counters)
        write_member(out, "counters", counters);
}

static void write_rows(FILE *out, struct table *table, const char *kind, const int *columns)
{
    g_autofree char *key = report_plural(kind);
    write_key(out, key);
    json_rows_write(out, table, columns);
}

static void write_overview(FILE *out, struct run *run, const char *except)
{
    g_auto(GStrv) kinds = table_kinds(run);
    for (const char *const *kind = report_overview_kinds; *kind; kind++) {
        if (g_strcmp0(*kind, except) == 0 || !g_strv_contains((const char *const *)kinds, *kind))
            continue;
        struct error unused;
        struct table *table = table_open(run, *kind);
        g_autofree int *columns = report_columns(table, &(struct report_request){0}, &unused);
        write_rows(out, table, *kind, columns);
        table_close(table);
    }
}

bool report_json(FILE *out, struct run *run, const struct report_request *request, struct error *err)
{
    struct table *table = table_open(run, request->by ? request->by : "run");
    g_autofree int *columns = report_columns(table, request, err);
    if (columns) {
        g_autofree char *profiler = run_fact(run, "profiler");
        fputs("{\"profiler\": ", out);
        report_write_json(out, profiler ? json_string(profiler) : json_null());
        write_member(out, "complete", json_boolean(run_complete(run)));
        write_member(out, "gaps", report_gaps(run));
        write_member(out, "facts", report_facts(run));
        write_totals(out, run);
        write_overview(out, run, request->by);
        if (request->by)
            write_rows(out, table, request->by, columns);
        write_member(out, "findings", report_findings(run));
        fputs("}\n", out);
    }
    table_close(table);
    return columns && run_ok(run, err);
}
