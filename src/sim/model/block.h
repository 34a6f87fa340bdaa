/* A block of the stream, laid out for the simulator's inner loops, with the counts that belong to its code. */
#pragma once

#include "cpu/stream.h"
#include "sim/model/counts.h"

/* Two registers beyond the stream's let every operation have the same shape. */
enum { BLOCK_REG_ALWAYS_READY = STREAM_REG_COUNT, BLOCK_REG_DISCARD, BLOCK_REG_COUNT };

/* Accesses by direction and size class. Adding two vectors for each block is cheaper than counting each access. */
typedef uint16_t block_tally __attribute__((vector_size(SIM_SIZE_CLASSES * sizeof(uint16_t))));

struct block_access {
    uint16_t last_byte;     /* its size less one */
    uint8_t harmless_flags; /* of a line that it can use as it is */
    uint8_t kind;           /* enum hierarchy_kind bits */
    uint8_t instruction;
    uint8_t base, index; /* registers */
    bool atomic;
};

/* One instruction, or a comparison fused with its branch. */
struct block_operation {
    uint8_t sources[3];
    uint8_t results[2];
    uint8_t latency; /* in cycles, once its operands are there */
    uint8_t loads;   /* its accesses up to the last that reads */
    uint8_t stores;  /* and those after */
};

enum block_exit { BLOCK_EXIT_KNOWN, BLOCK_EXIT_CONDITIONAL, BLOCK_EXIT_INDIRECT };

struct block {
    block_tally tally[SIM_DIRECTIONS];
    uint64_t runs;
    uint64_t first_line; /* of its code */
    uint8_t line_count;
    uint8_t instruction_count, operation_count, access_count;
    uint8_t exit; /* enum block_exit */
    bool has_odd_sizes;
    uint16_t odd_bytes[SIM_DIRECTIONS]; /* in accesses of the last size class */
    uint64_t address;
    uint64_t time_fs;
    struct sim_site_counts *sites; /* for each instruction; NULL until there is something to count */
    const struct block_operation *operations;
    struct block_access accesses[];
};

struct block *block_new(const struct stream_block *source, const struct sim_parameters *parameters);
void block_free(struct block *block);

static inline unsigned block_size_class(unsigned bytes)
{
    bool regular = (bytes & (bytes - 1)) == 0 && bytes - 1 < 1U << (SIM_SIZE_CLASSES - 2);
    return regular ? (unsigned)__builtin_ctz(bytes) : SIM_SIZE_CLASSES - 1;
}

static inline struct sim_site_counts *block_site(struct block *block, unsigned instruction)
{
    if (!block->sites)
        block->sites = SIM_NEW(struct sim_site_counts, block->instruction_count);
    return &block->sites[instruction];
}
