#include "sim/model/cache.h"

#include "sim/model/pages.h"

const char *cache_policy_name(enum cache_policy policy)
{
    static const char *const names[CACHE_POLICY_COUNT] = {
        "lru", "lru_qbs", "plru", "nru", "mru", "nmru", "srrip", "srrip_qbs", "round_robin", "random",
    };
    return names[policy];
}

static size_t bytes_of(struct cache_shape shape)
{
    return sizeof(struct cache) + (size_t)shape.sets * shape.ways * sizeof(struct cache_slot);
}

struct cache *cache_new(struct cache_shape shape, uint64_t *clock, bool has_hints)
{
    struct cache *cache = pages_new(bytes_of(shape), false);
    cache->clock = clock;
    cache->shape = shape;
    cache->set_mask = (shape.sets & (shape.sets - 1)) == 0 ? shape.sets - 1 : 0;
    cache->hits_only_stamp = shape.policy != CACHE_PLRU && shape.policy != CACHE_NRU && shape.policy != CACHE_SRRIP &&
                             shape.policy != CACHE_SRRIP_QBS;
    cache->set_states = SIM_NEW(uint64_t, shape.sets);
    cache->random = 1;
    if (shape.ways <= DIGEST_WAYS)
        cache->digests = pages_new(shape.sets * sizeof *cache->digests, false);
    cache->keeps_order = cache->digests && shape.policy == CACHE_LRU && !has_hints;
    return cache;
}

void cache_free(struct cache *cache)
{
    if (!cache)
        return;
    free(cache->set_states);
    if (cache->digests)
        pages_free(cache->digests, cache->shape.sets * sizeof *cache->digests);
    pages_free(cache, bytes_of(cache->shape));
}

/* One set, as the policies see it. */
struct set {
    struct cache_slot *slots;
    uint64_t *state;
    uint32_t ways;
};

static struct set set_around(struct cache *cache, const struct cache_slot *slot)
{
    size_t index = (size_t)(slot - cache->slots) / sim_max(cache->shape.ways, 1);
    return (struct set){cache->slots + index * cache->shape.ways, cache->set_states + index, cache->shape.ways};
}

static uint32_t set_rotate(struct set set)
{
    uint32_t way = (uint32_t)*set.state;
    *set.state = way + 1 == set.ways ? 0 : way + 1;
    return way;
}

static uint32_t set_newest(struct set set)
{
    uint32_t newest = 0;
    for (uint32_t way = 1; way < set.ways; way++)
        if (set.slots[way].stamp > set.slots[newest].stamp)
            newest = way;
    return newest;
}

/* Bit n of the state is node n of a binary heap over the ways, and points to the half to evict from. */
static void plru_touch(struct set set, uint32_t way)
{
    for (uint32_t node = set.ways + way; node > 1; node /= 2) {
        uint64_t bit = UINT64_C(1) << (node / 2 % CACHE_MAX_PLRU_WAYS);
        *set.state = node % 2 ? *set.state & ~bit : *set.state | bit;
    }
}

static uint32_t plru_victim(struct set set)
{
    uint32_t node = 1;
    while (node < set.ways)
        node = 2 * node + (*set.state >> node & 1);
    return node - set.ways;
}

enum { NRU_IDLE = 1, NRU_USED = 2 };

static void nru_touch(struct set set, uint32_t way)
{
    set.slots[way].stamp = NRU_USED;
    for (uint32_t other = 0; other < set.ways; other++)
        if (set.slots[other].stamp != NRU_USED)
            return;
    for (uint32_t other = 0; other < set.ways; other++)
        set.slots[other].stamp = other == way ? NRU_USED : NRU_IDLE;
}

static uint32_t nru_victim(struct set set)
{
    uint32_t way = set_rotate(set);
    while (set.ways > 1 && set.slots[way].stamp == NRU_USED)
        way = set_rotate(set);
    return way;
}

static uint32_t nmru_victim(struct set set)
{
    uint32_t way = set_rotate(set);
    return way == set_newest(set) ? set_rotate(set) : way;
}

/* SRRIP's stamp counts up from "reused in the distant future". Each hit brings a line one step nearer, as in Sniper. */
enum { SRRIP_DISTANT = 1 };

static uint64_t srrip_nearest(const struct cache *cache)
{
    return UINT64_C(1) << cache->shape.srrip_bits;
}

static uint32_t srrip_victim(struct set set)
{
    uint64_t ageing = set.slots[cache_oldest_way(set.slots, set.ways)].stamp - SRRIP_DISTANT;
    for (uint32_t way = 0; way < set.ways; way++)
        set.slots[way].stamp -= ageing;
    uint32_t way = set_rotate(set);
    while (set.slots[way].stamp != SRRIP_DISTANT)
        way = set_rotate(set);
    return way;
}

