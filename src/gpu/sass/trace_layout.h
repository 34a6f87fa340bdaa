/* The ring through which probes hand a trace to the host. Each context has one, so its accesses have one order.
 *
 * A warp takes a *ticket*, its place in the ring, from a counter in device memory, and writes its record straight into
 * host memory. No word of a record is ever TRACE_PENDING, and the host puts that value back, so it can tell that a
 * record has arrived whole without the GPU having to order its writes. A warp whose ticket is past the host's limit
 * waits. If the host has gone, it gives up and all probes stop tracing; the hole that it leaves stops the ring.
 *
 * A record is a trace_head. That is all if lane n's address is `address` with n * stride added to its low half. */
#pragma once

#include <stdint.h>

#include "gpu/sass/layout.h"

constexpr uint64_t TRACE_PENDING = UINT64_MAX;

enum {
    TRACE_RING_WORDS = 1 << 23,
    TRACE_CELL_WORDS = 4, /* records are whole cells, which are sectors */

    /* Steps of the GPU timer's high half, which come every 4.3 s, that a warp waits for room. */
    TRACE_PATIENCE = 3,

    /* Strides that announce a tail: the address of each active lane, or a trace_copy with a word for each field. */
    TRACE_SCATTERED = INT32_MIN,
    TRACE_COPY,
    TRACE_LEAST_STRIDE,

    TRACE_LANE_BITS = 9,
    TRACE_ADDRESS_HIGH_MASK = 0xffff,
    TRACE_HIGH_HALF_MASK = INT32_MAX, /* of every word */
};

struct trace_head {
    uint32_t mask;
    uint8_t padding, warp, sm;
    uint8_t is_head; /* 1; this byte is 0 in every word of a tail */
    uint32_t address_low;
    uint16_t address_high, slot;
    int32_t stride;
    uint32_t tag;     /* see trace_tag */
    uint32_t time_ns; /* the low half of the GPU's timer */
    uint32_t block;
};

struct trace_copy {
    uint32_t form;
    int32_t operands[TENSOR_MAX_RANK + 1];
    uint32_t padding;
    uint32_t map[TENSOR_MAP_WORDS]; /* of a tensor copy; a bulk copy's address is in the head */
};

enum { TRACE_COPY_WORDS = sizeof(struct trace_copy) / sizeof(uint32_t), TRACE_MAX_RECORD_WORDS = 36 };

/* In host memory. */
struct trace_ring {
    uint32_t limit; /* the last ticket that has room */
    uint32_t padding[63];
    uint64_t words[TRACE_RING_WORDS];
};

/* In device memory. */
struct trace_control {
    uint32_t asking, padding[63]; /* set while a warp asks the host for its limit */
    uint32_t next_ticket, more_padding[63];
    uint32_t limit; /* as a probe last saw it */
    uint32_t abandoned;
};

/* Tells launches apart, even the replays of a graph, which share their parameters. Lanes count from 1, and `serial`
 * is a number that the lane's fold advances. */
static inline uint32_t trace_tag(uint32_t lane, uint64_t serial)
{
    return ((uint32_t)serial << TRACE_LANE_BITS | lane) & TRACE_HIGH_HALF_MASK;
}

static inline unsigned trace_record_words(uint32_t mask, int32_t stride)
{
    if (stride >= TRACE_LEAST_STRIDE)
        return TRACE_CELL_WORDS;
    unsigned tail = stride == TRACE_COPY ? TRACE_COPY_WORDS : (unsigned)__builtin_popcount(mask);
    return (TRACE_CELL_WORDS + tail + TRACE_CELL_WORDS - 1) / TRACE_CELL_WORDS * TRACE_CELL_WORDS;
}
