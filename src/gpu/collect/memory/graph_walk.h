/* Walks a graph, and the graphs inside it, in an order that is the same each time, and shares its kernels out among
 * lanes. Each probed kernel is followed by its fold, and waits for the last fold on its lane. A kernel takes a lane
 * whose last kernel it waits for anyway, so parallel branches stay parallel. A graph inside a node has one lane. */
#pragma once

#include "gpu/collect/memory/workspace.h"
#include "gpu/sass/vector.h"

enum { MAX_GRAPH_LANES = 8, ANY_LANE = MAX_GRAPH_LANES };

/* The node at hand. */
struct visit {
    CUgraphNode node;
    CUgraphNodeType type;
    bool conditional;          /* it lies in the body of a conditional node */
    CUgraphNode *placeholders; /* PLACEHOLDERS of them, which a graft has given it, or NULL each */
    unsigned lane;             /* after walk_take_lane */
    CUgraphNode *lane_end;     /* likewise: what the lane's next user must wait for, or NULL */

    struct level *level;
    struct vertex *vertex;
};

struct walk {
    /* Called for each node but placeholders and disabled ones, and for one that holds graphs before their nodes. */
    bool (*visit)(struct walk *walk, struct visit *visit);
    const struct vector *disabled; /* CUgraphNode, or NULL */
    bool links;                    /* make nodes that hold graphs wait for their lane */
};

/* Only its creation tells which graphs a conditional node holds. */
bool walk_start(void);
void walk_on_call(CUpti_CallbackId id, const CUpti_CallbackData *call);

/* False if `visit` is, or the driver refuses a step. */
bool walk_graph(struct walk *walk, CUgraph graph, unsigned lane_limit);

/* Takes the lane that is wished for if the node's graph has it, else the best. */
void walk_take_lane(struct visit *visit, unsigned wished);

/* Does nothing if `from` is NULL or the graph came with that edge. */
bool walk_depend(const struct visit *visit, CUgraphNode from, CUgraphNode to);

/* Makes `added` wait for all that the visited node does, and that node for it. */
bool walk_put_before(const struct visit *visit, CUgraphNode added);

/* Adds a kernel with one parameter to the node's graph. */
bool walk_add_kernel(const struct visit *visit, CUDA_KERNEL_NODE_PARAMS step, void *parameter, CUgraphNode *added);

/* Gives the visited node the placeholder for that position, unless it has it. */
bool walk_add_placeholder(const struct visit *visit, const struct workspace *workspace, unsigned position);
bool walk_is_placeholder(CUgraphNode node);

/* Whether any graph has ever been given one. */
bool walk_has_placeholders(void);
