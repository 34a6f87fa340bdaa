/*
 * Branch prediction, as a guess at the id of the next block: one scheme for conditional and indirect branches.
 *
 * `one_bit` expects what the branch did last. `tagged` is a small relative of TAGE: that guess with hysteresis, behind
 * two tables keyed by a short and a long history, where a branch gets an entry only after it was mispredicted. A branch
 * that has gone one way for long is *expected* to go on so. Compiled code checks that by itself, and such a branch
 * stays out of the tables and the history, which then reaches further.
 */
#pragma once

#include "sim/model/parameters.h"

enum { PREDICTOR_TABLE_BITS = 13 };

constexpr uint32_t PREDICTOR_NOTHING = UINT32_MAX;

struct predictor_entry {
    uint16_t target; /* the low bits of its id */
    uint8_t tag;
    uint8_t confidence;
};

/* Kept with its block, so branches never alias here, and cores share it. */
struct predictor_branch {
    uint32_t expected;
    struct predictor_entry usual;
    uint16_t streak; /* times in a row that it did the usual */
    bool seen;
};

struct predictor {
    enum sim_predictor type;
    uint64_t history;
    struct predictor_entry recent[1 << PREDICTOR_TABLE_BITS], distant[1 << PREDICTOR_TABLE_BITS];
};

/* Learns that the branch at `address` led to block `next`, and returns whether that was foreseen. */
bool predictor_foresaw(struct predictor *predictor, struct predictor_branch *branch, uint64_t address, uint32_t next);
