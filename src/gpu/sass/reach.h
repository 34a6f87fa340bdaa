/* Which of the lowest 32 registers a probe may borrow without spilling them.
 *
 * In a kernel whose warps specialise, the warp that issues tensor copies uses only a few registers, and a round trip to
 * its stack queues behind the tensor cores' own use of L1. This is no full liveness analysis: a register is idle at an
 * instruction if nothing that can run from there on so much as names it. */
#pragma once

#include <stddef.h>

#include "gpu/sass/target.h"

struct reach {
    uint32_t named;     /* by this instruction, or one that can follow it */
    uint32_t in_flight; /* perhaps: named by an instruction of variable latency that can come before */
};

/* Fills `reach` for each instruction of a kernel. */
void reach_analyse(const struct target *target, const struct sass *code, size_t count, struct reach *reach);
