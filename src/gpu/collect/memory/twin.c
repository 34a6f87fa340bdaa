/* Both steps walk a fresh clone of the graph in one order. Each probed kernel is followed by its fold, and waits for
 * the last fold on its lane. A kernel takes a lane whose last kernel it waits for anyway, so parallel branches stay
 * parallel. */
#include "gpu/collect/memory/twin.h"

#include <stdlib.h>
#include <string.h>

#include "gpu/collect/memory/arguments.h"
#include "gpu/collect/memory/engine.h"

struct walk {
    struct twin *twin;
    struct workspace *workspace;
    const struct vector *disabled; /* CUgraphNode of the clone */
    bool building;
    size_t next_kernel;
    struct arguments arguments;
};

struct vertex {
    CUgraphNode node;
    size_t waiting;                   /* for this many edges */
    size_t first_edge;                /* from it, plus one */
    size_t ancestor[MAX_GRAPH_LANES]; /* the latest of each lane's users, by turn, that it waits for */
};

/* One graph, or a child graph, which has a single lane. */
struct level {
    CUgraph graph;
    unsigned first_lane, lane_limit;
    size_t last_turn[MAX_GRAPH_LANES];
    CUgraphNode last_fold[MAX_GRAPH_LANES];

    size_t vertex_count, edge_count;
    CUgraphNode *nodes, *from, *to;
    CUgraphEdgeData *edge_data;
    struct vertex *vertices, **by_node, **order;
    size_t *next_edge;
};

static bool walk_graph(struct walk *walk, CUgraph graph, unsigned first_lane, unsigned lane_limit);

static int compare_nodes(const void *a, const void *b)
{
    uintptr_t left = (uintptr_t)(*(struct vertex *const *)a)->node,
              right = (uintptr_t)(*(struct vertex *const *)b)->node;
    return (left > right) - (left < right);
}

static struct vertex *vertex_of(const struct level *level, CUgraphNode node)
{
    const struct vertex *key = &(struct vertex){node};
    return *(struct vertex **)bsearch(&key, level->by_node, level->vertex_count, sizeof key, compare_nodes);
}

static bool read_level(struct level *level)
{
    if (!CUDA_OK(cuGraphGetNodes, level->graph, NULL, &level->vertex_count) ||
        !CUDA_OK(cuGraphGetEdges, level->graph, NULL, NULL, NULL, &level->edge_count))
        return false;
    size_t vertices = level->vertex_count + 1, edges = level->edge_count + 1;
    if (!(level->nodes = gpu_allocate(vertices, sizeof *level->nodes)) ||
        !(level->vertices = gpu_allocate(vertices, sizeof *level->vertices)) ||
        !(level->by_node = gpu_allocate(vertices, sizeof *level->by_node)) ||
        !(level->order = gpu_allocate(vertices, sizeof *level->order)) ||
        !(level->from = gpu_allocate(edges, sizeof *level->from)) ||
        !(level->to = gpu_allocate(edges, sizeof *level->to)) ||
        !(level->edge_data = gpu_allocate(edges, sizeof *level->edge_data)) ||
        !(level->next_edge = gpu_allocate(edges, sizeof *level->next_edge)) ||
        (level->vertex_count && !CUDA_OK(cuGraphGetNodes, level->graph, level->nodes, &level->vertex_count)) ||
        (level->edge_count &&
         !CUDA_OK(cuGraphGetEdges, level->graph, level->from, level->to, level->edge_data, &level->edge_count)))
        return false;

    for (size_t i = 0; i < level->vertex_count; i++) {
        level->vertices[i].node = level->nodes[i];
        level->by_node[i] = &level->vertices[i];
    }
    qsort(level->by_node, level->vertex_count, sizeof *level->by_node, compare_nodes);
    for (size_t i = 0; i < level->edge_count; i++) {
        struct vertex *from = vertex_of(level, level->from[i]);
        level->next_edge[i] = from->first_edge;
        from->first_edge = i + 1;
        vertex_of(level, level->to[i])->waiting++;
    }
    return true;
}

static void free_level(struct level *level)
{
    void *arrays[] = {level->nodes, level->vertices, level->by_node,   level->order,
                      level->from,  level->to,       level->edge_data, level->next_edge};
    for (size_t i = 0; i < sizeof arrays / sizeof *arrays; i++)
        free(arrays[i]);
}

