/* CUDA graphs. The program's own executable graph is never changed. memlens keeps a copy of the graph that it came
 * from, follows the program's updates in that copy, and launches a probed *twin* in its place whenever a kernel is
 * selected. */
#pragma once

#include "gpu/collect/memory/lanes.h"

bool graphs_start(void);
void graphs_on_call(CUpti_CallbackId id, const CUpti_CallbackData *call);

/* Around a graph's launch. */
void graphs_launch_begin(struct launch *launch);
void graphs_launch_end(struct launch *launch, CUresult result);
