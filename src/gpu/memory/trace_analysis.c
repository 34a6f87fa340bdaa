#include "gpu/memory/trace_analysis.h"

#include <string.h>

#include "analysis/reuse_store.h"
#include "gpu/memory/activity.h"
#include "gpu/trace/pieces.h"

enum { BATCH_SECTORS = 4096 };

/* Each context has addresses and a cache of its own, and their distances are added up. */
struct distances {
    struct reuse *reuse;
    struct reuse_histogram all;
    size_t batched;
    uint64_t batch[BATCH_SECTORS + TRACE_MAX_SECTORS];
};

static void touch_batch(struct distances *distances)
{
    reuse_touch_all(distances->reuse, distances->batch, distances->batched);
    distances->batched = 0;
}

static void touch_sectors(struct distances *distances, struct gpu_trace *trace)
{
    const uint64_t *sectors;
    size_t count = gpu_trace_sectors(trace, &sectors);
    memcpy(distances->batch + distances->batched, sectors, count * sizeof *sectors);
    if ((distances->batched += count) >= BATCH_SECTORS)
        touch_batch(distances);
}

static void end_distances(struct distances *distances, struct run *run)
{
    touch_batch(distances);
    const struct reuse_histogram *histogram = reuse_histogram(distances->reuse);
    distances->all.cold += histogram->cold;
    for (size_t distance = histogram->size; distance-- > 0;)
        if (histogram->counts[distance])
            reuse_histogram_add(&distances->all, distance, histogram->counts[distance]);
    if (reuse_overflowed(distances->reuse))
        run_add_gap(run, RUN_TOTALS, 0, "reuse distances cover only the first 32 GiB that were touched");
    reuse_free(distances->reuse);
}

/* The owner of a context's series. */
static item_id context_item(struct run *run, const struct gpu_trace_launch *launch, uint32_t context_count)
{
    if (context_count == 1)
        return 0;
    g_autofree char *name =
        g_strdup_printf("context %u (process %u, GPU %u)", launch->context, launch->pid, launch->device);
    return run_add_item(run, "context", RUN_TOTALS, name);
}

/* Reads the context of `access` to its end, and returns the next one's first. */
static const struct gpu_trace_access *read_context(struct gpu_trace *trace, const struct gpu_trace_access *access,
                                                   struct distances *distances, struct activity *activity)
{
    for (uint32_t context = access->launch->context; access && access->launch->context == context;
         access = gpu_trace_next(trace)) {
        if (distances && access->slot->space == SPACE_GLOBAL)
            touch_sectors(distances, trace);
        if (activity)
            activity_add(activity, access);
    }
    return access;
}

void trace_analyse(const char *path, const json_t *options, const GPtrArray *codes, uint32_t context_count,
                   struct run *run)
{
    bool wants_reuse = options_given(options, "reuse"), wants_activity = options_given(options, "activity");
    if (!wants_reuse && !wants_activity)
        return;
    struct error err;
    struct gpu_trace *trace = gpu_trace_open(path, &err);
    if (!trace) {
        run_fail(run, "%s", err.text);
        return;
    }
    struct distances *distances = wants_reuse ? g_new0(struct distances, 1) : NULL;
    for (const struct gpu_trace_access *access = gpu_trace_next(trace); access;) {
        struct activity *activity = NULL;
        if (wants_activity)
            activity = activity_new(run, context_item(run, access->launch, context_count), codes, trace, access);
        if (distances)
            distances->reuse = reuse_new();
        access = read_context(trace, access, distances, activity);
        if (distances)
            end_distances(distances, run);
        activity_finish(activity);
    }
    if (!gpu_trace_ok(trace, &err))
        run_add_gap(run, RUN_TOTALS, 0, "%s", err.text);
    if (distances && !reuse_store(run, RUN_TOTALS, &distances->all, SECTOR_BYTES, &err))
        run_fail(run, "%s", err.text);
    if (distances)
        free(distances->all.counts);
    g_free(distances);
    gpu_trace_close(trace);
}