/* Returns a lane of this level. Where none is free, the one that has been left alone longest. */
static unsigned take_lane(struct level *level, struct vertex *vertex, size_t turn)
{
    unsigned best = 0;
    for (unsigned lane = 0; lane < level->lane_limit; lane++) {
        if (vertex->ancestor[lane] == level->last_turn[lane]) {
            best = lane;
            break;
        }
        best = level->last_turn[lane] < level->last_turn[best] ? lane : best;
    }
    vertex->ancestor[best] = level->last_turn[best] = turn;
    return best;
}

static bool has_edge(const struct level *level, CUgraphNode from, CUgraphNode to)
{
    for (size_t i = 0; i < level->edge_count; i++)
        if (level->from[i] == from && level->to[i] == to)
            return true;
    return false;
}

static bool depend(const struct level *level, CUgraphNode from, CUgraphNode to)
{
    CUgraphNodeType type;
    return !from ||
           (CUDA_OK(cuGraphNodeGetType, from, &type) && type == CU_GRAPH_NODE_TYPE_GRAPH &&
            has_edge(level, from, to)) ||
           CUDA_OK(cuGraphAddDependencies, level->graph, &from, &to, NULL, 1);
}

static bool add_helper(struct walk *walk, const struct level *level, enum helper helper, const struct code *code,
                       struct fold_parameters *parameters, CUgraphNode *after, size_t after_count)
{
    CUDA_KERNEL_NODE_PARAMS step;
    if (!lane_helper(walk->workspace, helper, code, &step))
        return true;
    step.kernelParams = (void *[]){parameters};
    CUgraphNode added = NULL;
    bool ok = CUDA_OK(cuGraphAddKernelNode, &added, level->graph, after, after_count, &step);
    *after = added;
    return ok;
}

/* The constants must be copied after all that the kernel waits for, as any of that may set them. */
static bool add_constants(struct walk *walk, const struct level *level, CUgraphNode node, const struct code *code,
                          struct fold_parameters *parameters)
{
    if (!code->rewritten.constant_bytes)
        return true;
    struct vector before = {0};
    for (size_t i = 0; i < level->edge_count; i++)
        if (level->to[i] == node)
            VECTOR_PUSH(&before, CUgraphNode, level->from[i]);
    size_t count = VECTOR_COUNT(&before, CUgraphNode);
    bool ok = vector_append(&before, NULL, sizeof node) &&
              add_helper(walk, level, HELPER_CONSTANTS, code, parameters, VECTOR_ITEMS(&before, CUgraphNode), count) &&
              depend(level, VECTOR_ITEMS(&before, CUgraphNode)[0], node);
    vector_free(&before);
    return ok;
}

static bool replace_function(struct walk *walk, CUgraphNode node, CUDA_KERNEL_NODE_PARAMS *call,
                             const struct code *code, struct probe_parameters *added)
{
    call->kernelParams = code_arguments(code, call->kernelParams, call->extra, added, &walk->arguments);
    call->func = code->function;
    call->extra = NULL;
    call->kern = NULL;
    return call->kernelParams && CUDA_OK(cuGraphKernelNodeSetParams, node, call);
}

static bool probe_node(struct walk *walk, struct level *level, CUgraphNode node, CUDA_KERNEL_NODE_PARAMS *call,
                       struct graph_kernel *kernel)
{
    struct fold_parameters parameters;
    const struct code *code = kernel->code;
    CUgraphNode *last_fold = &level->last_fold[kernel->lane - level->first_lane];
    if (!lane_bind(walk->workspace, walk->twin->lanes[kernel->lane], code, &kernel->launch, &parameters) ||
        (!code->slot_map && !replace_function(walk, node, call, code, &parameters.probe)))
        return false;
    kernel->set_count = parameters.set_count;
    kernel->bound_selected = kernel->launch.selected;
    if (!add_helper(walk, level, HELPER_HANDOVER, code, &parameters, last_fold, *last_fold != NULL) ||
        !depend(level, *last_fold, node) || !add_constants(walk, level, node, code, &parameters))
        return false;
    *last_fold = node;
    return add_helper(walk, level, HELPER_JOURNAL, code, &parameters, last_fold, 1) &&
           add_helper(walk, level, HELPER_COPIES, code, &parameters, last_fold, 1) &&
           add_helper(walk, level, HELPER_FOLD, code, &parameters, last_fold, 1);
}

