#include "gpu/collect/memory/graphs.h"

#include <string.h>

#include "gpu/collect/memory/engine.h"
#include "gpu/collect/memory/graph_table.h"
#include "gpu/collect/memory/objects.h"
#include "gpu/collect/memory/results.h"
#include "gpu/collect/memory/transfers.h"
#include "guest/system.h"

/* Puts each kernel through the filter. Returns whether any that has probes is selected. */
static bool admit_kernels(struct graph *graph, const struct launch *launch)
{
    bool any = false;
    VECTOR_EACH (struct graph_kernel, kernel, &graph->plan.kernels) {
        kernel->launch.correlation = launch->correlation;
        kernel->launch.path = launch->path;
        launch_admit(&kernel->launch);
        if (!kernel->launch.selected)
            objects_note_unseen();
        if (kernel->launch.selected && kernel->refusal)
            results_record_skipped(kernel->launch.kernel, kernel->refusal);
        any |= kernel->code && kernel->launch.selected;
    }
    return any;
}

static bool is_current(const struct graph *graph, struct lane *const *lanes, uint32_t path)
{
    VECTOR_EACH (struct graph_kernel, kernel, &graph->plan.kernels)
        if (kernel->code && kernel->bound_selected != kernel->launch.selected)
            return false;
    return graph->built && (!graph->graft.exec || graph->graft.probing) && graph->built_path == path &&
           memcmp(graph->plan.lanes, lanes, graph->plan.lane_count * sizeof *lanes) == 0;
}

static const char *substitute(struct graph *graph, struct workspace *workspace, struct launch *launch)
{
    struct graph_plan *plan = &graph->plan;
    struct lane *lanes[MAX_GRAPH_LANES] = {0};
    struct lane_request request = {launch->stream, plan->words, plan->conditional};
    const char *refusal = lanes_take(workspace, &request, lanes, plan->lane_count);
    if (refusal)
        return refusal;
    if (!is_current(graph, lanes, launch->path)) {
        memcpy(plan->lanes, lanes, sizeof lanes);
        graph->built_path = launch->path;
        graph->built = graph->graft.exec ? graft_build(&graph->graft, plan)
                                         : twin_build(&graph->twin, plan, &graph->source, workspace);
    }
    if (!graph->built) {
        lanes_give_back(workspace, lanes, plan->lane_count);
        return graph->refusal = "the driver refused the probed form of their graph";
    }
    if (!graph->graft.exec)
        *launch->graph_argument = graph->twin.exec;
    if (engine->aim_graph)
        engine->aim_graph(plan);
    launch->data = graph;
    graph->start_ns = guest_now_ns();
    return NULL;
}

static const char *make_plan(struct graph *graph, struct workspace *workspace)
{
    if (!graph || !workspace)
        return "memory ran out";
    if (!workspace->failure && !graph->refusal && !graph->planned) {
        graph->built = false;
        graph->plan.kernels.size = graph->transfers.size = 0;
        if (!graph->graft.exec)
            transfers_of_graph(&graph->transfers, &graph->source);
        graph->planned = graph->graft.exec ? graft_plan(&graph->graft, &graph->plan, &graph->transfers)
                                           : twin_plan(&graph->twin, &graph->plan, &graph->source, workspace);
        graph->refusal = graph->planned ? NULL : "the driver would not describe their graph";
        plan_measure(&graph->plan);
    }
    return workspace->failure ? workspace->failure : graph->refusal;
}

void graphs_launch_begin(struct launch *launch)
{
    struct graph *graph = graph_table_find(launch->graph);
    struct workspace *workspace = workspace_of(launch->context);
    const char *refusal = make_plan(graph, workspace);
    if (!refusal)
        transfers_count(launch->context, launch->path, &graph->transfers);
    if (refusal) {
        objects_note_unseen();
        if (filter_open(launch->path))
            results_record_skipped(NULL, refusal);
    } else if (admit_kernels(graph, launch) && (refusal = substitute(graph, workspace, launch))) {
        results_record_skipped(NULL, refusal);
    }
    if (graph && !launch->data)
        graft_undo(&graph->graft);
}

void graphs_launch_end(struct launch *launch, CUresult result)
{
    struct graph *graph = launch->data;
    struct graph_plan *plan = &graph->plan;
    struct workspace *workspace = workspace_peek(launch->context);
    VECTOR_EACH (struct graph_kernel, kernel, &plan->kernels) {
        if (result != CUDA_SUCCESS || !kernel->code)
            continue;
        struct gpu_launch_record record = launch_describe(&kernel->launch, graph->start_ns);
        results_expect(workspace, plan->lanes[kernel->lane], kernel->code, &record, kernel->set_count,
                       plan_tag(plan, kernel));
    }
    for (unsigned i = 0; result == CUDA_SUCCESS && plan->conditional && i < plan->lane_count; i++)
        lane_end_round(workspace, plan->lanes[i], launch->stream);
    lanes_give_back(workspace, plan->lanes, plan->lane_count);
}
