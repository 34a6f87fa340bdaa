/*
 * gpu-timeline's collector: activity records, and beside them each device's counters sampled at a fixed interval.
 *
 * The GPU writes samples to a buffer of its own. The drain thread decodes them into a small counter image that it
 * reuses, so memory does not grow with the run.
 */
#include "gpu/collect/activity.h"
#include "gpu/collect/metrics.h"
#include "gpu/settings.h"

#include <stdatomic.h>
#include <unistd.h>

enum {
    MAX_DEVICES = 256,
    IMAGE_SAMPLES = 256,
    HARDWARE_BUFFER_BYTES = 256 << 20,
    DEFAULT_INTERVAL_NS = 100 * 1000,
    NS_PER_US = 1000,
    MAX_ROUNDS = 64, /* of decoding in one drain, which must end even if the GPU samples faster than we decode */
};

struct sampler {
    atomic_bool tried;
    uint32_t device;
    struct metrics metrics;
    CUpti_PmSampling_Object *object; /* NULL unless sampling */
    uint8_t *image;
    size_t image_bytes;
    double *values;
};

static struct sampler samplers[MAX_DEVICES];
static pthread_mutex_t samplers_lock = PTHREAD_MUTEX_INITIALIZER;

static bool reset_image(const struct sampler *sampler)
{
    CUPTI_PARAMS(CUpti_PmSampling_CounterDataImage_Initialize_Params, reset, .pPmSamplingObject = sampler->object,
                 .counterDataSize = sampler->image_bytes, .pCounterData = sampler->image);
    return CUPTI_OK(cuptiPmSamplingCounterDataImageInitialize, &reset);
}

static bool configure(const struct sampler *sampler)
{
    CUPTI_PARAMS(CUpti_PmSampling_SetConfig_Params, config, .pPmSamplingObject = sampler->object,
                 .configSize = sampler->metrics.config_bytes, .pConfig = sampler->metrics.config,
                 .hardwareBufferSize = HARDWARE_BUFFER_BYTES,
                 .samplingInterval = gpu_setting(GPU_INTERVAL_VARIABLE, DEFAULT_INTERVAL_NS),
                 .triggerMode = CUPTI_PM_SAMPLING_TRIGGER_MODE_GPU_TIME_INTERVAL);
    if (cupti.cuptiPmSamplingSetConfig(&config) == CUPTI_SUCCESS)
        return true;
    /* Turing and the A100 count the interval in system clocks, about one a nanosecond. Samples carry true times. */
    config.triggerMode = CUPTI_PM_SAMPLING_TRIGGER_MODE_GPU_SYSCLK_INTERVAL;
    return CUPTI_OK(cuptiPmSamplingSetConfig, &config);
}

static bool allocate_image(struct sampler *sampler)
{
    CUPTI_PARAMS(CUpti_PmSampling_GetCounterDataSize_Params, size, .pPmSamplingObject = sampler->object,
                 .pMetricNames = sampler->metrics.names, .numMetrics = sampler->metrics.count,
                 .maxSamples = IMAGE_SAMPLES);
    if (!CUPTI_OK(cuptiPmSamplingGetCounterDataSize, &size))
        return false;
    sampler->image_bytes = size.counterDataSize;
    sampler->image = gpu_allocate(1, size.counterDataSize);
    sampler->values = gpu_allocate(sampler->metrics.count, sizeof *sampler->values);
    return sampler->image && sampler->values && reset_image(sampler);
}

static void sampler_disable(struct sampler *sampler)
{
    CUPTI_PARAMS(CUpti_PmSampling_Disable_Params, disable, .pPmSamplingObject = sampler->object);
    (void)cupti.cuptiPmSamplingDisable(&disable);
    sampler->object = NULL;
}

static void sampler_start(struct sampler *sampler, uint32_t device)
{
    sampler->device = device;
    CUPTI_PARAMS(CUpti_PmSampling_Enable_Params, enable, .deviceIndex = device);
    if (!metrics_prepare(&sampler->metrics, device, CUPTI_PROFILER_TYPE_PM_SAMPLING))
        return;
    if (!CUPTI_OK(cuptiPmSamplingEnable, &enable))
        return;
    sampler->object = enable.pPmSamplingObject;
    CUPTI_PARAMS(CUpti_PmSampling_Start_Params, start, .pPmSamplingObject = sampler->object);
    if (!configure(sampler) || !allocate_image(sampler) || !CUPTI_OK(cuptiPmSamplingStart, &start))
        sampler_disable(sampler);
}

