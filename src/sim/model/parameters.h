/* A simulated machine, as plain data that can be handed to another process. Times are in femtoseconds. */
#pragma once

#include "sim/model/cache.h"

enum sim_level { SIM_L1I, SIM_L1D, SIM_L2, SIM_L3, SIM_L4, SIM_DRAM, SIM_LEVEL_COUNT };
enum sim_tlb { SIM_ITLB, SIM_DTLB, SIM_STLB, SIM_TLB_COUNT };
enum sim_predictor { SIM_PREDICT_PERFECT, SIM_PREDICT_ONE_BIT, SIM_PREDICT_TAGGED };

enum {
    SIM_FS_PER_NS = 1000000,
    SIM_MAX_CORES = 1024,
    SIM_MAX_PREFETCH_DEGREE = 32,
    SIM_MAX_PREFETCH_FLOWS = 256,
    SIM_PAGE_SHIFT = 12
};

struct sim_prefetch_config {
    unsigned flows; /* 0 if there is no prefetcher */
    unsigned degree;
    bool stop_at_page, on_prefetch_hit;
};

struct sim_cache_config {
    struct cache_shape shape;
    uint64_t read_fs, write_fs; /* of a hit */
    uint64_t miss_fs;           /* to learn that it is a miss */
    uint64_t handover_fs;       /* extra time to give up a modified line to another core */
    bool write_through, perfect;
    struct sim_prefetch_config prefetch;
};

/* Any of these may differ between cores. A shared cache has the parameters of the first core that shares it. */
struct sim_core_config {
    uint64_t cycle_fs;
    bool in_order, one_ipc;
    unsigned dispatch_width, window, outstanding_misses;
    enum sim_predictor predictor;
    uint64_t mispredict_fs, page_walk_fs;
    struct cache_shape tlbs[SIM_TLB_COUNT]; /* no sets: no such TLB */
    struct sim_cache_config caches[SIM_DRAM];
};

struct sim_dram_config {
    unsigned controllers;
    uint64_t read_fs, write_fs;
    uint64_t transfer_fs; /* for which one line occupies a controller */
    bool queueing;
};

struct sim_parameters {
    unsigned core_count;
    enum sim_level last_cache;
    bool has_icache;
    bool grants_exclusive; /* MESI rather than MSI */
    unsigned line_shift;
    unsigned shared_cores[SIM_DRAM];
    unsigned evict_buffers;
    unsigned traced_levels; /* a bit for each */
    uint64_t directory_fs;
    struct sim_dram_config dram;
    uint64_t skew_fs;       /* how far a core may run ahead of the others */
    uint64_t time_slice_fs; /* between threads that share a core */
    uint64_t wake_fs;
    struct sim_core_config cores[];
};

static inline size_t sim_parameters_bytes(unsigned core_count)
{
    return sizeof(struct sim_parameters) + core_count * sizeof(struct sim_core_config);
}

static inline bool sim_has_level(const struct sim_parameters *machine, enum sim_level level)
{
    return level == SIM_L1I ? machine->has_icache : level <= machine->last_cache || level == SIM_DRAM;
}

/* Where a miss at `level` goes. */
static inline enum sim_level sim_next_level(const struct sim_parameters *machine, enum sim_level level)
{
    level = level == SIM_L1I ? SIM_L1D : level;
    return level == machine->last_cache ? SIM_DRAM : level + 1;
}
