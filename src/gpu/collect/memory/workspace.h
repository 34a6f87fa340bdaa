/* gpu-memory's state for one CUDA context, made at its first allocation or selected launch.
 *
 * Two locks. `kernel_lock` covers rewriting and loading kernels, which is slow. `lock` covers the lanes and the pools,
 * and is never held across one of the program's launches, which may block. */
#pragma once

#include <stdatomic.h>

#include "gpu/collect/memory/arena.h"
#include "gpu/collect/memory/fold.h"

enum { PAGE_BYTES = PAGE_WORDS * sizeof(uint32_t), PAGES_PER_SPARE_LANE = 4 };

/* The kernels of fold.cu. */
enum helper {
    HELPER_CONSTANTS, /* at most one of these two goes before a probed kernel */
    HELPER_HANDOVER,
    HELPER_JOURNAL, /* these follow it, in this order */
    HELPER_COPIES,
    HELPER_FOLD,
    HELPER_ROUND,
    HELPER_PLACEHOLDER,
    HELPER_COUNT,

    FIRST_HELPER_AFTER = HELPER_JOURNAL,
};

/* One for each helper that a probed kernel may need. */
enum { PLACEHOLDERS = 1 + HELPER_FOLD - FIRST_HELPER_AFTER + 1 };

struct workspace {
    struct gpu_context *context;
    const char *failure; /* why this context cannot be probed, or NULL */
    unsigned multiprocessors;
    CUstream stream; /* memlens's own, which waits for no other */
    CUfunction helpers[HELPER_COUNT];
    struct tracing *tracing; /* or NULL */

    pthread_mutex_t kernel_lock;
    struct function *functions;
    bool stays_busy; /* the last wait for the GPU was given up */

    pthread_mutex_t lock;
    bool closed;
    CUdeviceptr pool, nodes, ledger;
    struct arena pages, cells;
    uint32_t pages_taken, cells_taken; /* by the latest result */
    struct lane *lanes;
    unsigned lane_count, lane_overdrafts;
    _Atomic uint64_t results_taken;
    uint64_t *result; /* room for the one being read */
    _Atomic uint32_t last_stamp;
};

/* The context must be current. NULL only if host memory ran out; else see `failure`. */
struct workspace *workspace_of(struct gpu_context *context);

/* NULL if the context has had neither. */
struct workspace *workspace_peek(struct gpu_context *context);
void workspace_release(struct workspace *workspace);

/* While any stream is captured, most calls are errors that ruin the capture, unless the thread says that it knows
 * better. Returns the mode to go back to. */
CUstreamCaptureMode workspace_capture_mode(CUstreamCaptureMode mode);

/* Waits up to `wait_ms` for all that is queued in the context. While a stream is being captured, it cannot tell. */
bool workspace_becomes_idle(CUcontext context, uint64_t wait_ms);

/* Zeroed device memory, ready for any stream. 0 if the GPU has no room. */
CUdeviceptr workspace_allocate(struct workspace *workspace, size_t bytes);

/* Grows the pools so that a launch can touch all that the program has allocated. Hold `lock`. */
void workspace_make_room(struct workspace *workspace);

/* Tells of addresses that kernels may now use. Any thread may, at any time. */
void workspace_note_memory(uint64_t address, uint64_t bytes);

/* Whether the address lies in a granule with such addresses, and how many granules do. */
bool workspace_knows_memory(uint64_t address);
uint32_t workspace_granules(void);
