/* Planning and building each walk a fresh clone of the graph. */
#include "gpu/collect/memory/twin.h"

struct twin_walk {
    struct walk walk; /* first, for visit_node; it `links` when building */
    struct twin *twin;
    struct graph_plan *plan;
    struct workspace *workspace;
    size_t next_kernel;
    struct arguments arguments;
};

static bool probe_node(struct twin_walk *walk, struct visit *visit, struct graph_kernel *kernel)
{
    struct workspace *workspace = walk->workspace;
    struct fold_parameters parameters;
    CUDA_KERNEL_NODE_PARAMS call, step;
    CUgraphNode added;
    if (!CUDA_OK(cuGraphKernelNodeGetParams, visit->node, &call) ||
        !plan_bind(walk->plan, workspace, kernel, &parameters, &call, &walk->arguments) ||
        (!kernel->code->slot_map && !CUDA_OK(cuGraphKernelNodeSetParams, visit->node, &call)))
        return false;
    bool ok = lane_helper(workspace, lane_helper_before(kernel->code), kernel->code, &step)
                  ? walk_add_kernel(visit, step, &parameters, &added) && walk_put_before(visit, added)
                  : walk_depend(visit, *visit->lane_end, visit->node);
    *visit->lane_end = visit->node;
    for (enum helper helper = FIRST_HELPER_AFTER; ok && helper <= HELPER_FOLD; helper++) {
        if (!lane_helper(workspace, helper, kernel->code, &step))
            continue;
        ok = walk_add_kernel(visit, step, &parameters, &added) && walk_depend(visit, *visit->lane_end, added);
        *visit->lane_end = added;
    }
    return ok;
}

/* In a graph, the Compute Sanitizer API tells all kernels of one function of the same lane. */
static const struct graph_kernel *earlier_of_function(const struct graph_plan *plan, const struct graph_kernel *kernel)
{
    const struct code *code = kernel->code;
    while (code->slot_map && kernel-- > plan_kernel_at(plan, 0))
        if (kernel->code && kernel->code->function == code->function)
            return kernel;
    return NULL;
}

static bool visit_node(struct walk *base, struct visit *visit)
{
    struct twin_walk *walk = (struct twin_walk *)base;
    if (visit->type != CU_GRAPH_NODE_TYPE_KERNEL)
        return true;
    struct graph_kernel *kernel = base->links ? plan_kernel_at(walk->plan, walk->next_kernel++)
                                              : plan_add_kernel(walk->plan, walk->workspace, visit->node);
    if (!kernel || !kernel->code)
        return kernel != NULL;
    const struct graph_kernel *earlier = earlier_of_function(walk->plan, kernel);
    walk_take_lane(visit, earlier ? earlier->lane : ANY_LANE);
    walk->twin->one_lane |= earlier && earlier->lane != visit->lane;
    kernel->lane = visit->lane;
    return !base->links || probe_node(walk, visit, kernel);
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
    VECTOR_EACH (CUgraphNode, node, disabled)
        ok = ok && CUDA_OK(cuGraphNodeSetEnabled, twin->exec, *node, 0);
    return ok;
}

static bool walk_clone(struct twin *twin, struct graph_plan *plan, const struct graph_source *source,
                       struct workspace *workspace, bool building)
{
    CUgraph clone;
    if (!CUDA_OK(cuGraphClone, &clone, source->graph))
        return false;
    struct vector disabled = {0};
    bool ok = vector_append(&disabled, source->disabled.bytes, source->disabled.size);
    VECTOR_EACH (CUgraphNode, node, &disabled)
        ok = ok && CUDA_OK(cuGraphNodeFindInClone, node, *node, clone);
    struct twin_walk walk = {{visit_node, &disabled, building}, twin, plan, workspace};
    ok = ok && walk_graph(&walk.walk, clone, twin->one_lane ? 1 : MAX_GRAPH_LANES) &&
         (!building || instantiate(twin, source, clone, &disabled));
    code_free_arguments(&walk.arguments);
    vector_free(&disabled);
    cuda.cuGraphDestroy(clone);
    return ok;
}

bool twin_plan(struct twin *twin, struct graph_plan *plan, const struct graph_source *source,
               struct workspace *workspace)
{
    bool had_one_lane = twin->one_lane;
    if (!walk_clone(twin, plan, source, workspace, false))
        return false;
    if (!twin->one_lane || had_one_lane)
        return true;
    plan->kernels.size = 0;
    return walk_clone(twin, plan, source, workspace, false);
}

bool twin_build(struct twin *twin, struct graph_plan *plan, const struct graph_source *source,
                struct workspace *workspace)
{
    return walk_clone(twin, plan, source, workspace, true);
}

void twin_free(struct twin *twin)
{
    if (twin->exec)
        cuda.cuGraphExecDestroy(twin->exec);
    *twin = (struct twin){0};
}
