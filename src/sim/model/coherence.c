/*
 * The path of a request through the hierarchy.
 *
 * MESI states are flags: modified has none, exclusive is LINE_CLEAN, and shared is LINE_SHARED, with LINE_CLEAN.
 * Prefetches wait until the request that caused them is complete, since they could evict its line from under it.
 */
#include "sim/model/dram.h"
#include "sim/model/prefetcher.h"
#include "sim/model/shortcut.h"

struct request {
    struct hierarchy_port *port;
    uint64_t line;
    uint64_t now_fs; /* moves on as the request does */
    unsigned direction;
    bool exclusive;
    bool is_data;          /* a load or store of the program, not a fetch or a prefetch */
    unsigned marked;       /* the levels in whose working sets the line is known to be */
    unsigned reached;      /* a bit for each level */
    unsigned train_levels; /* whose prefetchers should hear of it */
    struct hierarchy_result result;
};

/* A cache's answer to the one that asked it. */
struct grant {
    uint32_t slot;
    bool writable;
};

static __attribute__((noinline)) void add_to_trace(const struct request *request, enum sim_level level, uint64_t line,
                                                   unsigned direction, bool hit)
{
    const struct hierarchy *hierarchy = request->port->hierarchy;
    struct sim_trace_entry entry = {
        .time_fs = request->now_fs - sim_min(request->now_fs, hierarchy->origin_fs),
        .address = line << hierarchy->parameters->line_shift,
        .core = (uint16_t)request->port->counts.core,
        .level = (uint8_t)level,
        .direction = (uint8_t)direction,
        .hit = hit,
    };
    hierarchy->tracer(hierarchy->tracer_context, entry);
}

SIM_INLINE void trace(const struct request *request, enum sim_level level, uint64_t line, unsigned direction, bool hit)
{
    if (SIM_UNLIKELY(request->port->hierarchy->traced_levels >> level & 1))
        add_to_trace(request, level, line, direction, hit);
}

/* What happens to a private cache is its core's; in a shared one it goes to the core that caused it. */
static struct sim_level_counts *counts_of(const struct hierarchy_node *node, const struct request *request)
{
    return &(node->owner ? node->owner : request->port)->counts.levels[node->level];
}

/* Returns how long the transfer takes. */
static uint64_t access_dram(struct request *request, uint64_t line, unsigned direction)
{
    struct hierarchy *hierarchy = request->port->hierarchy;
    struct sim_core_counts *counts = &request->port->counts;
    const struct sim_dram_config *dram = &hierarchy->parameters->dram;
    counts->levels[SIM_DRAM].accesses[direction]++;
    trace(request, SIM_DRAM, line, direction, true);
    if (!hierarchy->timed)
        return 0;
    uint64_t queue_fs = dram_queue_delay(hierarchy->dram, line, request->now_fs);
    if (direction == SIM_WRITE)
        return queue_fs + dram->transfer_fs + dram->write_fs;
    counts->dram_queue_fs += queue_fs;
    counts->dram_read_fs += queue_fs + dram->transfer_fs + dram->read_fs;
    return queue_fs + dram->transfer_fs + dram->read_fs;
}

SIM_INLINE struct cache_slot *parent_slot(const struct hierarchy_node *node, const struct cache_slot *slot)
{
    return cache_slot_at(node->parent->cache, slot->parent);
}

static void write_through(struct request *request, struct hierarchy_node *node, struct cache_slot *slot,
                          unsigned counted_levels);

SIM_INLINE void make_dirty(struct request *request, struct hierarchy_node *node, struct cache_slot *slot,
                           unsigned counted_levels)
{
    if (SIM_UNLIKELY(node->config.write_through))
        write_through(request, node, slot, counted_levels);
    else
        slot->tag &= ~(uint64_t)LINE_CLEAN;
}

