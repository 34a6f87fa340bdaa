/*
 * gpu-timeline's collector: activity records, and beside them each device's counters sampled at a fixed interval.
 *
 * The GPU writes samples to a buffer of its own. A thread decodes them into a counter image that it reuses, so memory
 * does not grow with the run. CUPTI discards what does not fit, so the image holds several drains' worth, and grows if
 * the thread falls behind.
 */
#include "gpu/collect/activity.h"
#include "gpu/collect/metrics.h"
#include "gpu/settings.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

enum {
    MAX_DEVICES = 256,
    IMAGE_NS = 500 * 1000 * 1000,
    MIN_IMAGE_SAMPLES = 256,
    MAX_IMAGE_SAMPLES = 32768, /* of about 12 kB each */
    HARDWARE_BUFFER_BYTES = 256 << 20,
    DEFAULT_INTERVAL_NS = 100 * 1000,
    NS_PER_US = 1000,
};

struct sampler {
    atomic_bool tried;
    uint32_t device;
    struct metrics metrics;
    CUpti_PmSampling_Object *object; /* NULL unless sampling */
    uint8_t *image;
    size_t image_bytes;
    uint64_t image_samples;
    uint64_t decoded_ns; /* when the last decoding began */
    double *values;
    bool primed; /* past the first sample, which only spans the time before sampling began */
};

static struct sampler samplers[MAX_DEVICES];
static pthread_mutex_t samplers_lock = PTHREAD_MUTEX_INITIALIZER;

static uint64_t interval_ns(void)
{
    return gpu_setting(GPU_INTERVAL_VARIABLE, DEFAULT_INTERVAL_NS);
}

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
                 .hardwareBufferSize = HARDWARE_BUFFER_BYTES, .samplingInterval = interval_ns(),
                 .triggerMode = CUPTI_PM_SAMPLING_TRIGGER_MODE_GPU_TIME_INTERVAL);
    if (cupti.cuptiPmSamplingSetConfig(&config) == CUPTI_SUCCESS)
        return true;
    /* Turing and the A100 count the interval in system clocks, about one a nanosecond. Samples carry true times. */
    config.triggerMode = CUPTI_PM_SAMPLING_TRIGGER_MODE_GPU_SYSCLK_INTERVAL;
    return CUPTI_OK(cuptiPmSamplingSetConfig, &config);
}

/* Makes room for the samples of `span_ns`, within bounds. The image only grows. */
static bool reserve_image(struct sampler *sampler, uint64_t span_ns)
{
    uint64_t samples = MIN(MAX(span_ns / interval_ns(), MIN_IMAGE_SAMPLES), MAX_IMAGE_SAMPLES);
    if (sampler->image && samples <= sampler->image_samples)
        return true;
    CUPTI_PARAMS(CUpti_PmSampling_GetCounterDataSize_Params, size, .pPmSamplingObject = sampler->object,
                 .pMetricNames = sampler->metrics.names, .numMetrics = sampler->metrics.count,
                 .maxSamples = (uint32_t)samples);
    uint8_t *image = CUPTI_OK(cuptiPmSamplingGetCounterDataSize, &size) ? gpu_allocate(1, size.counterDataSize) : NULL;
    if (!image)
        return false;
    free(sampler->image);
    sampler->image = image;
    sampler->image_bytes = size.counterDataSize;
    sampler->image_samples = samples;
    return reset_image(sampler);
}

static void sampler_disable(struct sampler *sampler)
{
    CUPTI_PARAMS(CUpti_PmSampling_Disable_Params, disable, .pPmSamplingObject = sampler->object);
    (void)cupti.cuptiPmSamplingDisable(&disable);
    free(sampler->image);
    free(sampler->values);
    sampler->object = NULL;
    sampler->image = NULL;
    sampler->values = NULL;
    sampler->primed = false;
}

static void sampler_start(struct sampler *sampler, uint32_t device)
{
    sampler->device = device;
    CUPTI_PARAMS(CUpti_PmSampling_Enable_Params, enable, .deviceIndex = device);
    if (!sampler->metrics.config && !metrics_prepare(&sampler->metrics, device, CUPTI_PROFILER_TYPE_PM_SAMPLING))
        return;
    if (!CUPTI_OK(cuptiPmSamplingEnable, &enable))
        return;
    sampler->object = enable.pPmSamplingObject;
    CUPTI_PARAMS(CUpti_PmSampling_Start_Params, start, .pPmSamplingObject = sampler->object);
    sampler->values = gpu_allocate(sampler->metrics.count, sizeof *sampler->values);
    if (!sampler->values || !configure(sampler) || !reserve_image(sampler, IMAGE_NS) ||
        !CUPTI_OK(cuptiPmSamplingStart, &start))
        sampler_disable(sampler);
    sampler->decoded_ns = guest_now_ns();
    gpu_renew_exit_handler();
}

