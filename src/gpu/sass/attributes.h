/* What the driver is told about the extracted kernel, and how probes change that. */
#pragma once

#include "gpu/sass/extract.h"

/* 0 if the cubin does not say. */
unsigned attributes_registers(const struct extract *extract);
void attributes_set_registers(struct extract *extract, unsigned registers);
void attributes_grow_stack(struct extract *extract, unsigned bytes);

/* Lists the kernel's parameters as struct kernel_parameter, and adds one more. Sets its offset in constant bank 0. */
bool attributes_add_parameter(struct extract *extract, unsigned bytes, struct vector *parameters, unsigned *offset);

/* Whether the call at `offset` of a code section goes to the driver, for printf, malloc or assert. */
bool attributes_is_system_call(const struct extract *extract, size_t code, uint32_t offset);

/* Updates the lists of instructions that the driver may patch. */
void attributes_follow_moves(struct extract *extract, size_t code, const uint32_t *moved_to, size_t count);
