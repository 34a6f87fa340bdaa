#include "gpu/collect/memory/tracing.h"

#include <stdlib.h>

#include "gpu/ring/drain.h"
#include "gpu/settings.h"

struct tracing {
    void *ring;
    CUdeviceptr control;
    struct trace_drain *drain;
};

bool tracing_wanted(void)
{
    return gpu_setting(GPU_ACCESS_TRACE_VARIABLE, 0);
}

static void save(void *context, struct trace_chunk *chunk, size_t bytes)
{
    chunk->context = ((const struct gpu_context *)context)->id;
    gpu_record(MEMORY_RECORD_TRACE, chunk, bytes, NULL, 0);
}

struct tracing *tracing_start(struct workspace *workspace)
{
    struct trace_sink sink = {gpu_start_thread, save, workspace->context};
    struct tracing *tracing = gpu_allocate(1, sizeof *tracing);
    if (tracing && (tracing->control = workspace_allocate(workspace, sizeof(struct trace_control))) &&
        CUDA_OK(cuMemHostAlloc, &tracing->ring, sizeof(struct trace_ring), CU_MEMHOSTALLOC_DEVICEMAP) &&
        (tracing->drain = trace_drain_start(tracing->ring, &sink)))
        return tracing;
    free(tracing);
    return NULL;
}

void tracing_bind(const struct tracing *tracing, const struct lane *lane, struct probe_parameters *probe)
{
    probe->trace_lane = lane->number;
    probe->trace_ring = (uintptr_t)tracing->ring;
    probe->trace_control = tracing->control;
    probe->trace_serial = lane->memory + sizeof(struct probe_lane) + offsetof(struct fold_lane, ring_position);
}

/* The rest stays, as another thread may be binding a launch. The ring goes with the context. */
void tracing_stop(struct tracing *tracing)
{
    if (!tracing)
        return;
    trace_drain_stop(tracing->drain);
    tracing->drain = NULL;
}
