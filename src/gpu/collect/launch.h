/* Launches in one shape whichever driver function made them, and the filter that picks those to measure. */
#pragma once

#include "gpu/collect/collector.h"

/* One for each distinct name, for the life of the process. Its GPU_RECORD_KERNEL is written when it is created. */
struct kernel {
    uint32_t id;     /* from 1 */
    bool wanted;     /* passes --kernel */
    bool collective; /* waits for kernels on other GPUs, so it must never be serialised or replayed */
    _Atomic uint64_t candidates;
    const char *name; /* mangled */
};

struct launch {
    struct gpu_context *context;
    CUstream stream; /* CU_STREAM_PER_THREAD where a per-thread entry point was given stream 0 */
    uint32_t correlation;
    uint32_t path;   /* the launching thread's NVTX path */
    bool capturing;  /* the launch only adds a node to a graph; it is neither counted nor selected */
    bool selected;   /* passes the filter */
    bool collective; /* a collective kernel, or a graph that may hold one */
    uint64_t index;  /* among all launches of the process that ran, from 0 */
    void *data;      /* the collector's, from launch_begin to launch_end */

    /* A graph launch has `graph`, and none of the rest. The filter judges it as a whole, and --kernel rejects it. */
    CUgraphExec graph;
    CUgraphExec *graph_argument;

    struct kernel *kernel;
    CUfunction *function;          /* in the driver's own argument block; may hold a CUkernel */
    void ***parameters, ***extra;  /* likewise; the second is NULL if the call has none */
    const CUlaunchConfig **config; /* likewise */
    uint32_t grid[3], block[3];
    uint32_t shared_bytes; /* dynamic */
    bool cooperative;
};

/* Gives a launch its index, and asks the filter whether it is selected. */
void launch_admit(struct launch *launch);

/* The launch's host call as records hold it. Call it on the launching thread. */
struct gpu_origin launch_origin(const struct launch *launch);
struct gpu_launch_record launch_describe(const struct launch *launch, uint64_t start_ns);

/* Whether the launch is selected and may run alone on its context. If only the first holds, that is recorded. */
bool launch_may_serialize(const struct launch *launch);

/* Records that a selected launch ran without being measured. */
void launch_record_unmeasured(const struct launch *launch, enum gpu_unmeasured_cause cause);

/* NULL only when out of memory. */
struct kernel *kernel_find(const char *name);

/*
 * The filter. `filter_open` tells whether work on this NVTX path is recorded just now (--range, cudaProfilerStart and
 * Stop). `filter_select` adds --kernel, --launches and --every, and counts the launch: call it once for each.
 */
bool filter_open(uint32_t path);
bool filter_wants(const char *kernel); /* --kernel alone */
bool filter_select(struct kernel *kernel, uint32_t path);

/* For the core. */
bool filter_start(void);
void filter_set_profiling(bool on);
bool launch_decode(struct launch *launch, CUpti_CallbackId id, const CUpti_CallbackData *call);
