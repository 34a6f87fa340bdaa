#include "formats/gpgpusim/log_ahead.h"

enum { BATCH_COUNT = 4, BATCH_ENTRIES = 1 << 16 };

/* Samples travel in batches, as waking a thread takes about as long as parsing one. */
struct batch {
    GArray *samples, *lines, *numbers;
    bool is_last;
};

struct gpgpusim_ahead {
    struct gpgpusim_log *log;
    GThread *thread;
    GAsyncQueue *empty, *full;
    gint is_stopping;
    struct batch batches[BATCH_COUNT];

    struct batch *batch; /* being handed out, up to these places */
    guint next_sample, next_line, next_number;
};

static void fill_batch(struct gpgpusim_ahead *ahead, struct batch *batch)
{
    g_array_set_size(batch->samples, 0);
    g_array_set_size(batch->lines, 0);
    g_array_set_size(batch->numbers, 0);
    while (batch->lines->len + batch->numbers->len < BATCH_ENTRIES && !batch->is_last) {
        const struct gpgpusim_sample *sample =
            g_atomic_int_get(&ahead->is_stopping) ? NULL : gpgpusim_log_next(ahead->log);
        batch->is_last = !sample;
        if (sample) {
            g_array_append_vals(batch->samples, sample, 1);
            g_array_append_vals(batch->lines, sample->lines, sample->line_count);
            g_array_append_vals(batch->numbers, sample->numbers, sample->number_count);
        }
    }
}

static void *read_ahead(void *context)
{
    struct gpgpusim_ahead *ahead = context;
    for (bool is_last = false; !is_last;) {
        struct batch *batch = g_async_queue_pop(ahead->empty);
        fill_batch(ahead, batch);
        is_last = batch->is_last;
        g_async_queue_push(ahead->full, batch);
    }
    return NULL;
}

struct gpgpusim_ahead *gpgpusim_ahead_start(struct gpgpusim_log *log)
{
    struct gpgpusim_ahead *ahead = g_new(struct gpgpusim_ahead, 1);
    *ahead = (struct gpgpusim_ahead){.log = log, .empty = g_async_queue_new(), .full = g_async_queue_new()};
    for (struct batch *batch = ahead->batches; batch < ahead->batches + BATCH_COUNT; batch++) {
        batch->samples = g_array_new(false, false, sizeof(struct gpgpusim_sample));
        batch->lines = g_array_new(false, false, sizeof(struct gpgpusim_line));
        batch->numbers = g_array_new(false, false, sizeof(double));
        g_async_queue_push(ahead->empty, batch);
    }
    ahead->thread = g_thread_new("log", read_ahead, ahead);
    ahead->batch = g_async_queue_pop(ahead->full);
    return ahead;
}

const struct gpgpusim_sample *gpgpusim_ahead_next(struct gpgpusim_ahead *ahead)
{
    while (ahead->next_sample == ahead->batch->samples->len) {
        if (ahead->batch->is_last)
            return NULL;
        g_async_queue_push(ahead->empty, ahead->batch);
        ahead->batch = g_async_queue_pop(ahead->full);
        ahead->next_sample = ahead->next_line = ahead->next_number = 0;
    }
    struct gpgpusim_sample *sample =
        &g_array_index(ahead->batch->samples, struct gpgpusim_sample, ahead->next_sample++);
    sample->lines = &g_array_index(ahead->batch->lines, struct gpgpusim_line, ahead->next_line);
    sample->numbers = &g_array_index(ahead->batch->numbers, double, ahead->next_number);
    ahead->next_line += sample->line_count;
    ahead->next_number += sample->number_count;
    return sample;
}

void gpgpusim_ahead_stop(struct gpgpusim_ahead *ahead)
{
    g_atomic_int_set(&ahead->is_stopping, true);
    g_async_queue_push(ahead->empty, ahead->batch);
    g_thread_join(ahead->thread);
    for (struct batch *batch = ahead->batches; batch < ahead->batches + BATCH_COUNT; batch++) {
        g_array_unref(batch->samples);
        g_array_unref(batch->lines);
        g_array_unref(batch->numbers);
    }
    g_async_queue_unref(ahead->empty);
    g_async_queue_unref(ahead->full);
    g_free(ahead);
}
