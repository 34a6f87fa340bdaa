/*
 * Compiles each block of the stream into machine code that simulates it.
 *
 * A loop over a block's tables spends most of its time finding out what to do: how many accesses, of what size, which
 * registers. All that is known when the block is first seen, so it becomes straight code, which ends with a jump to
 * the code of the next block in the stream. Hits never leave it; misses and hard branches call into core.c.
 */
#pragma once

#include "sim/model/stubs.h"

struct compiler_chunk;

struct compiler {
    struct target target;
    const void **entries;     /* by block id */
    const void *not_compiled; /* every entry at first */
    uint64_t entry_count;
    struct compiler_chunk *chunk;
    struct assembler code;
    struct stubs stubs; /* each chunk has its own, within reach of its calls */
};

/* Start from a `target` and zeros. */
void compiler_clear(struct compiler *compiler);

const void *compiler_compile(struct compiler *compiler, uint64_t id, struct block *block);
