/* One machine's saved results (sim/model/counts.h), checked and indexed. It points into the saved bytes. */
#pragma once

#include "sim/model/counts.h"

struct sim_saved_core {
    const struct sim_core_counts *counts;
    const struct sim_sample *samples;
};

struct sim_saved_block {
    const struct sim_block_counts *counts;
    const struct sim_site_counts *sites;
};

struct sim_saved {
    const struct sim_machine_counts *counts;
    const uint64_t *sample_x;
    struct sim_saved_core *cores;
    const struct sim_path_counts *paths; /* those never taken have path 0 */
    struct sim_saved_block *blocks;
};

/* Reads from `*next`, which is 8-byte aligned, and moves it on. False if the bytes are damaged. Clear it either way. */
bool sim_saved_parse(struct sim_saved *saved, const uint8_t **next, const uint8_t *end);
void sim_saved_clear(struct sim_saved *saved);

/* Until its last core's last instruction. */
uint64_t sim_saved_time_fs(const struct sim_saved *saved);
