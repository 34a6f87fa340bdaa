/* Puts probes into one function's code.
 *
 * Each probed instruction is replaced by a branch to a probe that is appended to the function, so nothing else moves
 * and no jump table or return address changes. Where another probed instruction follows in straight code, the
 * instructions between are copied and the probes run on into each other, rather than going back and forth. */
#pragma once

#include "gpu/sass/probe.h"

struct patch {
    const struct probe_plan *plan;
    unsigned spaces;        /* a mask of those to probe */
    bool is_kernel;         /* rather than a function that it calls */
    const enum link *links; /* for each instruction; only an unlinked one may be copied */
    const uint32_t *slots;  /* for each instruction: its first slot, or 0 if it gets no probe */
    uint32_t *moved_to;     /* set for each instruction: where it is now */
    struct vector *calls;   /* gets struct added_call */
};

/* Decodes an instruction, and keeps its accesses to `spaces`. A copy keeps both sides or neither. */
enum decoding patch_decode(const struct target *target, struct sass instruction, unsigned spaces,
                           struct memory_instruction *memory);

/* False if a probe found no registers. */
bool patch_function(const struct patch *patch, struct vector *code);
