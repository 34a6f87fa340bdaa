/*
 * An activity record names its host call only by a correlation id, which counts CUDA calls. The calls that matter leave
 * their origin in a ring indexed by that id, and the record finds it there a fraction of a second later.
 *
 * Records are read through the oldest layouts of CUDA 12: later versions only append fields.
 */
#include "gpu/collect/activity.h"

#include <stdatomic.h>
#include <stdlib.h>

enum {
    ORIGIN_SLOTS = 1 << 20,
    BUFFER_BYTES = 1 << 20,
    CLOCK_STEP_NS = 100 * 1000, /* a larger change in the distance between the clocks means that someone set the date */
    CLOCK_READING_NS = 2000,    /* a slower reading was interrupted */
    CLOCK_ATTEMPTS = 16,
};

static struct gpu_origin *origins;
static _Atomic int64_t clock_offset_ns;
static _Atomic uint64_t kernels_launched, kernels_traced, unfinished;

static void compare_clocks(void)
{
    for (int attempt = 1; attempt <= CLOCK_ATTEMPTS; attempt++) {
        uint64_t cupti_now = 0;
        uint64_t before = guest_now_ns();
        (void)cupti.cuptiGetTimestamp(&cupti_now);
        uint64_t taken = guest_now_ns() - before;
        if (taken > CLOCK_READING_NS && (clock_offset_ns || attempt < CLOCK_ATTEMPTS))
            continue;
        int64_t offset = (int64_t)(before + taken / 2 - cupti_now);
        if (llabs(offset - clock_offset_ns) > CLOCK_STEP_NS)
            clock_offset_ns = offset;
        return;
    }
}

uint64_t activity_time_ns(uint64_t cupti_time)
{
    return cupti_time + (uint64_t)clock_offset_ns;
}

void activity_note_launch(const struct launch *launch)
{
    origins[launch->correlation % ORIGIN_SLOTS] = launch_origin(launch);
}

void activity_expect(const struct launch *launch, CUresult result)
{
    if (launch->kernel && !launch->capturing && result == CUDA_SUCCESS)
        kernels_launched++;
}

void activity_note_call(const CUpti_CallbackData *call)
{
    struct gpu_origin *origin = &origins[call->correlationId % ORIGIN_SLOTS];
    if (origin->correlation == call->correlationId)
        return;
    uint32_t path = gpu_current_path();
    *origin = (struct gpu_origin){call->correlationId, gpu_thread_id(), path, filter_open(path)};
}

static struct gpu_origin origin_of(uint32_t correlation)
{
    struct gpu_origin origin = origins[correlation % ORIGIN_SLOTS];
    if (origin.correlation == correlation && origin.thread)
        return origin;
    return (struct gpu_origin){.correlation = correlation, .selected = filter_open(0)};
}

static void write_work(struct gpu_work_record *work, uint32_t correlation)
{
    if (!work->start_ns || work->end_ns < work->start_ns) {
        unfinished++;
        return;
    }
    work->start_ns = activity_time_ns(work->start_ns);
    work->end_ns = activity_time_ns(work->end_ns);
    work->origin = origin_of(correlation);
    gpu_record(GPU_RECORD_WORK, work, sizeof *work, NULL, 0);
}

/* The four kinds of record share these field names but not their places. */
#define WORK_PLACE(activity)                                                                  \
    .start_ns = (activity)->start, .end_ns = (activity)->end, .device = (activity)->deviceId, \
    .context = (activity)->contextId, .stream = (activity)->streamId

static void read_kernel(const CUpti_ActivityKernel9 *activity)
{
    const struct kernel *kernel = kernel_find(activity->name ? activity->name : "");
    struct gpu_work_record work = {
        WORK_PLACE(activity),
        .kind = GPU_WORK_KERNEL,
        .kernel = kernel ? kernel->id : 0,
        .registers = activity->registersPerThread,
        .bytes = (uint64_t)activity->staticSharedMemory + (uint64_t)activity->dynamicSharedMemory,
        .shape.grid = {(uint32_t)activity->gridX, (uint32_t)activity->gridY, (uint32_t)activity->gridZ},
        .shape.block = {(uint32_t)activity->blockX, (uint32_t)activity->blockY, (uint32_t)activity->blockZ},
    };
    if (!activity->graphId)
        kernels_traced++;
    write_work(&work, activity->correlationId);
}

static enum gpu_work_kind copy_kind(uint8_t kind)
{
    switch (kind) {
    case CUPTI_ACTIVITY_MEMCPY_KIND_HTOD:
    case CUPTI_ACTIVITY_MEMCPY_KIND_HTOA:
        return GPU_WORK_COPY_TO_DEVICE;
    case CUPTI_ACTIVITY_MEMCPY_KIND_DTOH:
    case CUPTI_ACTIVITY_MEMCPY_KIND_ATOH:
        return GPU_WORK_COPY_TO_HOST;
    case CUPTI_ACTIVITY_MEMCPY_KIND_HTOH:
        return GPU_WORK_COPY_IN_HOST;
    case CUPTI_ACTIVITY_MEMCPY_KIND_PTOP:
        return GPU_WORK_COPY_TO_PEER;
    default:
        return GPU_WORK_COPY_IN_DEVICE;
    }
}

