#include "formats/ncu/samples.h"

#include <math.h>

enum { BATCH_LAUNCHES = 64 };

/* A series takes a batch's samples together: with hundreds of them, one sample each would miss the cache every time. */
struct track {
    struct series_writer *writer;
    int64_t x; /* where it has got to */
    double values[BATCH_LAUNCHES];
};

struct ncu_samples {
    struct run *run;
    GPtrArray *tracks; /* by column; NULL for one that has had no number */
    int64_t number;    /* of the next launch */
};

static void free_track(void *track)
{
    if (track)
        series_abandon(((struct track *)track)->writer);
    g_free(track);
}

struct ncu_samples *ncu_samples_new(struct run *run)
{
    struct ncu_samples *samples = g_new0(struct ncu_samples, 1);
    samples->run = run;
    samples->tracks = g_ptr_array_new_with_free_func(free_track);
    return samples;
}

static void clear_values(struct track *track)
{
    for (int i = 0; i < BATCH_LAUNCHES; i++)
        track->values[i] = NAN;
}

static struct track *add_track(struct ncu_samples *samples, const struct ncu_column *column, struct error *err)
{
    struct series_spec spec = {.metric = column->metric.name,
                               .axis = SERIES_AXIS_LAUNCHES,
                               .kind = column->adds_up ? SERIES_AMOUNT : SERIES_LEVEL,
                               .x_start = samples->number};
    struct series_writer *writer = series_create(samples->run, &spec, err);
    if (!writer)
        return NULL;
    struct track *track = g_new(struct track, 1);
    *track = (struct track){writer, samples->number};
    clear_values(track);
    if (column->index >= samples->tracks->len)
        g_ptr_array_set_size(samples->tracks, (int)column->index + 1);
    return samples->tracks->pdata[column->index] = track;
}

static bool write_track(struct track *track, int64_t end, struct error *err)
{
    for (; track->x < end; track->x++) {
        if (!isnan(track->values[track->x % BATCH_LAUNCHES]))
            series_set(track->writer, 0, track->values[track->x % BATCH_LAUNCHES]);
        if (!series_advance(track->writer, track->x + 1, err))
            return false;
    }
    clear_values(track);
    return true;
}

static bool write_batch(struct ncu_samples *samples, struct error *err)
{
    for (guint i = 0; i < samples->tracks->len; i++) {
        if (samples->tracks->pdata[i] && !write_track(samples->tracks->pdata[i], samples->number, err))
            return false;
    }
    return true;
}

bool ncu_samples_add(struct ncu_samples *samples, const struct ncu_reading *reading, struct error *err)
{
    for (const struct ncu_value *value = reading->values; value < reading->values + reading->value_count; value++) {
        const struct ncu_column *column = value->column;
        if (isnan(value->number) || column->is_of_device)
            continue;
        struct track *track = column->index < samples->tracks->len ? samples->tracks->pdata[column->index] : NULL;
        if (!track && !(track = add_track(samples, column, err)))
            return false;
        track->values[samples->number % BATCH_LAUNCHES] = value->number;
    }
    return ++samples->number % BATCH_LAUNCHES != 0 || write_batch(samples, err);
}

bool ncu_samples_finish(struct ncu_samples *samples, bool ok, struct error *err)
{
    ok = ok && write_batch(samples, err);
    for (guint i = 0; ok && i < samples->tracks->len; i++) {
        struct track *track = samples->tracks->pdata[i];
        ok = !track || series_finish(g_steal_pointer(&track->writer), err);
    }
    g_ptr_array_unref(samples->tracks);
    g_free(samples);
    return ok;
}
