#include "gpu/collect/memory/workspace.h"

#include <unistd.h>

#include "gpu/collect/memory/engine.h"
#include "gpu/collect/memory/modules.h"
#include "gpu/collect/memory/objects.h"
#include "gpu/collect/memory/tracing.h"
#include "guest/system.h"

enum {
    POLL_US = 100,
    NS_PER_MS = 1000 * 1000,
    MIB = 1 << 20,
    CELL_BYTES = CELL_WORDS * sizeof(uint32_t),

    /* For memory that no allocation announces: variables, the device heap, and the host's own under HMM. */
    SPARE_PAGES = 24,

    /* A granule's bitmap in one set is 512 KiB. Full tiles take nothing, so most sets need a small part of that. */
    SPARE_CELL_BYTES = 16 * MIB,
    SPARE_CELL_BYTES_PER_GRANULE = MIB,
    MAX_CELL_BYTES = 96 * MIB,
    MAX_CELL_BYTES_PER_GRANULE = 2 * MIB,
};

constexpr uint64_t RESERVED_CELL_BYTES = UINT64_C(8) << 30;

extern const char fold_image[];

static const char no_room[] = "the GPU had no memory left for memlens";

static _Atomic uint64_t granule_bits[GRANULES / 64];
static _Atomic uint32_t granule_count;

void workspace_note_memory(uint64_t address, uint64_t bytes)
{
    for (uint64_t i = address >> GRANULE_SHIFT; bytes && i <= (address + bytes - 1) >> GRANULE_SHIFT && i < GRANULES;
         i++) {
        uint64_t bit = UINT64_C(1) << i % 64;
        if (!(atomic_fetch_or(&granule_bits[i / 64], bit) & bit))
            granule_count++;
    }
}

bool workspace_knows_memory(uint64_t address)
{
    uint64_t granule = address >> GRANULE_SHIFT;
    return granule < GRANULES && granule_bits[granule / 64] >> granule % 64 & 1;
}

uint32_t workspace_granules(void)
{
    return granule_count;
}

CUstreamCaptureMode workspace_capture_mode(CUstreamCaptureMode mode)
{
    cuda.cuThreadExchangeStreamCaptureMode(&mode);
    return mode;
}

bool workspace_becomes_idle(CUcontext context, uint64_t wait_ms)
{
    CUevent event;
    if (gpu_capture_active())
        return false;
    if (!cuda.cuCtxRecordEvent)
        return cuda.cuCtxSynchronize() == CUDA_SUCCESS;
    if (cuda.cuEventCreate(&event, CU_EVENT_DISABLE_TIMING) != CUDA_SUCCESS)
        return false;
    uint64_t deadline = guest_now_ns() + wait_ms * NS_PER_MS;
    CUresult state = cuda.cuCtxRecordEvent(context, event);
    if (state == CUDA_SUCCESS)
        while ((state = cuda.cuEventQuery(event)) == CUDA_ERROR_NOT_READY && guest_now_ns() < deadline)
            usleep(POLL_US);
    cuda.cuEventDestroy(event);
    return state == CUDA_SUCCESS;
}

CUdeviceptr workspace_allocate(struct workspace *workspace, size_t bytes)
{
    CUdeviceptr memory;
    bool ok = cuda.cuMemAlloc(&memory, bytes) == CUDA_SUCCESS &&
              CUDA_OK(cuMemsetD8Async, memory, 0, bytes, workspace->stream) &&
              CUDA_OK(cuStreamSynchronize, workspace->stream);
    return ok ? memory : 0;
}

static bool set_pool_word(struct workspace *workspace, size_t offset, uint32_t value)
{
    return CUDA_OK(cuMemsetD32Async, workspace->pool + offset, value, 1, workspace->stream) &&
           CUDA_OK(cuStreamSynchronize, workspace->stream);
}

/* Grows by an eighth more than is needed, so that it seldom has to. */
static void grow(struct workspace *workspace, struct arena *arena, size_t needed, size_t unit, size_t limit_offset)
{
    if (needed > arena->mapped && arena->mapped < arena->reserved &&
        arena_grow(arena, needed + needed / 8, (CUdevice)workspace->context->device, workspace->stream))
        set_pool_word(workspace, limit_offset, arena->mapped / unit);
}

static size_t smaller(size_t a, size_t b)
{
    return a < b ? a : b;
}

