/* CUPTI as the source of events. */
#include "gpu/collect/source.h"

#include "gpu/collect/rivals.h"

static CUpti_SubscriberHandle subscriber;

static bool subscribe(CUpti_CallbackFunc callback)
{
    if (!api_load_cupti() || !CUPTI_OK(cuptiSubscribe, &subscriber, callback, NULL))
        return false;
    (void)cupti.cuptiEnableCallback(1, subscriber, CUPTI_CB_DOMAIN_STATE, CUPTI_CBID_STATE_FATAL_ERROR);
    rivals_watch();
    return true;
}

static bool listen(CUpti_CallbackDomain domain, CUpti_CallbackId id)
{
    return CUPTI_OK(cuptiEnableCallback, 1, subscriber, domain, id);
}

static const char *driver_function(CUpti_CallbackId id)
{
    const char *name = NULL;
    return cupti.cuptiGetCallbackName(CUPTI_CB_DOMAIN_DRIVER_API, id, &name) == CUPTI_SUCCESS ? name : NULL;
}

static void identify(struct gpu_context *context)
{
    CUPTI_OK(cuptiGetContextId, context->handle, &context->id);
    CUPTI_OK(cuptiGetDeviceId, context->handle, &context->device);
}

static void check(void)
{
    uint32_t enabled = 0;
    if (cupti.cuptiGetCallbackState(&enabled, subscriber, CUPTI_CB_DOMAIN_DRIVER_API,
                                    CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel) != CUPTI_SUCCESS ||
        !enabled)
        gpu_report("the program shut CUPTI down, as its own profiler may, and nothing later was recorded: run it "
                   "without that profiler");
}

const struct event_source cupti_source = {subscribe, listen, driver_function, identify, check};
