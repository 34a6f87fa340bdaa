/* Works out which bytes the program's copies and memsets read and write, for the objects that they lie in. */
#pragma once

#include "gpu/collect/memory/graph_plan.h"

bool transfers_start(void);
void transfers_on_call(CUpti_CallbackId id, const CUpti_CallbackData *call);

/* Replaces `marks` with the struct ledger_mark of a graph's copies and memsets. */
void transfers_of_graph(struct vector *marks, const struct graph_source *source);

/* Counts those marks once, if the filter is open on this NVTX path. */
void transfers_count(struct gpu_context *context, uint32_t path, const struct vector *marks);
