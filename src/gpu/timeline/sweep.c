/*
 * Shares each counter sample among the work that overlaps it, in proportion to time.
 *
 * That is exact for a sample that one kernel fills, and a guess otherwise. DRAM cannot move more than its peak, which
 * bounds the guess: something that ran for t of a sample moved at most peak * t bytes, and at least what the rest of
 * the sample, other work or idle, cannot account for. The uncertainty is the distance to the further bound. It is
 * worked out for each kernel and range as a whole, since two launches inside one range lose nothing by sharing a
 * sample.
 */
#include <math.h>

#include "gpu/timeline/timeline.h"

constexpr double NS_PER_SECOND = 1e9;

/* Work counts as sampled if this much of it is, which allows for rounding between neighbouring samples. */
constexpr double COVERED_SHARE = 0.95;

struct running {
    struct gpu_work_record work;
    int64_t start, end;
    item_id item, owner; /* 0 for work that the filter left out, which only takes its share */
    GArray *targets;
    double overlap; /* with the sample at hand */
    double figures[];
};

struct sample {
    int64_t start, end;
    double busy; /* the overlaps, added up */
    double dram_bytes;
    const double *values;
};

/* A kernel's or range's part of the sample at hand. */
struct claim {
    item_id item;
    double overlap;
};

struct sweep {
    struct timeline *timeline;
    struct gpu_stream *stream;
    double peak; /* bytes a nanosecond */
    int read_column, write_column;
    timeline_work_source *next_work;
    void *source;
    struct gpu_work_record waiting;
    bool has_waiting;
    GPtrArray *running;
    GArray *claims;
    struct curves *curves;
};

static void begin_work(struct sweep *sweep, const struct gpu_work_record *work)
{
    struct running *running = g_malloc0(sizeof *running + timeline_width(sweep->timeline) * sizeof(double));
    running->work = *work;
    running->start = gpu_stream_time(sweep->stream, work->start_ns);
    running->end = MAX(gpu_stream_time(sweep->stream, work->end_ns), running->start + (running->start < INT64_MAX));
    running->targets = g_array_new(FALSE, FALSE, sizeof(item_id));
    if (work->origin.selected) {
        running->item = timeline_add_work(sweep->timeline, sweep->stream, work, &running->owner);
        tally_list_targets(sweep->stream, running->owner, work->origin.path, running->targets);
    }
    g_ptr_array_add(sweep->running, running);
}

static void end_work(const struct sweep *sweep, struct running *running)
{
    const struct gpu_work_record *work = &running->work;
    size_t width = timeline_width(sweep->timeline);
    double *figures = running->figures;
    double duration = (double)(running->end - running->start);
    if (figures[FIGURE_SAMPLED_TIME] < COVERED_SHARE * duration) {
        memset(figures, 0, width * sizeof *figures);
        figures[FIGURE_UNSAMPLED] = 1;
    }
    figures[FIGURE_LAUNCHES] = work->kind == GPU_WORK_KERNEL;
    figures[FIGURE_COPIED] = work->kind == GPU_WORK_KERNEL ? 0 : (double)work->bytes;
    figures[FIGURE_TIME] = duration;
    figures[FIGURE_CAPACITY] = sweep->peak * figures[FIGURE_SAMPLED_TIME];
    if (running->item) {
        timeline_store_figures(sweep->timeline, sweep->stream->run, running->item, figures);
        figures[FIGURE_UNCERTAINTY] = 0; /* the sums get theirs sample by sample */
        tally_add(sweep->timeline->tally, sweep->stream, running->owner, work->origin.path, figures, width);
    }
    g_array_unref(running->targets);
    g_free(running);
}

static void end_work_until(const struct sweep *sweep, int64_t time)
{
    guint kept = 0;
    for (guint i = 0; i < sweep->running->len; i++) {
        struct running *running = sweep->running->pdata[i];
        if (running->end <= time)
            end_work(sweep, running);
        else
            sweep->running->pdata[kept++] = running;
    }
    g_ptr_array_set_size(sweep->running, (gint)kept);
}

/* Takes on the work that starts before `end`. What is over by `start` had no samples, and is ended as it comes. */
static void admit_work(struct sweep *sweep, int64_t start, int64_t end)
{
    for (; sweep->has_waiting && gpu_stream_time(sweep->stream, sweep->waiting.start_ns) <= end;
         sweep->has_waiting = sweep->next_work(sweep->source, &sweep->waiting)) {
        begin_work(sweep, &sweep->waiting);
        struct running *newest = sweep->running->pdata[sweep->running->len - 1];
        if (newest->end <= start)
            end_work(sweep, g_ptr_array_steal_index(sweep->running, sweep->running->len - 1));
    }
}

