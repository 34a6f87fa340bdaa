/*
 * One set-associative array of lines and its replacement policy. It knows nothing of other caches: hierarchy.c joins
 * them, and a TLB is the same array with another meaning of "line".
 *
 * A line keeps its slot while it is resident, and recency is a time stamp per slot. A hit under the default policy is
 * then a single store, and `hints` finds the slot without a search. A stale hint only fails the tag comparison, so
 * hints are never invalidated. Beyond the hint, a set's digest (digest.h) spares reading all its slots.
 * An empty slot is all zeros, so a large cache costs only the pages that get used.
 */
#pragma once

#include "sim/model/digest.h"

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

enum { CACHE_HINTS = 4096, CACHE_WAY_BITS = 16, CACHE_MAX_WAYS = 1 << CACHE_WAY_BITS, CACHE_MAX_PLRU_WAYS = 64 };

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
    union {
        uint32_t parent;        /* the offset of its slot in the next level */
        uint32_t dirty_sectors; /* in a GPU's cache, a bit for each */
    };
    union {
        uint32_t holders;     /* how many caches of the level before hold it */
        uint32_t translation; /* in the first level: the offset of its page's slot in the TLB, as last seen */
        uint32_t valid_sectors;
    };
};

struct cache {
    struct cache_slot no_slot; /* what an offset of 0 leads to */
    struct digest *digests;    /* by set; NULL if sets are too wide for them */
    bool keeps_order;          /* in the digests, in place of stamps and hints */
    uint64_t *clock;
    uint64_t set_mask; /* 0 unless the number of sets is a power of two */
    struct cache_shape shape;
    bool hits_only_stamp; /* if not, hits must go through cache_touch */
    bool is_first_level;  /* so it has no holders */
    uint64_t *set_states; /* a tree of bits or a rotating pointer */
    uint64_t random;
    uint32_t hints[CACHE_HINTS]; /* offsets */
    alignas(64) struct cache_slot slots[];
};

/* Caches may share a clock. One with no `hints` is only used through these functions, which makes it faster. */
struct cache *cache_new(struct cache_shape shape, uint64_t *clock, bool has_hints);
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

SIM_INLINE uint64_t cache_set_index(const struct cache *cache, uint64_t line)
{
    return SIM_UNLIKELY(!cache->set_mask) ? line % cache->shape.sets : line & cache->set_mask;
}

SIM_INLINE bool cache_slot_holds(const struct cache_slot *slot, uint64_t line)
{
    return (slot->tag ^ cache_tag(line)) < 1 << LINE_FLAG_BITS;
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

/* Where a line is or would go. Working this out once saves most of the cost of a miss. */
struct cache_place {
    struct cache *cache;
    struct cache_slot *set;
    struct digest *digest; /* meaningless if the cache has none */
    uint64_t line;
};

SIM_INLINE struct cache_place cache_place_of(struct cache *cache, uint64_t line)
{
    uint64_t index = cache_set_index(cache, line);
    return (struct cache_place){cache, cache->slots + index * cache->shape.ways,
                                (struct digest *)((uintptr_t)cache->digests + index * sizeof(struct digest)), line};
}

/* These three need a digest. NULL if the line is not there. */
SIM_INLINE struct cache_slot *cache_search(struct cache_place place)
{
    for (unsigned ways = digest_candidates(place.digest, place.line); ways; ways &= ways - 1)
        if (cache_slot_holds(&place.set[__builtin_ctz(ways)], place.line))
            return &place.set[__builtin_ctz(ways)];
    return NULL;
}

SIM_INLINE struct cache_slot *cache_last_in_order(struct cache_place place)
{
    return place.set + digest_way_at(place.digest, place.cache->shape.ways - 1);
}

SIM_INLINE void cache_touch_in_order(struct cache_place place, struct cache_slot *slot)
{
    digest_promote(place.digest, (unsigned)(slot - place.set));
}

SIM_INLINE void cache_touch_by_stamp(struct cache_place place, struct cache_slot *slot)
{
    place.cache->hints[place.line % CACHE_HINTS] = cache_offset_of(place.cache, slot);
    slot->stamp = ++*place.cache->clock;
}

/* The slot with the lowest stamp, so an empty one if there is any. */
SIM_INLINE struct cache_slot *cache_oldest(struct cache_place place)
{
    enum { USUAL_WAYS = 8 }; /* gets a loop of its own */
    uint32_t ways = place.cache->shape.ways;
    return place.set +
           (ways == USUAL_WAYS ? cache_oldest_way(place.set, USUAL_WAYS) : cache_oldest_way(place.set, ways));
}

/* ---- For any cache */

struct cache_slot *cache_lookup(struct cache *cache, uint64_t line);

/* Records a hit. */
void cache_touch(struct cache *cache, struct cache_slot *slot);

/* The slot that `line` should take: an empty one if its set has any. The caller disposes of what is there. */
struct cache_slot *cache_victim(struct cache *cache, uint64_t line);

void cache_fill(struct cache *cache, struct cache_slot *slot, uint64_t line, unsigned flags);
void cache_drop(struct cache *cache, struct cache_slot *slot);

/* Touches the line or, on a miss, puts it in its victim's place. */
struct cache_slot *cache_access(struct cache *cache, uint64_t line, bool *hit);
