/* The lines that one core's requests brought to each level: a sparse map from line to a bit for each level. */
#pragma once

#include "sim/model/parameters.h"

enum { SIM_REGION_LINES = 4096 };

struct sim_region {
    uint64_t number;
    uint8_t *levels; /* NULL in a free entry */
};

struct sim_footprint {
    struct sim_region last;     /* that was marked */
    struct sim_region *regions; /* open addressing, at most half full */
    size_t capacity, count;
    uint64_t lines[SIM_LEVEL_COUNT];
};

struct sim_footprint *sim_footprint_new(void);
void sim_footprint_free(struct sim_footprint *footprint);

void sim_footprint_add(struct sim_footprint *footprint, uint64_t line, unsigned level_bits);

/* The same, but quick for a line that has the bits already and lies near the last. */
SIM_INLINE void sim_footprint_mark(struct sim_footprint *footprint, uint64_t line, unsigned level_bits)
{
    if (footprint->last.number != line / SIM_REGION_LINES ||
        level_bits & ~footprint->last.levels[line % SIM_REGION_LINES])
        sim_footprint_add(footprint, line, level_bits);
}

/* Has the host fetch what marking the line will need. */
void sim_footprint_expect(const struct sim_footprint *footprint, uint64_t line);

void sim_footprint_merge(struct sim_footprint *into, const struct sim_footprint *from);
uint64_t sim_footprint_lines(const struct sim_footprint *footprint, enum sim_level level);
