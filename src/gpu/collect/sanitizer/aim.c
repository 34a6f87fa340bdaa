#include "gpu/collect/sanitizer/aim.h"

#include "gpu/collect/sanitizer/patching.h"

static thread_local struct aim {
    size_t kernels_left;
    const struct code *code;
    const struct lane *lane;
    const struct graph_plan *plan;
    size_t last_found; /* in the plan */
} aim;

void aim_kernel(const struct code *code, const struct lane *lane)
{
    aim = (struct aim){1, code, lane};
}

void aim_graph(const struct graph_plan *plan)
{
    aim = (struct aim){.plan = plan};
    VECTOR_EACH (struct graph_kernel, kernel, &plan->kernels)
        aim.kernels_left += kernel->code != NULL;
}

static void pass_on(const Sanitizer_LaunchData *launch, const struct lane *lane)
{
    CUdeviceptr parameters =
        lane ? lane->memory + sizeof(struct probe_lane) + offsetof(struct fold_lane, handed_over) : 0;
    if (SANITIZER_OK(sanitizerSetLaunchCallbackData, launch->hLaunch, launch->function, launch->hStream,
                     (const void *)parameters))
        aim.kernels_left -= lane && aim.kernels_left;
}

void aim_on_launch(const Sanitizer_LaunchData *launch)
{
    if (patching_note_launch(launch->context, launch->module))
        pass_on(launch, aim.code && aim.code->function == launch->function ? aim.lane : NULL);
}

/* The kernels of one function have one lane. They come in much the order that they were walked in, so the search starts
 * where the last one ended. */
static const struct lane *lane_in_graph(CUfunction function)
{
    size_t count = aim.plan ? VECTOR_COUNT(&aim.plan->kernels, struct graph_kernel) : 0;
    for (size_t i = 0; i < count; i++) {
        size_t index = (aim.last_found + i) % count;
        const struct graph_kernel *kernel = plan_kernel_at(aim.plan, index);
        if (kernel->code && kernel->code->function == function) {
            aim.last_found = index;
            return aim.plan->lanes[kernel->lane];
        }
    }
    return NULL;
}

void aim_on_node(const Sanitizer_GraphNodeLaunchData *node)
{
    if (node->nodeType == CU_GRAPH_NODE_TYPE_KERNEL &&
        patching_note_launch(node->launchData.context, node->launchData.module))
        pass_on(&node->launchData, lane_in_graph(node->launchData.function));
}

void aim_finish(CUresult result)
{
    if (aim.kernels_left && result == CUDA_SUCCESS)
        gpu_report("the Compute Sanitizer API did not tell of some launches, whose accesses are missing");
    aim = (struct aim){0};
}
