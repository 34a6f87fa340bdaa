/* The file of --trace: GPU_TRACE_MAGIC, and then records framed as in guest/records.h, in any order but that a code
 * comes before its launches and the end comes last. */
#pragma once

#include "gpu/records.h"

#define GPU_TRACE_MAGIC "mlensgt1"

enum { GPU_TRACE_MAGIC_BYTES = sizeof GPU_TRACE_MAGIC - 1 };

enum trace_file_type {
    TRACE_FILE_CODE = 1,
    TRACE_FILE_LAUNCH,
    TRACE_FILE_CHUNK, /* a struct trace_chunk, with the file's number for its context and the run's clock */
    TRACE_FILE_END,
};

/* Codes are numbered in the order of these. Tail: its struct probe_slot, and then the kernel's name. */
struct trace_file_code {
    uint32_t slot_count, padding;
};

struct trace_file_launch {
    uint64_t index, accesses;
    uint32_t pid, device, context, code;
    uint32_t tag; /* of its records; once `accesses` of them have come, it passes to the next launch that has it */
    uint32_t shared_bytes, multiprocessors, padding;
    struct gpu_shape shape;
};

struct trace_file_end {
    uint32_t complete, padding;
};
