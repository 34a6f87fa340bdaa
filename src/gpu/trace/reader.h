/* Reads the file of gpu-memory's --trace: every warp's accesses, in the order in which they reached their probes.
 * It needs no CUDA, and its memory grows with the number of launches, not of accesses. The file is untrusted. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/error.h"
#include "gpu/sass/slot.h"

enum { GPU_TRACE_MAX_SMS = 256, GPU_TRACE_MAX_WARPS = 64 };

struct gpu_trace_launch {
    size_t number;  /* in the file, from 0 */
    uint64_t index; /* the run's launch_index, which counts within a process */
    uint32_t pid, device;
    uint32_t context;   /* numbers the file's address spaces from 0; each one's accesses come together */
    uint32_t code;      /* numbers the file's probed kernels from 0 */
    const char *kernel; /* mangled */
    uint32_t grid[3], block[3];
    uint32_t shared_bytes;    /* of a block, static and dynamic */
    uint32_t multiprocessors; /* of its GPU */
    uint64_t accesses;        /* that the counters saw */
};

/* One warp instruction with an active lane, or one bulk or tensor copy (slot->bytes is 0). */
struct gpu_trace_access {
    const struct gpu_trace_launch *launch; /* valid until the trace is closed; concurrent launches interleave */
    const struct probe_slot *slot;         /* the instruction, its space, direction and width */
    uint32_t slot_number;
    uint32_t sm, warp; /* where it ran: `warp` is a place on that SM, which a later block's warp takes over */
    uint32_t block;    /* x + grid[0] * (y + grid[1] * z) */
    uint32_t mask;     /* of the active lanes */
    int64_t time_ns;   /* since the run began, under probes, in steps of about 1 us; it may step back a little */
};

/* Shared addresses are offsets in the block's memory, and local ones in the thread's. */
struct gpu_trace_piece {
    uint64_t address;
    uint32_t bytes;
};

struct gpu_trace;

bool gpu_trace_is_at(const char *path);
struct gpu_trace *gpu_trace_open(const char *path, struct error *err);
void gpu_trace_close(struct gpu_trace *trace);

size_t gpu_trace_launch_count(const struct gpu_trace *trace);
const struct gpu_trace_launch *gpu_trace_launch(const struct gpu_trace *trace, size_t number);

/* The next access, valid until the next call. NULL at the end or on damage, which gpu_trace_ok tells apart. */
const struct gpu_trace_access *gpu_trace_next(struct gpu_trace *trace);
bool gpu_trace_ok(const struct gpu_trace *trace, struct error *err);

/* Whether the file holds every access that the counters saw. */
bool gpu_trace_complete(const struct gpu_trace *trace);

/* What the current access touched: a piece for each active lane, lowest first, or for each row of a copy that is in
 * bounds. A copy is seen from its side that is not shared memory. Both return the count. */
size_t gpu_trace_pieces(struct gpu_trace *trace, const struct gpu_trace_piece **pieces);

/* The numbers of the distinct 32-byte sectors in those pieces, rising. */
size_t gpu_trace_sectors(struct gpu_trace *trace, const uint64_t **sectors);
