/*
 * Reading a block of the program's code, which runs from its first instruction to the first branch. In writable memory
 * it also ends after a store that could have changed what follows.
 */
#pragma once

#include "cpu/translate/builder.h"
#include "cpu/translate/cache.h"
#include "cpu/translate/regions.h"

struct source {
    struct region region;
    uint8_t bytes[MAX_BLOCK_SOURCE_BYTES];
    size_t size;  /* fetched so far */
    size_t limit; /* known to be executable */
};

/* These two start at the thread's pc, and raise a fault for the thread when they fail. */
bool source_open(struct source *source, struct thread *thread);
/* Fills in the builder's instructions, at most `limit` of them. Needs thread_borrow_fs. */
bool source_decode(struct source *source, struct builder *builder, struct thread *thread, unsigned limit);

/* Reads on until `size` bytes from the block's start are there, as far as they can be had. */
void source_fetch(struct source *source, uint64_t address, size_t size);
uint64_t source_hash(const struct source *source, size_t size);
