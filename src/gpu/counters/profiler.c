#include "gpu/counters/counters.h"
#include "gpu/host/inject.h"
#include "gpu/host/installation.h"
#include "gpu/host/metric_list.h"

#define L1_TRAFFIC COUNTER_L1("ld") "," COUNTER_L1("st")
#define L2_TRAFFIC COUNTER_L2("read") "," COUNTER_L2("write")
#define DRAM_TRAFFIC COUNTER_DRAM("read") "," COUNTER_DRAM("write")

/* The default fits one pass, and so does each level but l2-misses. */
#define DEFAULT_METRICS COUNTER_TIME "," L1_TRAFFIC "," L2_TRAFFIC "," DRAM_TRAFFIC

static const struct metric_set levels[] = {
    {"l1", COUNTER_TIME "," L1_TRAFFIC "," COUNTER_L1("ld_lookup_miss") "," COUNTER_L1("st_lookup_miss")},
    {"l2", COUNTER_TIME "," L2_TRAFFIC ",lts__t_requests_op_read.sum,lts__t_requests_op_write.sum"},
    {"l2-misses", COUNTER_TIME "," L2_TRAFFIC "," COUNTER_L2("read_lookup_miss") "," COUNTER_L2("write_lookup_miss")},
    {"dram", COUNTER_TIME "," DRAM_TRAFFIC ",dram__bytes_read.sum,dram__bytes_write.sum"},
    {0},
};

static const struct option_spec counters_options[] = {
    {"level", 0, "LEVEL", "l1, l2, l2-misses or dram; by default the traffic of all three levels",
     "l1, l2, l2-misses, dram"},
    {"metrics", 0, "NAME,...", "counters by NVIDIA's names, as `ncu --query-metrics` lists them"},
    {"settings", 0, "FILE", "counters from the [Metrics] section of a file, in lines of `label = name`"},
    {0},
};

static bool gather_metrics(GPtrArray *list, struct recording *recording, struct error *err)
{
    const json_t *options = recording->options;
    for (size_t i = 0; i < options_given(options, "level"); i++)
        if (!metric_list_add(list, options_at(options, "level", i), levels, err))
            return error_wrap(err, "--level");
    for (size_t i = 0; i < options_given(options, "metrics"); i++)
        if (!metric_list_add(list, options_at(options, "metrics", i), levels, err))
            return error_wrap(err, "--metrics");
    for (size_t i = 0; i < options_given(options, "settings"); i++)
        if (!metric_list_read(list, options_at(options, "settings", i), recording, err))
            return false;
    return list->len || metric_list_add(list, DEFAULT_METRICS, NULL, err);
}

static bool prepare(struct recording *recording, struct error *err)
{
    g_autoptr(GPtrArray) list = g_ptr_array_new_with_free_func(g_free);
    if (!gather_metrics(list, recording, err))
        return false;
    metric_list_pass(list, recording);
    return gpu_inject(recording, recording->profiler->name, err);
}

const struct profiler gpu_counters_profiler = {
    .name = "gpu-counters",
    .summary = "exact L1, L2 and DRAM counters for each launch",
    .options = {counters_options, gpu_filter_options, gpu_options},
    .check = gpu_check,
    .prepare = prepare,
    .interpret = gpu_counters_interpret,
};
