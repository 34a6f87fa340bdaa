/*
 * The path of a request through the hierarchy.
 *
 * MESI states are flags: modified has none, exclusive is LINE_CLEAN, and shared is LINE_SHARED, with LINE_CLEAN.
 * Prefetches wait until the request that caused them is complete, since they could evict its line from under it.
 */
#include "sim/model/dram.h"
#include "sim/model/footprint.h"
#include "sim/model/hierarchy_node.h"
#include "sim/model/prefetcher.h"

struct request {
    struct hierarchy_port *port;
    uint64_t line;
    uint64_t now_fs; /* moves on as the request does */
    unsigned direction;
    bool exclusive;
    unsigned reached;      /* a bit for each level */
    unsigned train_levels; /* whose prefetchers should hear of it */
    struct hierarchy_result result;
};

/* A cache's answer to the one that asked it. */
struct grant {
    uint32_t slot;
    bool writable;
};

static void trace(const struct request *request, enum sim_level level, uint64_t line, unsigned direction, bool hit)
{
    const struct hierarchy *hierarchy = request->port->hierarchy;
    if (!SIM_UNLIKELY(hierarchy->traced_levels >> level & 1))
        return;
    struct sim_trace_entry entry = {
        .time_fs = request->now_fs,
        .address = line << hierarchy->parameters->line_shift,
        .core = (uint16_t)request->port->counts.core,
        .level = (uint8_t)level,
        .direction = (uint8_t)direction,
        .hit = hit,
    };
    hierarchy->tracer(hierarchy->tracer_context, entry);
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

static void make_dirty(struct request *request, struct hierarchy_node *node, uint32_t slot, unsigned counted_levels);

/* Sends a line's data to the next level. Nobody waits for it, unless all the cache's write buffers are taken. */
static void write_down(struct request *request, struct hierarchy_node *node, uint32_t slot, unsigned counted_levels)
{
    if (node->config.perfect)
        return;
    bool timed = request->port->hierarchy->timed;
    if (timed)
        request->now_fs = buffers_wait(&node->write_buffers, request->now_fs);
    uint64_t write_fs = 0;
    if (node->parent) {
        make_dirty(request, node->parent, node->cache->lines[slot].parent_slot, counted_levels);
        write_fs = node->parent->config.write_fs;
    } else {
        write_fs = access_dram(request, cache_line_at(node->cache, slot), SIM_WRITE);
    }
    if (timed)
        buffers_hold(&node->write_buffers, request->now_fs + write_fs);
}

/* Write-through data is a write of the next level, unless that level is among those that counted this one already. */
static void make_dirty(struct request *request, struct hierarchy_node *node, uint32_t slot, unsigned counted_levels)
{
    if (!node->config.write_through) {
        node->cache->tags[slot] &= ~(uint64_t)LINE_CLEAN;
        return;
    }
    if (node->parent && !(counted_levels >> node->parent->level & 1)) {
        request->port->counts.levels[node->parent->level].accesses[SIM_WRITE]++;
        trace(request, node->parent->level, cache_line_at(node->cache, slot), SIM_WRITE, true);
        footprint_mark(request->port->footprint, cache_line_at(node->cache, slot), 1U << node->parent->level);
    }
    write_down(request, node, slot, counted_levels);
}

/* Returns whether the line was modified. */
static bool write_back(struct request *request, struct hierarchy_node *node, uint32_t slot)
{
    if (node->cache->tags[slot] & LINE_CLEAN || node->config.perfect)
        return false;
    node->cache->tags[slot] |= LINE_CLEAN;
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
        uint32_t slot = node == except ? CACHE_NO_SLOT : cache_find(node->cache, line);
        if (slot == CACHE_NO_SLOT)
            continue;
        found = true;
        struct cache *cache = node->cache;
        request->now_fs = start_fs + node->config.miss_fs;
        if (cache->lines[slot].holders && (how != RECALL_SHARE || cache->tags[slot] & LINE_OWNED))
            recall(request, node->children, NULL, line, how);
        if (write_back(request, node, slot))
            request->now_fs += node->config.read_fs + node->config.handover_fs;
        slowest_fs = sim_max(slowest_fs, request->now_fs);
        if (how == RECALL_SHARE) {
            cache->tags[slot] = (cache->tags[slot] & ~(uint64_t)LINE_OWNED) | LINE_SHARED;
            continue;
        }
        counts_of(node, request)->invalidations += how == RECALL_INVALIDATE;
        if (node->parent)
            node->parent->cache->lines[cache->lines[slot].parent_slot].holders--;
        cache_drop(cache, slot);
    }
    request->now_fs = how == RECALL_EVICT ? start_fs : slowest_fs;
    return found;
}

