/* Tables and series as one JSON object, written a row at a time. */
#include <inttypes.h>

#include "export/export.h"
#include "report/json_rows.h"

static bool write_table(FILE *out, struct run *run, const char *kind, const struct report_request *request,
                        struct error *err)
{
    struct table *table = table_open(run, kind);
    g_autofree int *columns = report_columns(table, request, err);
    report_write_json(out, json_string(kind));
    fputs(": ", out);
    if (columns)
        json_rows_write(out, table, columns);
    table_close(table);
    return columns;
}

static bool write_tables(FILE *out, struct run *run, const struct report_request *request, struct error *err)
{
    fputs(",\n \"tables\": {", out);
    bool ok = write_table(out, run, request->by ? request->by : "run", request, err);
    g_auto(GStrv) kinds = table_kinds(run);
    for (char **kind = kinds; ok && !request->by && *kind; kind++) {
        fputs(",\n ", out);
        ok = write_table(out, run, *kind, request, err);
    }
    fputc('}', out);
    return ok;
}

static json_t *describe_series(struct run *run, const struct series *series, const uint32_t *order)
{
    const struct series_spec *spec = &series->spec;
    const struct metric *metric = run_metric(run, spec->metric);
    json_t *rows = json_array();
    for (uint32_t i = 0; i < series->row_count; i++)
        json_array_append_new(rows, json_string(series->rows[order[i]].name));
    g_autofree char *name = export_series_name(run, series);
    return json_pack("{ss ss ss* ss* ss ss ss ss* so sI}", "name", name, "metric", spec->metric, "unit",
                     metric ? metric->unit : NULL, "description", metric ? metric->description : NULL, "axis",
                     series_axis_name(spec->axis), "kind", series_kind_name(spec->kind), "layout",
                     series_layout_name(spec->layout), "row_label", spec->row_label, "rows", rows, "x_start",
                     (json_int_t)spec->x_start);
}

static void write_series(FILE *out, struct run *run, const struct series *series)
{
    g_autofree uint32_t *order = series_row_order(series);
    json_auto_t *description = describe_series(run, series, order);
    fputc('{', out);
    json_dumpf(description, out, JSON_EMBED);
    fputs(", \"samples\": [", out);
    struct series_reader *reader = series_reader_new(run, series);
    for (const char *separator = ""; series_reader_next(reader); separator = ",") {
        fprintf(out, "%s\n   [%" PRId64, separator, reader->x_end);
        export_write_values(out, reader->values, order, series->row_count, "null");
        fputc(']', out);
    }
    series_reader_free(reader);
    fputs("]}", out);
}

bool export_json(FILE *out, struct run *run, const struct export_request *request, struct error *err)
{
    g_autofree char *profiler = run_fact(run, "profiler");
    json_auto_t *head =
        json_pack("{ss? sb so}", "profiler", profiler, "complete", run_complete(run), "gaps", report_gaps(run));
    fputc('{', out);
    json_dumpf(head, out, JSON_EMBED);
    if ((request->table.by || !request->table.metrics) && !write_tables(out, run, &request->table, err))
        return false;
    if (!request->table.by) {
        fputs(",\n \"series\": [", out);
        for (guint i = 0; i < request->series->len; i++) {
            fputs(i ? ",\n  " : "\n  ", out);
            write_series(out, run, request->series->pdata[i]);
        }
        fputc(']', out);
    }
    fputs("}\n", out);
    return run_ok(run, err);
}