static void read_copy(const CUpti_ActivityMemcpy5 *activity)
{
    struct gpu_work_record work = {WORK_PLACE(activity), .kind = copy_kind(activity->copyKind),
                                   .bytes = activity->bytes};
    write_work(&work, activity->correlationId);
}

static void read_peer_copy(const CUpti_ActivityMemcpyPtoP4 *activity)
{
    struct gpu_work_record work = {WORK_PLACE(activity), .kind = GPU_WORK_COPY_TO_PEER, .bytes = activity->bytes};
    write_work(&work, activity->correlationId);
}

static void read_memset(const CUpti_ActivityMemset4 *activity)
{
    struct gpu_work_record work = {WORK_PLACE(activity), .kind = GPU_WORK_MEMSET, .bytes = activity->bytes};
    write_work(&work, activity->correlationId);
}

static void read_memory(const CUpti_ActivityMemory3 *activity)
{
    bool managed = activity->memoryKind == CUPTI_ACTIVITY_MEMORY_KIND_MANAGED ||
                   activity->memoryKind == CUPTI_ACTIVITY_MEMORY_KIND_MANAGED_STATIC;
    bool pinned = activity->memoryKind == CUPTI_ACTIVITY_MEMORY_KIND_PINNED ||
                  activity->memoryKind == CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE;
    struct gpu_memory_record record = {
        .time_ns = activity_time_ns(activity->timestamp),
        .address = activity->address,
        .bytes = activity->bytes,
        .origin = origin_of(activity->correlationId),
        .kind = pinned ? GPU_MEMORY_PINNED : GPU_MEMORY_DEVICE,
        .released = activity->memoryOperationType == CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_RELEASE,
        .device = activity->deviceId,
    };
    if (managed)
        record.kind = GPU_MEMORY_MANAGED;
    gpu_record(GPU_RECORD_MEMORY, &record, sizeof record, NULL, 0);
}

static void CUPTIAPI provide_buffer(uint8_t **buffer, size_t *bytes, size_t *max_records)
{
    *buffer = malloc(BUFFER_BYTES);
    *bytes = *buffer ? BUFFER_BYTES : 0;
    *max_records = 0;
}

static void CUPTIAPI read_buffer(CUcontext context, uint32_t stream, uint8_t *buffer, size_t bytes, size_t used)
{
    (void)bytes;
    CUpti_Activity *activity = NULL;
    while (cupti.cuptiActivityGetNextRecord(buffer, used, &activity) == CUPTI_SUCCESS) {
        const void *record = activity;
        if (activity->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL || activity->kind == CUPTI_ACTIVITY_KIND_KERNEL)
            read_kernel(record);
        else if (activity->kind == CUPTI_ACTIVITY_KIND_MEMCPY)
            read_copy(record);
        else if (activity->kind == CUPTI_ACTIVITY_KIND_MEMCPY2)
            read_peer_copy(record);
        else if (activity->kind == CUPTI_ACTIVITY_KIND_MEMSET)
            read_memset(record);
        else if (activity->kind == CUPTI_ACTIVITY_KIND_MEMORY2)
            read_memory(record);
    }
    free(buffer);
    size_t dropped = 0;
    if (cupti.cuptiActivityGetNumDroppedRecords(context, stream, &dropped) == CUPTI_SUCCESS)
        unfinished += dropped;
}

static bool trace_transfers(void)
{
    static const CUpti_ActivityKind kinds[] = {CUPTI_ACTIVITY_KIND_MEMCPY, CUPTI_ACTIVITY_KIND_MEMCPY2,
                                               CUPTI_ACTIVITY_KIND_MEMSET, CUPTI_ACTIVITY_KIND_MEMORY2};
    static const char *const calls[] = {"cuMemcpy", "cuMemset", "cuMemAlloc", "cuMemHostAlloc", "cuMemCreate"};
    bool ok = true;
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++)
        ok = CUPTI_OK(cuptiActivityEnable, kinds[i]) && ok;
    for (size_t i = 0; i < sizeof calls / sizeof *calls; i++)
        ok = gpu_listen_to_driver(calls[i]) && ok;
    return ok;
}

bool activity_start(bool transfers)
{
    origins = gpu_allocate(ORIGIN_SLOTS, sizeof *origins);
    if (!origins || !CUPTI_OK(cuptiActivityRegisterCallbacks, provide_buffer, read_buffer) ||
        !CUPTI_OK(cuptiActivityEnable, CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL))
        return false;
    compare_clocks();
    if (transfers)
        (void)trace_transfers(); /* kernels alone are still worth having */
    return true;
}

void activity_drain(void)
{
    compare_clocks();
    CUPTI_OK(cuptiActivityFlushAll, 0);
}

void activity_stop(void)
{
    CUPTI_OK(cuptiActivityFlushAll, CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    if (unfinished)
        gpu_report("%lu kernels or copies have no times: they had not finished, or CUPTI dropped them",
                   (unsigned long)unfinished);
    else if (kernels_traced < kernels_launched)
        gpu_report("%lu of %lu launches were not traced: another CUPTI client (PyTorch's profiler?) may have taken "
                   "their records",
                   (unsigned long)(kernels_launched - kernels_traced), (unsigned long)kernels_launched);
}
