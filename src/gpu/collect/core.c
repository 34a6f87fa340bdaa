/* The entry point, the one CUPTI subscriber, and the collector's life from cuInit to exit. See collector.h. */
#include "gpu/collect/context.h"
#include "gpu/collect/launch.h"
#include "gpu/collect/output.h"
#include "gpu/collect/source.h"
#include "gpu/settings.h"
#include "nvtx/hooks.h"

#include <dlfcn.h>
#include <errno.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

enum { DRAIN_PERIOD_NS = 100 * 1000 * 1000, NS_PER_SECOND = 1000 * 1000 * 1000 };

enum phase { PHASE_IDLE, PHASE_RUNNING, PHASE_STOPPED };

enum driver_role {
    ROLE_NONE,
    ROLE_LAUNCH,
    ROLE_BEGIN_CAPTURE,
    ROLE_END_CAPTURE,
    ROLE_RESUME,
    ROLE_PAUSE,
    ROLE_INSTANTIATE
};

static const struct collector *const collectors[] = {
    &counters_collector, &memory_collector, &native_collector, &stalls_collector, &timeline_collector,
};

static const struct {
    const char *prefix;
    enum driver_role role;
} driver_roles[] = {
    {"cuLaunch", ROLE_LAUNCH},
    {"cuGraphLaunch", ROLE_LAUNCH},
    {"cuStreamBeginCapture", ROLE_BEGIN_CAPTURE},
    {"cuStreamEndCapture", ROLE_END_CAPTURE},
    {"cuProfilerStart", ROLE_RESUME},
    {"cuProfilerStop", ROLE_PAUSE},
    {"cuGraphInstantiate", ROLE_INSTANTIATE},
};

static const struct collector *collector;
static const struct event_source *source;
static _Atomic enum phase phase;
static uint8_t roles[CUPTI_DRIVER_TRACE_CBID_SIZE];
static atomic_int captures;
static nvtx_current_path_function *current_path;
static nvtx_path_names_function *path_names;

static struct drainer {
    void (*drain)(void); /* NULL unless its thread runs */
    pthread_t thread;
    sem_t stop;
} drainers[2];

static thread_local bool inside_memlens;
static thread_local struct launch launch;
static thread_local bool launch_open;

uint64_t gpu_setting(const char *variable, uint64_t fallback)
{
    const char *text = getenv(variable);
    return text ? strtoull(text, NULL, 0) : fallback;
}

uint32_t gpu_current_path(void)
{
    return current_path ? current_path() : NVTX_PATH_NONE;
}

uint32_t gpu_path_names(uint32_t path, uint32_t *names, uint32_t limit)
{
    return path != NVTX_PATH_NONE && path_names ? path_names(path, names, limit) : 0;
}

uint32_t gpu_thread_id(void)
{
    static thread_local uint32_t id;
    if (!id)
        id = (uint32_t)gettid();
    return id;
}

bool gpu_capture_active(void)
{
    return captures > 0;
}

void gpu_claim_thread(void)
{
    inside_memlens = true;
}

bool gpu_listen(CUpti_CallbackDomain domain, CUpti_CallbackId id)
{
    return source->listen(domain, id);
}

static bool listen_in_role(const char *prefix, enum driver_role role)
{
    for (uint32_t id = 1; id < CUPTI_DRIVER_TRACE_CBID_SIZE; id++) {
        const char *name = source->driver_function(id);
        if (!name || strncmp(name, prefix, strlen(prefix)) != 0)
            continue;
        if (strstr(name, "HostFunc"))
            continue;
        if (role != ROLE_NONE)
            roles[id] = (uint8_t)role;
        if (!gpu_listen(CUPTI_CB_DOMAIN_DRIVER_API, id))
            return false;
    }
    return true;
}

bool gpu_listen_to_driver(const char *prefix)
{
    return listen_in_role(prefix, ROLE_NONE);
}

static struct timespec one_period_from_now(void)
{
    struct timespec wake;
    clock_gettime(CLOCK_REALTIME, &wake);
    wake.tv_nsec += DRAIN_PERIOD_NS;
    wake.tv_sec += wake.tv_nsec / NS_PER_SECOND;
    wake.tv_nsec %= NS_PER_SECOND;
    return wake;
}

