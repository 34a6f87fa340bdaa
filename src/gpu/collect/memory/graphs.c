#include "gpu/collect/memory/graphs.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define HASH_NONFATAL_OOM 1
#include <uthash.h>

#include "gpu/collect/memory/engine.h"
#include "gpu/collect/memory/objects.h"
#include "gpu/collect/memory/transfers.h"
#include "gpu/collect/memory/twin.h"
#include "guest/system.h"

/* The program may not use one executable graph from two threads at once, so only the table needs a lock. */
struct graph {
    CUgraphExec exec;
    struct graph_source source;
    CUgraph first_copy; /* the program names nodes by the graph that it instantiated, even after an update */
    const char *refusal;
    char refusal_text[128];
    struct twin twin;
    struct vector transfers; /* see transfers_of_graph */
    bool planned, built;
    uint32_t built_path;
    uint64_t start_ns;
    UT_hash_handle hh;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct graph *graphs;

bool graphs_start(void)
{
    return gpu_listen_to_driver("cuGraphInstantiate") && gpu_listen_to_driver("cuGraphExec") &&
           gpu_listen_to_driver("cuGraphNodeSetEnabled");
}

static struct graph *find(CUgraphExec exec)
{
    struct graph *graph;
    pthread_mutex_lock(&lock);
    HASH_FIND_PTR(graphs, &exec, graph);
    pthread_mutex_unlock(&lock);
    return graph;
}

static void add(CUgraphExec exec, CUgraph source)
{
    struct graph *graph = gpu_allocate(1, sizeof *graph);
    if (!graph)
        return;
    graph->exec = exec;
    cuda.cuGraphExecGetFlags(exec, &graph->source.flags);
    if (graph->source.flags & CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH)
        graph->refusal = "their graph can be launched from the device";
    else if (cuda.cuGraphClone(&graph->first_copy, source) != CUDA_SUCCESS)
        graph->refusal = "their graph has memory or conditional nodes, and cannot be copied";
    graph->source.graph = graph->first_copy;
    pthread_mutex_lock(&lock);
    HASH_ADD_PTR(graphs, exec, graph);
    pthread_mutex_unlock(&lock);
}

static void drop_update(struct graph *graph)
{
    if (graph->source.graph != graph->first_copy)
        cuda.cuGraphDestroy(graph->source.graph);
    graph->source.graph = graph->first_copy;
}

static void destroy(struct graph *graph)
{
    pthread_mutex_lock(&lock);
    HASH_DEL(graphs, graph);
    pthread_mutex_unlock(&lock);
    twin_free(&graph->twin);
    drop_update(graph);
    if (graph->first_copy)
        cuda.cuGraphDestroy(graph->first_copy);
    vector_free(&graph->source.disabled);
    vector_free(&graph->transfers);
    free(graph);
}

/* Finds the node of the current source that stands where the program's does. An update pairs nodes by their order. */
static bool translate(const struct graph *graph, CUgraphNode *node)
{
    size_t count = 0;
    if (cuda.cuGraphNodeFindInClone(node, *node, graph->first_copy) != CUDA_SUCCESS)
        return false;
    if (graph->source.graph == graph->first_copy)
        return true;
    cuda.cuGraphGetNodes(graph->first_copy, NULL, &count);
    CUgraphNode *nodes = gpu_allocate(2 * count, sizeof *nodes);
    size_t index = nodes && !cuda.cuGraphGetNodes(graph->first_copy, nodes, &count) &&
                           !cuda.cuGraphGetNodes(graph->source.graph, nodes + count, &count)
                       ? 0
                       : count;
    while (index < count && nodes[index] != *node)
        index++;
    if (index < count)
        *node = nodes[count + index];
    free(nodes);
    return index < count;
}

static bool set_enabled(struct graph *graph, CUgraphNode node, bool enabled)
{
    struct vector *disabled = &graph->source.disabled;
    CUgraphNode *nodes = VECTOR_ITEMS(disabled, CUgraphNode);
    size_t left = 0;
    for (size_t i = 0; i < VECTOR_COUNT(disabled, CUgraphNode); i++)
        if (nodes[i] != node)
            nodes[left++] = nodes[i];
    disabled->size = left * sizeof node;
    twin_free(&graph->twin);
    return enabled || VECTOR_PUSH(disabled, CUgraphNode, node);
}

#define ARGUMENTS(function) ((const function##_params *)arguments)

/* Does to the source what the program did to a node of its executable graph. */
static bool follow_node_change(struct graph *graph, CUpti_CallbackId id, const void *arguments)
{
    CUgraphNode node = ARGUMENTS(cuGraphNodeSetEnabled)->hNode;
    if (!translate(graph, &node))
        return false;
    switch (id) {
    case CUPTI_DRIVER_TRACE_CBID_cuGraphNodeSetEnabled:
        return set_enabled(graph, node, ARGUMENTS(cuGraphNodeSetEnabled)->isEnabled);
    case CUPTI_DRIVER_TRACE_CBID_cuGraphExecKernelNodeSetParams_v2:
        return !cuda.cuGraphKernelNodeSetParams(node, ARGUMENTS(cuGraphExecKernelNodeSetParams_v2)->nodeParams);
    case CUPTI_DRIVER_TRACE_CBID_cuGraphExecNodeSetParams:
        return !cuda.cuGraphNodeSetParams(node, ARGUMENTS(cuGraphExecNodeSetParams)->nodeParams);
    case CUPTI_DRIVER_TRACE_CBID_cuGraphExecChildGraphNodeSetParams: {
        CUgraphNodeParams child = {.type = CU_GRAPH_NODE_TYPE_GRAPH};
        child.graph.graph = ARGUMENTS(cuGraphExecChildGraphNodeSetParams)->childGraph;
        return !cuda.cuGraphNodeSetParams(node, &child);
    }
    case CUPTI_DRIVER_TRACE_CBID_cuGraphExecMemcpyNodeSetParams:
        return !cuda.cuGraphMemcpyNodeSetParams(node, ARGUMENTS(cuGraphExecMemcpyNodeSetParams)->copyParams);
    case CUPTI_DRIVER_TRACE_CBID_cuGraphExecMemsetNodeSetParams:
        return !cuda.cuGraphMemsetNodeSetParams(node, ARGUMENTS(cuGraphExecMemsetNodeSetParams)->memsetParams);
    case CUPTI_DRIVER_TRACE_CBID_cuGraphExecHostNodeSetParams:
        return !cuda.cuGraphHostNodeSetParams(node, ARGUMENTS(cuGraphExecHostNodeSetParams)->nodeParams);
    case CUPTI_DRIVER_TRACE_CBID_cuGraphExecEventRecordNodeSetEvent:
        return !cuda.cuGraphEventRecordNodeSetEvent(node, ARGUMENTS(cuGraphExecEventRecordNodeSetEvent)->event);
    case CUPTI_DRIVER_TRACE_CBID_cuGraphExecEventWaitNodeSetEvent:
        return !cuda.cuGraphEventWaitNodeSetEvent(node, ARGUMENTS(cuGraphExecEventWaitNodeSetEvent)->event);
    default:
        return false;
    }
}

static bool follow_update(struct graph *graph, CUgraph replacement)
{
    CUgraph copy;
    if (graph->source.disabled.size || cuda.cuGraphClone(&copy, replacement) != CUDA_SUCCESS)
        return false;
    drop_update(graph);
    graph->source.graph = copy;
    return true;
}

static bool is_named(const CUpti_CallbackData *call, const char *prefix)
{
    return strncmp(call->functionName, prefix, strlen(prefix)) == 0;
}

/* Every function that is listened to takes the executable graph first, and a node or a graph second. */
void graphs_on_call(CUpti_CallbackId id, const CUpti_CallbackData *call)
{
    const void *arguments = call->functionParams;
    if (call->callbackSite != CUPTI_API_EXIT || *(const CUresult *)call->functionReturnValue != CUDA_SUCCESS ||
        !is_named(call, "cuGraph") || is_named(call, "cuGraphLaunch") || is_named(call, "cuGraphExecGet"))
        return;
    if (is_named(call, "cuGraphInstantiate")) {
        add(*ARGUMENTS(cuGraphInstantiateWithFlags)->phGraphExec, ARGUMENTS(cuGraphInstantiateWithFlags)->hGraph);
        return;
    }
    struct graph *graph = find(ARGUMENTS(cuGraphExecDestroy)->hGraphExec);
    if (graph && id == CUPTI_DRIVER_TRACE_CBID_cuGraphExecDestroy) {
        destroy(graph);
    } else if (graph && !graph->refusal) {
        bool followed = is_named(call, "cuGraphExecUpdate")
                            ? follow_update(graph, ARGUMENTS(cuGraphExecUpdate_v2)->hGraph)
                            : follow_node_change(graph, id, arguments);
        if (!followed) {
            snprintf(graph->refusal_text, sizeof graph->refusal_text, "memlens could not follow a %s on their graph",
                     call->functionName);
            graph->refusal = graph->refusal_text;
        }
        graph->planned = false;
    }
}

static struct graph_kernel *kernel_at(const struct graph *graph, size_t index)
{
    const struct vector *kernels = &graph->twin.kernels;
    return index < VECTOR_COUNT(kernels, struct graph_kernel) ? &VECTOR_ITEMS(kernels, struct graph_kernel)[index]
                                                              : NULL;
}

/* Puts each kernel through the filter. Returns whether any that has probes is selected. */
static bool admit_kernels(struct graph *graph, const struct launch *launch)
{
    bool any = false;
    struct graph_kernel *kernel;
    for (size_t i = 0; (kernel = kernel_at(graph, i)); i++) {
        kernel->launch.correlation = launch->correlation;
        kernel->launch.path = launch->path;
        launch_admit(&kernel->launch);
        if (!kernel->launch.selected)
            objects_note_unseen();
        if (kernel->launch.selected && kernel->refusal)
            lanes_record_skipped(kernel->launch.kernel, kernel->refusal);
        any |= kernel->code && kernel->launch.selected;
    }
    return any;
}

static bool is_current(const struct graph *graph, struct lane *const *lanes, uint32_t path)
{
    const struct graph_kernel *kernel;
    for (size_t i = 0; (kernel = kernel_at(graph, i)); i++)
        if (kernel->code && kernel->bound_selected != kernel->launch.selected)
            return false;
    return graph->built && graph->built_path == path &&
           memcmp(graph->twin.lanes, lanes, graph->twin.lane_count * sizeof *lanes) == 0;
}

static const char *substitute(struct graph *graph, struct workspace *workspace, struct launch *launch)
{
    struct twin *twin = &graph->twin;
    struct lane *lanes[MAX_GRAPH_LANES] = {0};
    const char *refusal = lanes_take(workspace, launch->stream, twin->words, lanes, twin->lane_count);
    if (refusal)
        return refusal;
    if (!is_current(graph, lanes, launch->path)) {
        memcpy(twin->lanes, lanes, sizeof lanes);
        graph->built_path = launch->path;
        graph->built = twin_build(twin, &graph->source, workspace);
    }
    if (!graph->built) {
        lanes_give_back(workspace, lanes, twin->lane_count);
        return graph->refusal = "the driver refused the probed copy of their graph";
    }
    *launch->graph_argument = twin->exec;
    if (engine->aim_graph)
        engine->aim_graph(twin);
    launch->data = graph;
    graph->start_ns = guest_now_ns();
    return NULL;
}

static const char *plan(struct graph *graph, struct workspace *workspace)
{
    if (!graph || !workspace)
        return "memory ran out";
    if (!workspace->failure && !graph->refusal && !graph->planned) {
        graph->built = false;
        transfers_of_graph(&graph->transfers, &graph->source);
        graph->planned = twin_plan(&graph->twin, &graph->source, workspace);
        graph->refusal = graph->planned ? NULL : "the driver would not describe their graph";
    }
    return workspace->failure ? workspace->failure : graph->refusal;
}

void graphs_launch_begin(struct launch *launch)
{
    struct graph *graph = find(launch->graph);
    struct workspace *workspace = workspace_of(launch->context);
    const char *refusal = plan(graph, workspace);
    if (!refusal)
        transfers_count(launch->context, launch->path, &graph->transfers);
    if (refusal) {
        objects_note_unseen();
        if (filter_open(launch->path))
            lanes_record_skipped(NULL, refusal);
    } else if (admit_kernels(graph, launch) && (refusal = substitute(graph, workspace, launch))) {
        lanes_record_skipped(NULL, refusal);
    }
}

void graphs_launch_end(struct launch *launch, CUresult result)
{
    struct graph *graph = launch->data;
    struct workspace *workspace = workspace_peek(launch->context);
    const struct graph_kernel *kernel;
    for (size_t i = 0; result == CUDA_SUCCESS && (kernel = kernel_at(graph, i)); i++) {
        if (!kernel->code)
            continue;
        struct gpu_launch_record record = launch_describe(&kernel->launch, graph->start_ns);
        lane_expect(workspace, graph->twin.lanes[kernel->lane], kernel->code, &record, kernel->set_count);
    }
    lanes_give_back(workspace, graph->twin.lanes, graph->twin.lane_count);
}
