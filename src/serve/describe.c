#include "serve/describe.h"

#include <string.h>

#include "analysis/table.h"
#include "figure/code_page.h"
#include "figure/overview.h"
#include "figure/timeline.h"

json_t *json_text(const char *text)
{
    g_autofree char *valid = g_utf8_make_valid(text ? text : "", -1);
    return json_string(valid);
}

json_t *describe_metric(const struct metric *metric)
{
    return json_pack("{so so so}", "name", json_text(metric->name), "unit", json_text(metric->unit), "meaning",
                     json_text(metric->description));
}

json_t *unless_run_failed(struct run *run, json_t *json, struct error *err)
{
    if (run_ok(run, err))
        return json;
    json_decref(json);
    return NULL;
}

static json_t *describe_series(struct dataset *dataset, guint index)
{
    const struct series *series = g_ptr_array_index(dataset->series, index);
    json_t *entry = describe_metric(dataset_series_metric(dataset, series));
    json_object_update_new(entry, json_pack("{ss ss si so ss}", "name", g_ptr_array_index(dataset->series_names, index),
                                            "layout", series_layout_name(series->spec.layout), "rows",
                                            series->row_count, "row_label", json_text(series->spec.row_label), "axis",
                                            series_axis_name(series->spec.axis)));
    return entry;
}

static void add_table_metrics(struct run *run, const char *kind, json_t *list)
{
    struct table *table = table_open(run, kind);
    g_autofree int *columns = overview_columns(table);
    for (const int *column = columns; *column >= 0; column++) {
        json_t *metric = describe_metric(table_column(table, (size_t)*column));
        size_t at = 0;
        while (at < json_array_size(list) && !json_equal(json_array_get(list, at), metric))
            at++;
        json_array_append_new(at == json_array_size(list) ? list : NULL, metric);
    }
    table_close(table);
}

json_t *describe_contents(struct dataset *dataset, struct error *err)
{
    json_t *series = json_array(), *timed = json_array(), *line_metrics = json_array();
    for (guint i = 0; i < dataset->series->len; i++) {
        json_array_append_new(series, describe_series(dataset, i));
        if (code_map_covers_series(dataset, g_ptr_array_index(dataset->series, i)))
            json_array_append(timed, json_array_get(series, i));
    }
    json_t *rankings = json_object();
    g_auto(GStrv) kinds = overview_kinds(dataset->run);
    for (char **kind = kinds; *kind; kind++) {
        json_object_set_new(rankings, *kind, json_array());
        add_table_metrics(dataset->run, *kind, json_object_get(rankings, *kind));
    }
    json_array_extend(line_metrics, json_object_get(rankings, "line"));
    add_table_metrics(dataset->run, "instruction", line_metrics);

    json_t *files = json_array();
    const GPtrArray *pages = dataset_code_map(dataset)->pages;
    for (guint i = 0; i < pages->len; i++)
        json_array_append_new(files, json_string(g_ptr_array_index(pages, i)));
    json_t *contents =
        json_pack("{sb so sb so so so so so}", "complete", run_complete(dataset->run), "series", series, "has_spans",
                  dataset_timeline(dataset)->axes->len > 0, "rankings", rankings, "files", files, "line_metrics",
                  line_metrics, "timed_line_metrics", timed, "overview", overview_figure(dataset));
    return unless_run_failed(dataset->run, contents, err);
}

static json_t *describe_listing(const char *title, const struct line_values *lines)
{
    json_t *values = json_array();
    for (size_t i = 0; i < lines->count; i++)
        if (isfinite(lines->at[i]))
            json_array_append_new(values, json_pack("[If]", (json_int_t)i + 1, lines->at[i]));
    return json_pack("{ss so}", "title", title, "values", values);
}

static json_t *describe_file(struct run *run, const char *path, const struct line_values *lines)
{
    json_t *listing = describe_listing(path, lines);
    struct error problem;
    g_autofree char *text = code_file_text(run, path, &problem);
    json_object_set_new(listing, text ? "text" : "problem", json_text(text ? text : problem.text));
    return listing;
}

json_t *describe_source(struct dataset *dataset, const struct subplot *subplot, struct error *err)
{
    struct code_page *page = code_page_load(dataset, subplot, err);
    if (!page)
        return NULL;
    json_t *links = json_array();
    for (guint i = 0; i < page->links->len; i += 2)
        json_array_append_new(
            links, json_pack("[ii]", g_array_index(page->links, int, i), g_array_index(page->links, int, i + 1)));
    json_t *reply = json_pack("{so ss ss so}", "links", links, "combine", metric_combine_names[page->combine],
                              "per_combine", metric_combine_names[page->per_combine], "unit", json_text(page->unit));
    if (page->has_source)
        json_object_set_new(reply, "source", describe_file(dataset->run, page->name, &page->source));
    if (page->listing) {
        json_object_set_new(reply, "assembly", describe_file(dataset->run, page->listing, &page->assembly));
    } else if (page->has_assembly) {
        json_t *listing = describe_listing("Disassembly", &page->assembly);
        json_object_set_new(listing, "text", json_string(page->disassembly->str));
        json_object_set_new(reply, "assembly", listing);
    }
    code_page_free(page);
    return unless_run_failed(dataset->run, reply, err);
}
