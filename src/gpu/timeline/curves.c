#include <math.h>

#include "gpu/timeline/timeline.h"
#include "run/series.h"

constexpr double NS_PER_SECOND = 1e9;

static const struct column_alias bandwidths[] = {
    {TIMELINE_DRAM_READ, "dram_read_bytes_per_second"},
    {TIMELINE_DRAM_WRITE, "dram_write_bytes_per_second"},
};

struct curve {
    struct series_writer *writer;
    size_t column;
    bool per_second;
};

struct curves {
    const struct timeline *timeline;
    struct gpu_stream *stream;
    uint32_t device;
    GArray *all; /* empty until the first sample */
    int64_t end;
};

struct curves *curves_new(const struct timeline *timeline, struct gpu_stream *stream, uint32_t device)
{
    struct curves *curves = g_new(struct curves, 1);
    *curves = (struct curves){timeline, stream, device, g_array_new(FALSE, FALSE, sizeof(struct curve))};
    return curves;
}

static void open_curve(struct curves *curves, struct series_spec spec, struct curve curve)
{
    struct error err;
    curve.writer = series_create(curves->stream->run, &spec, &err);
    if (curve.writer)
        g_array_append_val(curves->all, curve);
    else
        run_fail(curves->stream->run, "%s", err.text);
}

/* The series of a run with one process and one GPU are the run's own. */
static item_id device_item(const struct curves *curves)
{
    const struct gpu_stream *stream = curves->stream;
    if (!stream->several_processes && g_hash_table_size(curves->timeline->columns.by_device) == 1)
        return 0;
    g_autofree char *name = g_strdup_printf("process %u GPU %u", stream->pid, curves->device);
    return run_add_item(stream->run, "device", RUN_TOTALS, name);
}

static void open_curves(struct curves *curves, int64_t start)
{
    const struct columns *columns = &curves->timeline->columns;
    struct series_spec spec = {
        .item = device_item(curves), .axis = SERIES_AXIS_NS, .kind = SERIES_LEVEL, .x_start = start};
    for (size_t i = 0; i < G_N_ELEMENTS(bandwidths); i++) {
        int column = columns_find(columns, bandwidths[i].counter);
        spec.metric = bandwidths[i].metric;
        if (column >= 0)
            open_curve(curves, spec, (struct curve){.column = (size_t)column, .per_second = true});
    }
    for (size_t i = 0; i < columns->count; i++) {
        spec.metric = columns->all[i].metric;
        spec.kind = columns->all[i].adds_up ? SERIES_AMOUNT : SERIES_LEVEL;
        open_curve(curves, spec, (struct curve){.column = i});
    }
    curves->end = start;
}

void curves_add(struct curves *curves, int64_t start, int64_t end, const double *values)
{
    if (!curves->all->len)
        open_curves(curves, start);
    if (end <= curves->end)
        return;
    /* Neighbouring samples' times are converted one by one, and may miss each other by a little. */
    bool after_hole = start - curves->end > (end - start) / 2;
    struct error err;
    for (guint i = 0; i < curves->all->len; i++) {
        const struct curve *curve = &g_array_index(curves->all, struct curve, i);
        bool ok = !after_hole || series_advance(curve->writer, start, &err);
        double scale = curve->per_second ? NS_PER_SECOND / (double)(end - start) : 1;
        if (isfinite(values[curve->column] * scale))
            series_set(curve->writer, 0, values[curve->column] * scale);
        if (!ok || !series_advance(curve->writer, end, &err))
            run_fail(curves->stream->run, "%s", err.text);
    }
    curves->end = end;
}

void curves_finish(struct curves *curves)
{
    struct error err;
    for (guint i = 0; i < curves->all->len; i++)
        if (!series_finish(g_array_index(curves->all, struct curve, i).writer, &err))
            run_fail(curves->stream->run, "%s", err.text);
    g_array_unref(curves->all);
    g_free(curves);
}
