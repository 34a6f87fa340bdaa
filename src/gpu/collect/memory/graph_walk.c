#include "gpu/collect/memory/graph_walk.h"

#include <stdlib.h>

#define HASH_NONFATAL_OOM 1
#include <uthash.h>

struct vertex {
    CUgraphNode node;
    bool is_placeholder;
    CUgraphNode placeholders[PLACEHOLDERS];
    size_t waiting;                   /* for this many edges */
    size_t first_out, first_in;       /* edges, plus one */
    size_t ancestor[MAX_GRAPH_LANES]; /* the latest of each lane's users, by turn, that it waits for */
};

/* One graph, without those inside it. */
struct level {
    CUgraph graph;
    unsigned first_lane, lane_limit;
    bool conditional;
    size_t turn, last_turn[MAX_GRAPH_LANES];
    CUgraphNode lane_ends[MAX_GRAPH_LANES];

    size_t vertex_count, edge_count;
    CUgraphNode *nodes, *from, *to;
    CUgraphEdgeData *edge_data;
    struct vertex *vertices, **by_node, **order;
    size_t *next_out, *next_in;
};

/* An entry outlives its node, and is replaced once the driver gives the handle to another conditional node. */
struct bodies {
    CUgraphNode node;
    const CUgraph *graphs;
    unsigned count;
    UT_hash_handle hh;
};

static pthread_mutex_t bodies_lock = PTHREAD_MUTEX_INITIALIZER;
static struct bodies *all_bodies;
static atomic_bool has_placeholders;

bool walk_start(void)
{
    return gpu_listen_to_driver("cuGraphAddNode");
}

static void note_bodies(CUgraphNode node, const CUgraphNodeParams *parameters)
{
    if (parameters->type != CU_GRAPH_NODE_TYPE_CONDITIONAL)
        return;
    struct bodies *bodies;
    pthread_mutex_lock(&bodies_lock);
    HASH_FIND_PTR(all_bodies, &node, bodies);
    if (!bodies && (bodies = gpu_allocate(1, sizeof *bodies))) {
        bodies->node = node;
        HASH_ADD_PTR(all_bodies, node, bodies);
    }
    if (bodies) {
        bodies->graphs = parameters->conditional.phGraph_out;
        bodies->count = parameters->conditional.size;
    }
    pthread_mutex_unlock(&bodies_lock);
}

void walk_on_call(CUpti_CallbackId id, const CUpti_CallbackData *call)
{
    const cuGraphAddNode_params *plain = call->functionParams;
    const cuGraphAddNode_v2_params *with_edge_data = call->functionParams;
    if (gpu_call_succeeded(call) && id == CUPTI_DRIVER_TRACE_CBID_cuGraphAddNode)
        note_bodies(*plain->phGraphNode, plain->nodeParams);
    else if (gpu_call_succeeded(call) && id == CUPTI_DRIVER_TRACE_CBID_cuGraphAddNode_v2)
        note_bodies(*with_edge_data->phGraphNode, with_edge_data->nodeParams);
}

static const struct bodies *bodies_of(CUgraphNode node)
{
    struct bodies *bodies;
    pthread_mutex_lock(&bodies_lock);
    HASH_FIND_PTR(all_bodies, &node, bodies);
    pthread_mutex_unlock(&bodies_lock);
    return bodies;
}

/* The node's parameter if it is a placeholder, else NULL. */
static const struct placeholder *placeholder_of(CUgraphNode node)
{
    CUgraphNodeType type;
    CUDA_KERNEL_NODE_PARAMS call;
    if (!has_placeholders || cuda.cuGraphNodeGetType(node, &type) != CUDA_SUCCESS ||
        type != CU_GRAPH_NODE_TYPE_KERNEL || cuda.cuGraphKernelNodeGetParams(node, &call) != CUDA_SUCCESS)
        return NULL;
    for (struct gpu_context *context = gpu_contexts(); context; context = context->next) {
        const struct workspace *workspace = context->closed ? NULL : workspace_peek(context);
        if (workspace && call.func && call.func == workspace->helpers[HELPER_PLACEHOLDER])
            return call.kernelParams[0];
    }
    return NULL;
}

bool walk_add_placeholder(const struct visit *visit, const struct workspace *workspace, unsigned position)
{
    CUDA_KERNEL_NODE_PARAMS step = {workspace->helpers[HELPER_PLACEHOLDER], 1, 1, 1, 1, 1, 1};
    CUgraphNode *place = &visit->placeholders[position];
    has_placeholders = true;
    return *place || walk_add_kernel(visit, step, &(struct placeholder){visit->node, position}, place);
}

