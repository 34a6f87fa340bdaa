/*
 * One machine's results over all address spaces, and the items that they become. Each address space ran on a fresh copy
 * of the machine, and they are added up as if one had run after the other.
 */
#pragma once

#include "run/run.h"
#include "sim/config.h"
#include "sim/saved.h"

struct sim_totals {
    const struct sim_config *config;
    bool timed;
    struct sim_core_counts **cores; /* by number; NULL for one that never ran */
    uint64_t lines[SIM_LEVEL_COUNT];
    uint64_t time_fs, reorderings;
};

void sim_totals_init(struct sim_totals *totals, const struct sim_config *config, bool timed);
void sim_totals_clear(struct sim_totals *totals);

/* The cores' numbers must be the machine's. */
void sim_totals_add(struct sim_totals *totals, const struct sim_saved *saved);

/* The headline numbers of a whole machine, on the run, a process or a config item. */
void sim_totals_write_summary(const struct sim_totals *totals, struct run *run, item_id item);

/* Every level's numbers, as "l2.reads" and so on, on a config item. */
void sim_totals_write_levels(const struct sim_totals *totals, struct run *run, item_id item);

/* Its levels and its cores. With `labelled`, each says which machine it belongs to. */
void sim_totals_write_parts(const struct sim_totals *totals, struct run *run, bool labelled);

/* Sets "LEVEL.METRIC". */
void sim_set_at_level(struct run *run, item_id item, enum sim_level level, const char *metric, uint64_t value);

/* Sets the two headline sums from misses by direction. */
void sim_set_misses(struct run *run, item_id item, const uint64_t *first_level, const uint64_t *last_level);
