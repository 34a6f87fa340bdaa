/*
 * One set-associative array of lines and its replacement policy. It knows nothing of other caches: hierarchy.c joins
 * them, and TLBs and GPU caches are the same array with another meaning of "line".
 *
 * A line keeps its slot while it is resident, and recency is a time stamp per slot. A hit under the default policy is
 * then a single store, and `hints` finds the slot without a search. A stale hint only fails the tag comparison, so
 * hints are never invalidated.
 */
#pragma once

#include "sim/model/support.h"

enum cache_policy {
    CACHE_LRU,
    CACHE_LRU_QBS,
    CACHE_PLRU,
    CACHE_NRU,
    CACHE_MRU,
    CACHE_NMRU,
    CACHE_SRRIP,
    CACHE_SRRIP_QBS,
    CACHE_ROUND_ROBIN,
    CACHE_RANDOM,
    CACHE_POLICY_COUNT,
};

/* A tag is the line number above these flags. A modified line that needs no attention has none of them. */
enum {
    LINE_CLEAN = 1 << 0,
    LINE_SHARED = 1 << 1,     /* other caches may hold it, so a write must ask first */
    LINE_OWNED = 1 << 2,      /* a cache nearer the core has the right to write it */
    LINE_PREFETCHED = 1 << 3, /* and not used since */
    LINE_WATCHED = 1 << 4,    /* a hit must take the full path */
    LINE_FLAG_BITS = 5,
    LINE_FLAGS = (1 << LINE_FLAG_BITS) - 1,
};

enum { CACHE_HINTS = 4096, CACHE_MAX_WAYS = 1 << 16, CACHE_MAX_PLRU_WAYS = 64 };

#define CACHE_NO_SLOT UINT32_MAX
#define CACHE_EMPTY UINT64_MAX

struct cache_shape {
    uint32_t sets, ways;
    enum cache_policy policy;
    uint32_t srrip_bits;
    uint32_t qbs_attempts; /* victims considered in all; the last is taken even if a nearer cache holds it */
};

struct cache_line {
    uint64_t ready_fs;    /* when its data arrives */
    uint32_t parent_slot; /* where the next level keeps it */
    uint32_t holders;     /* how many caches of the level before hold it */
};

struct cache {
    uint64_t *tags;   /* [set * ways + way] */
    uint64_t *stamps; /* the clock at the last use, or what the policy keeps in its place; 0 in an empty slot */
    struct cache_line *lines;
    uint64_t clock;
    uint64_t set_mask; /* 0 unless the number of sets is a power of two */
    struct cache_shape shape;
    uint64_t *set_states; /* a tree of bits or a rotating pointer */
    uint64_t random;
    uint32_t hints[CACHE_HINTS];
};

struct cache *cache_new(struct cache_shape shape);
void cache_free(struct cache *cache);

const char *cache_policy_name(enum cache_policy policy);

/* Whether storing the clock is all that a hit requires. If not, hits must go through cache_touch. */
static inline bool cache_hits_only_stamp(const struct cache *cache)
{
    enum cache_policy policy = cache->shape.policy;
    return policy != CACHE_PLRU && policy != CACHE_NRU && policy != CACHE_SRRIP && policy != CACHE_SRRIP_QBS;
}

/* Whether a line's hint never leads to the line after it, so that one comparison also catches a straddling access. */
static inline bool cache_hints_tell_neighbours_apart(const struct cache *cache)
{
    return cache->set_mask != 0;
}

static inline uint32_t cache_set_of(const struct cache *cache, uint64_t line)
{
    return (uint32_t)(cache->set_mask ? line & cache->set_mask : line % cache->shape.sets);
}

static inline uint64_t cache_line_at(const struct cache *cache, uint32_t slot)
{
    return cache->tags[slot] >> LINE_FLAG_BITS;
}

static inline uint32_t cache_find(const struct cache *cache, uint64_t line)
{
    uint32_t slot = cache->hints[line % CACHE_HINTS];
    if (cache_line_at(cache, slot) == line)
        return slot;
    slot = cache_set_of(cache, line) * cache->shape.ways;
    for (uint32_t end = slot + cache->shape.ways; slot < end; slot++)
        if (cache_line_at(cache, slot) == line)
            return slot;
    return CACHE_NO_SLOT;
}

/* Records a hit. */
void cache_touch(struct cache *cache, uint32_t slot);

/* The slot that `line` should take: an empty one if its set has any. The caller disposes of what is there. */
uint32_t cache_victim(struct cache *cache, uint64_t line);

void cache_fill(struct cache *cache, uint32_t slot, uint64_t line, unsigned flags);
void cache_drop(struct cache *cache, uint32_t slot);

/* Touches the line or, on a miss, puts it in its victim's place. Returns whether it hit. */
bool cache_access(struct cache *cache, uint64_t line);