static void *drain_periodically(void *data)
{
    struct drainer *drainer = data;
    gpu_claim_thread();
    /* The period counts from a drain's start, so a collector that has fallen behind does not sleep. */
    for (struct timespec wake = one_period_from_now(); sem_timedwait(&drainer->stop, &wake) != 0;) {
        wake = one_period_from_now();
        drainer->drain();
    }
    return NULL;
}

bool gpu_start_thread(pthread_t *thread, void *(*run)(void *), void *argument)
{
    /* The program's signals must reach its own threads. */
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    bool started = pthread_create(thread, NULL, run, argument) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return started;
}

static void drainer_start(struct drainer *drainer, void (*drain)(void))
{
    if (!drain)
        return;
    sem_init(&drainer->stop, 0, 0);
    drainer->drain = drain;
    if (!gpu_start_thread(&drainer->thread, drain_periodically, drainer)) {
        drainer->drain = NULL;
        gpu_report("cannot start the thread that saves measurements while the program runs");
    }
}

static void drainer_stop(struct drainer *drainer)
{
    if (!drainer->drain)
        return;
    sem_post(&drainer->stop);
    pthread_join(drainer->thread, NULL);
}

static void stop(void)
{
    enum phase expected = PHASE_RUNNING;
    if (!atomic_compare_exchange_strong(&phase, &expected, PHASE_STOPPED))
        return;
    bool was_inside = inside_memlens;
    inside_memlens = true;
    if (source->check)
        source->check();
    for (struct gpu_context *context = gpu_contexts(); context; context = context->next)
        context_close(context, collector);
    drainer_stop(&drainers[0]);
    drainer_stop(&drainers[1]);
    if (collector->stop)
        collector->stop();
    gpu_record(GPU_RECORD_END, NULL, 0, NULL, 0);
    inside_memlens = was_inside;
}

void gpu_renew_exit_handler(void)
{
    (void)atexit(stop);
}

static void on_first_context(void)
{
    gpu_renew_exit_handler();
    drainer_start(&drainers[0], collector->drain);
    drainer_start(&drainers[1], collector->drain_apart);
}

static void on_resource(CUpti_CallbackId id, const CUpti_ResourceData *resource)
{
    static pthread_once_t first = PTHREAD_ONCE_INIT;
    if (id == CUPTI_CBID_RESOURCE_CONTEXT_CREATED) {
        context_open(resource->context, source, collector);
        pthread_once(&first, on_first_context);
    } else if (id == CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING) {
        struct gpu_context *context = gpu_context_find(resource->context);
        if (context)
            context_close(context, collector);
    }
}

static void begin_launch(CUpti_CallbackId id, const CUpti_CallbackData *call)
{
    launch_open = launch_decode(&launch, id, call);
    if (!launch_open)
        return;
    if (!launch.capturing && !(launch.graph && collector->opens_graphs))
        launch_admit(&launch);
    context_describe_device(launch.context);
    if (collector->launch_begin)
        collector->launch_begin(&launch);
}

static void before_driver_call(enum driver_role role, CUpti_CallbackId id, const CUpti_CallbackData *call)
{
    if (role == ROLE_LAUNCH)
        begin_launch(id, call);
    else if (role == ROLE_BEGIN_CAPTURE)
        captures++;
    else if (role == ROLE_RESUME || role == ROLE_PAUSE)
        filter_set_profiling(role == ROLE_RESUME);
}

/* No callback tells of a launch from the device. Each function that instantiates takes a place for the result first. */
static void note_graph(const cuGraphInstantiateWithFlags_params *arguments)
{
    cuuint64_t flags = 0;
    cuda.cuGraphExecGetFlags(*arguments->phGraphExec, &flags);
    if (flags & CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH)
        gpu_report("a graph can be launched from the device, and any such launch is not covered");
}

