#include "gpu/collect/launch.h"

#include <string.h>

static _Atomic uint64_t launch_count;
static _Atomic bool collective_seen;

/* The argument blocks of cuLaunchKernel and cuLaunchCooperativeKernel, per-thread or not, agree up to `extra`. */
static void decode_plain(struct launch *launch, cuLaunchCooperativeKernel_params *params)
{
    static_assert(offsetof(cuLaunchKernel_params, kernelParams) ==
                      offsetof(cuLaunchCooperativeKernel_params, kernelParams),
                  "launch arguments differ");
    launch->function = &params->f;
    launch->parameters = &params->kernelParams;
    launch->stream = params->hStream;
    launch->shared_bytes = params->sharedMemBytes;
    memcpy(launch->grid, (uint32_t[]){params->gridDimX, params->gridDimY, params->gridDimZ}, sizeof launch->grid);
    memcpy(launch->block, (uint32_t[]){params->blockDimX, params->blockDimY, params->blockDimZ}, sizeof launch->block);
}

static void decode_extended(struct launch *launch, cuLaunchKernelEx_params *params)
{
    const CUlaunchConfig *config = params->config;
    launch->function = &params->f;
    launch->parameters = &params->kernelParams;
    launch->extra = &params->extra;
    launch->config = &params->config;
    if (!config)
        return;
    launch->stream = config->hStream;
    launch->shared_bytes = config->sharedMemBytes;
    memcpy(launch->grid, (uint32_t[]){config->gridDimX, config->gridDimY, config->gridDimZ}, sizeof launch->grid);
    memcpy(launch->block, (uint32_t[]){config->blockDimX, config->blockDimY, config->blockDimZ}, sizeof launch->block);
    for (unsigned i = 0; config->attrs && i < config->numAttrs; i++)
        if (config->attrs[i].id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE)
            launch->cooperative = config->attrs[i].value.cooperative != 0;
}

static void decode_arguments(struct launch *launch, CUpti_CallbackId id, void *params)
{
    switch (id) {
    case CUPTI_DRIVER_TRACE_CBID_cuGraphLaunch:
    case CUPTI_DRIVER_TRACE_CBID_cuGraphLaunch_ptsz:
        launch->graph_argument = &((cuGraphLaunch_params *)params)->hGraph;
        launch->graph = *launch->graph_argument;
        launch->stream = ((cuGraphLaunch_params *)params)->hStream;
        break;
    case CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx:
    case CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx_ptsz:
        decode_extended(launch, params);
        break;
    case CUPTI_DRIVER_TRACE_CBID_cuLaunchCooperativeKernel:
    case CUPTI_DRIVER_TRACE_CBID_cuLaunchCooperativeKernel_ptsz:
        launch->cooperative = true;
        decode_plain(launch, params);
        break;
    case CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel:
    case CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel_ptsz:
        launch->extra = &((cuLaunchKernel_params *)params)->extra;
        decode_plain(launch, params);
        break;
    default: /* the deprecated cuLaunch, cuLaunchGrid and cuLaunchCooperativeKernelMultiDevice */
        break;
    }
}

static bool is_capturing(CUstream stream)
{
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    return gpu_capture_active() && cuda.cuStreamIsCapturing(stream, &status) == CUDA_SUCCESS &&
           status != CU_STREAM_CAPTURE_STATUS_NONE;
}

/* False for a launch with no known context or kernel, which the driver is most likely about to refuse. */
bool launch_decode(struct launch *launch, CUpti_CallbackId id, const CUpti_CallbackData *call)
{
    *launch = (struct launch){
        .context = gpu_context_find(call->context),
        .correlation = call->correlationId,
        .path = gpu_current_path(),
    };
    decode_arguments(launch, id, (void *)call->functionParams);
    if (launch->function && call->symbolName)
        launch->kernel = kernel_find(call->symbolName);
    if (!launch->context || (!launch->kernel && !launch->graph))
        return false;

    if (!launch->stream && strstr(call->functionName, "_ptsz"))
        launch->stream = CU_STREAM_PER_THREAD;
    if (launch->kernel && launch->kernel->collective)
        collective_seen = true;
    launch->collective = launch->kernel ? launch->kernel->collective : collective_seen;
    launch->capturing = is_capturing(launch->stream);
    return true;
}

void launch_admit(struct launch *launch)
{
    launch->index = launch_count++;
    launch->selected = filter_select(launch->kernel, launch->path);
}

struct gpu_origin launch_origin(const struct launch *launch)
{
    return (struct gpu_origin){launch->correlation, gpu_thread_id(), launch->path, launch->selected};
}

struct gpu_launch_record launch_describe(const struct launch *launch, uint64_t start_ns)
{
    struct gpu_launch_record record = {
        .start_ns = start_ns,
        .end_ns = guest_now_ns(),
        .index = launch->index,
        .origin = launch_origin(launch),
        .device = launch->context->device,
        .context = launch->context->id,
        .kernel = launch->kernel ? launch->kernel->id : 0,
        .shared_bytes = launch->shared_bytes,
    };
    memcpy(record.shape.grid, launch->grid, sizeof launch->grid);
    memcpy(record.shape.block, launch->block, sizeof launch->block);
    return record;
}

void launch_record_unmeasured(const struct launch *launch, enum gpu_unmeasured_cause cause)
{
    struct gpu_unmeasured_record record = {.kernel = launch->kernel ? launch->kernel->id : 0, .cause = cause};
    gpu_record(GPU_RECORD_UNMEASURED, &record, sizeof record, NULL, 0);
}

bool launch_may_serialize(const struct launch *launch)
{
    if (!launch->selected)
        return false;
    if (!launch->collective && !gpu_capture_active())
        return true;
    launch_record_unmeasured(launch, launch->collective ? GPU_UNMEASURED_COLLECTIVE : GPU_UNMEASURED_CAPTURE);
    return false;
}
