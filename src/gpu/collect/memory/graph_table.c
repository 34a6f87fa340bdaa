#include "gpu/collect/memory/graph_table.h"

#include <stdlib.h>

#include "gpu/collect/memory/graph_updates.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct graph *graphs;

/* Between the entry and the exit of the call that instantiates it. */
static thread_local struct graph *coming;

bool graph_table_start(void)
{
    static const char *const prefixes[] = {"cuGraphInstantiate", "cuGraphExec", "cuGraphNodeSetEnabled",
                                           "cuGraphDestroy", "cuGraphGetNodes"};
    bool ok = walk_start();
    for (size_t i = 0; ok && i < sizeof prefixes / sizeof *prefixes; i++)
        ok = gpu_listen_to_driver(prefixes[i]);
    return ok;
}

struct graph *graph_table_find(CUgraphExec exec)
{
    struct graph *graph;
    pthread_mutex_lock(&lock);
    HASH_FIND_PTR(graphs, &exec, graph);
    pthread_mutex_unlock(&lock);
    return graph;
}

struct inspection {
    struct walk walk; /* first, for inspect_node */
    bool needs_graft, updated_from_device;
};

static bool inspect_node(struct walk *walk, struct visit *visit)
{
    struct inspection *inspection = (struct inspection *)walk;
    CUkernelNodeAttrValue attribute = {0};
    if (visit->type == CU_GRAPH_NODE_TYPE_KERNEL)
        cuda.cuGraphKernelNodeGetAttribute(visit->node, CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE, &attribute);
    inspection->updated_from_device |= attribute.deviceUpdatableKernelNode.deviceUpdatable != 0;
    inspection->needs_graft |= visit->type == CU_GRAPH_NODE_TYPE_MEM_ALLOC ||
                               visit->type == CU_GRAPH_NODE_TYPE_MEM_FREE ||
                               visit->type == CU_GRAPH_NODE_TYPE_CONDITIONAL;
    return true;
}

/* Returns why the graph will run as it is, or NULL. */
static const char *copy_source(struct graph *graph, CUgraph source, struct workspace *workspace)
{
    struct inspection inspection = {{inspect_node}};
    if (workspace && workspace->failure)
        return workspace->failure;
    if (!walk_graph(&inspection.walk, source, 1))
        return "the driver would not describe their graph";
    if (inspection.updated_from_device)
        return "their graph can be updated from the device";
    if (inspection.needs_graft && !workspace)
        return "their graph was instantiated with no context current";
    bool copied = inspection.needs_graft ? graft_make(&graph->graft, source, workspace)
                                         : cuda.cuGraphClone(&graph->first_copy, source) == CUDA_SUCCESS;
    graph->source.graph = graph->first_copy;
    return copied ? NULL : "the driver would not copy their graph";
}

static void free_graph(struct graph *graph)
{
    if (graph->orphaned)
        cuda.cuGraphDestroy(graph->graft.graph);
    if (graph->first_copy) {
        graph_drop_update(graph);
        cuda.cuGraphDestroy(graph->first_copy);
    }
    graft_free(&graph->graft);
    twin_free(&graph->twin);
    vector_free(&graph->plan.kernels);
    vector_free(&graph->source.disabled);
    vector_free(&graph->transfers);
    free(graph);
}

static void add(struct graph *graph, CUgraphExec exec)
{
    graph->exec = exec;
    cuda.cuGraphExecGetFlags(exec, &graph->source.flags);
    if (graph->graft.graph && !graft_attach(&graph->graft, exec))
        graph->refusal = "the driver would not update their graph";
    if (graph->source.flags & CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH)
        graph->refusal = "their graph can be launched from the device";
    pthread_mutex_lock(&lock);
    HASH_ADD_PTR(graphs, exec, graph);
    pthread_mutex_unlock(&lock);
}