/* Sends a line's data to the next level. Nobody waits for it, unless all the cache's write buffers are taken. */
static void write_down(struct request *request, struct hierarchy_node *node, struct cache_slot *slot,
                       unsigned counted_levels)
{
    bool timed = request->port->hierarchy->timed;
    if (timed)
        request->now_fs = buffers_wait(&node->write_buffers, request->now_fs);
    uint64_t write_fs = 0;
    if (node->parent) {
        make_dirty(request, node->parent, parent_slot(node, slot), counted_levels);
        write_fs = node->parent->config.write_fs;
    } else {
        write_fs = access_dram(request, cache_line_in(slot), SIM_WRITE);
    }
    if (timed)
        buffers_hold(&node->write_buffers, request->now_fs + write_fs);
}

/* The data is a write of the next level, unless that level is among those that counted this one already. */
static void write_through(struct request *request, struct hierarchy_node *node, struct cache_slot *slot,
                          unsigned counted_levels)
{
    if (node->parent && !(counted_levels >> node->parent->level & 1)) {
        request->port->counts.levels[node->parent->level].accesses[SIM_WRITE]++;
        trace(request, node->parent->level, cache_line_in(slot), SIM_WRITE, true);
        sim_footprint_mark(request->port->footprint, cache_line_in(slot), 1U << node->parent->level);
    }
    if (!node->config.perfect)
        write_down(request, node, slot, counted_levels);
}

/* Returns whether the line was modified. */
SIM_INLINE bool write_back(struct request *request, struct hierarchy_node *node, struct cache_slot *slot)
{
    if (slot->tag & LINE_CLEAN || node->config.perfect)
        return false;
    slot->tag |= LINE_CLEAN;
    counts_of(node, request)->writebacks++;
    write_down(request, node, slot, 0);
    return true;
}

enum recall { RECALL_SHARE, RECALL_INVALIDATE, RECALL_EVICT };

/* Makes every cache of a list but one give up the line, or its right to write it. Returns whether any had it. */
static bool recall(struct request *request, struct hierarchy_node *list, const struct hierarchy_node *except,
                   uint64_t line, enum recall how)
{
    uint64_t start_fs = request->now_fs, slowest_fs = start_fs;
    bool found = false;
    for (struct hierarchy_node *node = list; node; node = node->sibling) {
        struct cache_slot *slot = node == except ? NULL : cache_lookup(node->cache, line);
        if (!slot)
            continue;
        found = true;
        request->now_fs = start_fs + node->config.miss_fs;
        if (node->children && slot->holders && (how != RECALL_SHARE || slot->tag & LINE_OWNED))
            recall(request, node->children, NULL, line, how);
        if (write_back(request, node, slot))
            request->now_fs += node->config.read_fs + node->config.handover_fs;
        slowest_fs = sim_max(slowest_fs, request->now_fs);
        if (how == RECALL_SHARE) {
            slot->tag = (slot->tag & ~(uint64_t)LINE_OWNED) | LINE_SHARED;
            continue;
        }
        counts_of(node, request)->invalidations += how == RECALL_INVALIDATE;
        if (node->parent)
            parent_slot(node, slot)->holders--;
        cache_drop(node->cache, slot);
    }
    request->now_fs = how == RECALL_EVICT ? start_fs : slowest_fs;
    return found;
}

SIM_INLINE struct cache_slot *fill(struct request *request, struct hierarchy_node *node, struct grant grant)
{
    struct cache_slot *slot = cache_victim(node->cache, request->line);
    if (slot->tag) {
        if (node->children && slot->holders)
            recall(request, node->children, NULL, cache_line_in(slot), RECALL_EVICT);
        write_back(request, node, slot);
        if (node->parent)
            parent_slot(node, slot)->holders--;
    }
    unsigned watched = node->spares_marks && !request->is_data ? LINE_WATCHED : node->fill_flags;
    cache_fill(node->cache, slot, request->line,
               LINE_CLEAN | (grant.writable && node->level != SIM_L1I ? 0 : LINE_SHARED) | watched);
    slot->ready_fs = request->port->hierarchy->timed ? request->now_fs : 0;
    slot->parent = grant.slot;
    return slot;
}

static void note_transfer(struct request *request)
{
    request->port->counts.transfers += request->result.source != SIM_STALL_OTHER_CORE;
    request->result.source = SIM_STALL_OTHER_CORE;
}

