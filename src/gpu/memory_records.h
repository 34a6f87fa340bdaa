/* What gpu-memory's collector adds to the GPU stream. See gpu/records.h. */
#pragma once

#include "gpu/records.h"
#include "gpu/sass/layout.h"
#include "gpu/sass/slot.h"

enum memory_record_type {
    MEMORY_RECORD_CUBIN = GPU_RECORD_FIRST_OF_MEMORY_PROFILER,
    MEMORY_RECORD_CODE,
    MEMORY_RECORD_UNPROBED,
    MEMORY_RECORD_LAUNCH,
    MEMORY_RECORD_SKIPPED,
    MEMORY_RECORD_TRACE = MEMORY_RECORD_CUBIN + 24, /* a chunk: see gpu/ring/codec.h */
    MEMORY_RECORD_SLOT,
    MEMORY_RECORD_ADDRESS,
};

/* Tail: the image, or an excerpt of it (gpu/sass/excerpt.h). */
struct memory_cubin_record {
    uint32_t cubin, padding;
};

/* A kernel's probed code. Tail: its struct probe_slot, and then the name of each function. */
struct memory_code_record {
    uint32_t code, kernel, cubin;
    uint32_t registers, static_shared_bytes; /* of the original */
    uint32_t spills;
    uint32_t slot_count, function_count;
};

/* The sanitizer engine decodes no instruction, so its slots start with only a place, and no lanes. This describes one,
 * ahead of the first launch that counted anything in it. */
struct memory_slot_record {
    uint32_t code, index;
    struct probe_slot slot;
};

/* Where the program's own kernel is. Only the Compute Sanitizer API tells, so otherwise this is its CUfunction. */
struct memory_address_record {
    uint32_t code, padding;
    uint64_t address;
};

/* An instruction of that code with no probe: see struct unprobed. Tail: the mnemonic. */
struct memory_unprobed_record {
    uint32_t code, is_access;
};

/* The working sets that a launch is added to: the context's, the kernel's, and those of its innermost NVTX ranges. */
enum { SET_OF_RUN, SET_OF_KERNEL, FIRST_SET_OF_RANGE, MAX_SETS = 16 };

enum launch_loss {
    LOST_PAGES = 1,  /* so sectors are missing from all its working sets */
    LOST_COPIES = 2, /* so bulk or tensor copies are missing from all its numbers */
    LOST_UNKNOWN_COPIES = 4,
    LOST_CALLS = 8,         /* through pointers, to functions that have no probed copy */
    LOST_ACCESSES = 1 << 8, /* that had no slot */
};

constexpr uint64_t SET_OVERFLOWED = UINT64_C(1) << 62;

/* Tail: for each set, the sectors that were new to it, with SET_OVERFLOWED if it had no room for some. Then the
 * counters, [counter][slot], unless they are those of this code's previous launch. */
struct memory_launch_record {
    struct gpu_launch_record launch;
    uint64_t stream;
    uint64_t sectors, read_sectors, written_sectors; /* distinct */
    uint32_t code, losses;
    uint32_t set_count;
    uint32_t trace_tag; /* see gpu/sass/trace_layout.h */
};

/* A selected launch that ran with no probes. Tail: why, to follow "because". */
struct memory_skipped_record {
    uint32_t kernel; /* 0 for a graph */
    uint32_t padding;
};
