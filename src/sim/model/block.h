/* The counts that belong to one block of the stream. */
#pragma once

#include "cpu/stream.h"
#include "sim/model/counts.h"
#include "sim/model/predictor.h"

/* Accesses by direction and size class. Adding two vectors for each block is cheaper than counting each access. */
typedef uint16_t block_tally __attribute__((vector_size(SIM_SIZE_CLASSES * sizeof(uint16_t))));

struct block {
    block_tally tally[SIM_DIRECTIONS];
    uint64_t runs;
    uint64_t time_fs;
    struct predictor_branch branch;
    const struct stream_block *source;
    struct sim_site_counts *sites; /* for each instruction; NULL until there is something to count */
};

struct block *block_new(const struct stream_block *source);
void block_free(struct block *block);

/* Whether the block ends in a branch that has to be predicted. A core's return stack foresees nearly all returns. */
static inline bool block_is_predicted(const struct stream_block *source)
{
    unsigned last = source->instruction_count ? source->instructions[source->instruction_count - 1].operation : 0;
    return last == STREAM_OP_BRANCH || last == STREAM_OP_JUMP_INDIRECT || last == STREAM_OP_CALL_INDIRECT;
}

static inline unsigned block_last_byte(struct stream_access access)
{
    return access.size ? access.size - 1U : 0;
}

/* A read, a write, or both. */
static inline unsigned block_kind(struct stream_access access)
{
    return (access.kind & (STREAM_READ | STREAM_WRITE)) ?: STREAM_READ;
}

/* What compiled code tells of an access beside its kind: its last byte, and above that its instruction. */
enum { BLOCK_INSTRUCTION_SHIFT = 16 };

static inline uint32_t block_pack(struct stream_access access)
{
    return block_last_byte(access) | (uint32_t)access.instruction << BLOCK_INSTRUCTION_SHIFT;
}

static inline unsigned block_size_class(unsigned bytes)
{
    bool regular = (bytes & (bytes - 1)) == 0 && bytes - 1 < 1U << (SIM_SIZE_CLASSES - 2);
    return regular ? (unsigned)__builtin_ctz(bytes) : SIM_SIZE_CLASSES - 1;
}

static inline struct sim_site_counts *block_site(struct block *block, unsigned instruction)
{
    if (!block->sites)
        block->sites = SIM_NEW(struct sim_site_counts, block->source->instruction_count);
    return &block->sites[instruction];
}
