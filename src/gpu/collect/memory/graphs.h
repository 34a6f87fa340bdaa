/* Launches of CUDA graphs. Whenever one of its kernels is selected, a probed twin (twin.h) is launched in a graph's
 * place, or, where there can be none, a graft (graft.h) is turned on. */
#pragma once

#include "gpu/collect/launch.h"

void graphs_launch_begin(struct launch *launch);
void graphs_launch_end(struct launch *launch, CUresult result);
