/* --activity: a context's requests over time, by SM, by source line and by active lanes. */
#pragma once

#include "gpu/memory/memory.h"
#include "gpu/trace/reader.h"

/* `codes` are the trace's, in its order, and `first` the first access that will be added. The series belong to `item`.
 * NULL on a failure, which like all others is left in the run. */
struct activity *activity_new(struct run *run, item_id item, const GPtrArray *codes, const struct gpu_trace *trace,
                              const struct gpu_trace_access *first);
void activity_add(struct activity *activity, const struct gpu_trace_access *access);

/* Stores what is left, and frees it. Takes NULL. */
void activity_finish(struct activity *activity);
