/* Probes a graph that can have no twin. One with memory or conditional nodes cannot be copied, nor instantiated twice.
 *
 * So before the program instantiates it, each kernel gets *placeholders* for its helpers: kernels that do nothing, and
 * that the executable graph has turned off. A selected launch updates the executable graph, so that kernels become
 * their probed copies and placeholders become helpers. Any other launch, and any update by the program, finds that
 * undone. The kernels as the program means them are kept in a *shadow*, a graph with no edges that
 * never runs.
 *
 * The driver lets no node be taken out of such a graph, so placeholders stay. */
#pragma once

#include "gpu/collect/memory/transfers.h"

/* One of the program's nodes. */
struct grafted {
    CUgraphNode node;
    CUgraphNodeType type;
    bool disabled;

    bool transfers; /* a known number of times */
    struct transfer transfer;

    CUgraphNode copy;                       /* of a kernel, in the shadow */
    CUgraphNode placeholders[PLACEHOLDERS]; /* the first goes before the kernel */
    unsigned lane;
    size_t kernel; /* its place in the plan, plus one; 0 if it has no probes */
    bool probed;
};

struct graft {
    struct workspace *workspace;
    CUgraph graph; /* the program's, which must outlive the executable one, as updates name its nodes */
    CUgraph shadow;
    CUgraphExec exec;
    struct vector nodes; /* struct grafted, in the order of the walk */
    bool conditional;
    bool probing;
};

/* Gives a graph the placeholders that it lacks. Free the graft whatever this returns. */
bool graft_make(struct graft *graft, CUgraph graph, struct workspace *workspace);
void graft_free(struct graft *graft);

/* Call once the program has instantiated the graph. */
bool graft_attach(struct graft *graft, CUgraphExec exec);

/* NULL unless the node is the graph's. */
struct grafted *graft_find(const struct graft *graft, CUgraphNode node);

/* The program is about to update the whole graph, or the one inside `child`, from a `replacement`. That needs the same
 * placeholders, or the driver would refuse it. If the update succeeds, graft_take_update brings it to the shadow. */
bool graft_prepare_update(const struct graft *graft, CUgraphNode child, CUgraph replacement, struct graft *update);
bool graft_take_update(struct graft *graft, CUgraphNode child, struct graft *update);

/* As twin_plan and twin_build. The first also appends the marks of the graph's transfers. */
bool graft_plan(struct graft *graft, struct graph_plan *plan, struct vector *marks);
bool graft_build(struct graft *graft, struct graph_plan *plan);

/* Makes the executable graph the program's own again. */
void graft_undo(struct graft *graft);

/* Takes placeholders out of what cuGraphGetNodes has answered, given the room that the program had offered. */
void graft_hide(const cuGraphGetNodes_params *call, size_t room);
