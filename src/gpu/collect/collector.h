/*
 * The core of the GPU guest library, as a collector sees it.
 *
 * The driver loads the library through CUDA_INJECTION64_PATH. The core takes the process's one CUPTI subscription and
 * passes events to the collector that the command chose. CUDA calls made inside any of a collector's hooks raise no
 * callbacks. A forked child, which cannot use CUDA, calls no hook.
 */
#pragma once

#include "gpu/collect/api.h"
#include "gpu/records.h"
#include "guest/records.h"
#include "guest/system.h"

#include <pthread.h>
#include <stddef.h>
#include <string.h>

struct event_source;
struct launch;

/* Lives until the process ends, so pointers to it stay valid; `closed` tells when the CUDA context is gone. */
struct gpu_context {
    CUcontext handle;
    uint32_t id; /* CUPTI's, as in activity records */
    uint32_t device;
    pthread_mutex_t lock; /* held around context_close; otherwise the collector's to use */
    bool closed;
    void *data; /* the collector's */
    struct gpu_context *next;
};

/* Every hook may be NULL. */
struct collector {
    const char *name;
    /* It calls launch_admit itself, for each kernel of a graph that is launched. */
    bool opens_graphs;
    /* For callbacks from elsewhere than CUPTI (source.h). On NULL (say why) nothing else is called. */
    const struct event_source *(*choose_source)(void);
    /* Runs inside cuInit, so no CUDA call works yet. On false (say why with gpu_problem) nothing else is called. */
    bool (*start)(void);
    /* The context is being created; it takes CUPTI calls but not yet CUDA calls. */
    void (*context_open)(struct gpu_context *context);
    /* The context is about to be destroyed, or the process to exit. It is current, and its work has finished. */
    void (*context_close)(struct gpu_context *context);
    /* Around every kernel and graph launch, on the launching thread, whether or not the filter selected it. */
    void (*launch_begin)(struct launch *launch);
    void (*launch_end)(struct launch *launch, CUresult result);
    /* Every callback that is enabled, launches too: after launch_begin, and before launch_end. */
    void (*callback)(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *data);
    /* Every resource callback that is enabled, even one that a hook causes. It must make no CUDA call. */
    void (*resource)(CUpti_CallbackId id, const CUpti_ResourceData *resource);
    /* On a thread of its own, ten times a second from the first context until just before `stop`. */
    void (*drain)(void);
    /* The same on a second thread, for work that must not wait while `drain` does. */
    void (*drain_apart)(void);
    /* At exit, after the last context_close. */
    void (*stop)(void);
};

extern const struct collector counters_collector, memory_collector, native_collector, stalls_collector,
    timeline_collector;

/* Enable a callback, or that of every driver function whose name starts with `prefix`. Call them from `start`. */
bool gpu_listen(CUpti_CallbackDomain domain, CUpti_CallbackId id);
bool gpu_listen_to_driver(const char *prefix);

/* For a callback of the driver's domain. */
static inline bool gpu_call_is(const CUpti_CallbackData *call, const char *prefix)
{
    return strncmp(call->functionName, prefix, strlen(prefix)) == 0;
}

static inline bool gpu_call_succeeded(const CUpti_CallbackData *call)
{
    return call->callbackSite == CUPTI_API_EXIT && *(const CUresult *)call->functionReturnValue == CUDA_SUCCESS;
}

/* NULL for a context that is unknown or closed. */
struct gpu_context *gpu_context_find(CUcontext handle);
/* The newest context; the others follow through `next`. Needs no lock. */
struct gpu_context *gpu_contexts(void);

/* Whether any stream is being captured into a graph. Synchronising a context then would ruin the capture. */
bool gpu_capture_active(void);

/* The calling thread's NVTX path (nvtx/hooks.h). */
uint32_t gpu_current_path(void);
/* Numbers for the ranges on a path, innermost first. Returns how many. */
uint32_t gpu_path_names(uint32_t path, uint32_t *names, uint32_t limit);

uint32_t gpu_thread_id(void);

/* Starts a thread that takes none of the program's signals. */
bool gpu_start_thread(pthread_t *thread, void *(*run)(void *), void *argument);

/* For a thread that the collector starts itself: its CUDA calls raise no callbacks from now on. */
void gpu_claim_thread(void);

/*
 * Exit handlers run newest first, and NVIDIA's libraries register theirs as they load and as features are first used.
 * Call this after either, so that `context_close` and `stop` still run while those libraries are whole.
 */
void gpu_renew_exit_handler(void);

/* A number that the command put in the environment (gpu/settings.h). */
uint64_t gpu_setting(const char *variable, uint64_t fallback);

extern struct records gpu_records;

/* Append a record (gpu/records.h) of a fixed head and a tail. Any thread may. */
void gpu_record(uint32_t type, const void *head, size_t head_bytes, const void *tail, size_t tail_bytes);
void gpu_record_text(uint32_t type, const void *head, size_t head_bytes, const char *text);

/* Records what is missing from the run and why, once for each distinct text. gpu_problem is the same, and false. */
void gpu_report(const char *format, ...) __attribute__((format(printf, 1, 2)));
#define gpu_problem(...) (gpu_report(__VA_ARGS__), false)

/* calloc that records a problem when it fails. */
void *gpu_allocate(size_t count, size_t bytes);
