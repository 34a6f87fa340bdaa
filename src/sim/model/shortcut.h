/*
 * The commonest misses of a plain machine, in a third of the instructions that coherence.c needs for them.
 *
 * A plain machine has private first and second levels, LRU, write-back and MESI, and traces nothing. The shortcut
 * serves a line from the second or third level when no other cache has to give anything up. It decides that before it
 * changes anything, so otherwise the full path can start afresh. Both must have exactly the same effect, and a test
 * holds them against each other.
 */
#pragma once

#include "sim/model/footprint.h"
#include "sim/model/hierarchy_node.h"

SIM_INLINE void shortcut_touch(struct cache *cache, struct cache_slot *slot, uint64_t line)
{
    cache->hints[line % CACHE_HINTS] = cache_offset_of(cache, slot);
    slot->stamp = ++*cache->clock;
}

/* Empties a slot that no nearer cache depends on, and returns the time after any wait for a write buffer. */
SIM_INLINE uint64_t shortcut_evict(struct hierarchy_port *port, struct hierarchy_node *node, enum sim_level level,
                                   const struct cache_slot *slot, uint64_t now_fs, bool timed)
{
    if (SIM_UNLIKELY(!slot->tag))
        return now_fs;
    struct cache_slot *below = cache_slot_at(node->parent->cache, slot->parent);
    uint64_t is_dirty = ~slot->tag & LINE_CLEAN; /* 0 or 1, as that is the lowest flag */
    below->holders--;
    below->tag &= ~is_dirty;
    port->counts.levels[level].writebacks += is_dirty;
    if (timed && is_dirty) {
        now_fs = buffers_wait(&node->write_buffers, now_fs);
        buffers_hold(&node->write_buffers, now_fs + node->parent->config.write_fs);
    }
    return now_fs;
}

/* The third level's slot of a line that the second may simply take into `*victim`, or NULL. */
SIM_INLINE struct cache_slot *shortcut_find_third(struct hierarchy_node *second, uint64_t line, bool exclusive,
                                                  struct cache_slot **victim)
{
    if (!second->parent)
        return NULL;
    struct cache_slot *source = cache_search_set(second->parent->cache, line);
    if (!source || (exclusive && source->tag & LINE_SHARED) ||
        (source->holders && (exclusive || source->tag & LINE_OWNED)))
        return NULL;
    *victim = cache_oldest(second->cache, line);
    return (*victim)->holders ? NULL : source;
}

SIM_INLINE uint64_t shortcut_fill_second(struct hierarchy_port *port, struct hierarchy_node *second,
                                         struct cache_slot *source, struct cache_slot *slot, uint64_t line,
                                         unsigned direction, uint64_t now_fs, bool timed)
{
    struct hierarchy_node *third = second->parent;
    port->counts.levels[SIM_L3].accesses[direction]++;
    source->stamp = ++*third->cache->clock;
    bool writable = !(source->tag & LINE_SHARED) && source->holders == 0;
    source->holders++;
    source->tag = (source->tag & ~(uint64_t)LINE_OWNED) | (writable ? LINE_OWNED : 0);
    if (timed)
        now_fs = sim_max(now_fs + (direction ? third->config.write_fs : third->config.read_fs), source->ready_fs);
    now_fs = shortcut_evict(port, second, SIM_L2, slot, now_fs, timed);
    *slot = (struct cache_slot){cache_tag(line) | LINE_CLEAN | (writable ? 0 : LINE_SHARED), 0, timed ? now_fs : 0,
                                cache_offset_of(third->cache, source)};
    shortcut_touch(second->cache, slot, line);
    return now_fs;
}

/* As hierarchy_access, for data. False if it takes the full path. */
SIM_INLINE bool shortcut_access(struct hierarchy_port *port, uint64_t line, unsigned kind, uint64_t now_fs, bool timed,
                                struct hierarchy_result *result)
{
    struct hierarchy_node *first = port->first[SIM_L1D], *second = first->parent;
    struct cache *cache = port->caches[SIM_L1D];
    unsigned direction = kind == HIERARCHY_WRITE ? SIM_WRITE : SIM_READ;
    bool exclusive = kind & HIERARCHY_WRITE;
    uint64_t issue_fs = now_fs;
    struct cache_slot *slot = cache_search_set(cache, line);
    if (slot) {
        if (slot->tag & (LINE_WATCHED | (exclusive ? LINE_SHARED : 0)))
            return false;
        slot->tag &= exclusive ? ~(uint64_t)LINE_CLEAN : UINT64_MAX;
        shortcut_touch(cache, slot, line);
        now_fs += direction ? first->config.write_fs : first->config.read_fs;
        *result = (struct hierarchy_result){sim_max(now_fs, slot->ready_fs), cache_offset_of(cache, slot), 0, SIM_L1D};
        return true;
    }

    struct cache_slot *below = cache_find(second->cache, line), *source = NULL;
    if (below ? below->holders || (exclusive && below->tag & LINE_SHARED)
              : !(source = shortcut_find_third(second, line, exclusive, &below)))
        return false;

    bool trains = false;
    if (timed)
        now_fs = port->miss_start_fs = buffers_wait(&port->miss_buffers, now_fs + first->config.miss_fs);
    port->counts.levels[SIM_L2].accesses[direction]++;
    if (source) {
        port->counts.levels[SIM_L2].misses[direction]++;
        now_fs =
            shortcut_fill_second(port, second, source, below, line, direction, now_fs + second->config.miss_fs, timed);
        sim_footprint_mark(port->footprint, line, 1U << SIM_L1D | 1U << SIM_L2 | 1U << SIM_L3);
        trains = second->prefetcher;
    } else {
        if (below->tag & (LINE_PREFETCHED | LINE_WATCHED)) {
            port->counts.levels[SIM_L2].useful_prefetches += (below->tag & LINE_PREFETCHED) != 0;
            trains = below->tag & LINE_PREFETCHED && second->config.prefetch.on_prefetch_hit;
            below->tag &= ~(uint64_t)(LINE_PREFETCHED | LINE_WATCHED);
            sim_footprint_mark(port->footprint, line, 1U << SIM_L1D | 1U << SIM_L2);
        }
        shortcut_touch(second->cache, below, line);
        now_fs = sim_max(now_fs + (direction ? second->config.write_fs : second->config.read_fs), below->ready_fs);
    }
    uint64_t shared = below->tag & LINE_SHARED;
    below->holders = 1;
    below->tag = (below->tag & ~(uint64_t)LINE_OWNED) | (shared ? 0 : LINE_OWNED);

    slot = cache_oldest(cache, line);
    now_fs = shortcut_evict(port, first, SIM_L1D, slot, now_fs, timed);
    *slot = (struct cache_slot){cache_tag(line) | shared | (exclusive ? 0 : LINE_CLEAN), 0, timed ? now_fs : 0,
                                cache_offset_of(second->cache, below)};
    shortcut_touch(cache, slot, line);
    if (timed)
        buffers_hold(&port->miss_buffers, now_fs);
    if (trains)
        hierarchy_train(port, second, line, issue_fs);
    *result =
        (struct hierarchy_result){now_fs, cache_offset_of(cache, slot),
                                  source ? 1U << SIM_L1D | 1U << SIM_L2 : 1U << SIM_L1D, source ? SIM_L3 : SIM_L2};
    return true;
}
