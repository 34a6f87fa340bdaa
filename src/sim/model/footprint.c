#include "sim/model/footprint.h"

enum { REGION_LINES = 4096, FIRST_CAPACITY = 256 };

struct region {
    uint64_t number;
    uint8_t *levels; /* NULL in a free entry */
};

/* Open addressing, at most half full. */
struct sim_footprint {
    struct region *regions;
    size_t capacity, count;
    uint64_t lines[SIM_LEVEL_COUNT];
};

struct sim_footprint *sim_footprint_new(void)
{
    struct sim_footprint *footprint = SIM_NEW(struct sim_footprint, 1);
    footprint->capacity = FIRST_CAPACITY;
    footprint->regions = SIM_NEW(struct region, FIRST_CAPACITY);
    return footprint;
}

void sim_footprint_free(struct sim_footprint *footprint)
{
    for (size_t i = 0; i < footprint->capacity; i++)
        free(footprint->regions[i].levels);
    free(footprint->regions);
    free(footprint);
}

static struct region *probe(const struct sim_footprint *footprint, uint64_t number)
{
    for (size_t i = number * SIM_HASH_FACTOR >> 32;; i++) {
        struct region *region = &footprint->regions[i & (footprint->capacity - 1)];
        if (region->number == number || !region->levels)
            return region;
    }
}

static struct region *add_region(struct sim_footprint *footprint, uint64_t number)
{
    if (2 * ++footprint->count > footprint->capacity) {
        struct region *old = footprint->regions;
        footprint->capacity *= 2;
        footprint->regions = SIM_NEW(struct region, footprint->capacity);
        for (size_t i = 0; i < footprint->capacity / 2; i++)
            if (old[i].levels)
                *probe(footprint, old[i].number) = old[i];
        free(old);
    }
    struct region *region = probe(footprint, number);
    *region = (struct region){number, SIM_NEW(uint8_t, REGION_LINES)};
    return region;
}

void sim_footprint_mark(struct sim_footprint *footprint, uint64_t line, unsigned level_bits)
{
    struct region *region = probe(footprint, line / REGION_LINES);
    if (!region->levels)
        region = add_region(footprint, line / REGION_LINES);
    uint8_t *levels = &region->levels[line % REGION_LINES];
    for (unsigned fresh = level_bits & ~*levels; fresh; fresh &= fresh - 1)
        footprint->lines[__builtin_ctz(fresh)]++;
    *levels |= level_bits;
}

void sim_footprint_merge(struct sim_footprint *into, const struct sim_footprint *from)
{
    for (const struct region *region = from->regions; region < from->regions + from->capacity; region++)
        for (unsigned i = 0; region->levels && i < REGION_LINES; i++)
            if (region->levels[i])
                sim_footprint_mark(into, region->number * REGION_LINES + i, region->levels[i]);
}

uint64_t sim_footprint_lines(const struct sim_footprint *footprint, enum sim_level level)
{
    return footprint->lines[level];
}
