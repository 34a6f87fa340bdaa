/* Work and its figures as items of the run. */
#include <math.h>

#include "gpu/timeline/timeline.h"

enum { PERCENT = 100 };

static const char *const transfer_names[GPU_WORK_KIND_COUNT] = {
    [GPU_WORK_MEMSET] = "memset",
    [GPU_WORK_COPY_TO_DEVICE] = "copy host to device",
    [GPU_WORK_COPY_TO_HOST] = "copy device to host",
    [GPU_WORK_COPY_IN_DEVICE] = "copy within device",
    [GPU_WORK_COPY_TO_PEER] = "copy to another device",
    [GPU_WORK_COPY_IN_HOST] = "copy within host",
};

item_id timeline_add_work(struct timeline *timeline, struct gpu_stream *stream, const struct gpu_work_record *work,
                          item_id *owner)
{
    struct run *run = stream->run;
    item_id item;
    if (work->kind == GPU_WORK_KERNEL) {
        *owner = gpu_kernel_item(run, gpu_stream_kernel(stream, work->kernel));
        item = run_add_item(run, "launch", *owner, NULL);
        gpu_set_shape(run, item, &work->shape);
        run_set_int(run, item, "registers", work->registers);
        run_set_int(run, item, "shared_memory_bytes", (int64_t)work->bytes);
    } else {
        if (!timeline->transfers[work->kind])
            timeline->transfers[work->kind] = run_add_item(run, "transfer", RUN_TOTALS, transfer_names[work->kind]);
        *owner = timeline->transfers[work->kind];
        item = run_add_item(run, work->kind == GPU_WORK_MEMSET ? "memset" : "copy", *owner, NULL);
    }
    run_set_span(run, item, gpu_stream_track(stream, "ns", work->device, work->stream),
                 gpu_stream_time(stream, work->start_ns), gpu_stream_time(stream, work->end_ns));
    if (work->origin.thread)
        run_set_int(run, item, "tid", work->origin.thread);
    return item;
}

void timeline_store_figures(const struct timeline *timeline, struct run *run, item_id item, const double *figures)
{
    const struct columns *columns = &timeline->columns;
    const double *values = figures + FIGURE_FIRST_COLUMN;
    run_set_number(run, item, "gpu_time_ns", figures[FIGURE_TIME]);
    if (figures[FIGURE_COPIED])
        run_set_number(run, item, "copied_bytes", figures[FIGURE_COPIED]);
    if (!figures[FIGURE_SAMPLED_TIME])
        return;
    for (size_t i = 0; i < columns->count; i++)
        run_set_number(run, item, columns->all[i].metric,
                       columns->all[i].adds_up ? rint(values[i]) : values[i] / figures[FIGURE_SAMPLED_TIME]);

    int read = columns_find(columns, TIMELINE_DRAM_READ);
    int write = columns_find(columns, TIMELINE_DRAM_WRITE);
    if (read < 0 || write < 0)
        return;
    run_set_number(run, item, "dram_uncertainty_bytes", rint(figures[FIGURE_UNCERTAINTY]));
    /* Only an estimate for work much shorter than a sample can exceed the peak. */
    double share = (values[read] + values[write]) / figures[FIGURE_CAPACITY];
    if (isfinite(share))
        run_set_real(run, item, "dram_peak_share", PERCENT * fmin(share, 1));
}
