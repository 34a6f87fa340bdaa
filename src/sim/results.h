/* What sim_consumer saved, for any number of address spaces, into a run. */
#pragma once

#include "sim/plan.h"

struct sim_place {
    item_id function, line; /* 0 where unknown */
};

struct sim_space {
    const void *saved; /* 8-byte aligned */
    size_t saved_size;
    const struct stream_block *blocks;
    size_t block_count;

    /* The rest is optional. */
    item_id process;
    uint32_t pid;
    struct nvtx_ranges *ranges;
    struct sim_place (*locate)(void *context, uint32_t block, unsigned instruction);
    void *context;
};

struct sim_results;

struct sim_results *sim_results_new(struct run *run, const struct sim_plan *plan);

/* A piece of what the consumer appended in the address space that is added next. */
void sim_results_add_log(struct sim_results *results, const void *log, size_t size);

/* Bytes that are damaged become a gap. */
void sim_results_add(struct sim_results *results, const struct sim_space *space);

/* Writes the totals and frees the results. */
bool sim_results_finish(struct sim_results *results, struct error *err);