static void after_driver_call(enum driver_role role, const CUpti_CallbackData *call)
{
    CUresult result = *(const CUresult *)call->functionReturnValue;
    bool capture_ended = result == CUDA_SUCCESS || result == CUDA_ERROR_STREAM_CAPTURE_INVALIDATED ||
                         result == CUDA_ERROR_STREAM_CAPTURE_UNJOINED;
    if (role == ROLE_LAUNCH && launch_open) {
        launch_open = false;
        if (collector->launch_end)
            collector->launch_end(&launch, result);
    } else if (role == ROLE_LAUNCH && result == CUDA_SUCCESS) {
        gpu_report("some launches with %s were not recorded: memlens does not know that function, or their context",
                   call->functionName);
    } else if (role == ROLE_INSTANTIATE && result == CUDA_SUCCESS) {
        note_graph(call->functionParams);
    } else if ((role == ROLE_BEGIN_CAPTURE && result != CUDA_SUCCESS) || (role == ROLE_END_CAPTURE && capture_ended)) {
        captures--;
    }
}

static void dispatch(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *data)
{
    const CUpti_CallbackData *call = data;
    bool known_call = domain == CUPTI_CB_DOMAIN_DRIVER_API && id < CUPTI_DRIVER_TRACE_CBID_SIZE;
    if (known_call && call->callbackSite == CUPTI_API_ENTER)
        before_driver_call(roles[id], id, call);
    else if (domain == CUPTI_CB_DOMAIN_RESOURCE)
        on_resource(id, data);
    else if (domain == CUPTI_CB_DOMAIN_STATE)
        api_check_cupti(((const CUpti_StateData *)data)->notification.result, "a fatal internal step");

    if (collector->callback)
        collector->callback(domain, id, data);
    if (known_call && call->callbackSite == CUPTI_API_EXIT)
        after_driver_call(roles[id], call);
}

static void CUPTIAPI on_callback(void *unused, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *data)
{
    (void)unused;
    if (domain == CUPTI_CB_DOMAIN_RESOURCE && phase == PHASE_RUNNING && collector->resource)
        collector->resource(id, data);
    if (inside_memlens || phase == PHASE_IDLE)
        return;
    int saved_errno = errno;
    inside_memlens = true;
    /* A launch that began before the stop must end, for the collector may hold a lock across it. */
    if (phase == PHASE_RUNNING || launch_open)
        dispatch(domain, id, data);
    else if (domain == CUPTI_CB_DOMAIN_DRIVER_API && id < CUPTI_DRIVER_TRACE_CBID_SIZE && roles[id] == ROLE_LAUNCH)
        gpu_report("kernels launched while the process was exiting were not recorded");
    inside_memlens = false;
    errno = saved_errno;
}

static bool subscribe(void)
{
    source = collector->choose_source ? collector->choose_source() : &cupti_source;
    if (!source || !source->subscribe(on_callback))
        return false;
    for (size_t i = 0; i < sizeof driver_roles / sizeof *driver_roles; i++)
        if (!listen_in_role(driver_roles[i].prefix, driver_roles[i].role))
            return false;
    return gpu_listen(CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_CONTEXT_CREATED) &&
           gpu_listen(CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING);
}

/* The program loads the injector at its first NVTX call, which may come later; loading it now gives the same copy. */
static void find_nvtx_injector(void)
{
    const char *path = getenv(NVTX_INJECTION_VARIABLE);
    void *injector = path ? dlopen(path, RTLD_NOW) : NULL;
    if (injector) {
        *(void **)&current_path = dlsym(injector, NVTX_CURRENT_PATH_SYMBOL);
        *(void **)&path_names = dlsym(injector, NVTX_PATH_NAMES_SYMBOL);
    }
}

static void forget_in_child(void)
{
    phase = PHASE_IDLE;
}

static void start(void)
{
    const char *name = getenv(GPU_COLLECTOR_VARIABLE);
    for (size_t i = 0; name && i < sizeof collectors / sizeof *collectors; i++)
        if (strcmp(collectors[i]->name, name) == 0)
            collector = collectors[i];
    if (!collector || !output_open())
        return;

    find_nvtx_injector();
    inside_memlens = true;
    bool started = api_load_driver() && filter_start() && subscribe() && (!collector->start || collector->start());
    inside_memlens = false;
    if (!started) {
        gpu_record(GPU_RECORD_END, NULL, 0, NULL, 0);
        return;
    }
    pthread_atfork(NULL, NULL, forget_in_child);
    gpu_renew_exit_handler();
    phase = PHASE_RUNNING;
}

/* Always reports success: whatever went wrong is in the records, and the program must run regardless. */
GUEST_EXPORT int InitializeInjection(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start);
    return 1;
}
