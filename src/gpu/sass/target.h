/* What differs between the architectures that the rewriter knows. */
#pragma once

#include "gpu/sass/encoding.h"

struct target {
    unsigned architecture;
    struct field branch_low;   /* the low bits of a branch's distance in words, where they stand apart from the rest */
    bool branches_if_any;      /* has BRA.U.ANY */
    bool releases_dependents;  /* has griddepcontrol */
    bool late_doubles;         /* double-precision arithmetic has a variable latency */
    unsigned constant_pointer; /* in bank 0: the generic address of the bank of __constant__ variables */
    unsigned call_relocation;  /* puts a function's address in a CALL.ABS */
    uint8_t atomic_widths[16]; /* bytes by F_WIDTH, for all but the opcodes that are only for floats */
};

/* NULL for an architecture that has no table. */
const struct target *target_find(unsigned architecture);

/* A relative branch's distance, in instructions from the one after it. */
int64_t target_branch_distance(const struct target *target, struct sass branch);
void target_set_branch_distance(const struct target *target, struct sass *branch, int64_t distance);
