/* Points the patches of each launch at its lane. The lane is chosen when the program's call begins, but can be passed
 * on only from an event that the driver raises later, on the same thread. A launch that is not aimed counts nothing. */
#pragma once

#include "gpu/collect/memory/graph_plan.h"
#include "gpu/collect/sanitizer/library.h"

/* See struct engine. */
void aim_kernel(const struct code *code, const struct lane *lane);
void aim_graph(const struct graph_plan *plan);

void aim_on_launch(const Sanitizer_LaunchData *launch);
void aim_on_node(const Sanitizer_GraphNodeLaunchData *node);

/* When a call of the driver returns. Records a problem if it ran a kernel that was to be aimed, and was not. */
void aim_finish(CUresult result);
