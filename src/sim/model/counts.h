/* What a simulation counts, and the layout in which it is saved. Every field is a uint64_t. */
#pragma once

#include "sim/model/parameters.h"

enum { SIM_READ, SIM_WRITE, SIM_DIRECTIONS };
enum { SIM_SIZE_CLASSES = 8 }; /* 1, 2, 4, ... 64 bytes, and any other size */

/* One core's traffic at one level. */
struct sim_level_counts {
    uint64_t accesses[SIM_DIRECTIONS];
    uint64_t misses[SIM_DIRECTIONS];
    uint64_t writebacks;
    uint64_t lines; /* its working set */
    uint64_t upgrades;
    uint64_t invalidations;
    uint64_t prefetches, useful_prefetches;
};

/* Stalls that wait for a level's data come first, in the order of enum sim_level. */
enum sim_stall { SIM_STALL_OTHER_CORE = SIM_LEVEL_COUNT, SIM_STALL_TLB, SIM_STALL_BRANCH, SIM_STALL_IDLE, SIM_STALLS };

struct sim_core_counts {
    uint64_t core;
    uint64_t instructions;
    uint64_t time_fs;     /* until its last instruction, idle time included */
    uint64_t dispatch_fs; /* the least that the dispatch width allows */
    uint64_t stall_fs[SIM_STALLS];
    uint64_t branches, mispredictions;
    uint64_t tlb_misses[SIM_TLB_COUNT];
    uint64_t dram_read_fs, dram_queue_fs;
    uint64_t transfers; /* misses that another core's cache answered */
    uint64_t sizes[SIM_DIRECTIONS][SIM_SIZE_CLASSES];
    uint64_t bytes[SIM_DIRECTIONS];
    struct sim_level_counts levels[SIM_LEVEL_COUNT];
};

/* One core's running totals at one moment. */
struct sim_sample {
    uint64_t instructions;
    struct sim_level_counts levels[SIM_LEVEL_COUNT];
};

/* What is known of one instruction beyond how often its block ran. */
struct sim_site_counts {
    uint64_t run_accesses[SIM_DIRECTIONS]; /* elements of a string, gather or masked instruction */
    uint64_t misses[SIM_DRAM][SIM_DIRECTIONS];
    uint64_t stall_fs;
};

/* What threads did on one NVTX path. */
struct sim_path_counts {
    uint64_t path;
    uint64_t instructions, busy_fs;
    uint64_t accesses[SIM_DIRECTIONS], bytes[SIM_DIRECTIONS];
    uint64_t misses[SIM_DRAM][SIM_DIRECTIONS];
    uint64_t dram_accesses[SIM_DIRECTIONS];
};

struct sim_block_counts {
    uint64_t id;
    uint64_t runs;
    uint64_t time_fs;    /* stalls included */
    uint64_t site_count; /* 0, or the number of its instructions */
};

/*
 * A saved machine is this header, then `sample_count` x values, then for each core its counts and that many samples,
 * then the paths, then for each block its counts and sites. The machines of one address space follow each other.
 */
struct sim_machine_counts {
    uint64_t core_count, sample_count, path_count, block_count;
    uint64_t lines[SIM_LEVEL_COUNT]; /* working sets over all cores */
    uint64_t instructions_before;    /* simulated before the detailed phase */
    uint64_t reorderings;            /* times that threads went on without one that was behind them */
};

/* An entry of the trace of what reaches a level. */
struct sim_trace_entry {
    uint64_t time_fs;
    uint64_t address;
    uint16_t core;
    uint16_t machine;
    uint8_t level;
    uint8_t direction;
    uint8_t hit;
    uint8_t padding;
};

/* Adds any of these structures, or a part of one, field by field. */
static inline void sim_counts_add(void *sum, const void *counts, size_t bytes)
{
    for (size_t i = 0; i < bytes / sizeof(uint64_t); i++)
        ((uint64_t *)sum)[i] += ((const uint64_t *)counts)[i];
}
