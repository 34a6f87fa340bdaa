/* Lanes on the host: which stream has each, and the results that are on their way back.
 *
 * A lane's launches must run one after another, so it stays with a stream until all its results are in. A program thus
 * gets as many lanes as it has streams with work in flight, and no stream ever waits for another. */
#pragma once

#include "gpu/collect/memory/code.h"

struct lane {
    unsigned number;     /* from 1 */
    CUdeviceptr memory;  /* a struct probe_lane and a struct fold_lane */
    CUdeviceptr copies;  /* the table and the log, once a kernel needs them */
    CUdeviceptr journal; /* likewise */
    uint32_t copy_log_size;
    volatile uint64_t *ring;
    uint64_t ring_words;
    uint64_t promised, consumed; /* positions in the ring */
    unsigned long long stream;   /* its id */
    unsigned users;
    pthread_mutex_t launching; /* held from lane_take to lane_give_back, so that `expected` is in the stream's order */
    struct expectation *expected;
    struct lane *next;
};

/* A result that a fold will write. */
struct expectation {
    struct code *code;
    struct memory_launch_record record; /* with no sets if the launch is not to be recorded */
    struct expectation *prev, *next;
};

size_t lane_result_words(const struct code *code);

/* Takes `count` lanes for a stream, each with `words` free in its ring, waiting for the GPU if the host is that far
 * ahead. Returns NULL, or why it could not. */
const char *lanes_take(struct workspace *workspace, CUstream stream, size_t words, struct lane **lanes, size_t count);
void lanes_give_back(struct workspace *workspace, struct lane **lanes, size_t count);

/* Fills in the parameters of a launch on a taken lane, for `launch`'s kernel and NVTX path. False if the GPU has no
 * room. */
bool lane_bind(struct workspace *workspace, struct lane *lane, const struct code *code, const struct launch *launch,
               struct fold_parameters *parameters);

/* The helper's launch for those parameters, or false if that code does not need it. HELPER_CONSTANTS and
 * HELPER_HANDOVER go before the kernel, and the others after it. */
bool lane_helper(const struct workspace *workspace, enum helper helper, const struct code *code,
                 CUDA_KERNEL_NODE_PARAMS *step);

/* Call once a launch and its fold are queued on a taken lane. */
void lane_expect(struct workspace *workspace, struct lane *lane, struct code *code,
                 const struct gpu_launch_record *launch, uint32_t set_count);

/* Records the results that have arrived. `finally`, also those that now never will. */
void lanes_drain(struct workspace *workspace, bool finally);

/* Records that a selected launch ran with no probes. */
void lanes_record_skipped(const struct kernel *kernel, const char *reason);