void workspace_make_room(struct workspace *workspace)
{
    /* Results lag behind launches, so there must be room for what the lanes may have taken since. */
    size_t granules = workspace_granules(), lanes = workspace->lane_count;
    size_t pages = smaller(lanes * granules, workspace->pages_taken + 2 * granules);
    pages =
        (pages > workspace->pages_taken ? pages : workspace->pages_taken) + SPARE_PAGES + lanes * PAGES_PER_SPARE_LANE;
    grow(workspace, &workspace->pages, pages * PAGE_BYTES, PAGE_BYTES, offsetof(struct probe_pool, page_limit));

    size_t cell_bytes = (size_t)workspace->cells_taken * CELL_BYTES * 4 / 3 + SPARE_CELL_BYTES +
                        granules * SPARE_CELL_BYTES_PER_GRANULE;
    grow(workspace, &workspace->cells, smaller(cell_bytes, MAX_CELL_BYTES + granules * MAX_CELL_BYTES_PER_GRANULE),
         CELL_BYTES, offsetof(struct probe_pool, cell_limit));
}

static bool load_helpers(struct workspace *workspace)
{
    static const char *const names[HELPER_COUNT] = {"memlens_constants",  "memlens_handover", "memlens_journal",
                                                    "memlens_copies",     "memlens_fold",     "memlens_round",
                                                    "memlens_placeholder"};
    CUmodule module;
    bool ok = modules_load_own(&module, fold_image) == CUDA_SUCCESS;
    for (unsigned i = 0; ok && i < HELPER_COUNT; i++)
        ok = CUDA_OK(cuModuleGetFunction, &workspace->helpers[i], module, names[i]);
    return ok;
}

static unsigned device_attribute(const struct workspace *workspace, CUdevice_attribute attribute)
{
    int value = 0;
    cuda.cuDeviceGetAttribute(&value, attribute, (CUdevice)workspace->context->device);
    return (unsigned)value;
}

static const char *set_up(struct workspace *workspace)
{
    if (!engine->supports(device_attribute(workspace, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) * 10 +
                          device_attribute(workspace, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)))
        return "this engine has no probes for their GPU; --engine sanitizer takes all from sm_75 on";
    workspace->multiprocessors = device_attribute(workspace, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
    if (!CUDA_OK(cuStreamCreate, &workspace->stream, CU_STREAM_NON_BLOCKING) || !load_helpers(workspace) ||
        !arena_reserve(&workspace->pages, (size_t)MAX_PAGES * PAGE_BYTES) ||
        !arena_reserve(&workspace->cells, RESERVED_CELL_BYTES))
        return "the driver refused memlens's own kernels or memory";
    if (!(workspace->pool = workspace_allocate(workspace, sizeof(struct probe_pool))) ||
        !(workspace->nodes = workspace_allocate(workspace, sizeof(struct fold_nodes))) ||
        !set_pool_word(workspace, offsetof(struct probe_pool, pages_taken), FIRST_PAGE) ||
        !set_pool_word(workspace, offsetof(struct probe_pool, cells_taken), FIRST_CELL))
        return no_room;
    if (tracing_wanted() && !(workspace->tracing = tracing_start(workspace)))
        return "there was no memory, or no thread, for the trace";
    workspace_make_room(workspace);
    return workspace->pages.mapped && workspace->cells.mapped ? NULL : no_room;
}

struct workspace *workspace_peek(struct gpu_context *context)
{
    return __atomic_load_n(&context->data, __ATOMIC_ACQUIRE);
}

struct workspace *workspace_of(struct gpu_context *context)
{
    struct workspace *workspace = workspace_peek(context);
    if (workspace)
        return workspace;
    pthread_mutex_lock(&context->lock);
    if (!(workspace = context->data) && (workspace = gpu_allocate(1, sizeof *workspace))) {
        *workspace = (struct workspace){
            .context = context, .kernel_lock = PTHREAD_MUTEX_INITIALIZER, .lock = PTHREAD_MUTEX_INITIALIZER};
        workspace->failure = set_up(workspace);
        if (!workspace->failure)
            objects_open(workspace);
        __atomic_store_n(&context->data, workspace, __ATOMIC_RELEASE);
    }
    pthread_mutex_unlock(&context->lock);
    return workspace;
}

/* The rest belongs to the context, and goes with it. */
void workspace_release(struct workspace *workspace)
{
    tracing_stop(workspace->tracing);
    arena_free(&workspace->pages);
    arena_free(&workspace->cells);
}