/* Query-based selection: a victim that a nearer cache still holds is promoted instead, a limited number of times. */
static uint32_t qbs_victim(struct cache *cache, struct set set)
{
    bool lru = cache->shape.policy == CACHE_LRU_QBS;
    for (uint32_t attempt = 1;; attempt++) {
        uint32_t way = lru ? cache_oldest_way(set.slots, set.ways) : srrip_victim(set);
        if (attempt >= cache->shape.qbs_attempts || cache->is_first_level || set.slots[way].holders == 0)
            return way;
        set.slots[way].stamp = lru ? ++*cache->clock : srrip_nearest(cache);
    }
}

/* Xorshift from a fixed seed, so that a simulation repeats. */
static uint32_t random_victim(struct cache *cache)
{
    cache->random ^= cache->random << 13;
    cache->random ^= cache->random >> 7;
    cache->random ^= cache->random << 17;
    return (uint32_t)((cache->random >> 16) % sim_max(cache->shape.ways, 1));
}

static uint32_t full_set_victim(struct cache *cache, struct set set)
{
    switch (cache->shape.policy) {
    case CACHE_PLRU:
        return plru_victim(set);
    case CACHE_NRU:
        return nru_victim(set);
    case CACHE_MRU:
        return set_newest(set);
    case CACHE_NMRU:
        return nmru_victim(set);
    case CACHE_SRRIP:
        return srrip_victim(set);
    case CACHE_ROUND_ROBIN:
        return set_rotate(set);
    case CACHE_RANDOM:
        return random_victim(cache);
    default:
        return qbs_victim(cache, set);
    }
}

struct cache_slot *cache_lookup(struct cache *cache, uint64_t line)
{
    struct cache_place place = cache_place_of(cache, line);
    if (cache->digests)
        return cache_search(place);
    struct cache_slot *hinted = cache_slot_at(cache, cache->hints[line % CACHE_HINTS]);
    if (cache_slot_holds(hinted, line))
        return hinted;
    for (struct cache_slot *slot = place.set; slot < place.set + cache->shape.ways; slot++)
        if (cache_slot_holds(slot, line))
            return slot;
    return NULL;
}

struct cache_slot *cache_victim(struct cache *cache, uint64_t line)
{
    struct cache_place place = cache_place_of(cache, line);
    if (cache->keeps_order)
        return cache_last_in_order(place);
    struct cache_slot *oldest = cache_oldest(place);
    bool is_settled = cache->shape.policy == CACHE_LRU || !oldest->tag;
    return is_settled ? oldest : place.set + full_set_victim(cache, set_around(cache, place.set));
}

static void touch_by_policy(struct cache *cache, struct cache_slot *slot)
{
    struct set set = set_around(cache, slot);
    if (cache->shape.policy == CACHE_PLRU)
        plru_touch(set, (uint32_t)(slot - set.slots));
    else if (cache->shape.policy == CACHE_NRU)
        nru_touch(set, (uint32_t)(slot - set.slots));
    else if (slot->stamp < srrip_nearest(cache))
        slot->stamp++;
}

void cache_touch(struct cache *cache, struct cache_slot *slot)
{
    struct cache_place place = cache_place_of(cache, cache_line_in(slot));
    if (cache->keeps_order)
        cache_touch_in_order(place, slot);
    else if (cache->hits_only_stamp)
        cache_touch_by_stamp(place, slot);
    else
        touch_by_policy(cache, slot);
}

void cache_fill(struct cache *cache, struct cache_slot *slot, uint64_t line, unsigned flags)
{
    struct cache_place place = cache_place_of(cache, line);
    if (cache->digests)
        digest_set(place.digest, (unsigned)(slot - place.set), line);
    /* Every policy's least stamp for a resident line is 1. The touch then makes it a newly inserted one. */
    *slot = (struct cache_slot){.tag = cache_tag(line) | flags, .stamp = 1};
    cache_touch(cache, slot);
}

void cache_drop(struct cache *cache, struct cache_slot *slot)
{
    struct cache_place place = cache_place_of(cache, cache_line_in(slot));
    if (cache->keeps_order)
        digest_demote(place.digest, (unsigned)(slot - place.set), cache->shape.ways);
    *slot = (struct cache_slot){0};
}

/* The usual TLB, for which the place is worked out once. */
static struct cache_slot *access_lru(struct cache_place place, bool *hit)
{
    struct cache_slot *slot = cache_search(place);
    *hit = slot != NULL;
    if (!slot) {
        slot = place.cache->keeps_order ? cache_last_in_order(place) : cache_oldest(place);
        digest_set(place.digest, (unsigned)(slot - place.set), place.line);
        *slot = (struct cache_slot){.tag = cache_tag(place.line), .stamp = 1};
    }
    if (place.cache->keeps_order)
        cache_touch_in_order(place, slot);
    else
        cache_touch_by_stamp(place, slot);
    return slot;
}

struct cache_slot *cache_access(struct cache *cache, uint64_t line, bool *hit)
{
    if (cache->digests && cache->shape.policy == CACHE_LRU)
        return access_lru(cache_place_of(cache, line), hit);
    struct cache_slot *slot = cache_lookup(cache, line);
    *hit = slot != NULL;
    if (slot)
        cache_touch(cache, slot);
    else
        cache_fill(cache, slot = cache_victim(cache, line), line, 0);
    return slot;
}
