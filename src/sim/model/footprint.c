#include "sim/model/footprint.h"

enum { FIRST_CAPACITY = 256 };

struct sim_footprint *sim_footprint_new(void)
{
    struct sim_footprint *footprint = SIM_NEW(struct sim_footprint, 1);
    footprint->last.number = UINT64_MAX;
    footprint->capacity = FIRST_CAPACITY;
    footprint->regions = SIM_NEW(struct sim_region, FIRST_CAPACITY);
    return footprint;
}

void sim_footprint_free(struct sim_footprint *footprint)
{
    for (size_t i = 0; i < footprint->capacity; i++)
        free(footprint->regions[i].levels);
    free(footprint->regions);
    free(footprint);
}

static struct sim_region *probe(const struct sim_footprint *footprint, uint64_t number)
{
    for (size_t i = number * SIM_HASH_FACTOR >> 32;; i++) {
        struct sim_region *region = &footprint->regions[i & (footprint->capacity - 1)];
        if (region->number == number || !region->levels)
            return region;
    }
}

static struct sim_region *add_region(struct sim_footprint *footprint, uint64_t number)
{
    if (2 * ++footprint->count > footprint->capacity) {
        struct sim_region *old = footprint->regions;
        footprint->capacity *= 2;
        footprint->regions = SIM_NEW(struct sim_region, footprint->capacity);
        for (size_t i = 0; i < footprint->capacity / 2; i++)
            if (old[i].levels)
                *probe(footprint, old[i].number) = old[i];
        free(old);
    }
    struct sim_region *region = probe(footprint, number);
    *region = (struct sim_region){number, SIM_NEW(uint8_t, SIM_REGION_LINES)};
    return region;
}

void sim_footprint_add(struct sim_footprint *footprint, uint64_t line, unsigned level_bits)
{
    struct sim_region *region = probe(footprint, line / SIM_REGION_LINES);
    if (!region->levels)
        region = add_region(footprint, line / SIM_REGION_LINES);
    footprint->last = *region;
    uint8_t *levels = &region->levels[line % SIM_REGION_LINES];
    for (unsigned fresh = level_bits & ~*levels; fresh; fresh &= fresh - 1)
        footprint->lines[__builtin_ctz(fresh)]++;
    *levels |= level_bits;
}

void sim_footprint_expect(const struct sim_footprint *footprint, uint64_t line)
{
    const uint8_t *levels = probe(footprint, line / SIM_REGION_LINES)->levels;
    if (levels)
        __builtin_prefetch(levels + line % SIM_REGION_LINES);
}

void sim_footprint_merge(struct sim_footprint *into, const struct sim_footprint *from)
{
    for (const struct sim_region *region = from->regions; region < from->regions + from->capacity; region++)
        for (unsigned i = 0; region->levels && i < SIM_REGION_LINES; i++)
            if (region->levels[i])
                sim_footprint_add(into, region->number * SIM_REGION_LINES + i, region->levels[i]);
}

uint64_t sim_footprint_lines(const struct sim_footprint *footprint, enum sim_level level)
{
    return footprint->lines[level];
}
