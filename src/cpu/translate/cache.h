/*
 * The code cache: translated blocks, the tables that find them, and the links between them.
 *
 * All threads share it. Changes take the lock; running code and lookups do not, so code is patched only by single
 * stores, and is never moved or overwritten. A block whose source has gone is *retired*: nothing leads to it any more,
 * while a thread that is inside it may finish. If the same bytes come back, as when a JIT compiler makes its pages
 * writable and then executable again, the block is revived.
 */
#pragma once

#include "cpu/lock.h"
#include "cpu/stream.h"
#include "cpu/translate/emit.h"

enum { VARIANT_COUNT = 32, NO_BLOCK = 0, MAX_BLOCK_SOURCE_BYTES = STREAM_MAX_INSTRUCTIONS * 15 };

/* Places in the cache are offsets from its start. */
struct block_exit {
    uint32_t jump_end, stub;
    uint32_t next_incoming; /* block id * 2 + exit, of the next link to the same target */
};

/* Where an instruction's own code starts: the program's state is exact there, so a signal can be delivered. */
struct safe_point {
    uint16_t offset; /* from the block's entry */
    int8_t spilled;  /* the register whose value is in the spill slot, or NO_REG */
} __attribute__((packed));

/* What the translator keeps of a block; cache.descriptions has the rest, under the same id. */
struct block {
    uint64_t target; /* of its direct branch */
    uint64_t source_hash;
    const struct safe_point *safe_points;
    uint32_t entry;
    struct block_exit exits[2]; /* EXIT_NEXT and EXIT_TAKEN */
    uint32_t first_incoming;
    uint32_t next_in_bucket, next_in_page;
    uint32_t indirect_entry, indirect_jump_end; /* the check that indirect branches enter by, and its way onwards */
    uint32_t next_indirect;
    uint32_t next_prefix;
    uint8_t variant;
    uint8_t linked_exits;
    bool branches : 1; /* the jump of its EXIT_TAKEN is conditional */
    bool undecodable : 1;
    bool in_indirect_table : 1, retired : 1, discarded : 1;
};

extern struct cache {
    struct lock lock;
    uint8_t *start, *hot_end, *end;
    struct code hot, cold;
    const uint8_t *exit_path, *miss_path;
    struct block *blocks;
    struct stream_block *descriptions;
    uint32_t block_count; /* grows only after the new block is complete */
} cache;

void cache_init(void);

static inline uint32_t cache_offset(const uint8_t *code)
{
    return (uint32_t)(code - cache.start);
}

static inline uint64_t cache_entry(uint32_t id)
{
    return (uint64_t)(cache.start + cache.blocks[id].entry);
}

static inline bool cache_contains(uint64_t code)
{
    return code - (uint64_t)cache.start < (uint64_t)(cache.end - cache.start);
}

/* These take no lock. cache_find may return a retired block. */
uint32_t cache_find(uint64_t address, unsigned variant);
/* The block whose translation holds this address of the cache, or NO_BLOCK. */
uint32_t cache_block_at(uint64_t code);

/* These two take the lock themselves. A description, with no code, of the first `count` instructions of a block. */
uint32_t cache_prefix(uint32_t id, unsigned count);
/* The mappings in a range have changed. */
void cache_remapped(uint64_t start, uint64_t end);

/* The rest needs the lock held. */
/* The id that the next block gets. Fails if the cache is full. */
uint32_t cache_next_id(void);
void cache_publish(uint32_t id);
/* Makes it the one that lookups find. */
void cache_register(uint32_t id);
void cache_forget(uint32_t id);
/* The blocks that start at this address must be translated anew. */
void cache_discard(uint64_t address);
void cache_link(uint32_t from, unsigned exit, uint32_t to);
void cache_link_indirect(uint32_t id);

/* Emits a jump that cache_link can redirect while other threads run it. */
uint8_t *cache_emit_patchable(struct code *code, enum condition condition, const void *target);
/* Emits the lookup of the address in SCRATCH. It overwrites BASE. */
void cache_emit_indirect(struct code *code, unsigned variant);
/* Emits the check that indirect branches enter a block by; the block's code, or a jump to it, must follow. */
void cache_emit_indirect_entry(struct code *code, struct block *block, uint64_t address);
