/* gpu-memory's collector. A selected launch is turned into one of the kernel's probed copy by changing the arguments
 * that CUPTI shows, and its fold is queued behind it on the same stream. CUPTI does not promise that such a change
 * takes effect, so each probed kernel leaves proof that it ran (SLOT_STARTED). */
#include <stdlib.h>
#include <string.h>

#include "gpu/collect/memory/allocations.h"
#include "gpu/collect/memory/arguments.h"
#include "gpu/collect/memory/engine.h"
#include "gpu/collect/memory/graph_table.h"
#include "gpu/collect/memory/graphs.h"
#include "gpu/collect/memory/modules.h"
#include "gpu/collect/memory/objects.h"
#include "gpu/collect/memory/results.h"
#include "gpu/settings.h"
#include "guest/system.h"

enum { MAX_LAUNCH_ATTRIBUTES = 32 };

/* The driver reads these after launch_begin has returned. */
static thread_local struct substitution {
    struct workspace *workspace;
    struct code *code;
    struct lane *lane;
    struct fold_parameters parameters;
    struct arguments arguments;
    CUlaunchConfig config;
    CUlaunchAttribute attributes[MAX_LAUNCH_ATTRIBUTES];
    uint64_t start_ns;
} current;

static bool start(void)
{
    if (!(gpu_setting(GPU_SPACES_VARIABLE, ALL_SPACES) >> SPACE_GLOBAL & 1) || getenv(GPU_END_INSTRUCTION_VARIABLE))
        objects_note_unseen();
    return engine->start() && graph_table_start() && allocations_start();
}

static bool queue_helper(const struct launch *launch, enum helper helper)
{
    CUDA_KERNEL_NODE_PARAMS step;
    if (!lane_helper(current.workspace, helper, current.code, &step))
        return true;
    CUlaunchAttribute early = {CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION};
    early.value.programmaticStreamSerializationAllowed = 1;
    CUlaunchConfig config = {
        step.gridDimX, 1, 1, step.blockDimX, 1, 1, 0, launch->stream, &early, current.parameters.probe.releases_fold};
    return CUDA_OK(cuLaunchKernelEx, &config, step.func, (void *[]){&current.parameters}, NULL);
}

/* Starting the fold takes as long as a small kernel runs, so the two overlap. The waiting fold holds on to part of
 * every SM, which must not keep out a kernel that this one waits for. */
static bool fold_starts_early(const struct launch *launch, const struct rewritten *code)
{
    uint64_t blocks = (uint64_t)launch->grid[0] * launch->grid[1] * launch->grid[2];
    bool has_attributes = launch->cooperative || (launch->config && *launch->config && (*launch->config)->numAttrs);
    return code->can_release_fold && !code->may_wait_for_others && !code->has_copies && !has_attributes &&
           !current.parameters.probe.trace_lane && blocks <= current.workspace->multiprocessors;
}

/* A kernel that may start before the one in front of it has ended would share its lane with that one's fold. Starting
 * early is never guaranteed, so the permission can be dropped. */
static void forbid_early_start(const struct launch *launch)
{
    const CUlaunchConfig *config = launch->config ? *launch->config : NULL;
    if (!config || !config->attrs || config->numAttrs > MAX_LAUNCH_ATTRIBUTES)
        return;
    current.config = *config;
    current.config.attrs = current.attributes;
    current.config.numAttrs = 0;
    for (unsigned i = 0; i < config->numAttrs; i++)
        if (config->attrs[i].id != CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION)
            current.attributes[current.config.numAttrs++] = config->attrs[i];
    *launch->config = &current.config;
}

