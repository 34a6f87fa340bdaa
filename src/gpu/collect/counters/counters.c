/*
 * gpu-counters's collector: CUPTI's range profiler with one range for each launch.
 *
 * Metrics that fit one pass are counted while the kernel runs its one time, so nothing is saved, restored or replayed;
 * CUPTI's kernel replay, which other metrics need, is over twenty times slower. Either way ranges pile up in a counter
 * image that is decoded a batch at a time and reused, so there is no limit on launches. The profiler stays on from one
 * selected launch to the next, and is switched off before any launch that must run untouched.
 *
 * CUPTI draws the tightest range around a kernel by itself, but cannot do so inside a graph. A graph is measured whole,
 * in a range that we push and pop.
 */
#include "gpu/collect/launch.h"
#include "gpu/collect/metrics.h"

#include <stdio.h>
#include <stdlib.h>

enum { BATCH_LAUNCHES = 256, SAVE_AFTER_NS = 500 * 1000 * 1000 };

struct profiler {
    struct metrics metrics;
    CUpti_RangeProfiler_Object *object; /* NULL once anything has failed */
    bool running, for_graphs, used;
    uint64_t launch_start_ns;
    uint8_t *image;
    size_t image_bytes;
    double *values;
    struct gpu_launch_record pending[BATCH_LAUNCHES];
    size_t pending_count;
};

static bool reset_image(const struct profiler *profiler)
{
    CUPTI_PARAMS(CUpti_RangeProfiler_CounterDataImage_Initialize_Params, reset,
                 .pRangeProfilerObject = profiler->object, .counterDataSize = profiler->image_bytes,
                 .pCounterData = profiler->image);
    CUPTI_PARAMS(CUpti_RangeProfiler_SetConfig_Params, config, .pRangeProfilerObject = profiler->object,
                 .configSize = profiler->metrics.config_bytes, .pConfig = profiler->metrics.config,
                 .counterDataImageSize = profiler->image_bytes, .pCounterDataImage = profiler->image,
                 .range = profiler->for_graphs ? CUPTI_UserRange : CUPTI_AutoRange,
                 .replayMode = profiler->metrics.passes > 1 ? CUPTI_KernelReplay : CUPTI_UserReplay,
                 .maxRangesPerPass = BATCH_LAUNCHES, .numNestingLevels = 1, .minNestingLevel = 1,
                 .targetNestingLevel = 1);
    return CUPTI_OK(cuptiRangeProfilerCounterDataImageInitialize, &reset) &&
           CUPTI_OK(cuptiRangeProfilerSetConfig, &config);
}

static bool allocate_image(struct profiler *profiler)
{
    CUPTI_PARAMS(CUpti_RangeProfiler_GetCounterDataSize_Params, size, .pRangeProfilerObject = profiler->object,
                 .pMetricNames = profiler->metrics.names, .numMetrics = profiler->metrics.count,
                 .maxNumOfRanges = BATCH_LAUNCHES, .maxNumRangeTreeNodes = BATCH_LAUNCHES);
    if (!CUPTI_OK(cuptiRangeProfilerGetCounterDataSize, &size))
        return false;
    free(profiler->image);
    free(profiler->values);
    profiler->image_bytes = size.counterDataSize;
    profiler->image = gpu_allocate(1, size.counterDataSize);
    profiler->values = gpu_allocate(profiler->metrics.count, sizeof *profiler->values);
    return profiler->image && profiler->values;
}

static bool set_running(struct profiler *profiler, bool running)
{
    if (profiler->running == running)
        return true;
    profiler->running = running;
    CUPTI_PARAMS(CUpti_RangeProfiler_Start_Params, start, .pRangeProfilerObject = profiler->object);
    CUPTI_PARAMS(CUpti_RangeProfiler_Stop_Params, stop, .pRangeProfilerObject = profiler->object);
    return running ? CUPTI_OK(cuptiRangeProfilerStart, &start) : CUPTI_OK(cuptiRangeProfilerStop, &stop);
}

static void profiler_disable(struct profiler *profiler)
{
    CUPTI_PARAMS(CUpti_RangeProfiler_Disable_Params, disable, .pRangeProfilerObject = profiler->object);
    if (profiler->object)
        (void)cupti.cuptiRangeProfilerDisable(&disable);
    profiler->object = NULL;
    profiler->running = false;
}

static void profiler_enable(struct profiler *profiler, const struct gpu_context *context)
{
    CUPTI_PARAMS(CUpti_RangeProfiler_Enable_Params, enable, .ctx = context->handle);
    if (!CUPTI_OK(cuptiRangeProfilerEnable, &enable))
        return;
    profiler->object = enable.pRangeProfilerObject;
    if (!allocate_image(profiler) || !reset_image(profiler))
        profiler_disable(profiler);
}

static struct profiler *profiler_open(const struct gpu_context *context)
{
    struct profiler *profiler = gpu_allocate(1, sizeof *profiler);
    if (profiler && metrics_prepare(&profiler->metrics, context->device, CUPTI_PROFILER_TYPE_RANGE_PROFILER))
        profiler_enable(profiler, context);
    return profiler;
}

/* Ranges carry no launch's identity, only their order: with one too many or too few, none can be trusted. */
static bool decode(struct profiler *profiler)
{
    CUPTI_PARAMS(CUpti_RangeProfiler_DecodeData_Params, data, .pRangeProfilerObject = profiler->object);
    CUPTI_PARAMS(CUpti_RangeProfiler_GetCounterDataInfo_Params, info, .pCounterDataImage = profiler->image,
                 .counterDataImageSize = profiler->image_bytes);
    if (!set_running(profiler, false) || !CUPTI_OK(cuptiRangeProfilerDecodeData, &data) ||
        !CUPTI_OK(cuptiRangeProfilerGetCounterDataInfo, &info))
        return false;
    if (info.numTotalRanges != profiler->pending_count || data.numOfRangeDropped)
        return gpu_problem("CUPTI measured another number of launches than were made, so their counters were left out");
    return true;
}