static struct grant ask_memory(struct request *request, struct hierarchy_node *asker, bool has_copy)
{
    struct hierarchy *hierarchy = request->port->hierarchy;
    request->now_fs += hierarchy->parameters->directory_fs;
    bool elsewhere = hierarchy->last_level->sibling && recall(request, hierarchy->last_level, asker, request->line,
                                                              request->exclusive ? RECALL_INVALIDATE : RECALL_SHARE);
    if (elsewhere) {
        request->now_fs += has_copy ? 0 : asker->config.read_fs;
        note_transfer(request);
    } else if (!has_copy) {
        request->now_fs += access_dram(request, request->line, SIM_READ);
        request->reached |= 1U << SIM_DRAM;
        request->result.source = SIM_DRAM;
    }
    return (struct grant){.writable = request->exclusive || (!elsewhere && hierarchy->parameters->grants_exclusive)};
}

SIM_INLINE void note_use(struct request *request, struct hierarchy_node *node, struct cache_slot *slot)
{
    if (SIM_UNLIKELY(slot->tag & (LINE_PREFETCHED | LINE_WATCHED))) {
        bool prefetched = slot->tag & LINE_PREFETCHED;
        counts_of(node, request)->useful_prefetches += prefetched;
        request->train_levels |= (unsigned)(prefetched && node->config.prefetch.on_prefetch_hit) << node->level;
        bool stays_watched = node->fill_flags || (node->spares_marks && !request->is_data);
        slot->tag &= ~(uint64_t)(LINE_PREFETCHED | (stays_watched ? 0 : LINE_WATCHED));
    } else if (node->level <= SIM_L1D || (node->spares_marks && request->is_data)) {
        request->marked = request->reached;
    }
    cache_touch(node->cache, slot);
}

/* Whether `node` can answer by itself. If not, `*slot` is its shared copy, or NULL. */
SIM_INLINE bool look_up(struct request *request, struct hierarchy_node *node, struct cache_slot **slot)
{
    *slot = cache_lookup(node->cache, request->line);
    bool hit = *slot ? !(request->exclusive && (*slot)->tag & LINE_SHARED) : node->config.perfect;
    request->reached |= 1U << node->level;
    request->result.source = (uint8_t)node->level;
    trace(request, node->level, request->line, request->direction, hit);
    if (*slot)
        note_use(request, node, *slot);
    else if (SIM_UNLIKELY(hit))
        *slot = fill(request, node, (struct grant){.writable = true});
    if (hit) {
        request->now_fs += request->direction == SIM_WRITE ? node->config.write_fs : node->config.read_fs;
        request->now_fs = sim_max(request->now_fs, (*slot)->ready_fs);
    } else {
        request->now_fs += node->config.miss_fs;
        request->result.missed |= 1U << node->level;
    }
    return hit;
}

static struct cache_slot *serve_miss(struct request *request, struct hierarchy_node *node, struct cache_slot *copy);

SIM_INLINE struct grant ask_next_level(struct request *request, struct hierarchy_node *asker, bool has_copy)
{
    struct hierarchy_node *node = asker->parent;
    if (!node)
        return ask_memory(request, asker, has_copy);
    struct sim_level_counts *counts = &request->port->counts.levels[node->level];
    struct cache_slot *slot = NULL;
    counts->accesses[request->direction]++;
    if (!look_up(request, node, &slot)) {
        counts->misses[request->direction]++;
        slot = serve_miss(request, node, slot);
    }

    if (slot->holders > has_copy && (request->exclusive || slot->tag & LINE_OWNED)) {
        recall(request, node->children, asker, request->line, request->exclusive ? RECALL_INVALIDATE : RECALL_SHARE);
        if (!node->owner)
            note_transfer(request);
    }
    slot->holders += !has_copy;
    bool writable = !(slot->tag & LINE_SHARED) && slot->holders == 1 &&
                    (request->exclusive || request->port->hierarchy->parameters->grants_exclusive);
    slot->tag = (slot->tag & ~(uint64_t)LINE_OWNED) | (writable ? LINE_OWNED : 0);
    return (struct grant){cache_offset_of(node->cache, slot), writable};
}

