#include "gpu/collect/memory/graft.h"

#include <stdlib.h>

#include "gpu/collect/memory/allocations.h"
#include "gpu/collect/memory/engine.h"

struct graft_walk {
    struct walk walk; /* first, for visit_node */
    struct graft *graft;
    CUgraph shadow;
};

static bool add_placeholders(const struct workspace *workspace, struct visit *visit, struct grafted *entry)
{
    walk_take_lane(visit, ANY_LANE);
    entry->lane = visit->lane;
    for (unsigned i = 0; i < PLACEHOLDERS; i++) {
        if (!walk_add_placeholder(visit, workspace, i))
            return false;
        CUgraphNode added = entry->placeholders[i] = visit->placeholders[i];
        if (!(i ? walk_depend(visit, *visit->lane_end, added) : walk_put_before(visit, added)))
            return false;
        *visit->lane_end = i ? added : visit->node;
    }
    return true;
}

static bool copy_kernel(CUgraph shadow, struct grafted *entry)
{
    CUDA_KERNEL_NODE_PARAMS call;
    return CUDA_OK(cuGraphKernelNodeGetParams, entry->node, &call) &&
           CUDA_OK(cuGraphAddKernelNode, &entry->copy, shadow, NULL, 0, &call) &&
           CUDA_OK(cuGraphKernelNodeCopyAttributes, entry->copy, entry->node);
}

static bool visit_node(struct walk *base, struct visit *visit)
{
    struct graft_walk *walk = (struct graft_walk *)base;
    struct grafted *entry = VECTOR_PUSH(&walk->graft->nodes, struct grafted, visit->node, .type = visit->type);
    CUDA_MEM_ALLOC_NODE_PARAMS allocation;
    if (!entry)
        return false;
    switch (visit->type) {
    case CU_GRAPH_NODE_TYPE_KERNEL:
        return add_placeholders(walk->graft->workspace, visit, entry) && copy_kernel(walk->shadow, entry);
    case CU_GRAPH_NODE_TYPE_MEMCPY:
    case CU_GRAPH_NODE_TYPE_MEMSET:
        if (visit->conditional)
            gpu_report("objects lack the copies and memsets inside a graph's conditional nodes");
        entry->transfers = !visit->conditional && transfer_read(&entry->transfer, visit->node);
        return true;
    case CU_GRAPH_NODE_TYPE_MEM_ALLOC:
        if (CUDA_OK(cuGraphMemAllocNodeGetParams, visit->node, &allocation))
            allocations_add_to_pool(allocation.dptr, allocation.bytesize);
        return true;
    default:
        walk->graft->conditional |= visit->type == CU_GRAPH_NODE_TYPE_CONDITIONAL;
        return true;
    }
}

/* Which kernels will share a function is not known yet, so an engine that keeps each to one lane has only one. */
static bool graft_onto(struct graft *graft, CUgraph shadow, bool is_child)
{
    struct graft_walk walk = {{visit_node, .links = true}, graft, shadow};
    return walk_graph(&walk.walk, graft->graph, is_child || engine->aim_graph ? 1 : MAX_GRAPH_LANES);
}

bool graft_make(struct graft *graft, CUgraph graph, struct workspace *workspace)
{
    *graft = (struct graft){workspace, graph};
    return CUDA_OK(cuGraphCreate, &graft->shadow, 0) && graft_onto(graft, graft->shadow, false);
}

void graft_free(struct graft *graft)
{
    if (graft->shadow)
        cuda.cuGraphDestroy(graft->shadow);
    else
        VECTOR_EACH (struct grafted, entry, &graft->nodes)
            if (entry->copy)
                cuda.cuGraphDestroyNode(entry->copy);
    vector_free(&graft->nodes);
    *graft = (struct graft){0};
}

static bool turn_off_placeholders(const struct graft *graft, const struct grafted *entry)
{
    bool ok = true;
    for (unsigned i = 0; i < PLACEHOLDERS && entry->placeholders[i]; i++)
        ok &= CUDA_OK(cuGraphNodeSetEnabled, graft->exec, entry->placeholders[i], 0);
    return ok;
}

bool graft_attach(struct graft *graft, CUgraphExec exec)
{
    graft->exec = exec;
    VECTOR_EACH (struct grafted, entry, &graft->nodes)
        if (!turn_off_placeholders(graft, entry))
            return false;
    return true;
}

struct grafted *graft_find(const struct graft *graft, CUgraphNode node)
{
    VECTOR_EACH (struct grafted, entry, &graft->nodes)
        if (entry->node == node)
            return entry;
    return NULL;
}

