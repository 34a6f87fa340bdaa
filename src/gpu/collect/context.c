#include "gpu/collect/context.h"

#include <stdatomic.h>

enum { MAX_DEVICES = 256, DEVICE_NAME_BYTES = 256, HZ_PER_KHZ = 1000, BITS_PER_BYTE = 8, TRANSFERS_PER_CLOCK = 2 };

static struct gpu_context *_Atomic contexts;

struct gpu_context *gpu_contexts(void)
{
    return contexts;
}

struct gpu_context *gpu_context_find(CUcontext handle)
{
    struct gpu_context *context = contexts;
    while (context && context->handle != handle)
        context = context->next;
    return context && !context->closed ? context : NULL;
}

void context_open(CUcontext handle, const struct event_source *source, const struct collector *collector)
{
    struct gpu_context *context = gpu_allocate(1, sizeof *context);
    if (!context)
        return;
    context->handle = handle;
    source->identify(context);
    pthread_mutex_init(&context->lock, NULL);
    if (collector->context_open)
        collector->context_open(context);
    context->next = contexts;
    while (!atomic_compare_exchange_weak(&contexts, &context->next, context))
        ;
}

void context_close(struct gpu_context *context, const struct collector *collector)
{
    pthread_mutex_lock(&context->lock);
    if (!context->closed) {
        context_describe_device(context);
        bool pushed = cuda.cuCtxPushCurrent(context->handle) == CUDA_SUCCESS;
        /* A failure here is the program's own faulty kernel, which is not ours to report. */
        if (pushed)
            (void)cuda.cuCtxSynchronize();
        if (collector->context_close)
            collector->context_close(context);
        CUcontext popped = NULL;
        if (pushed)
            (void)cuda.cuCtxPopCurrent(&popped);
        context->closed = true;
    }
    pthread_mutex_unlock(&context->lock);
}

static uint32_t device_attribute(uint32_t device, CUdevice_attribute attribute)
{
    int value = 0;
    (void)cuda.cuDeviceGetAttribute(&value, attribute, (CUdevice)device);
    return (uint32_t)value;
}

void context_describe_device(const struct gpu_context *context)
{
    static atomic_bool described[MAX_DEVICES];
    uint32_t device = context->device;
    if (device >= MAX_DEVICES || described[device] || atomic_exchange(&described[device], true))
        return;

    char name[DEVICE_NAME_BYTES] = "";
    (void)cuda.cuDeviceGetName(name, sizeof name, (CUdevice)device);
    uint64_t clock_hz = (uint64_t)device_attribute(device, CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE) * HZ_PER_KHZ;
    uint64_t bus_bytes = device_attribute(device, CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH) / BITS_PER_BYTE;
    struct gpu_device_record record = {
        .device = device,
        .major = device_attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR),
        .minor = device_attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR),
        .multiprocessors = device_attribute(device, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT),
        .peak_dram_bytes_per_second = clock_hz * bus_bytes * TRANSFERS_PER_CLOCK,
    };
    gpu_record_text(GPU_RECORD_DEVICE, &record, sizeof record, name);
}
