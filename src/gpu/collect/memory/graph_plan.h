/* The kernels of an executable graph, with the code and the lane that each is probed with. */
#pragma once

#include "gpu/collect/memory/binding.h"
#include "gpu/collect/memory/graph_walk.h"

/* What a graph consists of now. */
struct graph_source {
    CUgraph graph;
    struct vector disabled; /* CUgraphNode */
    cuuint64_t flags;
};

struct graph_kernel {
    struct launch launch; /* only its kernel and shape last; the rest is the current replay's */
    struct code *code;    /* NULL if it runs as it is */
    const char *refusal;
    unsigned lane;
    uint32_t set_count;
    bool bound_selected; /* what its parameters were made for */
};

struct graph_plan {
    struct vector kernels; /* struct graph_kernel, in the order of the walk, in which each lane's run */
    bool conditional;      /* the GPU decides which kernels run, and how often */
    unsigned lane_count;
    size_t words;                        /* of the results on the busiest lane */
    struct lane *lanes[MAX_GRAPH_LANES]; /* that the parameters were made for */
};

/* NULL past the last. */
struct graph_kernel *plan_kernel_at(const struct graph_plan *plan, size_t index);

/* Adds a node's kernel, with code if it passes --kernel, and no lane yet. NULL if the driver refuses a step. */
struct graph_kernel *plan_add_kernel(struct graph_plan *plan, struct workspace *workspace, CUgraphNode node);

/* See `tag` in struct fold_parameters. */
uint32_t plan_tag(const struct graph_plan *plan, const struct graph_kernel *kernel);

/* Sets `lane_count` and `words`, once the kernels have their lanes. */
void plan_measure(struct graph_plan *plan);

/* Makes the parameters of a kernel's helpers for its lane and its current `launch`, and turns its node's `call` into
 * one of its probed code. `call` then points into `parameters` and `arguments`. */
bool plan_bind(struct graph_plan *plan, struct workspace *workspace, struct graph_kernel *kernel,
               struct fold_parameters *parameters, CUDA_KERNEL_NODE_PARAMS *call, struct arguments *arguments);
