/*
 * One set-associative array of lines and its replacement policy. It knows nothing of other caches: hierarchy.c joins
 * them, and a TLB is the same array with another meaning of "line".
 *
 * A line keeps its slot while it is resident, and recency is a time stamp per slot. A hit under the default policy is
 * then a single store, and `hints` finds the slot without a search. A stale hint only fails the tag comparison, so
 * hints are never invalidated. An empty slot is all zeros, so a large cache costs only the pages that get used.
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

/* A tag is the line's number plus one, above these flags. A modified line that needs no attention has none of them. */
enum {
    LINE_CLEAN = 1 << 0,
    LINE_SHARED = 1 << 1,     /* other caches may hold it, so a write must ask first */
    LINE_OWNED = 1 << 2,      /* a cache nearer the core has the right to write it */
    LINE_PREFETCHED = 1 << 3, /* and not used since */
    LINE_WATCHED = 1 << 4,    /* a hit must take the full path */
    LINE_FLAG_BITS = 6,       /* as many as a usual line's offset has, which saves a shift */
};

enum { CACHE_HINTS = 4096, CACHE_WAY_BITS = 16, CACHE_MAX_WAYS = 1 << CACHE_WAY_BITS, CACHE_MASK_WAYS = 64 };

struct cache_shape {
    uint32_t sets, ways;
    enum cache_policy policy;
    uint32_t srrip_bits;
    uint32_t qbs_attempts; /* victims considered in all; the last is taken even if a nearer cache holds it */
};

struct cache_slot {
    uint64_t tag;
    uint64_t stamp;    /* the clock at the last use, or what the policy keeps in its place */
    uint64_t ready_fs; /* when its data arrives */
    uint32_t parent;   /* the offset of its slot in the next level */
    union {
        uint32_t holders;     /* how many caches of the level before hold it */
        uint32_t translation; /* in the first level: the offset of its page's slot in the TLB, as last seen */
    };
};

struct cache {
    uint64_t *clock;
    uint64_t set_mask; /* 0 unless the number of sets is a power of two */
    struct cache_shape shape;
    bool hits_only_stamp; /* if not, hits must go through cache_touch */
    bool is_first_level;  /* so it has no holders */
    uint64_t *set_states; /* a tree of bits or a rotating pointer */
    uint64_t random;
    uint32_t hints[CACHE_HINTS]; /* offsets */
    _Alignas(64) struct cache_slot slots[];
};

/* Caches may share a clock. */
struct cache *cache_new(struct cache_shape shape, uint64_t *clock);
void cache_free(struct cache *cache);

const char *cache_policy_name(enum cache_policy policy);

/* Whether a line's hint never leads to the line after it, so that one comparison also catches a straddling access. */
static inline bool cache_hints_tell_neighbours_apart(const struct cache *cache)
{
    return cache->set_mask != 0;
}

/* A slot's offset counts bytes from the start of its cache. */
SIM_INLINE struct cache_slot *cache_slot_at(struct cache *cache, uint32_t offset)
{
    return (struct cache_slot *)((char *)cache + offset);
}

SIM_INLINE uint32_t cache_offset_of(const struct cache *cache, const struct cache_slot *slot)
{
    return (uint32_t)((const char *)slot - (const char *)cache);
}

SIM_INLINE uint64_t cache_tag(uint64_t line)
{
    return (line + 1) << LINE_FLAG_BITS;
}

SIM_INLINE uint64_t cache_line_in(const struct cache_slot *slot)
{
    return (slot->tag >> LINE_FLAG_BITS) - 1;
}

SIM_INLINE struct cache_slot *cache_set_of(struct cache *cache, uint64_t line)
{
    return cache->slots +
           (SIM_UNLIKELY(!cache->set_mask) ? line % cache->shape.sets : line & cache->set_mask) * cache->shape.ways;
}

