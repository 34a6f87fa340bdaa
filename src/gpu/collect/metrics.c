#include "gpu/collect/metrics.h"

#include "gpu/settings.h"

#include <stdio.h>
#include <stdlib.h>

struct target {
    const char *chip;
    CUpti_ProfilerType type;
};

static void forget_config(struct metrics *metrics)
{
    CUPTI_PARAMS(CUpti_Profiler_Host_Deinitialize_Params, release, .pHostObject = metrics->host);
    if (metrics->host)
        (void)cupti.cuptiProfilerHostDeinitialize(&release);
    free(metrics->config);
    metrics->host = NULL;
    metrics->config = NULL;
}

static bool renew_host(struct metrics *metrics, struct target target)
{
    forget_config(metrics);
    CUPTI_PARAMS(CUpti_Profiler_Host_Initialize_Params, host, .profilerType = target.type, .pChipName = target.chip);
    if (!CUPTI_OK(cuptiProfilerHostInitialize, &host))
        return false;
    metrics->host = host.pHostObject;
    return true;
}

/* Schedules the current names afresh: a host object cannot take a metric back. */
static bool configure(struct metrics *metrics, struct target target)
{
    if (!renew_host(metrics, target))
        return false;
    CUPTI_PARAMS(CUpti_Profiler_Host_ConfigAddMetrics_Params, add, .pHostObject = metrics->host,
                 .ppMetricNames = metrics->names, .numMetrics = metrics->count);
    CUPTI_PARAMS(CUpti_Profiler_Host_GetConfigImageSize_Params, size, .pHostObject = metrics->host);
    if (cupti.cuptiProfilerHostConfigAddMetrics(&add) != CUPTI_SUCCESS ||
        !CUPTI_OK(cuptiProfilerHostGetConfigImageSize, &size))
        return false;
    metrics->config_bytes = size.configImageSize;
    metrics->config = gpu_allocate(1, size.configImageSize);
    CUPTI_PARAMS(CUpti_Profiler_Host_GetConfigImage_Params, image, .pHostObject = metrics->host,
                 .configImageSize = metrics->config_bytes, .pConfigImage = metrics->config);
    CUPTI_PARAMS(CUpti_Profiler_Host_GetNumOfPasses_Params, passes, .configImageSize = metrics->config_bytes,
                 .pConfigImage = metrics->config);
    if (!metrics->config || !CUPTI_OK(cuptiProfilerHostGetConfigImage, &image) ||
        !CUPTI_OK(cuptiProfilerHostGetNumOfPasses, &passes))
        return false;
    metrics->passes = passes.numOfPasses;
    return true;
}

static bool fits(const struct metrics *metrics, struct target target)
{
    return target.type == CUPTI_PROFILER_TYPE_RANGE_PROFILER || metrics->passes <= 1;
}

/* Tries the names one at a time, to say which are at fault and keep the others. */
static void drop_unusable(struct metrics *metrics, struct target target)
{
    size_t asked = metrics->count;
    metrics->count = 0;
    for (size_t i = 0; i < asked; i++) {
        const char *name = metrics->names[i];
        metrics->names[metrics->count++] = name;
        if (!configure(metrics, target))
            gpu_report("%s has no metric '%s'%s: `ncu --query-metrics%s` lists the names, each of which needs a "
                       "suffix such as .sum or .pct",
                       target.chip, name, target.type == CUPTI_PROFILER_TYPE_PM_SAMPLING ? " to sample" : "",
                       target.type == CUPTI_PROFILER_TYPE_PM_SAMPLING ? " --query-metrics-collection pmsampling" : "");
        else if (!fits(metrics, target))
            gpu_report("'%s' cannot be sampled in one pass with the metrics before it: record it in another run, or "
                       "with gpu-counters",
                       name);
        else
            continue;
        metrics->count--;
    }
}

static bool read_names(struct metrics *metrics)
{
    const char *list = getenv(GPU_METRICS_VARIABLE);
    if (!list || !*list)
        return false;
    size_t bytes = strlen(list) + 1;
    /* One block: the pointers, of which there are fewer than bytes, then the text that they point into. */
    metrics->names = gpu_allocate(bytes, sizeof *metrics->names + 1);
    if (!metrics->names)
        return false;
    char *rest = memcpy(metrics->names + bytes, list, bytes);
    while (rest)
        metrics->names[metrics->count++] = strsep(&rest, ",");
    return true;
}

static void record_metric(const struct metrics *metrics, uint32_t device, uint32_t column)
{
    const char *name = metrics->names[column];
    CUPTI_PARAMS(CUpti_Profiler_Host_GetMetricProperties_Params, about, .pHostObject = metrics->host,
                 .pMetricName = name);
    (void)cupti.cuptiProfilerHostGetMetricProperties(&about);
    char *texts = NULL;
    int length = asprintf(&texts, "%s%c%s%c%s", name, 0, about.pDimUnit ? about.pDimUnit : "", 0,
                          about.pDescription ? about.pDescription : "");
    if (length < 0)
        return;
    struct gpu_metric_record record = {.device = device, .column = column, .passes = (uint32_t)metrics->passes};
    gpu_record(GPU_RECORD_METRIC, &record, sizeof record, texts, (size_t)length + 1);
    free(texts);
}

static bool prepare(struct metrics *metrics, uint32_t device, CUpti_ProfilerType type)
{
    CUPTI_PARAMS(CUpti_Profiler_Initialize_Params, initialize);
    CUPTI_PARAMS(CUpti_Device_GetChipName_Params, chip, .deviceIndex = device);
    if (!read_names(metrics) || !CUPTI_OK(cuptiProfilerInitialize, &initialize) ||
        !CUPTI_OK(cuptiDeviceGetChipName, &chip))
        return false;

    struct target target = {.chip = chip.pChipName, .type = type};
    if (!configure(metrics, target) || !fits(metrics, target)) {
        if (!metrics->host)
            return false;
        drop_unusable(metrics, target);
        if (!metrics->count || !configure(metrics, target))
            return false;
    }
    for (uint32_t column = 0; column < metrics->count; column++)
        record_metric(metrics, device, column);
    return true;
}

bool metrics_prepare(struct metrics *metrics, uint32_t device, CUpti_ProfilerType type)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    bool ok = prepare(metrics, device, type);
    pthread_mutex_unlock(&lock);
    gpu_renew_exit_handler();
    return ok;
}

bool metrics_evaluate(const struct metrics *metrics, const uint8_t *image, size_t image_bytes, size_t index,
                      double *values) /* NOLINT(readability-non-const-parameter): CUPTI writes through it */
{
    CUPTI_PARAMS(CUpti_Profiler_Host_EvaluateToGpuValues_Params, evaluate, .pHostObject = metrics->host,
                 .pCounterDataImage = image, .counterDataImageSize = image_bytes, .rangeIndex = index,
                 .ppMetricNames = metrics->names, .numMetrics = metrics->count, .pMetricValues = values);
    return CUPTI_OK(cuptiProfilerHostEvaluateToGpuValues, &evaluate);
}
