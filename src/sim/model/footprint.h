/* The lines that one core's requests brought to each level: a sparse map from line to a bit for each level. */
#pragma once

#include "sim/model/parameters.h"

struct sim_footprint;

struct sim_footprint *sim_footprint_new(void);
void sim_footprint_free(struct sim_footprint *footprint);

void sim_footprint_mark(struct sim_footprint *footprint, uint64_t line, unsigned level_bits);
void sim_footprint_merge(struct sim_footprint *into, const struct sim_footprint *from);
uint64_t sim_footprint_lines(const struct sim_footprint *footprint, enum sim_level level);