/* Brings the line into `node`, or gets the right to write its copy. Inlined once more for the first level's sake. */
SIM_INLINE struct cache_slot *obtain(struct request *request, struct hierarchy_node *node, struct cache_slot *copy)
{
    struct grant grant = ask_next_level(request, node, copy != NULL);
    if (!copy) {
        request->train_levels |= (node->prefetcher ? 1U : 0) << node->level;
        return fill(request, node, grant);
    }
    request->port->counts.levels[node->level].upgrades++;
    copy->tag &= ~(uint64_t)LINE_SHARED;
    return copy;
}

static struct cache_slot *serve_miss(struct request *request, struct hierarchy_node *node, struct cache_slot *copy)
{
    return obtain(request, node, copy);
}

static void prefetch(struct hierarchy_port *port, struct hierarchy_node *node, uint64_t line, uint64_t now_fs)
{
    struct cache_place place = cache_place_of(node->cache, line);
    if (port->is_plain ? cache_search(place) : cache_lookup(node->cache, line))
        return;
    struct shortcut_source source = {0};
    if (port->is_plain && shortcut_find_third(port, place, false, &source)) {
        struct cache_slot *slot = source.victim;
        shortcut_fill_second(port, node, place, &source, SIM_READ, now_fs, port->hierarchy->timed);
        slot->tag |= LINE_PREFETCHED | LINE_WATCHED;
        sim_footprint_mark(port->footprint, line, 1U << SIM_L3);
    } else {
        struct request request = {.port = port, .line = line, .now_fs = now_fs};
        serve_miss(&request, node, NULL)->tag |= LINE_PREFETCHED;
        sim_footprint_mark(port->footprint, line, request.reached);
    }
    (node->owner ? node->owner : port)->counts.levels[node->level].prefetches++;
}

void hierarchy_train(struct hierarchy_port *port, struct hierarchy_node *node, uint64_t line, uint64_t now_fs)
{
    uint64_t lines[SIM_MAX_PREFETCH_DEGREE];
    unsigned count = prefetcher_train(node->prefetcher, line, lines);
    for (unsigned i = 0; i < count; i++)
        prefetch(port, node, lines[i], now_fs);
}

struct hierarchy_result hierarchy_access(struct hierarchy_port *port, uint64_t line, unsigned kind, uint64_t now_fs)
{
    struct hierarchy_node *node = port->first[kind == HIERARCHY_FETCH ? SIM_L1I : SIM_L1D];
    struct request request = {
        .port = port,
        .line = line,
        .now_fs = now_fs,
        .direction = kind == HIERARCHY_WRITE ? SIM_WRITE : SIM_READ,
        .exclusive = kind & HIERARCHY_WRITE,
        .is_data = kind != HIERARCHY_FETCH,
    };
    struct cache_slot *slot = NULL;
    if (!look_up(&request, node, &slot)) {
        bool takes_buffer = request.is_data && port->hierarchy->timed;
        if (takes_buffer)
            request.now_fs = port->miss_start_fs = buffers_wait(&port->miss_buffers, request.now_fs);
        request.result.upgraded = slot != NULL;
        request.direction = slot ? SIM_WRITE : request.direction;
        slot = obtain(&request, node, slot);
        if (takes_buffer)
            buffers_hold(&port->miss_buffers, request.now_fs);
    }
    if (request.exclusive)
        make_dirty(&request, node, slot, request.direction == SIM_WRITE ? request.reached : 0);
    if (request.reached & ~request.marked)
        sim_footprint_mark(port->footprint, line, request.reached);
    for (struct hierarchy_node *level = node; level && request.train_levels; level = level->parent)
        if (request.train_levels >> level->level & 1)
            hierarchy_train(port, level, line, now_fs);
    request.result.done_fs = request.now_fs;
    request.result.slot = cache_offset_of(node->cache, slot);
    return request.result;
}
