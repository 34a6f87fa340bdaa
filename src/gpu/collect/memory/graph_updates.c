#include "gpu/collect/memory/graph_updates.h"

#include <stdio.h>
#include <stdlib.h>

void graph_drop_update(struct graph *graph)
{
    if (graph->source.graph != graph->first_copy)
        cuda.cuGraphDestroy(graph->source.graph);
    graph->source.graph = graph->first_copy;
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

/* Does to memlens's copy of a node what the program did to the one in its executable graph. */
static bool change_copy(CUgraphNode node, CUpti_CallbackId id, const void *arguments)
{
    switch (id) {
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

static bool change_grafted(struct grafted *entry, CUpti_CallbackId id, const void *arguments)
{
    if (entry && id == CUPTI_DRIVER_TRACE_CBID_cuGraphNodeSetEnabled)
        entry->disabled = !ARGUMENTS(cuGraphNodeSetEnabled)->isEnabled;
    else if (entry && entry->copy)
        return change_copy(entry->copy, id, arguments);
    else if (entry && entry->transfers)
        return transfer_follow(&entry->transfer, id, arguments);
    return entry != NULL;
}

static bool follow_node_change(struct graph *graph, CUgraphNode node, CUpti_CallbackId id, const void *arguments)
{
    if (graph->graft.exec)
        return change_grafted(graft_find(&graph->graft, node), id, arguments);
    if (!translate(graph, &node))
        return false;
    return id == CUPTI_DRIVER_TRACE_CBID_cuGraphNodeSetEnabled
               ? set_enabled(graph, node, ARGUMENTS(cuGraphNodeSetEnabled)->isEnabled)
               : change_copy(node, id, arguments);
}

static bool follow_update(struct graph *graph, CUgraph replacement)
{
    CUgraph copy;
    if (graph->source.disabled.size || cuda.cuGraphClone(&copy, replacement) != CUDA_SUCCESS)
        return false;
    graph_drop_update(graph);
    graph->source.graph = copy;
    return true;
}

/* The graph that the call updates from, or NULL. Sets `*child` if it replaces only the one inside that node. */
static CUgraph replacement_of(CUpti_CallbackId id, const CUpti_CallbackData *call, CUgraphNode *child)
{
    const void *arguments = call->functionParams;
    *child = NULL;
    if (gpu_call_is(call, "cuGraphExecUpdate"))
        return ARGUMENTS(cuGraphExecUpdate_v2)->hGraph;
    *child = ARGUMENTS(cuGraphNodeSetEnabled)->hNode;
    if (id == CUPTI_DRIVER_TRACE_CBID_cuGraphExecChildGraphNodeSetParams)
        return ARGUMENTS(cuGraphExecChildGraphNodeSetParams)->childGraph;
    const CUgraphNodeParams *changed =
        id == CUPTI_DRIVER_TRACE_CBID_cuGraphExecNodeSetParams ? ARGUMENTS(cuGraphExecNodeSetParams)->nodeParams : NULL;
    return changed && changed->type == CU_GRAPH_NODE_TYPE_GRAPH ? changed->graph.graph : NULL;
}

void graph_follow(struct graph *graph, CUpti_CallbackId id, const CUpti_CallbackData *call)
{
    static thread_local struct graft update;
    static thread_local bool prepared;
    CUgraphNode child;
    CUgraph replacement = replacement_of(id, call, &child);
    bool regrafts = graph->graft.exec && replacement;
    if (call->callbackSite == CUPTI_API_ENTER) {
        graft_undo(&graph->graft);
        prepared = regrafts && graft_prepare_update(&graph->graft, child, replacement, &update);
        return;
    }
    if (gpu_call_succeeded(call) && !graph->refusal) {
        bool followed = regrafts ? prepared && graft_take_update(&graph->graft, child, &update)
                        : child  ? follow_node_change(graph, child, id, call->functionParams)
                                 : follow_update(graph, replacement);
        if (!followed) {
            snprintf(graph->refusal_text, sizeof graph->refusal_text, "memlens could not follow a %s on their graph",
                     call->functionName);
            graph->refusal = graph->refusal_text;
        }
        graph->planned = false;
    }
    graft_free(&update);
}