static bool record_samples(const struct sampler *sampler, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        CUPTI_PARAMS(CUpti_PmSampling_CounterData_GetSampleInfo_Params, info, .pPmSamplingObject = sampler->object,
                     .pCounterDataImage = sampler->image, .counterDataImageSize = sampler->image_bytes,
                     .sampleIndex = i);
        if (!CUPTI_OK(cuptiPmSamplingCounterDataGetSampleInfo, &info) ||
            !metrics_evaluate(&sampler->metrics, sampler->image, sampler->image_bytes, i, sampler->values))
            return false;
        struct gpu_sample_record record = {.start_ns = activity_time_ns(info.startTimestamp),
                                           .end_ns = activity_time_ns(info.endTimestamp),
                                           .device = sampler->device};
        gpu_record(GPU_RECORD_SAMPLE, &record, sizeof record, sampler->values,
                   sampler->metrics.count * sizeof *sampler->values);
    }
    return true;
}

/* Decodes one image's worth. Returns whether more is waiting. */
static bool sampler_decode(const struct sampler *sampler)
{
    CUPTI_PARAMS(CUpti_PmSampling_DecodeData_Params, decode, .pPmSamplingObject = sampler->object,
                 .pCounterDataImage = sampler->image, .counterDataImageSize = sampler->image_bytes);
    CUptiResult result = cupti.cuptiPmSamplingDecodeData(&decode);
    if (decode.overflow || result == CUPTI_ERROR_OUT_OF_MEMORY)
        gpu_report("counter samples came faster than they could be saved, and some were lost: raise --interval");
    else if (!api_check_cupti(result, "cuptiPmSamplingDecodeData"))
        return false;

    CUPTI_PARAMS(CUpti_PmSampling_GetCounterDataInfo_Params, info, .pCounterDataImage = sampler->image,
                 .counterDataImageSize = sampler->image_bytes);
    return CUPTI_OK(cuptiPmSamplingGetCounterDataInfo, &info) && record_samples(sampler, info.numCompletedSamples) &&
           reset_image(sampler) && info.numCompletedSamples > 0 &&
           decode.decodeStopReason == CUPTI_PM_SAMPLING_DECODE_STOP_REASON_COUNTER_DATA_FULL;
}

/* Sampling starts at the device's first CUDA call, before which it has done nothing for the program. */
static void sample_device_of(const struct gpu_context *context)
{
    if (!context || context->device >= MAX_DEVICES || samplers[context->device].tried)
        return;
    struct sampler *sampler = &samplers[context->device];
    pthread_mutex_lock(&samplers_lock);
    if (!sampler->tried)
        sampler_start(sampler, context->device);
    sampler->tried = true;
    pthread_mutex_unlock(&samplers_lock);
}

static bool timeline_start(void)
{
    return activity_start(true);
}

static void timeline_launch_begin(struct launch *launch)
{
    activity_note_launch(launch);
}

static void timeline_launch_end(struct launch *launch, CUresult result)
{
    activity_expect(launch, result);
}

static void timeline_callback(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *data)
{
    (void)id;
    const CUpti_CallbackData *call = data;
    if (domain != CUPTI_CB_DOMAIN_DRIVER_API || call->callbackSite != CUPTI_API_ENTER)
        return;
    sample_device_of(gpu_context_find(call->context));
    activity_note_call(call);
}

static void timeline_drain(void)
{
    activity_drain();
    pthread_mutex_lock(&samplers_lock);
    for (struct sampler *sampler = samplers; sampler < samplers + MAX_DEVICES; sampler++)
        for (int round = 0; sampler->object && round < MAX_ROUNDS && sampler_decode(sampler); round++)
            ;
    pthread_mutex_unlock(&samplers_lock);
}

static void timeline_stop(void)
{
    activity_stop();
    pthread_mutex_lock(&samplers_lock);
    for (struct sampler *sampler = samplers; sampler < samplers + MAX_DEVICES; sampler++) {
        if (!sampler->object)
            continue;
        /* The sample that holds the end of the last kernel must complete before the sampler stops. */
        usleep((useconds_t)(2 * gpu_setting(GPU_INTERVAL_VARIABLE, DEFAULT_INTERVAL_NS) / NS_PER_US));
        CUPTI_PARAMS(CUpti_PmSampling_Stop_Params, stop, .pPmSamplingObject = sampler->object);
        bool stopped = CUPTI_OK(cuptiPmSamplingStop, &stop);
        while (stopped && sampler_decode(sampler))
            ;
        sampler_disable(sampler);
    }
    pthread_mutex_unlock(&samplers_lock);
}

const struct collector timeline_collector = {
    .name = "gpu-timeline",
    .start = timeline_start,
    .launch_begin = timeline_launch_begin,
    .launch_end = timeline_launch_end,
    .callback = timeline_callback,
    .drain = timeline_drain,
    .stop = timeline_stop,
};