static uint32_t make_room(struct request *request, struct hierarchy_node *node)
{
    struct cache *cache = node->cache;
    uint32_t slot = cache_victim(cache, request->line);
    if (cache->tags[slot] == CACHE_EMPTY)
        return slot;
    if (cache->lines[slot].holders)
        recall(request, node->children, NULL, cache_line_at(cache, slot), RECALL_EVICT);
    write_back(request, node, slot);
    if (node->parent)
        node->parent->cache->lines[cache->lines[slot].parent_slot].holders--;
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

static uint32_t obtain(struct request *request, struct hierarchy_node *node);

static struct grant ask_parent(struct request *request, struct hierarchy_node *asker, bool has_copy)
{
    struct hierarchy_node *node = asker->parent;
    uint32_t slot = obtain(request, node);
    struct sim_level_counts *counts = &request->port->counts.levels[node->level];
    counts->accesses[request->direction]++;
    counts->misses[request->direction] += request->result.missed >> node->level & 1;

    uint64_t *tag = &node->cache->tags[slot];
    struct cache_line *line = &node->cache->lines[slot];
    if (line->holders > has_copy && (request->exclusive || *tag & LINE_OWNED)) {
        recall(request, node->children, asker, request->line, request->exclusive ? RECALL_INVALIDATE : RECALL_SHARE);
        if (!node->owner)
            note_transfer(request);
    }
    line->holders += !has_copy;
    bool writable = !(*tag & LINE_SHARED) && line->holders == 1 &&
                    (request->exclusive || request->port->hierarchy->parameters->grants_exclusive);
    *tag = writable ? *tag | LINE_OWNED : *tag & ~(uint64_t)LINE_OWNED;
    return (struct grant){slot, writable};
}

static void note_hit(struct request *request, struct hierarchy_node *node, uint32_t slot)
{
    struct cache *cache = node->cache;
    if (cache->tags[slot] & LINE_PREFETCHED) {
        counts_of(node, request)->useful_prefetches++;
        request->train_levels |= (unsigned)node->config.prefetch.on_prefetch_hit << node->level;
    }
    cache->tags[slot] = (cache->tags[slot] & ~(uint64_t)(LINE_PREFETCHED | LINE_WATCHED)) | node->fill_flags;
    cache_touch(cache, slot);
}

static uint32_t fill(struct request *request, struct hierarchy_node *node, struct grant grant)
{
    uint32_t slot = make_room(request, node);
    cache_fill(node->cache, slot, request->line, LINE_CLEAN | (grant.writable ? 0 : LINE_SHARED) | node->fill_flags);
    node->cache->lines[slot] = (struct cache_line){.ready_fs = request->now_fs, .parent_slot = grant.slot};
    return slot;
}

/* Brings the line into `node` with the rights that the request needs, and returns its slot. */
static uint32_t obtain(struct request *request, struct hierarchy_node *node)
{
    struct cache *cache = node->cache;
    uint32_t slot = cache_find(cache, request->line);
    bool present = slot != CACHE_NO_SLOT;
    bool hit = present ? !(request->exclusive && cache->tags[slot] & LINE_SHARED) : node->config.perfect;
    request->reached |= 1U << node->level;
    request->result.source = (uint8_t)node->level;
    trace(request, node->level, request->line, request->direction, hit);
    if (present)
        note_hit(request, node, slot);
    if (hit) {
        slot = present ? slot : fill(request, node, (struct grant){.writable = true});
        request->now_fs += request->direction == SIM_WRITE ? node->config.write_fs : node->config.read_fs;
        request->now_fs = sim_max(request->now_fs, cache->lines[slot].ready_fs);
        return slot;
    }

    request->now_fs += node->config.miss_fs;
    request->result.missed |= 1U << node->level;
    if (present && node->level <= SIM_L1D) {
        request->result.upgraded = true;
        request->direction = SIM_WRITE;
    }
    struct grant grant = node->parent ? ask_parent(request, node, present) : ask_memory(request, node, present);
    if (!present) {
        request->train_levels |= (node->prefetcher ? 1U : 0) << node->level;
        return fill(request, node, grant);
    }
    request->port->counts.levels[node->level].upgrades++;
    cache->tags[slot] &= ~(uint64_t)LINE_SHARED;
    return slot;
}

static void prefetch(const struct request *cause, struct hierarchy_node *node, uint64_t line, uint64_t now_fs)
{
    if (cache_find(node->cache, line) != CACHE_NO_SLOT)
        return;
    struct request request = {.port = cause->port, .line = line, .now_fs = now_fs};
    struct grant grant = node->parent ? ask_parent(&request, node, false) : ask_memory(&request, node, false);
    node->cache->tags[fill(&request, node, grant)] |= LINE_PREFETCHED;
    counts_of(node, &request)->prefetches++;
    footprint_mark(request.port->footprint, line, request.reached);
}

static void run_prefetchers(const struct request *request, struct hierarchy_node *node, uint64_t now_fs)
{
    for (; node; node = node->parent) {
        if (!(request->train_levels >> node->level & 1))
            continue;
        uint64_t lines[SIM_MAX_PREFETCH_DEGREE];
        unsigned count = prefetcher_train(node->prefetcher, request->line, lines);
        for (unsigned i = 0; i < count; i++)
            prefetch(request, node, lines[i], now_fs);
    }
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
    };
    uint32_t slot = obtain(&request, node);
    if (request.exclusive)
        make_dirty(&request, node, slot, request.direction == SIM_WRITE ? request.reached : 0);
    footprint_mark(port->footprint, line, request.reached);
    if (request.train_levels)
        run_prefetchers(&request, node, now_fs);
    request.result.done_fs = request.now_fs;
    return request.result;
}