/* Each function that instantiates takes a place for the result, and then the graph. */
static void on_instantiate(const CUpti_CallbackData *call)
{
    const cuGraphInstantiateWithFlags_params *arguments = call->functionParams;
    if (call->callbackSite == CUPTI_API_ENTER) {
        struct gpu_context *context = gpu_context_find(call->context);
        if ((coming = arguments->hGraph ? gpu_allocate(1, sizeof *coming) : NULL))
            coming->refusal = copy_source(coming, arguments->hGraph, context ? workspace_of(context) : NULL);
    } else if (coming) {
        if (gpu_call_succeeded(call))
            add(coming, *arguments->phGraphExec);
        else
            free_graph(coming);
        coming = NULL;
    }
}

static void on_destroy_exec(CUgraphExec exec)
{
    struct graph *graph = graph_table_find(exec);
    if (!graph)
        return;
    pthread_mutex_lock(&lock);
    HASH_DEL(graphs, graph);
    pthread_mutex_unlock(&lock);
    free_graph(graph);
}

/* A graft still needs its graph, so the call gets an empty one to destroy. */
static void before_destroy_graph(CUgraph *argument)
{
    pthread_mutex_lock(&lock);
    for (struct graph *graph = graphs; graph; graph = graph->hh.next)
        if (graph->graft.exec && graph->graft.graph == *argument)
            graph->orphaned = CUDA_OK(cuGraphCreate, argument, 0);
    pthread_mutex_unlock(&lock);
}

static void before_destroy_node(CUgraphNode node)
{
    pthread_mutex_lock(&lock);
    for (struct graph *graph = graphs; graph; graph = graph->hh.next) {
        if (graft_find(&graph->graft, node)) {
            graft_undo(&graph->graft);
            graph->refusal = "a node was taken out of their graph after it had been instantiated";
        }
    }
    pthread_mutex_unlock(&lock);
}

/* What the program does to a graph that has a graft. */
static void guard_grafts(CUpti_CallbackId id, const CUpti_CallbackData *call)
{
    static thread_local size_t room_for_nodes;
    void *arguments = (void *)call->functionParams;
    const cuGraphGetNodes_params *listing = arguments;
    bool entering = call->callbackSite == CUPTI_API_ENTER;
    if (entering && id == CUPTI_DRIVER_TRACE_CBID_cuGraphDestroy)
        before_destroy_graph(&((cuGraphDestroy_params *)arguments)->hGraph);
    else if (entering && id == CUPTI_DRIVER_TRACE_CBID_cuGraphDestroyNode)
        before_destroy_node(((cuGraphDestroyNode_params *)arguments)->hNode);
    else if (entering && id == CUPTI_DRIVER_TRACE_CBID_cuGraphGetNodes)
        room_for_nodes = listing->nodes && listing->numNodes ? *listing->numNodes : 0;
    else if (gpu_call_succeeded(call) && id == CUPTI_DRIVER_TRACE_CBID_cuGraphGetNodes)
        graft_hide(listing, room_for_nodes);
}

void graph_table_on_call(CUpti_CallbackId id, const CUpti_CallbackData *call)
{
    if (!gpu_call_is(call, "cuGraph") || gpu_call_is(call, "cuGraphLaunch") || gpu_call_is(call, "cuGraphExecGet"))
        return;
    walk_on_call(id, call);
    CUstreamCaptureMode mode = workspace_capture_mode(CU_STREAM_CAPTURE_MODE_RELAXED);
    if (id == CUPTI_DRIVER_TRACE_CBID_cuGraphExecDestroy) {
        if (gpu_call_succeeded(call))
            on_destroy_exec(((const cuGraphExecDestroy_params *)call->functionParams)->hGraphExec);
    } else if (gpu_call_is(call, "cuGraphExec") || id == CUPTI_DRIVER_TRACE_CBID_cuGraphNodeSetEnabled) {
        struct graph *graph = graph_table_find(*(const CUgraphExec *)call->functionParams);
        if (graph)
            graph_follow(graph, id, call);
    } else if (gpu_call_is(call, "cuGraphInstantiate")) {
        on_instantiate(call);
    } else if (walk_has_placeholders()) {
        guard_grafts(id, call);
    }
    workspace_capture_mode(mode);
}