static double uncertainty(const struct sweep *sweep, const struct sample *sample, double overlap)
{
    double length = (double)(sample->end - sample->start);
    double others = fmax(sample->busy - overlap, length - overlap);
    double peak = fmax(sweep->peak, sample->dram_bytes / length);
    double estimate = sample->dram_bytes * overlap / sample->busy;
    double most = fmin(sample->dram_bytes, peak * overlap);
    double least = fmax(0, sample->dram_bytes - peak * others);
    return fmax(fabs(most - estimate), fabs(estimate - least));
}

static void add_claims(const struct sweep *sweep, const struct running *running)
{
    for (guint target = 0; target < running->targets->len; target++) {
        struct claim added = {g_array_index(running->targets, item_id, target), 0};
        guint at = 0;
        while (at < sweep->claims->len && g_array_index(sweep->claims, struct claim, at).item != added.item)
            at++;
        if (at == sweep->claims->len)
            g_array_append_val(sweep->claims, added);
        g_array_index(sweep->claims, struct claim, at).overlap += running->overlap;
    }
}

static void give_share(const struct sweep *sweep, const struct sample *sample, struct running *running)
{
    const struct columns *columns = &sweep->timeline->columns;
    for (size_t i = 0; i < columns->count; i++)
        running->figures[FIGURE_FIRST_COLUMN + i] +=
            sample->values[i] * running->overlap / (columns->all[i].adds_up ? sample->busy : 1);
    running->figures[FIGURE_SAMPLED_TIME] += running->overlap;
    running->figures[FIGURE_UNCERTAINTY] += uncertainty(sweep, sample, running->overlap);
    add_claims(sweep, running);
}

static void share_sample(struct sweep *sweep, struct sample *sample)
{
    struct timeline *timeline = sweep->timeline;
    admit_work(sweep, sample->start, sample->end);
    for (guint i = 0; i < sweep->running->len; i++) {
        struct running *running = sweep->running->pdata[i];
        running->overlap = (double)MAX(MIN(running->end, sample->end) - MAX(running->start, sample->start), 0);
        sample->busy += running->overlap;
    }
    g_array_set_size(sweep->claims, 0);
    for (guint i = 0; i < sweep->running->len; i++)
        if (((struct running *)sweep->running->pdata[i])->overlap > 0)
            give_share(sweep, sample, sweep->running->pdata[i]);
    for (guint i = 0; i < sweep->claims->len; i++) {
        const struct claim *claim = &g_array_index(sweep->claims, struct claim, i);
        tally_row(timeline->tally, claim->item)[FIGURE_UNCERTAINTY] += uncertainty(sweep, sample, claim->overlap);
    }

    if (!sample->busy)
        timeline->between_work_bytes += sample->dram_bytes;
    if (sweep->claims->len || !timeline->selective)
        curves_add(sweep->curves, sample->start, sample->end, sample->values);
    end_work_until(sweep, sample->end);
}

static void share_samples(struct sweep *sweep, uint32_t device)
{
    const struct columns *columns = &sweep->timeline->columns;
    double *values = g_new(double, columns->limit);
    int64_t last_end = 0;
    records_reader_rewind(sweep->stream->reader);
    for (struct record record; records_reader_next(sweep->stream->reader, &record);) {
        const struct gpu_sample_record *head =
            record.type == GPU_RECORD_SAMPLE ? record_fixed(&record, sizeof *head) : NULL;
        if (!head || head->device != device || !columns_read(columns, device, &record, sizeof *head, values))
            continue;
        struct sample sample = {
            .start = MAX(gpu_stream_time(sweep->stream, head->start_ns), last_end),
            .end = gpu_stream_time(sweep->stream, head->end_ns),
            .values = values,
        };
        if (sample.end <= sample.start)
            continue;
        if (sweep->read_column >= 0 && sweep->write_column >= 0)
            sample.dram_bytes = values[sweep->read_column] + values[sweep->write_column];
        share_sample(sweep, &sample);
        last_end = sample.end;
    }
    g_free(values);
}

void timeline_sweep(struct timeline *timeline, struct gpu_stream *stream, uint32_t device,
                    timeline_work_source *next_work, void *context)
{
    const struct gpu_device_record *about = gpu_stream_device(stream, device);
    g_autoptr(GPtrArray) running = g_ptr_array_new();
    g_autoptr(GArray) claims = g_array_new(FALSE, FALSE, sizeof(struct claim));
    struct sweep sweep = {
        .timeline = timeline,
        .stream = stream,
        .peak = about ? (double)about->peak_dram_bytes_per_second / NS_PER_SECOND : 0,
        .read_column = columns_find(&timeline->columns, TIMELINE_DRAM_READ),
        .write_column = columns_find(&timeline->columns, TIMELINE_DRAM_WRITE),
        .next_work = next_work,
        .source = context,
        .running = running,
        .claims = claims,
        .curves = curves_new(timeline, stream, device),
    };
    sweep.has_waiting = next_work(context, &sweep.waiting);
    share_samples(&sweep, device);
    admit_work(&sweep, INT64_MAX, INT64_MAX);
    end_work_until(&sweep, INT64_MAX);
    curves_finish(sweep.curves);
}
