#include "sim/gpu/memory.h"

#include <glib.h>

enum { LINE_BYTES = GPU_SIM_SECTOR_BYTES * GPU_SIM_LINE_SECTORS, MIN_L1_SHARE = 8 };

struct gpu_sim {
    struct gpu_sim_config config;
    uint64_t clock;
    uint64_t launch_clock; /* a line of L1 last used before this is from an earlier launch */
    uint64_t flush_clock;  /* likewise for L2 */
    struct cache_shape l1_shape;
    struct cache *l1[GPU_SIM_MAX_SMS]; /* made on first use */
    struct cache *l2[GPU_SIM_MAX_PARTITIONS];
};

struct gpu_sim *gpu_sim_new(const struct gpu_sim_config *config)
{
    struct gpu_sim *sim = g_new0(struct gpu_sim, 1);
    sim->config = *config;
    sim->l1_shape = config->l1;
    for (unsigned i = 0; i < config->partitions; i++)
        sim->l2[i] = cache_new(config->l2, &sim->clock, true);
    return sim;
}

void gpu_sim_free(struct gpu_sim *sim)
{
    for (unsigned i = 0; i < GPU_SIM_MAX_SMS; i++)
        cache_free(sim->l1[i]);
    for (unsigned i = 0; i < GPU_SIM_MAX_PARTITIONS; i++)
        cache_free(sim->l2[i]);
    g_free(sim);
}

void gpu_sim_launch(struct gpu_sim *sim, uint64_t shared_bytes)
{
    struct cache_shape whole = sim->config.l1;
    uint64_t taken_sets = MIN(shared_bytes / LINE_BYTES / whole.ways, whole.sets - MAX(whole.sets / MIN_L1_SHARE, 1));
    sim->l1_shape.sets = whole.sets - (uint32_t)taken_sets;
    sim->launch_clock = sim->clock;
    if (sim->config.flushes)
        gpu_sim_flush(sim);
}

void gpu_sim_flush(struct gpu_sim *sim)
{
    sim->launch_clock = sim->flush_clock = sim->clock;
}

/* GPUs hash addresses so that strides spread over the sets. This is one to one, so the result serves as the line. */
static uint64_t scatter(uint64_t line)
{
    enum { KEPT_BITS = 56 };
    line = line * SIM_HASH_FACTOR & ((UINT64_C(1) << KEPT_BITS) - 1);
    return line ^ line >> KEPT_BITS / 2;
}

/* The line's slot, taken from a victim if need be. What is older than `valid_from` counts as gone. */
static struct cache_slot *slot_for(struct cache *cache, uint64_t line, uint64_t valid_from,
                                   struct gpu_sim_counts *counts)
{
    struct cache_slot *slot = cache_lookup(cache, line);
    if (slot && slot->stamp > valid_from) {
        cache_touch(cache, slot);
        return slot;
    }
    slot = slot ? slot : cache_victim(cache, line);
    if (slot->stamp > valid_from)
        counts->accesses[GPU_SIM_DRAM][SIM_WRITE] += __builtin_popcount(slot->dirty_sectors);
    cache_fill(cache, slot, line, 0);
    return slot;
}

/* Returns the sectors that were missing, and are there now. */
static unsigned take(struct cache_slot *slot, unsigned sectors)
{
    unsigned missing = sectors & ~slot->valid_sectors;
    slot->valid_sectors |= sectors;
    return missing;
}

static unsigned read_from_dram(struct gpu_sim *sim, struct cache_slot *home, unsigned sectors,
                               struct gpu_sim_counts *counts)
{
    unsigned missing = sectors & ~home->valid_sectors, group = (1U << sim->config.fetch_sectors) - 1;
    for (; group < 1U << GPU_SIM_LINE_SECTORS; group <<= sim->config.fetch_sectors)
        if (missing & group)
            counts->accesses[GPU_SIM_DRAM][SIM_READ] += __builtin_popcount(take(home, group));
    return missing;
}

static void access_l2(struct gpu_sim *sim, const struct gpu_sim_request *request, uint64_t line, unsigned sectors,
                      struct gpu_sim_counts *counts)
{
    enum { HOME_SHIFT = 40 };
    unsigned partitions = sim->config.partitions, home = (line >> HOME_SHIFT) % partitions;
    unsigned near = request->sm / 2 % partitions; /* SMs come in pairs */
    if (request->direction & ACCESS_READ)
        counts->accesses[GPU_SIM_L2][SIM_READ] += __builtin_popcount(sectors);
    if (request->direction == ACCESS_READ && near != home)
        sectors = take(slot_for(sim->l2[near], line, sim->flush_clock, counts), sectors);
    if (!sectors)
        return;

    struct cache_slot *slot = slot_for(sim->l2[home], line, sim->flush_clock, counts);
    if (request->direction & ACCESS_READ)
        counts->misses[GPU_SIM_L2][SIM_READ] += __builtin_popcount(read_from_dram(sim, slot, sectors, counts));
    if (!(request->direction & ACCESS_WRITE))
        return;
    counts->accesses[GPU_SIM_L2][SIM_WRITE] += __builtin_popcount(sectors);
    counts->misses[GPU_SIM_L2][SIM_WRITE] += __builtin_popcount(take(slot, sectors));
    slot->dirty_sectors |= sectors;
    for (unsigned other = 0; other < partitions; other++) {
        struct cache_slot *copy = other == home ? NULL : cache_lookup(sim->l2[other], line);
        if (copy)
            copy->valid_sectors &= ~sectors;
    }
}

static struct cache *l1_of(struct gpu_sim *sim, unsigned sm)
{
    struct cache **l1 = &sim->l1[sm % GPU_SIM_MAX_SMS];
    if (*l1 && (*l1)->shape.sets != sim->l1_shape.sets)
        g_clear_pointer(l1, cache_free);
    if (!*l1)
        *l1 = cache_new(sim->l1_shape, &sim->clock, true);
    return *l1;
}

static void access_line(struct gpu_sim *sim, const struct gpu_sim_request *request, uint64_t line, unsigned sectors,
                        struct gpu_sim_counts *counts)
{
    if (!request->passes_l1 && request->direction != ACCESS_ATOMIC) {
        unsigned direction = request->direction == ACCESS_WRITE ? SIM_WRITE : SIM_READ;
        counts->accesses[GPU_SIM_L1][direction] += __builtin_popcount(sectors);
        if (direction == SIM_READ)
            sectors = take(slot_for(l1_of(sim, request->sm), line, sim->launch_clock, counts), sectors);
        counts->misses[GPU_SIM_L1][direction] += __builtin_popcount(sectors);
    }
    if (sectors)
        access_l2(sim, request, line, sectors, counts);
}

void gpu_sim_access(struct gpu_sim *sim, const struct gpu_sim_request *request, struct gpu_sim_counts *counts)
{
    for (size_t i = 0; i < request->count;) {
        uint64_t line = request->sectors[i] / GPU_SIM_LINE_SECTORS;
        unsigned sectors = 0;
        for (; i < request->count && request->sectors[i] / GPU_SIM_LINE_SECTORS == line; i++)
            sectors |= 1U << request->sectors[i] % GPU_SIM_LINE_SECTORS;
        access_line(sim, request, scatter(line), sectors, counts);
    }
}