/* Which way holds a line is anybody's guess, so a loop that stopped there would be mispredicted. */
SIM_INLINE struct cache_slot *cache_search(struct cache_slot *set, uint32_t ways, uint64_t tag)
{
    uint64_t found = 0;
#pragma GCC unroll 16
    for (uint32_t way = ways; way-- > 0;) {
        if (ways <= CACHE_MASK_WAYS)
            found = 2 * found + ((set[way].tag ^ tag) < 1 << LINE_FLAG_BITS);
        else if ((set[way].tag ^ tag) < 1 << LINE_FLAG_BITS)
            return &set[way];
    }
    return found ? set + __builtin_ctzll(found) : NULL;
}

/* The way rides in the low bits of its stamp, which makes the search free of branches. */
SIM_INLINE uint32_t cache_oldest_way(const struct cache_slot *set, uint32_t ways)
{
    uint64_t oldest = UINT64_MAX;
#pragma GCC unroll 8
    for (uint32_t way = 0; way < ways; way++)
        oldest = sim_min(oldest, (set[way].stamp << CACHE_WAY_BITS) + way);
    return oldest & (CACHE_MAX_WAYS - 1);
}

enum { CACHE_USUAL_WAYS = 8 }; /* gets loops of its own, as does twice that */

/* NULL if the line is not there. */
SIM_INLINE struct cache_slot *cache_search_set(struct cache *cache, uint64_t line)
{
    struct cache_slot *set = cache_set_of(cache, line);
    if (cache->shape.ways == CACHE_USUAL_WAYS)
        return cache_search(set, CACHE_USUAL_WAYS, cache_tag(line));
    if (cache->shape.ways == 2 * CACHE_USUAL_WAYS)
        return cache_search(set, 2 * CACHE_USUAL_WAYS, cache_tag(line));
    return cache_search(set, cache->shape.ways, cache_tag(line));
}

/* The same, but tries the hint first. */
SIM_INLINE struct cache_slot *cache_find(struct cache *cache, uint64_t line)
{
    struct cache_slot *slot = cache_slot_at(cache, cache->hints[line % CACHE_HINTS]);
    return cache_search(slot, 1, cache_tag(line)) ? slot : cache_search_set(cache, line);
}

/* The slot of the line's set with the lowest stamp, so an empty one if there is any. */
SIM_INLINE struct cache_slot *cache_oldest(struct cache *cache, uint64_t line)
{
    struct cache_slot *set = cache_set_of(cache, line);
    return set + (cache->shape.ways == CACHE_USUAL_WAYS ? cache_oldest_way(set, CACHE_USUAL_WAYS)
                                                        : cache_oldest_way(set, cache->shape.ways));
}

void cache_touch_by_policy(struct cache *cache, struct cache_slot *slot);
struct cache_slot *cache_victim_by_policy(struct cache *cache, struct cache_slot *set);

/* Records a hit. */
SIM_INLINE void cache_touch(struct cache *cache, struct cache_slot *slot)
{
    cache->hints[cache_line_in(slot) % CACHE_HINTS] = cache_offset_of(cache, slot);
    if (SIM_UNLIKELY(!cache->hits_only_stamp))
        cache_touch_by_policy(cache, slot);
    else
        slot->stamp = ++*cache->clock;
}

/* The slot that `line` should take: an empty one if its set has any. The caller disposes of what is there. */
SIM_INLINE struct cache_slot *cache_victim(struct cache *cache, uint64_t line)
{
    struct cache_slot *oldest = cache_oldest(cache, line);
    bool by_policy = SIM_UNLIKELY(cache->shape.policy != CACHE_LRU) && oldest->tag;
    return by_policy ? cache_victim_by_policy(cache, cache_set_of(cache, line)) : oldest;
}

SIM_INLINE void cache_fill(struct cache *cache, struct cache_slot *slot, uint64_t line, unsigned flags)
{
    /* Every policy's least stamp for a resident line is 1. The touch then makes it a newly inserted one. */
    *slot = (struct cache_slot){.tag = cache_tag(line) | flags, .stamp = 1};
    cache_touch(cache, slot);
}

/* Touches the line or, on a miss, puts it in its victim's place. */
struct cache_slot *cache_access(struct cache *cache, uint64_t line, bool *hit);
