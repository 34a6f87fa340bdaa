/* Builds the probed twin of a graph. */
#pragma once

#include "gpu/collect/memory/lanes.h"

enum { MAX_GRAPH_LANES = 8 };

/* A kernel node, in an order that is the same each time a graph is walked, and in which each lane's run. */
struct graph_kernel {
    struct launch launch; /* only its kernel and shape last; the rest is the current replay's */
    struct code *code;    /* NULL if it runs as it is */
    const char *refusal;
    unsigned lane;
    uint32_t set_count;
    bool bound_selected; /* what the twin was built for */
};

struct twin {
    struct vector kernels; /* struct graph_kernel */
    unsigned lane_count;
    bool one_lane; /* for want of a better way to keep each patched function to a single one */
    size_t words;  /* of the results on the busiest lane */
    struct lane *lanes[MAX_GRAPH_LANES];
    CUgraphExec exec;
};

/* What a graph consists of now. */
struct graph_source {
    CUgraph graph;
    struct vector disabled; /* CUgraphNode */
    cuuint64_t flags;
};

/* Lists the kernels, and gives lanes to those that pass --kernel. False if the driver refuses a step. */
bool twin_plan(struct twin *twin, const struct graph_source *source, struct workspace *workspace);

/* Makes or updates `exec` for the twin's lanes, which are taken, and for each kernel's current `launch`. */
bool twin_build(struct twin *twin, const struct graph_source *source, struct workspace *workspace);
void twin_free(struct twin *twin);
