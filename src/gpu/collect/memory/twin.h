/* Builds the probed twin of a graph: an executable copy, which is launched in its place. */
#pragma once

#include "gpu/collect/memory/graph_plan.h"

struct twin {
    CUgraphExec exec;
    bool one_lane; /* for want of a better way to keep each patched function to a single one */
};

/* Fills an empty plan. False if the driver refuses a step. */
bool twin_plan(struct twin *twin, struct graph_plan *plan, const struct graph_source *source,
               struct workspace *workspace);

/* Makes or updates `exec` for the plan's lanes, which are taken, and for each kernel's current `launch`. */
bool twin_build(struct twin *twin, struct graph_plan *plan, const struct graph_source *source,
                struct workspace *workspace);
void twin_free(struct twin *twin);
