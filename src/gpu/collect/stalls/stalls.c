/*
 * gpu-stalls's collector.
 *
 * Continuous sampling runs from a context's creation to its end and does not hold the program up, but its samples do
 * not say which launch they came from. Serialised sampling runs each selected launch alone between a start and a stop.
 * CUPTI's own serialised mode is not used, as it would serialise collectives too, and they would wait for ever.
 *
 * Kernel times are traced only on request: CUPTI's tracing code runs in every block, and draws samples to itself.
 */
#include "gpu/collect/activity.h"
#include "gpu/collect/stalls/pc_sampler.h"
#include "gpu/settings.h"

#include <search.h>
#include <stdatomic.h>
#include <stdlib.h>

constexpr uint64_t EVERY_DEVICE = UINT64_MAX;

static bool serialized, traced;
static thread_local uint64_t launch_start_ns;
static uint64_t only_device;
static atomic_bool module_unloaded;

static int compare_checksums(const void *a, const void *b)
{
    return ((uintptr_t)a > (uintptr_t)b) - ((uintptr_t)a < (uintptr_t)b);
}

/* Samples name their module by checksum, and may arrive after it has been unloaded. */
static void record_cubin(const CUpti_ModuleResourceData *module)
{
    static void *seen;
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    CUpti_GetCubinCrcParams sum = {
        .size = CUpti_GetCubinCrcParamsSize, .cubinSize = module->cubinSize, .cubin = module->pCubin};
    if (!module->pCubin || !module->cubinSize || !CUPTI_OK(cuptiGetCubinCrc, &sum))
        return;
    void *key = (void *)(uintptr_t)sum.cubinCrc; /* NOLINT(performance-no-int-to-ptr) */
    pthread_mutex_lock(&lock);
    if (!tfind(key, &seen, compare_checksums) && tsearch(key, &seen, compare_checksums)) {
        struct gpu_cubin_record record = {.cubin = sum.cubinCrc};
        gpu_record(GPU_RECORD_CUBIN, &record, sizeof record, module->pCubin, module->cubinSize);
    }
    pthread_mutex_unlock(&lock);
}

/* Never waits for the lock: its holder may be waiting for a lock of the driver's that this thread holds. */
static void drain_continuous(void)
{
    for (struct gpu_context *context = gpu_contexts(); context && !serialized; context = context->next) {
        if (pthread_mutex_trylock(&context->lock) != 0)
            continue;
        if (context->data)
            (void)pc_sampler_drain(context->data, NULL);
        pthread_mutex_unlock(&context->lock);
    }
}

static bool stalls_start(void)
{
    serialized = gpu_setting(GPU_SERIALIZE_VARIABLE, 0) != 0;
    only_device = gpu_setting(GPU_DEVICE_VARIABLE, EVERY_DEVICE);
    traced = gpu_setting(GPU_TRACE_VARIABLE, 0) != 0;
    return (!traced || activity_start(false)) &&
           gpu_listen(CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_MODULE_LOADED) &&
           gpu_listen(CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING);
}

static bool is_wanted(const struct gpu_context *context)
{
    return only_device == EVERY_DEVICE || only_device == context->device;
}

static void stalls_context_open(struct gpu_context *context)
{
    if (is_wanted(context))
        context->data = pc_sampler_open(context, serialized);
}

static void stalls_context_close(struct gpu_context *context)
{
    if (context->data)
        pc_sampler_close(context->data);
    context->data = NULL;
}

static void stalls_launch_begin(struct launch *launch)
{
    struct gpu_context *context = launch->context;
    launch->selected = is_wanted(context) && !launch->capturing && (launch->selected || !serialized);
    if (traced)
        activity_note_launch(launch);
    if (!serialized || launch->capturing)
        return;

    /* Held even for a launch that is left out, which must not start while another thread's is being sampled. */
    pthread_mutex_lock(&context->lock);
    if (context->data && launch_may_serialize(launch)) {
        (void)cuda.cuCtxSynchronize();
        if (pc_sampler_start(context->data))
            launch->data = context->data;
    }
    launch_start_ns = guest_now_ns();
}

static void record_launch(const struct launch *launch, CUresult result)
{
    struct gpu_launch_record record = launch_describe(launch, launch_start_ns);
    if (launch->selected && result == CUDA_SUCCESS)
        gpu_record(GPU_RECORD_LAUNCH, &record, sizeof record, NULL, 0);
}

static void stalls_launch_end(struct launch *launch, CUresult result)
{
    struct gpu_context *context = launch->context;
    if (traced)
        activity_expect(launch, result);
    if (launch->data)
        (void)cuda.cuCtxSynchronize();
    record_launch(launch, result);
    /* Once its buffer has overflowed, a sampler gives nothing more. With the GPU idle it can be replaced. */
    if (launch->data && pc_sampler_stop(context->data) && !pc_sampler_drain(context->data, launch)) {
        stalls_context_close(context);
        stalls_context_open(context);
    }
    if (serialized && !launch->capturing)
        pthread_mutex_unlock(&context->lock);
}

static void stalls_callback(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *data)
{
    if (domain != CUPTI_CB_DOMAIN_RESOURCE)
        return;
    if (id == CUPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING) {
        module_unloaded = true;
    } else if (id == CUPTI_CBID_RESOURCE_MODULE_LOADED) {
        record_cubin(((const CUpti_ResourceData *)data)->resourceDescriptor);
        /* The new module may take the addresses of an unloaded one, and CUPTI asks for a drain in between. */
        if (atomic_exchange(&module_unloaded, false))
            drain_continuous();
    }
}

static void stalls_drain(void)
{
    if (traced)
        activity_drain();
    drain_continuous();
}

static void stalls_stop(void)
{
    if (traced)
        activity_stop();
}

const struct collector stalls_collector = {
    .name = "gpu-stalls",
    .start = stalls_start,
    .context_open = stalls_context_open,
    .context_close = stalls_context_close,
    .launch_begin = stalls_launch_begin,
    .launch_end = stalls_launch_end,
    .callback = stalls_callback,
    .drain = stalls_drain,
    .stop = stalls_stop,
};
