/* What --reuse and --activity take from a trace. */
#pragma once

#include "gpu/memory/memory.h"

/* `codes` are the trace's, in its order. Failures are left in the run. */
void trace_analyse(const char *path, const json_t *options, const GPtrArray *codes, uint32_t context_count,
                   struct run *run);
