#include "formats/ncu/samples.h"

#include <math.h>

/* A series takes a batch's samples together: with hundreds of them, one sample each would miss the cache every time. */
struct track {
    struct series_writer *writer;
    int64_t x; /* where it has got to */
    double values[NCU_BATCH_LAUNCHES];
};

struct ncu_samples {
    struct run *scratch;
    struct error failure; /* to create that */
    GPtrArray *tracks;    /* by column; NULL for one that has had no number */
    int64_t number;       /* of the next launch */
};

static void free_track(void *track)
{
    if (track)
        series_abandon(((struct track *)track)->writer);
    g_free(track);
}

struct ncu_samples *ncu_samples_new(const struct run *run)
{
    struct ncu_samples *samples = g_new0(struct ncu_samples, 1);
    g_autofree char *path = g_strconcat(run_path(run), "~", NULL);
    samples->scratch = run_create(path, true, &samples->failure);
    samples->tracks = g_ptr_array_new_with_free_func(free_track);
    return samples;
}

static void clear_values(struct track *track)
{
    for (int i = 0; i < NCU_BATCH_LAUNCHES; i++)
        track->values[i] = NAN;
}

static struct track *add_track(struct ncu_samples *samples, const struct ncu_column *column, struct error *err)
{
    struct series_spec spec = {.metric = column->metric.name,
                               .axis = SERIES_AXIS_LAUNCHES,
                               .kind = column->adds_up ? SERIES_AMOUNT : SERIES_LEVEL,
                               .x_start = samples->number};
    run_define_metric(samples->scratch, &column->metric);
    struct series_writer *writer = series_create(samples->scratch, &spec, err);
    if (!writer)
        return NULL;
    struct track *track = g_new(struct track, 1);
    *track = (struct track){writer, samples->number};
    clear_values(track);
    if (column->index >= samples->tracks->len)
        g_ptr_array_set_size(samples->tracks, (int)column->index + 1);
    return samples->tracks->pdata[column->index] = track;
}

static bool add_launch(struct ncu_samples *samples, const struct ncu_value *value, const struct ncu_value *end,
                       int64_t batch_start, struct error *err)
{
    for (; value < end; value++) {
        const struct ncu_column *column = value->column;
        if (isnan(value->number) || column->is_of_device)
            continue;
        struct track *track = column->index < samples->tracks->len ? samples->tracks->pdata[column->index] : NULL;
        if (!track && !(track = add_track(samples, column, err)))
            return false;
        track->values[samples->number - batch_start] = value->number;
    }
    samples->number++;
    return true;
}

static bool write_track(struct track *track, int64_t batch_start, int64_t batch_end, struct error *err)
{
    for (; track->x < batch_end; track->x++) {
        if (!isnan(track->values[track->x - batch_start]))
            series_set(track->writer, 0, track->values[track->x - batch_start]);
        if (!series_advance(track->writer, track->x + 1, err))
            return false;
    }
    clear_values(track);
    return true;
}

bool ncu_samples_add(struct ncu_samples *samples, const struct ncu_batch *batch, struct error *err)
{
    if (!samples->scratch)
        return error_set(err, "%s", samples->failure.text);
    int64_t start = samples->number;
    guint first = 0;
    for (const struct ncu_launch *launch = batch->launches; launch < batch->launches + batch->launch_count; launch++) {
        if (!(launch->count > 0) &&
            !add_launch(samples, batch->values + first, batch->values + launch->values_end, start, err))
            return false;
        first = launch->values_end;
    }
    for (guint i = 0; i < samples->tracks->len; i++) {
        if (samples->tracks->pdata[i] && !write_track(samples->tracks->pdata[i], start, samples->number, err))
            return false;
    }
    return true;
}

bool ncu_samples_end(struct ncu_samples *samples, struct error *err)
{
    for (guint i = 0; i < samples->tracks->len; i++) {
        struct track *track = samples->tracks->pdata[i];
        if (track && !series_finish(g_steal_pointer(&track->writer), err))
            return false;
    }
    return true;
}

static bool copy_series(struct run *scratch, struct run *run, struct error *err)
{
    g_autoptr(GPtrArray) list = series_list(scratch, err);
    for (guint i = 0; list && i < list->len; i++) {
        if (!series_load_rows(scratch, list->pdata[i], err))
            return false;
        series_copy(run, scratch, list->pdata[i], RUN_TOTALS, 0);
    }
    return list && run_ok(scratch, err);
}

bool ncu_samples_finish(struct ncu_samples *samples, struct run *run, bool ok, struct error *err)
{
    ok = ok && copy_series(samples->scratch, run, err);
    g_ptr_array_unref(samples->tracks);
    run_close(samples->scratch);
    g_free(samples);
    return ok;
}
