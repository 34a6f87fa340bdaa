/*
 * Branch prediction, as a guess at the address of the next block: one scheme for conditional and indirect branches.
 *
 * `one_bit` expects what the branch did last. `tagged` is a small relative of TAGE: that guess with hysteresis, behind
 * two tables keyed by a short and a long history, where a branch gets an entry only after it was mispredicted. Branches
 * that have always gone one way skip the tables and stay out of the history, which is faster and makes it reach
 * further.
 */
#pragma once

#include "sim/model/parameters.h"

enum { PREDICTOR_BASE_ENTRIES = 1 << 16, PREDICTOR_TABLES = 2, PREDICTOR_TABLE_BITS = 13 };

struct predictor_entry {
    uint16_t target; /* a hash of it */
    uint8_t tag;     /* in the base table: 0 until the branch has gone two ways */
    uint8_t confidence;
};

struct predictor {
    enum sim_predictor type;
    uint32_t base_mask;
    uint64_t history;
    struct predictor_entry base[PREDICTOR_BASE_ENTRIES];
    struct predictor_entry tables[PREDICTOR_TABLES][1 << PREDICTOR_TABLE_BITS];
};

void predictor_init(struct predictor *predictor, const struct sim_core_config *config);
bool predictor_learn(struct predictor *predictor, struct predictor_entry *base, uint64_t from, uint16_t target);

/* Whether the block at `from` was expected to lead to the one at `to`. */
static inline bool predictor_foresaw(struct predictor *predictor, uint64_t from, uint64_t to)
{
    struct predictor_entry *base = &predictor->base[from & predictor->base_mask];
    uint16_t target = (uint16_t)to;
    return (base->target == target && !base->tag) || predictor_learn(predictor, base, from, target);
}
