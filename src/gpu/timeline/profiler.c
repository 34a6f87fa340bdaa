#include "gpu/host/inject.h"
#include "gpu/host/installation.h"
#include "gpu/host/metric_list.h"
#include "gpu/settings.h"
#include "gpu/timeline/timeline.h"

#define BASE_METRICS TIMELINE_DRAM_READ "," TIMELINE_DRAM_WRITE "," TIMELINE_INSTRUCTIONS "," TIMELINE_CYCLES

enum { DEFAULT_INTERVAL_US = 100, MIN_INTERVAL_US = 10, MAX_INTERVAL_US = 100 * 1000, NS_PER_US = 1000 };

/* Each fits one pass beside the base metrics. */
static const struct metric_set sets[] = {
    {"l1", "l1tex__t_sectors_lookup_hit.sum,l1tex__t_sectors_lookup_miss.sum"},
    {"l2", "lts__t_bytes.sum"},
    {"pcie", "pcie__read_bytes.sum,pcie__write_bytes.sum"},
    {"nvlink", "nvlrx__bytes.sum,nvltx__bytes.sum"},
    {"occupancy", "sm__warps_active_realtime.avg.pct_of_peak_sustained_elapsed"},
    {"tensor", "sm__pipe_tensor_cycles_active_realtime.avg.pct_of_peak_sustained_elapsed"},
    {0},
};

static const struct option_spec timeline_options[] = {
    {"interval", 0, "MICROSECONDS", "the time between counter samples; 100 by default"},
    {"metrics", 0, "NAME,...", "more to sample: l1, l2, pcie, nvlink, occupancy, tensor, or NVIDIA's names"},
    {"no-counters", 0, NULL, "sample nothing, which leaves the counters to another process"},
    {0},
};

static bool prepare(struct recording *recording, struct error *err)
{
    const json_t *options = recording->options;
    uint64_t interval_us = DEFAULT_INTERVAL_US;
    g_autoptr(GPtrArray) list = g_ptr_array_new_with_free_func(g_free);
    if (!options_number(options, "interval", MIN_INTERVAL_US, MAX_INTERVAL_US, &interval_us, err))
        return false;
    if (options_given(options, "no-counters") && options_given(options, "metrics"))
        return error_set(err, "--no-counters and --metrics contradict each other");
    if (!options_given(options, "no-counters") && !metric_list_add(list, BASE_METRICS, NULL, err))
        return false;
    for (size_t i = 0; i < options_given(options, "metrics"); i++)
        if (!metric_list_add(list, options_at(options, "metrics", i), sets, err))
            return error_wrap(err, "--metrics");

    metric_list_pass(list, recording);
    gpu_pass_number(recording, GPU_INTERVAL_VARIABLE, interval_us * NS_PER_US);
    recording_set_fact(recording, "sample_interval_ns", "%" G_GUINT64_FORMAT, interval_us * NS_PER_US);
    return gpu_inject(recording, recording->profiler->name, err);
}

const struct profiler gpu_timeline_profiler = {
    .name = "gpu-timeline",
    .summary = "kernels, copies, ranges and DRAM bandwidth over time, at native speed",
    .options = {timeline_options, gpu_filter_options, gpu_options},
    .check = gpu_check,
    .prepare = prepare,
    .interpret = gpu_timeline_interpret,
};
