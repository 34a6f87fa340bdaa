/*
 * The commonest misses of a plain machine, in a third of the instructions that coherence.c needs for them.
 *
 * A plain machine has private first and second levels, LRU with at most 16 ways, write-back and MESI, and traces
 * nothing. The shortcut serves a line from the second or third level when no other cache has to give anything up. It
 * decides that before it changes anything, so otherwise the full path can start afresh. Both must have exactly the same
 * effect, and a test holds them against each other.
 */
#pragma once

#include "sim/model/footprint.h"
#include "sim/model/hierarchy_node.h"

/* Empties a slot that no nearer cache depends on, and returns the time after any wait for a write buffer. */
SIM_INLINE uint64_t shortcut_evict(struct hierarchy_port *port, struct hierarchy_node *node, enum sim_level level,
                                   const struct cache_slot *slot, uint64_t now_fs, bool timed)
{
    if (SIM_UNLIKELY(!slot->tag))
        return now_fs;
    struct cache_slot *below = cache_slot_at(port->caches[level + 1], slot->parent);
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

struct shortcut_source {
    struct cache_place place; /* in the third level */
    struct cache_slot *slot;
    struct cache_slot *victim; /* in the second */
};

/* The host's caches miss on the slots that the second level's misses need. Where those keep a stride, the host can
 * fetch each link of the chain a few misses before it is read. */
SIM_INLINE void shortcut_expect(struct hierarchy_port *port, uint64_t line)
{
    enum { SLOT_STEPS = 4, PARENT_STEPS = 2, DIGEST_STEPS = 6 };
    uint64_t stride = line - port->missed_line;
    bool is_steady = stride == port->missed_stride;
    port->missed_line = line;
    port->missed_stride = stride;
    if (!is_steady)
        return;
    struct cache *second = port->caches[SIM_L2], *third = port->caches[SIM_L3];
    __builtin_prefetch(cache_place_of(third, line + DIGEST_STEPS * stride).digest);
    __builtin_prefetch(cache_last_in_order(cache_place_of(second, line + SLOT_STEPS * stride)));
    __builtin_prefetch(
        cache_slot_at(third, cache_last_in_order(cache_place_of(second, line + PARENT_STEPS * stride))->parent));
    struct cache_place place = cache_place_of(third, line + PARENT_STEPS * stride);
    __builtin_prefetch(place.set + __builtin_ctz(digest_candidates(place.digest, place.line) | 1 << DIGEST_WAYS));
}

/* Whether the second level may simply take the line from the third. */
SIM_INLINE bool shortcut_find_third(struct hierarchy_port *port, struct cache_place place, bool exclusive,
                                    struct shortcut_source *source)
{
    if (!port->caches[SIM_L3])
        return false;
    shortcut_expect(port, place.line);
    source->victim = cache_last_in_order(place);
    __builtin_prefetch(cache_slot_at(port->caches[SIM_L3], source->victim->parent), 1);
    source->place = cache_place_of(port->caches[SIM_L3], place.line);
    const struct cache_slot *slot = source->slot = cache_search(source->place);
    if (!slot || (exclusive && slot->tag & LINE_SHARED) || (slot->holders && (exclusive || slot->tag & LINE_OWNED)))
        return false;
    return source->victim->holders == 0;
}

SIM_INLINE uint64_t shortcut_fill_second(struct hierarchy_port *port, struct hierarchy_node *second,
                                         struct cache_place place, const struct shortcut_source *source,
                                         unsigned direction, uint64_t now_fs, bool timed)
{
    const struct sim_cache_config *third = &second->parent->config;
    struct cache_slot *below = source->slot, *slot = source->victim;
    port->counts.levels[SIM_L3].accesses[direction]++;
    cache_touch_in_order(source->place, below);
    bool writable = !(below->tag & LINE_SHARED) && below->holders == 0;
    below->holders++;
    below->tag = (below->tag & ~(uint64_t)LINE_OWNED) | (writable ? LINE_OWNED : 0);
    if (timed)
        now_fs = sim_max(now_fs + (direction ? third->write_fs : third->read_fs), below->ready_fs);
    now_fs = shortcut_evict(port, second, SIM_L2, slot, now_fs, timed);
    *slot = (struct cache_slot){cache_tag(place.line) | LINE_CLEAN | (writable ? 0 : LINE_SHARED), 0,
                                timed ? now_fs : 0, .parent = cache_offset_of(source->place.cache, below)};
    digest_set(place.digest, (unsigned)(slot - place.set), place.line);
    cache_touch_in_order(place, slot);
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
    struct cache_place near = cache_place_of(cache, line), next = cache_place_of(port->caches[SIM_L2], line);
    struct cache_slot *slot = cache_slot_at(cache, cache->hints[line % CACHE_HINTS]), *below = NULL, *victim = NULL;
    if (!cache_slot_holds(slot, line)) {
        victim = cache_oldest(near);
        __builtin_prefetch(cache_slot_at(next.cache, victim->parent), 1);
        /* The second level knows whether the first can have the line, which seldom needs a search of its own. */
        below = cache_search(next);
        slot = below && below->holders ? cache_search(near) : NULL;
    }
    if (slot) {
        if (slot->tag & (LINE_WATCHED | (exclusive ? LINE_SHARED : 0)))
            return false;
        slot->tag &= exclusive ? ~(uint64_t)LINE_CLEAN : UINT64_MAX;
        cache_touch_by_stamp(near, slot);
        now_fs += direction ? first->config.write_fs : first->config.read_fs;
        *result = (struct hierarchy_result){sim_max(now_fs, slot->ready_fs), cache_offset_of(cache, slot), 0, SIM_L1D};
        return true;
    }

    struct shortcut_source source = {0};
    bool misses_second = !below;
    if (below ? below->holders || (exclusive && below->tag & LINE_SHARED)
              : !shortcut_find_third(port, next, exclusive, &source))
        return false;

    bool trains = false;
    if (timed)
        now_fs = port->miss_start_fs = buffers_wait(&port->miss_buffers, now_fs + first->config.miss_fs);
    port->counts.levels[SIM_L2].accesses[direction]++;
    if (misses_second) {
        below = source.victim;
        port->counts.levels[SIM_L2].misses[direction]++;
        now_fs = shortcut_fill_second(port, second, next, &source, direction, now_fs + second->config.miss_fs, timed);
        sim_footprint_mark(port->footprint, line, 1U << SIM_L1D | 1U << SIM_L2 | 1U << SIM_L3);
        trains = second->prefetcher;
    } else {
        if (below->tag & (LINE_PREFETCHED | LINE_WATCHED)) {
            port->counts.levels[SIM_L2].useful_prefetches += (below->tag & LINE_PREFETCHED) != 0;
            trains = below->tag & LINE_PREFETCHED && second->config.prefetch.on_prefetch_hit;
            below->tag &= ~(uint64_t)(LINE_PREFETCHED | LINE_WATCHED);
            sim_footprint_mark(port->footprint, line, 1U << SIM_L1D | 1U << SIM_L2);
        }
        cache_touch_in_order(next, below);
        now_fs = sim_max(now_fs + (direction ? second->config.write_fs : second->config.read_fs), below->ready_fs);
    }
    uint64_t shared = below->tag & LINE_SHARED;
    below->holders = 1;
    below->tag = (below->tag & ~(uint64_t)LINE_OWNED) | (shared ? 0 : LINE_OWNED);

    slot = victim;
    digest_set(near.digest, (unsigned)(slot - near.set), line);
    now_fs = shortcut_evict(port, first, SIM_L1D, slot, now_fs, timed);
    *slot = (struct cache_slot){cache_tag(line) | shared | (exclusive ? 0 : LINE_CLEAN), 0, timed ? now_fs : 0,
                                .parent = cache_offset_of(next.cache, below)};
    cache_touch_by_stamp(near, slot);
    if (timed)
        buffers_hold(&port->miss_buffers, now_fs);
    if (trains)
        hierarchy_train(port, second, line, issue_fs);
    *result = (struct hierarchy_result){now_fs, cache_offset_of(cache, slot),
                                        misses_second ? 1U << SIM_L1D | 1U << SIM_L2 : 1U << SIM_L1D,
                                        misses_second ? SIM_L3 : SIM_L2};
    return true;
}