/* Returns why the launch stays as it is, if it is one that will run. */
static const char *substitute(struct launch *launch)
{
    const char *refusal;
    current.workspace = workspace_of(launch->context);
    if (!current.workspace || current.workspace->failure)
        return current.workspace ? current.workspace->failure : "memory ran out";
    if (!(current.code = engine->code_for_launch(current.workspace, launch, &refusal)))
        return refusal;
    bool in_place = current.code->slot_map != 0;
    void **arguments = NULL;
    if (!in_place &&
        !(arguments = code_arguments(current.code, *launch->parameters, launch->extra ? *launch->extra : NULL,
                                     &current.parameters.probe, &current.arguments)))
        return "its arguments are in a form that memlens does not know";
    struct lane_request request = {launch->stream, lane_result_words(current.code),
                                   .copies = current.code->rewritten.has_copies};
    if ((refusal = lanes_take(current.workspace, &request, &current.lane, 1)))
        return refusal;
    if (!lane_bind(current.workspace, current.lane, current.code, launch, &current.arguments, &current.parameters) ||
        !queue_helper(launch, lane_helper_before(current.code))) {
        lanes_give_back(current.workspace, &current.lane, 1);
        return "the GPU had no memory left for memlens";
    }
    if (in_place) {
        engine->aim_kernel(current.code, current.lane);
    } else {
        current.parameters.probe.releases_fold = fold_starts_early(launch, &current.code->rewritten);
        *launch->function = current.code->function;
        *launch->parameters = arguments;
        if (launch->extra)
            *launch->extra = NULL;
    }
    forbid_early_start(launch);
    launch->data = &current;
    current.start_ns = guest_now_ns();
    return NULL;
}

static thread_local const char *refusal_of_launch;

static void launch_begin(struct launch *launch)
{
    refusal_of_launch = NULL;
    if (launch->capturing)
        return;
    if (launch->kernel && !launch->selected) {
        objects_note_unseen();
        return;
    }
    CUstreamCaptureMode mode = workspace_capture_mode(CU_STREAM_CAPTURE_MODE_RELAXED);
    if (launch->graph)
        graphs_launch_begin(launch);
    else
        refusal_of_launch = substitute(launch);
    workspace_capture_mode(mode);
}

static void finish_kernel(struct launch *launch, CUresult result)
{
    if (result == CUDA_SUCCESS && queue_helper(launch, HELPER_JOURNAL) && queue_helper(launch, HELPER_COPIES) &&
        queue_helper(launch, HELPER_FOLD)) {
        struct gpu_launch_record record = launch_describe(launch, current.start_ns);
        results_expect(current.workspace, current.lane, current.code, &record, current.parameters.set_count, 0);
    } else if (result == CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES || result == CUDA_ERROR_OUT_OF_MEMORY) {
        results_record_skipped(launch->kernel,
                               "the driver refused the launch for lack of resources, which probes may have caused");
    }
    lanes_give_back(current.workspace, &current.lane, 1);
}

static void launch_end(struct launch *launch, CUresult result)
{
    if (launch->data && launch->graph)
        graphs_launch_end(launch, result);
    else if (launch->data)
        finish_kernel(launch, result);
    else if (refusal_of_launch && result == CUDA_SUCCESS)
        results_record_skipped(launch->kernel, refusal_of_launch);
    if (launch->kernel)
        code_free_arguments(&current.arguments);
}

static void callback(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *data)
{
    const CUpti_CallbackData *call = data;
    if (domain != CUPTI_CB_DOMAIN_DRIVER_API)
        return;
    modules_on_call(id, call);
    allocations_on_call(id, call);
    graph_table_on_call(id, call);
    if (engine == &inline_engine)
        code_on_call(id, call);
}

static void drain(void)
{
    for (struct gpu_context *context = gpu_contexts(); context; context = context->next)
        if (workspace_peek(context))
            results_drain(workspace_peek(context), false);
}

static void context_close(struct gpu_context *context)
{
    struct workspace *workspace = workspace_peek(context);
    if (workspace) {
        results_drain(workspace, true);
        objects_close(workspace);
        lanes_release(workspace);
        workspace_release(workspace);
    }
}

const struct collector memory_collector = {
    .name = "gpu-memory",
    .opens_graphs = true,
    .choose_source = engine_choose,
    .start = start,
    .context_close = context_close,
    .launch_begin = launch_begin,
    .launch_end = launch_end,
    .callback = callback,
    .resource = modules_on_resource,
    .drain = drain,
    .drain_apart = objects_drain,
};
