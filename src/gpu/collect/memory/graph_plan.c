#include "gpu/collect/memory/graph_plan.h"

#include "gpu/collect/memory/engine.h"

struct graph_kernel *plan_kernel_at(const struct graph_plan *plan, size_t index)
{
    return index < VECTOR_COUNT(&plan->kernels, struct graph_kernel)
               ? &VECTOR_ITEMS(&plan->kernels, struct graph_kernel)[index]
               : NULL;
}

struct graph_kernel *plan_add_kernel(struct graph_plan *plan, struct workspace *workspace, CUgraphNode node)
{
    const char *name;
    CUDA_KERNEL_NODE_PARAMS call;
    if (!CUDA_OK(cuGraphKernelNodeGetParams, node, &call) ||
        !(call.func ? CUDA_OK(cuFuncGetName, &name, call.func) : CUDA_OK(cuKernelGetName, &name, call.kern)))
        return NULL;
    CUfunction function = call.func ? call.func : (CUfunction)call.kern;
    CUkernelNodeAttrValue cooperative = {0};
    cuda.cuGraphKernelNodeGetAttribute(node, CU_KERNEL_NODE_ATTRIBUTE_COOPERATIVE, &cooperative);
    struct launch launch = {
        .context = workspace->context,
        .kernel = kernel_find(name),
        .function = &function,
        .grid = {call.gridDimX, call.gridDimY, call.gridDimZ},
        .block = {call.blockDimX, call.blockDimY, call.blockDimZ},
        .shared_bytes = call.sharedMemBytes,
        .cooperative = cooperative.cooperative,
    };
    struct graph_kernel *kernel = launch.kernel ? VECTOR_PUSH(&plan->kernels, struct graph_kernel, launch) : NULL;
    if (kernel && launch.kernel->wanted)
        kernel->code = engine->code_for_launch(workspace, &launch, &kernel->refusal);
    if (kernel)
        kernel->launch.function = NULL;
    return kernel;
}

uint32_t plan_tag(const struct graph_plan *plan, const struct graph_kernel *kernel)
{
    return plan->conditional ? kernel - plan_kernel_at(plan, 0) + 1 : 0;
}

void plan_measure(struct graph_plan *plan)
{
    size_t words[MAX_GRAPH_LANES] = {0};
    plan->lane_count = plan->words = 0;
    VECTOR_EACH (struct graph_kernel, kernel, &plan->kernels) {
        if (!kernel->code)
            continue;
        words[kernel->lane] += lane_result_words(kernel->code);
        plan->words = words[kernel->lane] > plan->words ? words[kernel->lane] : plan->words;
        plan->lane_count = kernel->lane >= plan->lane_count ? kernel->lane + 1 : plan->lane_count;
    }
}

bool plan_bind(struct graph_plan *plan, struct workspace *workspace, struct graph_kernel *kernel,
               struct fold_parameters *parameters, CUDA_KERNEL_NODE_PARAMS *call, struct arguments *arguments)
{
    const struct code *code = kernel->code;
    if (!code->slot_map) {
        call->kernelParams = code_arguments(code, call->kernelParams, call->extra, &parameters->probe, arguments);
        call->func = code->function;
        call->extra = NULL;
        call->kern = NULL;
    }
    if ((!code->slot_map && !call->kernelParams) ||
        !lane_bind(workspace, plan->lanes[kernel->lane], code, &kernel->launch, arguments, parameters))
        return false;
    parameters->tag = plan_tag(plan, kernel);
    kernel->set_count = parameters->set_count;
    kernel->bound_selected = kernel->launch.selected;
    return true;
}
