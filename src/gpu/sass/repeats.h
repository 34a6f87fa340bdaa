/* Finds shared and local accesses that need no probe, because an earlier one must count the same.
 *
 * Unrolled code goes through one address register at many constant offsets. Moving every lane by the same whole number
 * of accesses only renames the banks, so within a basic block such instructions have the same lanes and the same
 * conflicts. */
#pragma once

#include <stddef.h>

#include "gpu/sass/access.h"
#include "gpu/sass/vector.h"

enum { REMEMBERED_ACCESSES = 16 };

struct repeats {
    const struct sass *code;
    struct vector is_target; /* a bool for each instruction; empty if any may be a branch's target */
    unsigned count;
    struct remembered {
        struct access access;
        unsigned guard, slot;
    } remembered[REMEMBERED_ACCESSES];
};

void repeats_start(struct repeats *repeats, const struct target *target, const struct sass *code, size_t count);

/* Call for each instruction in order, with what it decodes to, if anything, and its first slot. Returns the earlier
 * slot that it repeats, or 0. */
unsigned repeats_step(struct repeats *repeats, size_t index, const struct memory_instruction *memory, unsigned slot);
void repeats_free(struct repeats *repeats);
