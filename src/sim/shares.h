/* The first machine's numbers by function, source line and NVTX range. */
#pragma once

#include "sim/results.h"
#include "sim/saved.h"

struct sim_shares;

struct sim_shares *sim_shares_new(const struct sim_parameters *parameters, bool timed);
void sim_shares_add(struct sim_shares *shares, const struct sim_space *space, const struct sim_saved *saved);

/* Writes them and frees them. */
void sim_shares_finish(struct sim_shares *shares, struct run *run);
