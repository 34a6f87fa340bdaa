/* Packs the ring's records (gpu/sass/trace_layout.h) into chunks, and unpacks them. It needs only libc and zstd.
 *
 * Chunks are independent, so that threads can pack them side by side. Each field of a record is coded as its difference
 * from a prediction and goes to a *column* of like fields, which is a zstd frame. An instruction mostly keeps its mask
 * and stride, and a warp mostly moves as far between two instructions as the warp before it did. */
#pragma once

#include <stddef.h>

#include "gpu/sass/slot.h"
#include "gpu/sass/trace_layout.h"

enum {
    TRACE_CHUNK_WORDS = 1 << 18, /* of the ring, at most */
    TRACE_TICK_SHIFT = 10,       /* the bits of a time that are dropped */
    TRACE_SMS = 256,
    TRACE_WARPS = 64,
};

enum trace_column {
    COLUMN_CHANGES,
    COLUMN_SM,
    COLUMN_WARP,
    COLUMN_SLOT,
    COLUMN_TIME,
    COLUMN_BLOCK,
    COLUMN_STEP,    /* from the warp's last address */
    COLUMN_ADDRESS, /* where a warp starts a block */
    COLUMN_SHAPE,   /* tags, masks and strides */
    COLUMN_TAIL,
    TRACE_COLUMNS,
};

/* The columns follow it. */
struct trace_chunk {
    uint64_t seen_ns;      /* when the host saw its last record, by CLOCK_MONOTONIC */
    uint32_t last_time_ns; /* that record's */
    uint32_t context;
    uint32_t records, padding;
    uint32_t column_bytes[TRACE_COLUMNS];
};

struct trace_record {
    struct trace_head head;
    union {
        uint64_t addresses[WARP_LANES];
        uint64_t copy_words[TRACE_COPY_WORDS];
    };
};

static inline uint64_t trace_head_address(const struct trace_head *head)
{
    return (uint64_t)head->address_high << 32 | head->address_low;
}

struct trace_coder;

/* NULL if memory ran out. */
struct trace_coder *trace_coder_new(void);
void trace_coder_free(struct trace_coder *coder);

/* Packs whole records. The chunk is the coder's until its next call, and its `seen_ns` and `context` are the caller's
 * to set. NULL if memory ran out. */
struct trace_chunk *trace_pack(struct trace_coder *coder, const uint64_t *words, size_t count, size_t *bytes);

/* Opens a chunk, from which trace_unpack then takes chunk->records. Both return false on damage. */
bool trace_unpack_chunk(struct trace_coder *coder, const struct trace_chunk *chunk, size_t bytes);
bool trace_unpack(struct trace_coder *coder, struct trace_record *record);
