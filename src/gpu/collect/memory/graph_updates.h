/* Follows what the program does to an executable graph in that graph's source. */
#pragma once

#include "gpu/collect/memory/graph_table.h"

/* Call on entry and on exit. The function takes the executable graph first, and a node or a graph second. */
void graph_follow(struct graph *graph, CUpti_CallbackId id, const CUpti_CallbackData *call);

/* Makes the first copy the source again. */
void graph_drop_update(struct graph *graph);