static void save_pending(struct profiler *profiler)
{
    if (!profiler->pending_count) {
        (void)set_running(profiler, false);
        return;
    }
    bool decoded = decode(profiler);
    for (size_t i = 0; i < profiler->pending_count; i++) {
        const struct gpu_launch_record *launch = &profiler->pending[i];
        struct gpu_unmeasured_record lost = {.kernel = launch->kernel, .cause = GPU_UNMEASURED_FAILURE};
        if (decoded &&
            metrics_evaluate(&profiler->metrics, profiler->image, profiler->image_bytes, i, profiler->values))
            gpu_record(GPU_RECORD_LAUNCH, launch, sizeof *launch, profiler->values,
                       profiler->metrics.count * sizeof *profiler->values);
        else
            gpu_record(GPU_RECORD_UNMEASURED, &lost, sizeof lost, NULL, 0);
    }
    profiler->pending_count = 0;
    if (!reset_image(profiler))
        profiler_disable(profiler);
}

static bool open_range(struct profiler *profiler, const struct launch *launch)
{
    bool for_graph = launch->graph != NULL;
    /* A profiler object keeps the kind of range that it was first given. */
    if (profiler->for_graphs != for_graph) {
        save_pending(profiler);
        profiler_disable(profiler);
        profiler->for_graphs = for_graph;
        profiler_enable(profiler, launch->context);
    }
    if (!profiler->object || !set_running(profiler, true))
        return false;
    /* Ranges of one name would be merged. */
    char name[sizeof "18446744073709551615"];
    snprintf(name, sizeof name, "%zu", profiler->pending_count);
    CUPTI_PARAMS(CUpti_RangeProfiler_PushRange_Params, push, .pRangeProfilerObject = profiler->object,
                 .pRangeName = name);
    profiler->launch_start_ns = guest_now_ns();
    return !for_graph || CUPTI_OK(cuptiRangeProfilerPushRange, &push);
}

static bool begin_measuring(struct launch *launch)
{
    struct gpu_context *context = launch->context;
    if (!launch_may_serialize(launch))
        return false;
    if (!context->data)
        context->data = profiler_open(context);
    struct profiler *profiler = context->data;
    bool needs_graph_replay = launch->graph && profiler && profiler->metrics.passes > 1;
    if (!needs_graph_replay && profiler && profiler->object && open_range(profiler, launch))
        return true;
    launch_record_unmeasured(launch, needs_graph_replay ? GPU_UNMEASURED_GRAPH : GPU_UNMEASURED_FAILURE);
    return false;
}

static void counters_launch_begin(struct launch *launch)
{
    struct gpu_context *context = launch->context;
    pthread_mutex_lock(&context->lock);
    if (!context->closed && begin_measuring(launch))
        launch->data = context->data;
    else if (context->data)
        (void)set_running(context->data, false);
}

static void counters_launch_end(struct launch *launch, CUresult result)
{
    struct profiler *profiler = launch->data;
    if (profiler && launch->graph) {
        CUPTI_PARAMS(CUpti_RangeProfiler_PopRange_Params, pop, .pRangeProfilerObject = profiler->object);
        CUPTI_OK(cuptiRangeProfilerPopRange, &pop);
    }
    if (profiler && (result == CUDA_SUCCESS || launch->graph)) {
        profiler->pending[profiler->pending_count++] = launch_describe(launch, profiler->launch_start_ns);
        if (profiler->pending_count == BATCH_LAUNCHES)
            save_pending(profiler);
        if (!profiler->used)
            gpu_renew_exit_handler();
        profiler->used = true;
    }
    pthread_mutex_unlock(&launch->context->lock);
}

/* Nothing may synchronise the context during a capture, so the batch is finished before one begins. */
static void counters_callback(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *data)
{
    (void)id;
    const CUpti_CallbackData *call = data;
    if (domain != CUPTI_CB_DOMAIN_DRIVER_API || call->callbackSite != CUPTI_API_ENTER ||
        !strstr(call->functionName, "BeginCapture"))
        return;
    struct gpu_context *context = gpu_context_find(call->context);
    if (!context)
        return;
    pthread_mutex_lock(&context->lock);
    if (context->data)
        save_pending(context->data);
    pthread_mutex_unlock(&context->lock);
}

static void counters_drain(void)
{
    for (struct gpu_context *context = gpu_contexts(); context; context = context->next) {
        pthread_mutex_lock(&context->lock);
        struct profiler *profiler = context->data;
        if (profiler && profiler->pending_count && guest_now_ns() - profiler->pending[0].end_ns > SAVE_AFTER_NS &&
            !gpu_capture_active() && CUDA_OK(cuCtxPushCurrent, context->handle)) {
            save_pending(profiler);
            CUcontext popped = NULL;
            (void)cuda.cuCtxPopCurrent(&popped);
        }
        pthread_mutex_unlock(&context->lock);
    }
}

static void counters_context_close(struct gpu_context *context)
{
    struct profiler *profiler = context->data;
    if (!profiler)
        return;
    save_pending(profiler);
    profiler_disable(profiler);
    free(profiler->image);
    free(profiler->values);
    free(profiler);
    context->data = NULL;
}

const struct collector counters_collector = {
    .name = "gpu-counters",
    .context_close = counters_context_close,
    .launch_begin = counters_launch_begin,
    .launch_end = counters_launch_end,
    .callback = counters_callback,
    .drain = counters_drain,
};