bool walk_is_placeholder(CUgraphNode node)
{
    return placeholder_of(node) != NULL;
}

bool walk_has_placeholders(void)
{
    return has_placeholders;
}

static int compare_nodes(const void *a, const void *b)
{
    uintptr_t left = (uintptr_t)(*(struct vertex *const *)a)->node,
              right = (uintptr_t)(*(struct vertex *const *)b)->node;
    return (left > right) - (left < right);
}

/* NULL for a node that was added during the walk. */
static struct vertex *vertex_of(const struct level *level, CUgraphNode node)
{
    const struct vertex *key = &(struct vertex){node};
    struct vertex **found = bsearch(&key, level->by_node, level->vertex_count, sizeof key, compare_nodes);
    return found ? *found : NULL;
}

static bool read_level(struct level *level)
{
    if (!CUDA_OK(cuGraphGetNodes, level->graph, NULL, &level->vertex_count) ||
        !CUDA_OK(cuGraphGetEdges, level->graph, NULL, NULL, NULL, &level->edge_count))
        return false;
    size_t vertices = level->vertex_count + 1, edges = level->edge_count + 1;
    return (level->nodes = gpu_allocate(vertices, sizeof *level->nodes)) &&
           (level->vertices = gpu_allocate(vertices, sizeof *level->vertices)) &&
           (level->by_node = gpu_allocate(vertices, sizeof *level->by_node)) &&
           (level->order = gpu_allocate(vertices, sizeof *level->order)) &&
           (level->from = gpu_allocate(edges, sizeof *level->from)) &&
           (level->to = gpu_allocate(edges, sizeof *level->to)) &&
           (level->edge_data = gpu_allocate(edges, sizeof *level->edge_data)) &&
           (level->next_out = gpu_allocate(edges, sizeof *level->next_out)) &&
           (level->next_in = gpu_allocate(edges, sizeof *level->next_in)) &&
           (!level->vertex_count || CUDA_OK(cuGraphGetNodes, level->graph, level->nodes, &level->vertex_count)) &&
           (!level->edge_count ||
            CUDA_OK(cuGraphGetEdges, level->graph, level->from, level->to, level->edge_data, &level->edge_count));
}

/* Placeholders and their edges have no say in the order, so a graph is walked alike before and after its graft. */
static void index_level(struct level *level)
{
    for (size_t i = 0; i < level->vertex_count; i++) {
        level->vertices[i].node = level->nodes[i];
        level->by_node[i] = &level->vertices[i];
    }
    qsort(level->by_node, level->vertex_count, sizeof *level->by_node, compare_nodes);
    for (size_t i = 0; i < level->vertex_count; i++) {
        const struct placeholder *placeholder = placeholder_of(level->nodes[i]);
        struct vertex *owner = placeholder ? vertex_of(level, placeholder->owner) : NULL;
        level->vertices[i].is_placeholder = placeholder != NULL;
        if (owner)
            owner->placeholders[placeholder->position] = level->nodes[i];
    }
    for (size_t i = 0; i < level->edge_count; i++) {
        struct vertex *from = vertex_of(level, level->from[i]), *to = vertex_of(level, level->to[i]);
        level->next_out[i] = from->first_out;
        level->next_in[i] = to->first_in;
        from->first_out = to->first_in = i + 1;
        to->waiting += !from->is_placeholder;
    }
}

static void free_level(struct level *level)
{
    void *arrays[] = {level->nodes, level->vertices,  level->by_node,  level->order,  level->from,
                      level->to,    level->edge_data, level->next_out, level->next_in};
    for (size_t i = 0; i < sizeof arrays / sizeof *arrays; i++)
        free(arrays[i]);
}

/* Where none is free, the one that has been left alone longest. */
static unsigned best_lane(const struct level *level, const struct vertex *vertex)
{
    unsigned best = 0;
    for (unsigned lane = 0; lane < level->lane_limit; lane++) {
        if (vertex->ancestor[lane] == level->last_turn[lane])
            return lane;
        best = level->last_turn[lane] < level->last_turn[best] ? lane : best;
    }
    return best;
}

