/*
 * A GPU's caches, without timing: which sectors reach L2 and DRAM.
 *
 * A line has four 32-byte sectors that are filled one by one. Each SM's L1 is write-through, allocates only for reads,
 * is passed by atomics and copies, and is emptied at each launch. The L2 is write-back, and split into partitions, as
 * on an A100 or H100: each line has a home in one, and an SM that reads a line from afar keeps a copy in its own. A
 * write needs no fill, since sectors have byte masks.
 */
#pragma once

#include "gpu/sass/slot.h"
#include "sim/model/counts.h"

enum gpu_sim_level { GPU_SIM_L1, GPU_SIM_L2, GPU_SIM_DRAM, GPU_SIM_LEVELS };
enum { GPU_SIM_SECTOR_BYTES = 32, GPU_SIM_LINE_SECTORS = 4, GPU_SIM_MAX_SMS = 256, GPU_SIM_MAX_PARTITIONS = 8 };

struct gpu_sim_config {
    struct cache_shape l1, l2; /* of one SM with no shared memory, and of one partition */
    unsigned partitions;
    unsigned fetch_sectors; /* that DRAM delivers together */
    bool flushes;           /* the L2 before each launch, as ncu does by default */
};

/* In sectors. */
struct gpu_sim_counts {
    uint64_t accesses[GPU_SIM_LEVELS][SIM_DIRECTIONS];
    uint64_t misses[GPU_SIM_DRAM][SIM_DIRECTIONS];
};

struct gpu_sim_request {
    unsigned sm;
    enum access_direction direction;
    bool passes_l1;
    const uint64_t *sectors; /* rising */
    size_t count;
};

struct gpu_sim;

struct gpu_sim *gpu_sim_new(const struct gpu_sim_config *config);
void gpu_sim_free(struct gpu_sim *sim);

/* Shared memory takes `shared_bytes` out of each L1. */
void gpu_sim_launch(struct gpu_sim *sim, uint64_t shared_bytes);

/* Forgets every line, and writes none back. */
void gpu_sim_flush(struct gpu_sim *sim);

/* Adds to `counts`, which also get the write-backs that the request causes. */
void gpu_sim_access(struct gpu_sim *sim, const struct gpu_sim_request *request, struct gpu_sim_counts *counts);
