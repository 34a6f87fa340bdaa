/* Calls through pointers to separately compiled functions: see pointers.h. */
#pragma once

#include "gpu/sass/extract.h"
#include "gpu/sass/target.h"

/* What ties an instruction to other code. */
enum link { UNLINKED, RELOCATED, CALLS_THROUGH_POINTER };

/* A call that a probe makes, whose address the driver must fill in. */
struct added_call {
    size_t function;
    uint32_t place; /* a label while the probes are being emitted, and then an instruction's index */
};

/* One for each instruction of a code section. Free it. NULL if memory ran out. */
enum link *calls_classify(const struct extract *extract, size_t code);

/* If any function of the extract makes such a call, adds all of `callees` (struct function_address, or NULL). */
bool calls_add_callees(struct extract *extract, const struct vector *callees);

/* Adds a relocation for each struct added_call of a code section. */
bool calls_link(struct extract *extract, size_t code, const struct target *target, const struct vector *calls);
