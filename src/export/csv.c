/* Series side by side: a header, then a row for each x at which any of them has a sample. */
#include <inttypes.h>

#include "base/text.h"
#include "export/export.h"

struct source {
    const struct series *series;
    struct series_reader *reader;
    uint32_t *order;
    bool has_sample;
};

static void write_header(FILE *out, struct run *run, const struct source *source, bool is_alone)
{
    const struct series *series = source->series;
    g_autofree char *name = export_series_name(run, series);
    for (uint32_t i = 0; i < series->row_count; i++) {
        const char *row = series->rows[source->order[i]].name;
        g_autofree char *both = g_strdup_printf("%s[%s]", name, row);
        fputc(',', out);
        text_write_csv(out, series->spec.layout == SERIES_SCALAR ? name : is_alone ? row : both);
    }
}

static void write_rows(FILE *out, struct source *sources, guint count)
{
    while (!ferror(out)) {
        int64_t x = INT64_MAX;
        for (const struct source *source = sources; source < sources + count; source++)
            x = source->has_sample ? MIN(x, source->reader->x_end) : x;
        if (x == INT64_MAX)
            return;
        fprintf(out, "%" PRId64, x);
        for (struct source *source = sources; source < sources + count; source++) {
            bool is_here = source->has_sample && source->reader->x_end == x;
            export_write_values(out, is_here ? source->reader->values : NULL, source->order, source->series->row_count,
                                "");
            if (is_here)
                source->has_sample = series_reader_next(source->reader);
        }
        fputc('\n', out);
    }
}

bool export_csv(FILE *out, struct run *run, const struct export_request *request, struct error *err)
{
    const GPtrArray *list = request->series;
    if (request->table.by || list->len == 0)
        return report_csv(out, run, &request->table, err);
    const struct series *first = list->pdata[0];
    for (guint i = 1; i < list->len; i++) {
        const struct series *series = list->pdata[i];
        if (series->spec.axis != first->spec.axis)
            return error_set(err, "%s runs over %s and %s over %s; export them one at a time", first->spec.metric,
                             series_axis_name(first->spec.axis), series->spec.metric,
                             series_axis_name(series->spec.axis));
    }

    g_autofree struct source *sources = g_new(struct source, list->len);
    fputs(series_axis_name(first->spec.axis), out);
    for (guint i = 0; i < list->len; i++) {
        sources[i] =
            (struct source){list->pdata[i], series_reader_new(run, list->pdata[i]), series_row_order(list->pdata[i])};
        sources[i].has_sample = series_reader_next(sources[i].reader);
        write_header(out, run, &sources[i], list->len == 1);
    }
    fputc('\n', out);
    write_rows(out, sources, list->len);
    for (guint i = 0; i < list->len; i++) {
        series_reader_free(sources[i].reader);
        g_free(sources[i].order);
    }
    return run_ok(run, err);
}
