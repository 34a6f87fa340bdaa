/* Lanes on the host: which stream has each.
 *
 * A lane's launches must run one after another, so it stays with a stream until all its results are in. A program thus
 * gets as many lanes as it has streams with work in flight, as far as memory allows, and on the GPU no stream ever
 * waits for another. */
#pragma once

#include "gpu/collect/memory/code.h"
#include "gpu/collect/memory/copy_room.h"

struct lane {
    unsigned number;    /* from 1 */
    CUdeviceptr memory; /* a struct probe_lane and a struct fold_lane */
    struct copy_room copies;
    volatile uint64_t *ring;
    uint64_t ring_words;
    uint64_t promised, consumed; /* positions in the ring */
    unsigned long long stream;   /* its id */
    bool open;                   /* see fold.h */
    uint32_t round;
    unsigned users;
    pthread_mutex_t
        launching; /* held from lanes_take to lanes_give_back, so that `expected` is in the stream's order */
    struct expectation *expected;
    struct lane *next;
};

struct lane_request {
    CUstream stream;
    size_t words; /* to be free in each ring */
    bool open;
    bool copies; /* the kernel makes bulk or tensor copies */
};

size_t lane_result_words(const struct code *code);

static inline volatile struct fold_notices *lane_notices(const struct lane *lane)
{
    return (volatile struct fold_notices *)(lane->ring + lane->ring_words);
}

/* Takes `count` lanes for a stream, waiting for the GPU if the host is too far ahead. Returns NULL, or why not. */
const char *lanes_take(struct workspace *workspace, const struct lane_request *request, struct lane **lanes,
                       size_t count);
void lanes_give_back(struct workspace *workspace, struct lane **lanes, size_t count);

/* Frees what does not go with the context. */
void lanes_release(struct workspace *workspace);