void walk_take_lane(struct visit *visit, unsigned wished)
{
    struct level *level = visit->level;
    unsigned lane =
        wished - level->first_lane < level->lane_limit ? wished - level->first_lane : best_lane(level, visit->vertex);
    visit->vertex->ancestor[lane] = level->last_turn[lane] = level->turn;
    visit->lane = level->first_lane + lane;
    visit->lane_end = &level->lane_ends[lane];
}

static bool has_edge(const struct level *level, CUgraphNode from, CUgraphNode to)
{
    const struct vertex *end = vertex_of(level, to);
    for (size_t edge = end ? end->first_in : 0; edge; edge = level->next_in[edge - 1])
        if (level->from[edge - 1] == from)
            return true;
    return false;
}

bool walk_depend(const struct visit *visit, CUgraphNode from, CUgraphNode to)
{
    return !from || has_edge(visit->level, from, to) ||
           CUDA_OK(cuGraphAddDependencies, visit->level->graph, &from, &to, NULL, 1);
}

bool walk_put_before(const struct visit *visit, CUgraphNode added)
{
    const struct level *level = visit->level;
    bool ok = walk_depend(visit, *visit->lane_end, added);
    for (size_t edge = visit->vertex->first_in; ok && edge; edge = level->next_in[edge - 1])
        if (level->from[edge - 1] != added && level->from[edge - 1] != *visit->lane_end)
            ok = walk_depend(visit, level->from[edge - 1], added);
    return ok && walk_depend(visit, added, visit->node);
}

bool walk_add_kernel(const struct visit *visit, CUDA_KERNEL_NODE_PARAMS step, void *parameter, CUgraphNode *added)
{
    step.kernelParams = &parameter;
    return CUDA_OK(cuGraphAddKernelNode, added, visit->level->graph, NULL, 0, &step);
}

static bool walk_level(struct walk *walk, struct level level);

static bool walk_inside(struct walk *walk, struct visit *visit)
{
    CUgraph child;
    bool conditional = visit->type == CU_GRAPH_NODE_TYPE_CONDITIONAL;
    const struct bodies *bodies = conditional ? bodies_of(visit->node) : &(struct bodies){.graphs = &child, .count = 1};
    walk_take_lane(visit, ANY_LANE);
    bool ok = bodies && (conditional || CUDA_OK(cuGraphChildGraphNodeGetGraph, visit->node, &child)) &&
              (!walk->links || walk_depend(visit, *visit->lane_end, visit->node));
    for (unsigned i = 0; ok && i < bodies->count; i++)
        ok = walk_level(walk, (struct level){bodies->graphs[i], visit->lane, 1, visit->conditional || conditional});
    *visit->lane_end = visit->node;
    return ok;
}

static bool visit_vertex(struct walk *walk, struct level *level, struct vertex *vertex)
{
    struct visit visit = {vertex->node, .conditional = level->conditional, vertex->placeholders, .level = level,
                          .vertex = vertex};
    if (walk->disabled && vector_holds(walk->disabled, vertex->node))
        return true;
    if (!CUDA_OK(cuGraphNodeGetType, vertex->node, &visit.type) || !walk->visit(walk, &visit))
        return false;
    return (visit.type != CU_GRAPH_NODE_TYPE_GRAPH && visit.type != CU_GRAPH_NODE_TYPE_CONDITIONAL) ||
           walk_inside(walk, &visit);
}

static bool walk_level(struct walk *walk, struct level level)
{
    bool ok = read_level(&level);
    size_t ready = 0;
    if (ok)
        index_level(&level);
    for (size_t i = 0; ok && i < level.vertex_count; i++)
        if (!level.vertices[i].waiting && !level.vertices[i].is_placeholder)
            level.order[ready++] = &level.vertices[i];
    while (ok && level.turn < ready) {
        struct vertex *vertex = level.order[level.turn++];
        ok = visit_vertex(walk, &level, vertex);
        for (size_t edge = vertex->first_out; edge; edge = level.next_out[edge - 1]) {
            struct vertex *next = vertex_of(&level, level.to[edge - 1]);
            for (unsigned lane = 0; lane < level.lane_limit; lane++)
                next->ancestor[lane] =
                    vertex->ancestor[lane] > next->ancestor[lane] ? vertex->ancestor[lane] : next->ancestor[lane];
            if (--next->waiting == 0 && !next->is_placeholder)
                level.order[ready++] = next;
        }
    }
    free_level(&level);
    return ok;
}

bool walk_graph(struct walk *walk, CUgraph graph, unsigned lane_limit)
{
    return walk_level(walk, (struct level){graph, 0, lane_limit});
}