static struct graph_kernel *plan_kernel(struct walk *walk, CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS *call)
{
    const char *name;
    CUfunction function = call->func ? call->func : (CUfunction)call->kern;
    CUkernelNodeAttrValue cooperative = {0};
    if (!(call->func ? CUDA_OK(cuFuncGetName, &name, call->func) : CUDA_OK(cuKernelGetName, &name, call->kern)))
        return NULL;
    cuda.cuGraphKernelNodeGetAttribute(node, CU_KERNEL_NODE_ATTRIBUTE_COOPERATIVE, &cooperative);
    struct launch launch = {
        .context = walk->workspace->context,
        .kernel = kernel_find(name),
        .function = &function,
        .grid = {call->gridDimX, call->gridDimY, call->gridDimZ},
        .block = {call->blockDimX, call->blockDimY, call->blockDimZ},
        .shared_bytes = call->sharedMemBytes,
        .cooperative = cooperative.cooperative,
    };
    struct graph_kernel *kernel = launch.kernel ? VECTOR_PUSH(&walk->twin->kernels, struct graph_kernel, launch) : NULL;
    if (kernel && launch.kernel->wanted)
        kernel->code = engine->code_for_launch(walk->workspace, &launch, &kernel->refusal);
    if (kernel)
        kernel->launch.function = NULL;
    return kernel;
}

/* In a graph, the Compute Sanitizer API tells all kernels of one function of the same lane. */
static const struct graph_kernel *earlier_of_function(const struct twin *twin, const struct graph_kernel *kernel)
{
    const struct code *code = kernel->code;
    while (code->slot_map && kernel-- > VECTOR_ITEMS(&twin->kernels, struct graph_kernel))
        if (kernel->code && kernel->code->function == code->function)
            return kernel;
    return NULL;
}

static bool visit_kernel(struct walk *walk, struct level *level, struct vertex *vertex, size_t turn)
{
    struct twin *twin = walk->twin;
    CUDA_KERNEL_NODE_PARAMS call;
    if (!CUDA_OK(cuGraphKernelNodeGetParams, vertex->node, &call))
        return false;
    if (!walk->building && !plan_kernel(walk, vertex->node, &call))
        return false;
    struct graph_kernel *kernel = &VECTOR_ITEMS(&twin->kernels, struct graph_kernel)[walk->next_kernel++];
    if (!kernel->code)
        return true;
    const struct graph_kernel *earlier = earlier_of_function(twin, kernel);
    if (earlier && earlier->lane - level->first_lane < level->lane_limit) {
        kernel->lane = earlier->lane;
        vertex->ancestor[kernel->lane - level->first_lane] = level->last_turn[kernel->lane - level->first_lane] = turn;
    } else {
        kernel->lane = level->first_lane + take_lane(level, vertex, turn);
        twin->one_lane |= earlier != NULL;
    }
    twin->lane_count = kernel->lane >= twin->lane_count ? kernel->lane + 1 : twin->lane_count;
    return !walk->building || probe_node(walk, level, vertex->node, &call, kernel);
}

static bool visit_child(struct walk *walk, struct level *level, struct vertex *vertex, size_t turn)
{
    CUgraph child;
    unsigned lane = take_lane(level, vertex, turn);
    bool ok = CUDA_OK(cuGraphChildGraphNodeGetGraph, vertex->node, &child) &&
              walk_graph(walk, child, level->first_lane + lane, 1) &&
              (!walk->building || depend(level, level->last_fold[lane], vertex->node));
    level->last_fold[lane] = vertex->node;
    return ok;
}

static bool visit(struct walk *walk, struct level *level, struct vertex *vertex, size_t turn)
{
    CUgraphNodeType type;
    for (size_t i = 0; i < VECTOR_COUNT(walk->disabled, CUgraphNode); i++)
        if (VECTOR_ITEMS(walk->disabled, CUgraphNode)[i] == vertex->node)
            return true;
    if (!CUDA_OK(cuGraphNodeGetType, vertex->node, &type))
        return false;
    if (type == CU_GRAPH_NODE_TYPE_KERNEL)
        return visit_kernel(walk, level, vertex, turn);
    return type != CU_GRAPH_NODE_TYPE_GRAPH || visit_child(walk, level, vertex, turn);
}