static void record_samples(const struct sampler *sampler, size_t count)
{
    for (size_t i = sampler->primed ? 0 : 1; i < count; i++) {
        CUPTI_PARAMS(CUpti_PmSampling_CounterData_GetSampleInfo_Params, info, .pPmSamplingObject = sampler->object,
                     .pCounterDataImage = sampler->image, .counterDataImageSize = sampler->image_bytes,
                     .sampleIndex = i);
        if (!CUPTI_OK(cuptiPmSamplingCounterDataGetSampleInfo, &info) ||
            !metrics_evaluate(&sampler->metrics, sampler->image, sampler->image_bytes, i, sampler->values))
            return;
        struct gpu_sample_record record = {.start_ns = activity_time_ns(info.startTimestamp),
                                           .end_ns = activity_time_ns(info.endTimestamp),
                                           .device = sampler->device};
        gpu_record(GPU_RECORD_SAMPLE, &record, sizeof record, sampler->values,
                   sampler->metrics.count * sizeof *sampler->values);
    }
}

static void sampler_decode(struct sampler *sampler)
{
    uint64_t waiting_ns = guest_now_ns() - sampler->decoded_ns;
    sampler->decoded_ns += waiting_ns;
    if (waiting_ns > sampler->image_samples * interval_ns() / 4 * 3)
        (void)reserve_image(sampler, 2 * waiting_ns);
    CUPTI_PARAMS(CUpti_PmSampling_DecodeData_Params, decode, .pPmSamplingObject = sampler->object,
                 .pCounterDataImage = sampler->image, .counterDataImageSize = sampler->image_bytes);
    CUptiResult result = cupti.cuptiPmSamplingDecodeData(&decode);
    if (decode.overflow || result == CUPTI_ERROR_OUT_OF_MEMORY ||
        decode.decodeStopReason == CUPTI_PM_SAMPLING_DECODE_STOP_REASON_COUNTER_DATA_FULL)
        gpu_report("counter samples came faster than they could be saved, and some were lost: raise --interval");
    else if (!api_check_cupti(result, "cuptiPmSamplingDecodeData"))
        return;

    CUPTI_PARAMS(CUpti_PmSampling_GetCounterDataInfo_Params, info, .pCounterDataImage = sampler->image,
                 .counterDataImageSize = sampler->image_bytes);
    if (!CUPTI_OK(cuptiPmSamplingGetCounterDataInfo, &info) || !info.numCompletedSamples)
        return;
    record_samples(sampler, info.numCompletedSamples);
    if (!sampler->primed)
        gpu_renew_exit_handler();
    sampler->primed = true;
    (void)reset_image(sampler);
}

static void sampler_stop(struct sampler *sampler)
{
    /* The sample that holds the end of the last kernel must complete first. */
    usleep((useconds_t)(2 * interval_ns() / NS_PER_US));
    CUPTI_PARAMS(CUpti_PmSampling_Stop_Params, stop, .pPmSamplingObject = sampler->object);
    if (CUPTI_OK(cuptiPmSamplingStop, &stop))
        sampler_decode(sampler);
    sampler_disable(sampler);
    sampler->tried = false;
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

static void drain_samples(void)
{
    pthread_mutex_lock(&samplers_lock);
    for (struct sampler *sampler = samplers; sampler < samplers + MAX_DEVICES; sampler++)
        if (sampler->object)
            sampler_decode(sampler);
    pthread_mutex_unlock(&samplers_lock);
}

/* Sampling ends with the device's last context, and starts again if the program makes another. */
static void timeline_context_close(struct gpu_context *context)
{
    for (const struct gpu_context *other = gpu_contexts(); other; other = other->next)
        if (other != context && other->device == context->device && !other->closed)
            return;
    pthread_mutex_lock(&samplers_lock);
    if (context->device < MAX_DEVICES && samplers[context->device].object)
        sampler_stop(&samplers[context->device]);
    pthread_mutex_unlock(&samplers_lock);
}

const struct collector timeline_collector = {
    .name = "gpu-timeline",
    .start = timeline_start,
    .context_close = timeline_context_close,
    .launch_begin = timeline_launch_begin,
    .launch_end = timeline_launch_end,
    .callback = timeline_callback,
    .drain = activity_drain, /* waits for as long as the program keeps the launch queue full */
    .drain_apart = drain_samples,
    .stop = activity_stop,
};
