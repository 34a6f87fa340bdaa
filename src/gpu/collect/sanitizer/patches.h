/* What the sanitizer engine's patches need beyond a lane. Valid C and CUDA.
 *
 * A patch is told the address of the instruction that called it, and a kernel's *slot map* turns that into a slot. What
 * kind of access a slot counts is not decoded from the code: the patch says so, in the top bits of a counter. */
#pragma once

#include "gpu/sass/slot.h"

enum {
    MAP_INSTRUCTION_SHIFT = 4,

    /* An entry is an instruction's first slot, or 0 if it has none. With this bit it has one for each space. */
    ENTRY_ANY_SPACE = 1 << 15,

    DESCRIPTION_SHIFT = 48, /* in COUNTER_BYTES */
};

struct mapped_function {
    uint64_t start;
    uint32_t instructions, first_entry;
};

/* Followed by the functions, the kernel first, and then a 16-bit entry for each of their instructions. */
struct slot_map {
    uint32_t function_count;
    uint32_t spaces; /* a mask of those to count */
};

/* The fields of a struct probe_slot that a patch finds out. Never 0 as a whole. */
union slot_description {
    struct {
        uint16_t space : 2, direction : 2, bytes : 5, lanes : 7;
    } is;
    uint16_t bits;
};
