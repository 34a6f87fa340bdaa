/*
 * What the GPU guest library writes, one stream for each process. A record is the struct below, then the tail that its
 * comment names. Texts end with a zero byte. Times are CLOCK_MONOTONIC.
 */
#pragma once

#include <stdint.h>

#define GPU_STREAM "gpu"
#define GPU_RERUN_STREAM "gpu-rerun" /* of the second run of --time */

enum gpu_record_type {
    GPU_RECORD_VERSIONS = 1,
    GPU_RECORD_DEVICE,
    GPU_RECORD_KERNEL,
    GPU_RECORD_END, /* empty: the collector stopped in good order */

    GPU_RECORD_WORK = 16,
    GPU_RECORD_MEMORY,
    GPU_RECORD_METRIC,
    GPU_RECORD_SAMPLE,
    GPU_RECORD_LAUNCH,
    GPU_RECORD_UNMEASURED,
    GPU_RECORD_STALL_SETUP,
    GPU_RECORD_STALL_REASON,
    GPU_RECORD_STALL_BATCH,
    GPU_RECORD_STALL_PC,
    GPU_RECORD_STALL_FUNCTION,
    GPU_RECORD_CUBIN,

    GPU_RECORD_FIRST_OF_MEMORY_PROFILER = 64,
};

/* Tail: the path of libcupti or, if `cupti` is 0, of the Compute Sanitizer API's library. */
struct gpu_versions_record {
    uint32_t driver, cupti;
};

/* Tail: the device's name. */
struct gpu_device_record {
    uint32_t device;
    uint32_t major, minor, multiprocessors;
    uint64_t peak_dram_bytes_per_second;
};

/* Tail: the mangled name. It precedes every record that uses its id. */
struct gpu_kernel_record {
    uint32_t id, collective;
};

enum gpu_work_kind {
    GPU_WORK_KERNEL,
    GPU_WORK_MEMSET,
    GPU_WORK_COPY_TO_DEVICE,
    GPU_WORK_COPY_TO_HOST,
    GPU_WORK_COPY_IN_DEVICE,
    GPU_WORK_COPY_TO_PEER,
    GPU_WORK_COPY_IN_HOST,
    GPU_WORK_KIND_COUNT,
};

/* The host call behind something that the GPU did. */
struct gpu_origin {
    uint32_t correlation;
    uint32_t thread; /* 0 if the call is unknown */
    uint32_t path;   /* nvtx/hooks.h */
    uint32_t selected;
};

struct gpu_shape {
    uint32_t grid[3], block[3];
};

/* A kernel, copy or memset that ran. These come in no particular order. */
struct gpu_work_record {
    uint64_t start_ns, end_ns;
    uint64_t bytes; /* copied or set; for a kernel, its shared memory */
    struct gpu_origin origin;
    uint32_t kind;
    uint32_t device, context, stream;
    uint32_t kernel, registers;
    struct gpu_shape shape;
};

enum gpu_memory_kind { GPU_MEMORY_DEVICE, GPU_MEMORY_PINNED, GPU_MEMORY_MANAGED, GPU_MEMORY_KIND_COUNT };

/* An allocation or its release. */
struct gpu_memory_record {
    uint64_t time_ns, address, bytes;
    struct gpu_origin origin;
    uint32_t kind, released, device, padding;
};

/* Names column `column` of the device's samples or counters. Tail: name, unit and description. */
struct gpu_metric_record {
    uint32_t device, column, passes;
};

/* Tail: a double for each column. A device's samples come in order of time. */
struct gpu_sample_record {
    uint64_t start_ns, end_ns;
    uint32_t device, padding;
};

/* A launch as the host saw it. For gpu-counters, the tail is a double for each column. */
struct gpu_launch_record {
    uint64_t start_ns, end_ns;
    uint64_t index;
    struct gpu_origin origin;
    uint32_t device, context;
    uint32_t kernel; /* 0 for a whole graph */
    uint32_t shared_bytes;
    struct gpu_shape shape;
};

enum gpu_unmeasured_cause {
    GPU_UNMEASURED_COLLECTIVE,
    GPU_UNMEASURED_GRAPH,
    GPU_UNMEASURED_CAPTURE,
    GPU_UNMEASURED_FAILURE,
    GPU_UNMEASURED_CAUSE_COUNT,
};

/* A launch that the filter selected but that had to run untouched. */
struct gpu_unmeasured_record {
    uint32_t kernel, cause;
};

struct gpu_stall_setup_record {
    uint32_t device, context;
    uint32_t period_exponent, serialized;
};

/* Tail: NVIDIA's name. */
struct gpu_stall_reason_record {
    uint32_t context, reason;
};

/* Opens a batch: the GPU_RECORD_STALL_PC that follow for this context belong to it. */
struct gpu_stall_batch_record {
    uint64_t samples; /* all, the next two included */
    uint64_t dropped; /* by the hardware */
    uint64_t outside; /* in the driver's own kernels */
    uint32_t context, padding;
    uint32_t correlation, path; /* of the launch, when serialised */
};

/* Tail: the mangled name. It precedes every record that uses its id. */
struct gpu_stall_function_record {
    uint64_t cubin;
    uint32_t id, symbol_index;
};

struct gpu_stall_count {
    uint32_t reason, samples;
};

/* Tail: some struct gpu_stall_count. */
struct gpu_stall_pc_record {
    uint32_t context, function, offset;
};

/* Tail: the image. */
struct gpu_cubin_record {
    uint64_t cubin;
};
