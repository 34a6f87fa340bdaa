/* The host call stacks of allocations, as offsets in files. The command gives them names later. */
#pragma once

#include <stdint.h>

/* The number of the calling thread's stack, which is recorded at its first use. 0 if memory ran out. Only one thread
 * may call at a time. */
uint32_t call_stack_record(void);