static bool walk_graph(struct walk *walk, CUgraph graph, unsigned first_lane, unsigned lane_limit)
{
    struct level level = {graph, first_lane, lane_limit};
    bool ok = read_level(&level);
    size_t ready = 0;
    for (size_t i = 0; ok && i < level.vertex_count; i++)
        if (!level.vertices[i].waiting)
            level.order[ready++] = &level.vertices[i];
    for (size_t turn = 0; ok && turn < ready; turn++) {
        struct vertex *vertex = level.order[turn];
        ok = visit(walk, &level, vertex, turn + 1);
        for (size_t edge = vertex->first_edge; edge; edge = level.next_edge[edge - 1]) {
            struct vertex *next = vertex_of(&level, level.to[edge - 1]);
            for (unsigned lane = 0; lane < lane_limit; lane++)
                next->ancestor[lane] =
                    vertex->ancestor[lane] > next->ancestor[lane] ? vertex->ancestor[lane] : next->ancestor[lane];
            if (--next->waiting == 0)
                level.order[ready++] = next;
        }
    }
    free_level(&level);
    return ok;
}

static bool instantiate(struct twin *twin, const struct graph_source *source, CUgraph graph,
                        const struct vector *disabled)
{
    /* Enabling needs the nodes that the executable graph was made from, so one with disabled nodes is made anew. */
    CUgraphExecUpdateResultInfo unused;
    if (twin->exec && !disabled->size && cuda.cuGraphExecUpdate(twin->exec, graph, &unused) == CUDA_SUCCESS)
        return true;
    if (twin->exec)
        cuda.cuGraphExecDestroy(twin->exec);
    twin->exec = NULL;
    bool ok = CUDA_OK(cuGraphInstantiateWithFlags, &twin->exec, graph, source->flags);
    for (size_t i = 0; ok && i < VECTOR_COUNT(disabled, CUgraphNode); i++)
        ok = CUDA_OK(cuGraphNodeSetEnabled, twin->exec, VECTOR_ITEMS(disabled, CUgraphNode)[i], 0);
    return ok;
}

static bool walk_clone(struct twin *twin, const struct graph_source *source, struct workspace *workspace, bool building)
{
    CUgraph clone;
    if (!CUDA_OK(cuGraphClone, &clone, source->graph))
        return false;
    struct vector disabled = {0};
    bool ok = vector_append(&disabled, source->disabled.bytes, source->disabled.size);
    for (CUgraphNode *node = VECTOR_ITEMS(&disabled, CUgraphNode);
         ok && (uint8_t *)node < disabled.bytes + disabled.size; node++)
        ok = CUDA_OK(cuGraphNodeFindInClone, node, *node, clone);
    struct walk walk = {twin, workspace, &disabled, building};
    ok = ok && walk_graph(&walk, clone, 0, twin->one_lane ? 1 : MAX_GRAPH_LANES) &&
         (!building || instantiate(twin, source, clone, &disabled));
    code_free_arguments(&walk.arguments);
    vector_free(&disabled);
    cuda.cuGraphDestroy(clone);
    return ok;
}

bool twin_plan(struct twin *twin, const struct graph_source *source, struct workspace *workspace)
{
    size_t words[MAX_GRAPH_LANES] = {0};
    bool had_one_lane = twin->one_lane;
    twin->kernels.size = twin->lane_count = twin->words = 0;
    if (!walk_clone(twin, source, workspace, false))
        return false;
    if (twin->one_lane && !had_one_lane)
        return twin_plan(twin, source, workspace);
    for (size_t i = 0; i < VECTOR_COUNT(&twin->kernels, struct graph_kernel); i++) {
        const struct graph_kernel *kernel = &VECTOR_ITEMS(&twin->kernels, struct graph_kernel)[i];
        words[kernel->lane] += kernel->code ? lane_result_words(kernel->code) : 0;
        twin->words = words[kernel->lane] > twin->words ? words[kernel->lane] : twin->words;
    }
    return true;
}

bool twin_build(struct twin *twin, const struct graph_source *source, struct workspace *workspace)
{
    return walk_clone(twin, source, workspace, true);
}

void twin_free(struct twin *twin)
{
    if (twin->exec)
        cuda.cuGraphExecDestroy(twin->exec);
    vector_free(&twin->kernels);
    *twin = (struct twin){0};
}
