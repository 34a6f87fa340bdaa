/* MOCK_CUPTI_VERSION sets the version. A variable named after a function sets the error that it returns. */
#include "mock_cuda.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include <cupti_profiler_target.h>

enum { MAX_KERNELS = 256, DRIVER_VERSION = 12080, CUPTI_VERSION_12_8 = 26, DECIMAL = 10, KERNEL_NS = 1000 };

static int the_context;
static CUpti_CallbackFunc on_event;
static CUpti_BuffersCallbackRequestFunc request_buffer;
static CUpti_BuffersCallbackCompleteFunc complete_buffer;
static CUpti_ActivityKernel9 kernels[MAX_KERNELS];
static size_t kernel_count;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static int setting(const char *name, int otherwise)
{
    const char *text = getenv(name);
    return text ? (int)strtol(text, NULL, DECIMAL) : otherwise;
}

/* Defines a function that runs `body` and succeeds, unless the environment says otherwise. */
#define MOCK(type, name, parameters, body) \
    type name parameters                   \
    {                                      \
        body;                              \
        return (type)setting(#name, 0);    \
    }

MOCK(CUresult, cuDriverGetVersion, (int *driverVersion), *driverVersion = DRIVER_VERSION)
MOCK(CUresult, cuCtxPushCurrent, (CUcontext ctx), )
MOCK(CUresult, cuCtxPopCurrent, (CUcontext * pctx), )
MOCK(CUresult, cuCtxSynchronize, (void), )
MOCK(CUresult, cuDeviceGetName, (char *name, int len, CUdevice dev), snprintf(name, (size_t)len, "Mock"))
MOCK(CUresult, cuDeviceGetAttribute, (int *pi, CUdevice_attribute attrib, CUdevice dev), *pi = 1)
MOCK(CUresult, cuGraphExecGetFlags, (CUgraphExec hGraphExec, cuuint64_t *flags), *flags = *(cuuint64_t *)hGraphExec)
MOCK(CUptiResult, cuptiGetVersion, (uint32_t *version), *version = setting("MOCK_CUPTI_VERSION", CUPTI_VERSION_12_8))
MOCK(CUptiResult, cuptiGetTimestamp, (uint64_t *timestamp), *timestamp = (uint64_t)clock() * KERNEL_NS + 1)
MOCK(CUptiResult, cuptiGetContextId, (CUcontext context, uint32_t *contextId), *contextId = 1)
MOCK(CUptiResult, cuptiGetDeviceId, (CUcontext context, uint32_t *deviceId), *deviceId = 0)
MOCK(CUptiResult, cuptiProfilerInitialize, (CUpti_Profiler_Initialize_Params * pParams), )
MOCK(CUptiResult, cuptiActivityEnable, (CUpti_ActivityKind kind), )
MOCK(CUptiResult, cuptiActivityGetNumDroppedRecords, (CUcontext context, uint32_t streamId, size_t *dropped),
     *dropped = 0)
MOCK(CUptiResult, cuptiEnableCallback,
     (uint32_t enable, CUpti_SubscriberHandle subscriber, CUpti_CallbackDomain domain, CUpti_CallbackId cbid), )
MOCK(CUptiResult, cuptiGetCallbackState,
     (uint32_t *enable, CUpti_SubscriberHandle subscriber, CUpti_CallbackDomain domain, CUpti_CallbackId cbid),
     *enable = 1)
MOCK(CUptiResult, cuptiActivityRegisterCallbacks,
     (CUpti_BuffersCallbackRequestFunc funcBufferRequested, CUpti_BuffersCallbackCompleteFunc funcBufferCompleted),
     (request_buffer = funcBufferRequested, complete_buffer = funcBufferCompleted))

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle *subscriber, CUpti_CallbackFunc callback, void *userdata)
{
    if (on_event)
        return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
    on_event = callback;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetCallbackName(CUpti_CallbackDomain domain, uint32_t cbid, const char **name)
{
    *name = cbid == CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel ? "cuLaunchKernel" : "cuOther";
    if (cbid == CUPTI_DRIVER_TRACE_CBID_cuGraphInstantiateWithFlags)
        *name = "cuGraphInstantiateWithFlags";
    if (cbid == CUPTI_DRIVER_TRACE_CBID_cuProfilerStart || cbid == CUPTI_DRIVER_TRACE_CBID_cuProfilerStop)
        *name = cbid == CUPTI_DRIVER_TRACE_CBID_cuProfilerStart ? "cuProfilerStart" : "cuProfilerStop";
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityFlushAll(uint32_t flag)
{
    uint8_t *buffer;
    size_t bytes, max_records;
    request_buffer(&buffer, &bytes, &max_records);
    pthread_mutex_lock(&lock);
    size_t used = kernel_count * sizeof *kernels;
    memcpy(buffer, kernels, used);
    kernel_count = 0;
    pthread_mutex_unlock(&lock);
    complete_buffer(NULL, 0, buffer, bytes, used);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNextRecord(uint8_t *buffer, size_t validBufferSizeBytes, CUpti_Activity **record)
{
    uint8_t *next = *record ? (uint8_t *)*record + sizeof *kernels : buffer;
    *record = (CUpti_Activity *)next;
    return next < buffer + validBufferSizeBytes ? CUPTI_SUCCESS : CUPTI_ERROR_MAX_LIMIT_REACHED;
}

void mock_start(void)
{
    const char *path = getenv("CUDA_INJECTION64_PATH");
    int (*initialize)(void) = (int (*)(void))dlsym(dlopen(path, RTLD_NOW), "InitializeInjection");
    if (!initialize || !initialize())
        abort();
    if (on_event)
        on_event(NULL, CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_CONTEXT_CREATED,
                 &(CUpti_ResourceData){.context = (CUcontext)&the_context});
}

/* Returns the call's correlation id. */
static uint32_t announce(CUpti_CallbackId id, const char *kernel, const void *parameters)
{
    static uint32_t correlation;
    CUpti_CallbackData call = {
        .functionParams = parameters,
        .functionReturnValue = &(CUresult){CUDA_SUCCESS},
        .symbolName = kernel,
        .context = (CUcontext)&the_context,
        .correlationId = ++correlation,
    };
    cuptiGetCallbackName(CUPTI_CB_DOMAIN_DRIVER_API, id, &call.functionName);
    for (call.callbackSite = CUPTI_API_ENTER; on_event && call.callbackSite <= CUPTI_API_EXIT; call.callbackSite++)
        on_event(NULL, CUPTI_CB_DOMAIN_DRIVER_API, id, &call);
    return correlation;
}

void mock_instantiate(cuuint64_t flags)
{
    announce(CUPTI_DRIVER_TRACE_CBID_cuGraphInstantiateWithFlags, NULL,
             &(cuGraphInstantiateWithFlags_params){&(CUgraphExec){(CUgraphExec)&flags}, .flags = flags});
}

void mock_call(CUpti_CallbackId id, const char *kernel, unsigned blocks)
{
    uint32_t correlation = announce(id, kernel, &(cuLaunchKernel_params){.gridDimX = blocks});
    CUpti_ActivityKernel9 activity = {.kind = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
                                      .name = kernel,
                                      .correlationId = correlation,
                                      .gridX = (int)blocks};
    activity.start = (uint64_t)correlation * KERNEL_NS;
    activity.end = activity.start + KERNEL_NS;
    pthread_mutex_lock(&lock);
    if (kernel && kernel_count < MAX_KERNELS)
        kernels[kernel_count++] = activity;
    pthread_mutex_unlock(&lock);
}
