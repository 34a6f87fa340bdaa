#include "sim/model/cache.h"

enum { HOST_LINE_BYTES = 64, WAY_BITS = 16 };

const char *cache_policy_name(enum cache_policy policy)
{
    static const char *const names[CACHE_POLICY_COUNT] = {
        "lru", "lru_qbs", "plru", "nru", "mru", "nmru", "srrip", "srrip_qbs", "round_robin", "random",
    };
    return names[policy];
}

static void *array_new(size_t count, size_t element_bytes, int fill)
{
    size_t bytes = (count * element_bytes + HOST_LINE_BYTES - 1) / HOST_LINE_BYTES * HOST_LINE_BYTES;
    return memset(sim_allocated(aligned_alloc(HOST_LINE_BYTES, bytes)), fill, bytes);
}

struct cache *cache_new(struct cache_shape shape)
{
    size_t slots = (size_t)shape.sets * shape.ways;
    struct cache *cache = SIM_NEW(struct cache, 1);
    cache->shape = shape;
    cache->set_mask = (shape.sets & (shape.sets - 1)) == 0 ? shape.sets - 1 : 0;
    cache->tags = array_new(slots, sizeof *cache->tags, (uint8_t)CACHE_EMPTY);
    cache->stamps = array_new(slots, sizeof *cache->stamps, 0);
    cache->lines = SIM_NEW(struct cache_line, slots);
    cache->set_states = SIM_NEW(uint64_t, shape.sets);
    cache->random = 1;
    for (uint32_t i = 0; i < CACHE_HINTS; i++)
        cache->hints[i] = cache_set_of(cache, i) * shape.ways;
    return cache;
}

void cache_free(struct cache *cache)
{
    if (!cache)
        return;
    free(cache->tags);
    free(cache->stamps);
    free(cache->lines);
    free(cache->set_states);
    free(cache);
}

/* One set, as the policies see it. */
struct set {
    uint64_t *stamps;
    const struct cache_line *lines;
    uint64_t *state;
    uint32_t ways;
};

static struct set set_at(struct cache *cache, uint32_t index)
{
    size_t first = (size_t)index * cache->shape.ways;
    return (struct set){cache->stamps + first, cache->lines + first, cache->set_states + index, cache->shape.ways};
}

static uint32_t set_rotate(struct set set)
{
    uint32_t way = (uint32_t)*set.state;
    *set.state = way + 1 == set.ways ? 0 : way + 1;
    return way;
}

/* The way rides in the low bits of its stamp, which makes the search free of branches. */
static uint32_t set_oldest(struct set set)
{
    uint64_t oldest = UINT64_MAX;
    for (uint32_t way = 0; way < set.ways; way++)
        oldest = sim_min(oldest, set.stamps[way] << WAY_BITS | way);
    return oldest & (CACHE_MAX_WAYS - 1);
}

static uint32_t set_newest(struct set set)
{
    uint32_t newest = 0;
    for (uint32_t way = 1; way < set.ways; way++)
        if (set.stamps[way] > set.stamps[newest])
            newest = way;
    return newest;
}

/* Bit n of the state is node n of a binary heap over the ways, and points to the half to evict from. */
static void plru_touch(struct set set, uint32_t way)
{
    for (uint32_t node = set.ways + way; node > 1; node /= 2) {
        uint64_t bit = UINT64_C(1) << (node / 2);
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
    set.stamps[way] = NRU_USED;
    for (uint32_t other = 0; other < set.ways; other++)
        if (set.stamps[other] != NRU_USED)
            return;
    for (uint32_t other = 0; other < set.ways; other++)
        set.stamps[other] = other == way ? NRU_USED : NRU_IDLE;
}

static uint32_t nru_victim(struct set set)
{
    uint32_t way = set_rotate(set);
    while (set.ways > 1 && set.stamps[way] == NRU_USED)
        way = set_rotate(set);
    return way;
}

static uint32_t nmru_victim(struct set set)
{
    uint32_t way = set_rotate(set);
    return way == set_newest(set) ? set_rotate(set) : way;
}

/* SRRIP's stamp counts up from "reused in the distant future". Each hit brings a line one step nearer, as in Sniper. */
enum { SRRIP_DISTANT = 1, SRRIP_LONG = 2 };

static uint64_t srrip_nearest(const struct cache *cache)
{
    return UINT64_C(1) << cache->shape.srrip_bits;
}

static uint32_t srrip_victim(struct set set)
{
    uint64_t ageing = set.stamps[set_oldest(set)] - SRRIP_DISTANT;
    for (uint32_t way = 0; way < set.ways; way++)
        set.stamps[way] -= ageing;
    uint32_t way = set_rotate(set);
    while (set.stamps[way] != SRRIP_DISTANT)
        way = set_rotate(set);
    return way;
}

/* Query-based selection: a victim that a nearer cache still holds is promoted instead, a limited number of times. */
static uint32_t qbs_victim(struct cache *cache, struct set set)
{
    bool lru = cache->shape.policy == CACHE_LRU_QBS;
    for (uint32_t attempt = 1;; attempt++) {
        uint32_t way = lru ? set_oldest(set) : srrip_victim(set);
        if (attempt >= cache->shape.qbs_attempts || set.lines[way].holders == 0)
            return way;
        set.stamps[way] = lru ? ++cache->clock : srrip_nearest(cache);
    }
}

/* Xorshift from a fixed seed, so that a simulation repeats. */
static uint32_t random_victim(struct cache *cache)
{
    cache->random ^= cache->random << 13;
    cache->random ^= cache->random >> 7;
    cache->random ^= cache->random << 17;
    return (uint32_t)((cache->random >> 16) % cache->shape.ways);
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

uint32_t cache_victim(struct cache *cache, uint64_t line)
{
    uint32_t index = cache_set_of(cache, line);
    struct set set = set_at(cache, index);
    uint32_t way = set_oldest(set);
    if (cache->shape.policy != CACHE_LRU && set.stamps[way] != 0)
        way = full_set_victim(cache, set);
    return index * set.ways + way;
}

static void touch_by_policy(struct cache *cache, uint32_t slot)
{
    struct set set = set_at(cache, slot / cache->shape.ways);
    uint32_t way = slot % set.ways;
    if (cache->shape.policy == CACHE_PLRU)
        plru_touch(set, way);
    else if (cache->shape.policy == CACHE_NRU)
        nru_touch(set, way);
    else if (set.stamps[way] < srrip_nearest(cache))
        set.stamps[way]++;
}

void cache_touch(struct cache *cache, uint32_t slot)
{
    cache->hints[cache_line_at(cache, slot) % CACHE_HINTS] = slot;
    if (cache_hits_only_stamp(cache))
        cache->stamps[slot] = ++cache->clock;
    else
        touch_by_policy(cache, slot);
}

void cache_fill(struct cache *cache, uint32_t slot, uint64_t line, unsigned flags)
{
    cache->tags[slot] = line << LINE_FLAG_BITS | flags;
    /* Any policy's least value for a resident line; the touch then makes it SRRIP_LONG, used, or the newest. */
    cache->stamps[slot] = SRRIP_LONG - 1;
    cache_touch(cache, slot);
}

void cache_drop(struct cache *cache, uint32_t slot)
{
    cache->tags[slot] = CACHE_EMPTY;
    cache->stamps[slot] = 0;
}

bool cache_access(struct cache *cache, uint64_t line)
{
    uint32_t slot = cache_find(cache, line);
    if (slot == CACHE_NO_SLOT) {
        cache_fill(cache, cache_victim(cache, line), line, 0);
        return false;
    }
    cache_touch(cache, slot);
    return true;
}