bool graft_prepare_update(const struct graft *graft, CUgraphNode child, CUgraph replacement, struct graft *update)
{
    *update = (struct graft){graft->workspace, replacement};
    return graft_onto(update, graft->shadow, child != NULL);
}

/* The driver has paired the nodes by their order, as this does. The update is left with the copies that it replaced. */
bool graft_take_update(struct graft *graft, CUgraphNode child, struct graft *update)
{
    struct grafted *first = VECTOR_ITEMS(&graft->nodes, struct grafted),
                   *entry = child ? graft_find(graft, child) : first;
    if (!entry)
        return false;
    entry += child != NULL;
    VECTOR_EACH (struct grafted, newer, &update->nodes) {
        if (entry == first + VECTOR_COUNT(&graft->nodes, struct grafted) || entry->type != newer->type)
            return false;
        CUgraphNode replaced = entry->copy;
        entry->transfer = newer->transfer;
        entry++->copy = newer->copy;
        newer->copy = replaced;
    }
    return true;
}

bool graft_plan(struct graft *graft, struct graph_plan *plan, struct vector *marks)
{
    plan->conditional = graft->conditional;
    VECTOR_EACH (struct grafted, entry, &graft->nodes) {
        entry->kernel = 0;
        if (entry->transfers && !entry->disabled)
            transfer_add_marks(&entry->transfer, marks);
        if (entry->type != CU_GRAPH_NODE_TYPE_KERNEL || entry->disabled)
            continue;
        struct graph_kernel *kernel = plan_add_kernel(plan, graft->workspace, entry->copy);
        if (!kernel)
            return false;
        kernel->lane = entry->lane;
        entry->kernel = kernel->code ? VECTOR_COUNT(&plan->kernels, struct graph_kernel) : 0;
    }
    return true;
}

static bool probe_node(const struct graft *graft, struct grafted *entry, struct graph_plan *plan,
                       struct arguments *arguments)
{
    struct graph_kernel *kernel = plan_kernel_at(plan, entry->kernel - 1);
    struct fold_parameters parameters;
    CUDA_KERNEL_NODE_PARAMS call;
    bool ok = CUDA_OK(cuGraphKernelNodeGetParams, entry->copy, &call) &&
              plan_bind(plan, graft->workspace, kernel, &parameters, &call, arguments) &&
              CUDA_OK(cuGraphExecKernelNodeSetParams, graft->exec, entry->node, &call);
    entry->probed |= ok;
    for (unsigned i = 0; ok && i < PLACEHOLDERS; i++) {
        enum helper helper = i ? FIRST_HELPER_AFTER + i - 1 : lane_helper_before(kernel->code);
        if (!lane_helper(graft->workspace, helper, kernel->code, &call))
            continue;
        call.kernelParams = (void *[]){&parameters};
        ok = CUDA_OK(cuGraphExecKernelNodeSetParams, graft->exec, entry->placeholders[i], &call) &&
             CUDA_OK(cuGraphNodeSetEnabled, graft->exec, entry->placeholders[i], 1);
    }
    return ok;
}

bool graft_build(struct graft *graft, struct graph_plan *plan)
{
    struct arguments arguments = {0};
    bool ok = graft->probing = true;
    VECTOR_EACH (struct grafted, entry, &graft->nodes)
        ok = ok && (!entry->kernel || probe_node(graft, entry, plan, &arguments));
    code_free_arguments(&arguments);
    return ok;
}

void graft_undo(struct graft *graft)
{
    if (!graft->probing)
        return;
    VECTOR_EACH (struct grafted, entry, &graft->nodes) {
        CUDA_KERNEL_NODE_PARAMS call;
        if (entry->probed && CUDA_OK(cuGraphKernelNodeGetParams, entry->copy, &call) &&
            CUDA_OK(cuGraphExecKernelNodeSetParams, graft->exec, entry->node, &call))
            turn_off_placeholders(graft, entry);
        entry->probed = false;
    }
    graft->probing = false;
}

void graft_hide(const cuGraphGetNodes_params *call, size_t room)
{
    size_t count = 0, shown = 0;
    CUgraphNode *nodes =
        CUDA_OK(cuGraphGetNodes, call->hGraph, NULL, &count) && count ? gpu_allocate(count, sizeof *nodes) : NULL;
    if (nodes && CUDA_OK(cuGraphGetNodes, call->hGraph, nodes, &count)) {
        for (size_t i = 0; i < count; i++)
            if (!walk_is_placeholder(nodes[i]))
                nodes[shown++] = nodes[i];
        for (size_t i = 0; call->nodes && i < room; i++)
            call->nodes[i] = i < shown ? nodes[i] : NULL;
        *call->numNodes = call->nodes && room < shown ? room : shown;
    }
    free(nodes);
}
