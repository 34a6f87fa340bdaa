/* The lines that one core's requests brought to each level: a sparse map from line to a bit for each level. */
#pragma once

#include "sim/model/parameters.h"

struct footprint;

struct footprint *footprint_new(void);
void footprint_free(struct footprint *footprint);

void footprint_mark(struct footprint *footprint, uint64_t line, unsigned level_bits);
void footprint_merge(struct footprint *into, const struct footprint *from);
uint64_t footprint_lines(const struct footprint *footprint, enum sim_level level);
