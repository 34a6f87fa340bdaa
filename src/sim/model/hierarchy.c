#include "sim/model/dram.h"
#include "sim/model/footprint.h"
#include "sim/model/hierarchy_node.h"
#include "sim/model/prefetcher.h"

struct hierarchy *hierarchy_new(const struct sim_parameters *parameters, hierarchy_tracer *tracer, void *context)
{
    struct hierarchy *hierarchy = SIM_NEW(struct hierarchy, 1);
    *hierarchy = (struct hierarchy){
        .parameters = parameters,
        .nodes = SIM_NEW(struct hierarchy_node *, (size_t)parameters->core_count * SIM_DRAM),
        .ports = SIM_NEW(struct hierarchy_port *, parameters->core_count),
        .dram = dram_new(&parameters->dram),
        .tracer = tracer,
        .tracer_context = context,
    };
    return hierarchy;
}

static void node_free(struct hierarchy_node *node)
{
    if (!node)
        return;
    cache_free(node->cache);
    free(node->prefetcher);
    free(node->write_buffers.free_fs);
    free(node);
}

void hierarchy_free(struct hierarchy *hierarchy)
{
    for (unsigned core = 0; core < hierarchy->parameters->core_count; core++) {
        for (unsigned level = 0; level < SIM_DRAM; level++)
            node_free(hierarchy->nodes[core * SIM_DRAM + level]);
        if (!hierarchy->ports[core])
            continue;
        sim_footprint_free(hierarchy->ports[core]->footprint);
        free(hierarchy->ports[core]->miss_buffers.free_fs);
        free(hierarchy->ports[core]);
    }
    dram_free(hierarchy->dram);
    free(hierarchy->nodes);
    free(hierarchy->ports);
    free(hierarchy);
}

static bool must_see_hits(const struct hierarchy_node *node, const struct sim_parameters *parameters)
{
    return node->level <= SIM_L1D && (!node->owner || (parameters->traced_levels >> node->level & 1) ||
                                      !node->cache->hits_only_stamp || !cache_hints_tell_neighbours_apart(node->cache));
}

static struct hierarchy_node *node_for(struct hierarchy_port *port, enum sim_level level)
{
    struct hierarchy *hierarchy = port->hierarchy;
    const struct sim_parameters *parameters = hierarchy->parameters;
    uint64_t first_core = port->counts.core - port->counts.core % parameters->shared_cores[level];
    struct hierarchy_node **place = &hierarchy->nodes[first_core * SIM_DRAM + level];
    if (*place)
        return *place;

    struct hierarchy_node *node = *place = SIM_NEW(struct hierarchy_node, 1);
    node->level = level;
    node->config = parameters->cores[first_core].caches[level];
    node->cache = cache_new(node->config.shape, &hierarchy->clock, level <= SIM_L1D);
    node->cache->is_first_level = level <= SIM_L1D;
    node->owner = parameters->shared_cores[level] == 1 ? port : NULL;
    node->fill_flags = must_see_hits(node, parameters) ? LINE_WATCHED : 0;
    node->spares_marks = level == SIM_L2 && node->owner;
    node->write_buffers = buffers_new(parameters->evict_buffers);
    if (node->config.prefetch.flows)
        node->prefetcher = prefetcher_new(&node->config.prefetch, parameters->line_shift);
    if (node->config.perfect)
        return node;

    enum sim_level next = sim_next_level(parameters, level);
    node->parent = next == SIM_DRAM ? NULL : node_for(port, next);
    struct hierarchy_node **siblings = node->parent ? &node->parent->children : &hierarchy->last_level;
    node->sibling = *siblings;
    *siblings = node;
    return node;
}

static bool is_plain(const struct hierarchy_port *port)
{
    const struct sim_parameters *parameters = port->hierarchy->parameters;
    const struct hierarchy_node *first = port->first[SIM_L1D];
    for (const struct hierarchy_node *node = first; node; node = node->parent)
        if (node->config.shape.policy != CACHE_LRU || !node->cache->digests || node->config.write_through ||
            node->config.perfect || (node->prefetcher && node->level != SIM_L2) ||
            (!node->owner && node->level <= SIM_L2))
            return false;
    return first && first->parent && !first->fill_flags && parameters->grants_exclusive && !parameters->traced_levels;
}

struct hierarchy_port *hierarchy_port(struct hierarchy *hierarchy, unsigned core)
{
    if (hierarchy->ports[core])
        return hierarchy->ports[core];
    struct hierarchy_port *port = hierarchy->ports[core] = SIM_NEW(struct hierarchy_port, 1);
    port->hierarchy = hierarchy;
    port->counts.core = core;
    port->footprint = sim_footprint_new();
    port->miss_buffers = buffers_new(hierarchy->parameters->cores[core].outstanding_misses);
    for (enum sim_level level = SIM_L1I; level <= SIM_L1D; level++) {
        if (!sim_has_level(hierarchy->parameters, level))
            continue;
        port->first[level] = node_for(port, level);
        for (const struct hierarchy_node *node = port->first[level]; node; node = node->parent)
            port->caches[node->level] = node->cache;
    }
    port->is_plain = is_plain(port);
    return port;
}

void hierarchy_set_timing(struct hierarchy *hierarchy, bool timed)
{
    hierarchy->timed = timed;
}

/* A line that is already there joins the working set at its next hit, which therefore has to be seen. */
static void watch_every_line(struct cache *cache)
{
    for (size_t slot = 0; cache && slot < (size_t)cache->shape.sets * cache->shape.ways; slot++)
        cache->slots[slot].tag |= cache->slots[slot].tag ? LINE_WATCHED : 0;
}

void hierarchy_start_counting(struct hierarchy *hierarchy, uint64_t now_fs)
{
    hierarchy->origin_fs = now_fs;
    hierarchy->traced_levels = hierarchy->parameters->traced_levels;
    for (unsigned core = 0; core < hierarchy->parameters->core_count; core++) {
        struct hierarchy_port *port = hierarchy->ports[core];
        if (!port)
            continue;
        port->counts = (struct sim_core_counts){.core = core};
        sim_footprint_free(port->footprint);
        port->footprint = sim_footprint_new();
        watch_every_line(port->caches[SIM_L1I]);
        watch_every_line(port->caches[SIM_L1D]);
        if (port->first[SIM_L1D]->parent)
            watch_every_line(port->first[SIM_L1D]->parent->cache);
    }
}

void hierarchy_expect(struct hierarchy_port *port, uint64_t line, bool soon)
{
    if (!soon)
        sim_footprint_expect(port->footprint, line);
    for (const struct hierarchy_node *node = port->first[SIM_L1D]->parent; node && node->cache->keeps_order;
         node = node->parent) {
        struct cache_place place = cache_place_of(node->cache, line);
        if (!soon) {
            __builtin_prefetch(place.digest);
            continue;
        }
        unsigned ways = digest_candidates(place.digest, line);
        const struct cache_slot *slot = ways ? place.set + __builtin_ctz(ways) : cache_last_in_order(place);
        __builtin_prefetch(slot);
        if (node->parent && !ways)
            __builtin_prefetch(cache_slot_at(node->parent->cache, slot->parent));
    }
}
