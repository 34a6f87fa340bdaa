/* Follows the program's allocations, and the copies and memsets on them. */
#pragma once

#include "gpu/collect/collector.h"

bool allocations_start(void);
void allocations_on_call(CUpti_CallbackId id, const CUpti_CallbackData *call);

/* Tells of what a graph's node allocates. */
void allocations_add_to_pool(uint64_t address, uint64_t bytes);

/* Tells of a variable in global memory that a kernel of the current context can reach. */
void allocations_add_variable(const char *name, uint64_t address, uint64_t bytes);
