/* Calls of the driver have the same numbers and argument blocks in both libraries, so they pass straight through. A
 * context is announced at the first such call that is made in it: the event of its creation has changed its layout from
 * one release to the next. */
#include "gpu/collect/sanitizer/events.h"

#include "gpu/collect/memory/modules.h"
#include "gpu/collect/sanitizer/aim.h"
#include "gpu/collect/sanitizer/library.h"
#include "gpu/collect/sanitizer/patching.h"

static const char *const driver_functions[CUPTI_DRIVER_TRACE_CBID_SIZE] = {
#include "driver_functions.inc"
};

static Sanitizer_SubscriberHandle subscriber;
static CUpti_CallbackFunc core;
static _Atomic bool heard;

/* Calls nest when the collector makes its own from a callback. The core ignores those. */
static thread_local unsigned depth;

static void tell_of_context(CUpti_CallbackId id, CUcontext context)
{
    core(NULL, CUPTI_CB_DOMAIN_RESOURCE, id, &(CUpti_ResourceData){.context = context});
}

static void announce(CUcontext context)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    CUdevice device;
    if (!context || gpu_context_find(context) || cuda.cuCtxGetDevice(&device) != CUDA_SUCCESS)
        return;
    pthread_mutex_lock(&lock);
    if (!gpu_context_find(context))
        tell_of_context(CUPTI_CBID_RESOURCE_CONTEXT_CREATED, context);
    pthread_mutex_unlock(&lock);
}

/* For cuLaunchKernelEx the library takes the configuration for the function, and gives a name that is garbage. */
static const char *kernel_name(Sanitizer_CallbackId id, const Sanitizer_CallbackData *call)
{
    if (id != CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx && id != CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx_ptsz)
        return call->symbolName;
    CUfunction function = ((const cuLaunchKernelEx_params *)call->functionParams)->f;
    const char *name = NULL;
    if (!cuda.cuFuncGetName)
        gpu_report("kernels launched with cuLaunchKernelEx were not recorded: update the driver to CUDA 12.3 or later");
    else if (cuda.cuFuncGetName(&name, function) != CUDA_SUCCESS)
        cuda.cuKernelGetName(&name, (CUkernel)function);
    return name;
}

static void on_driver_call(Sanitizer_CallbackId id, const Sanitizer_CallbackData *call)
{
    static _Atomic uint32_t call_count;
    static thread_local uint32_t correlation;
    static thread_local uint64_t correlation_data;
    bool entering = call->callbackSite == SANITIZER_API_ENTER;
    if (entering)
        correlation = ++call_count;
    CUpti_CallbackData translated = {
        .callbackSite = entering ? CUPTI_API_ENTER : CUPTI_API_EXIT,
        .functionName = call->functionName,
        .functionParams = call->functionParams,
        .functionReturnValue = (void *)call->functionReturnValue,
        .symbolName = entering ? kernel_name(id, call) : NULL,
        .context = call->context,
        .correlationData = &correlation_data,
        .correlationId = correlation,
    };
    announce(call->context);
    if (!entering) {
        aim_finish(*(const CUresult *)call->functionReturnValue);
        patching_after_call();
    }
    core(NULL, CUPTI_CB_DOMAIN_DRIVER_API, id, &translated);
    if (entering)
        patching_before_call(&translated);
}

static void on_resource(Sanitizer_CallbackId id, const void *data)
{
    const Sanitizer_ResourceModuleData *module = data;
    heard = true;
    if (id == SANITIZER_CBID_RESOURCE_MODULE_LOADED) {
        modules_note(module->context, module->module, module->pCubin, module->cubinSize);
    } else if (id == SANITIZER_CBID_RESOURCE_MODULE_UNLOAD_STARTING) {
        modules_forget(module->context, module->module);
    } else if (id == SANITIZER_CBID_RESOURCE_CONTEXT_DESTROY_STARTING) {
        CUcontext context = ((const Sanitizer_ResourceContextData *)data)->context;
        tell_of_context(CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING, context);
    }
}

static void SANITIZERAPI on_event(void *unused, Sanitizer_CallbackDomain domain, Sanitizer_CallbackId id,
                                  const void *data)
{
    depth++;
    if (domain == SANITIZER_CB_DOMAIN_DRIVER_API && depth == 1)
        on_driver_call(id, data);
    else if (domain == SANITIZER_CB_DOMAIN_RESOURCE)
        on_resource(id, data);
    else if (domain == SANITIZER_CB_DOMAIN_LAUNCH)
        aim_on_launch(data);
    else if (domain == SANITIZER_CB_DOMAIN_GRAPHS)
        aim_on_node(data);
    depth--;
}

static bool enable(Sanitizer_CallbackDomain domain, Sanitizer_CallbackId id)
{
    return SANITIZER_OK(sanitizerEnableCallback, 1, subscriber, domain, id);
}

static bool subscribe(CUpti_CallbackFunc callback)
{
    core = callback;
    return library_load() && SANITIZER_OK(sanitizerSubscribe, &subscriber, on_event, NULL) &&
           enable(SANITIZER_CB_DOMAIN_RESOURCE, SANITIZER_CBID_RESOURCE_INIT_FINISHED) &&
           enable(SANITIZER_CB_DOMAIN_RESOURCE, SANITIZER_CBID_RESOURCE_MODULE_LOADED) &&
           enable(SANITIZER_CB_DOMAIN_RESOURCE, SANITIZER_CBID_RESOURCE_MODULE_UNLOAD_STARTING) &&
           enable(SANITIZER_CB_DOMAIN_RESOURCE, SANITIZER_CBID_RESOURCE_CONTEXT_DESTROY_STARTING) &&
           enable(SANITIZER_CB_DOMAIN_LAUNCH, SANITIZER_CBID_LAUNCH_BEGIN) &&
           enable(SANITIZER_CB_DOMAIN_GRAPHS, SANITIZER_CBID_GRAPHS_NODE_LAUNCH_BEGIN);
}

/* A library that is older than a function refuses to listen to it, and its driver is unlikely to have it. */
static bool listen(CUpti_CallbackDomain domain, CUpti_CallbackId id)
{
    if (domain == CUPTI_CB_DOMAIN_DRIVER_API)
        sanitizer.sanitizerEnableCallback(1, subscriber, SANITIZER_CB_DOMAIN_DRIVER_API, id);
    return domain == CUPTI_CB_DOMAIN_DRIVER_API || domain == CUPTI_CB_DOMAIN_RESOURCE ||
           gpu_problem("the sanitizer engine has no callbacks of CUPTI's domain %d", domain);
}

static const char *driver_function(CUpti_CallbackId id)
{
    return driver_functions[id];
}

static void identify(struct gpu_context *context)
{
    static uint32_t count; /* under the lock in `announce` */
    context->id = ++count;
    CUDA_OK(cuCtxGetDevice, (CUdevice *)&context->device);
}

/* Subscribing after a CUPTI client seems to succeed, but no event ever comes. */
static void check(void)
{
    if (!heard)
        gpu_report("the Compute Sanitizer API told of nothing: CUDA failed to start, or another tool (a CUPTI client, "
                   "Nsight, cuda-gdb) held the process first. Run the program without it");
}

const struct event_source sanitizer_source = {subscribe, listen, driver_function, identify, check};
