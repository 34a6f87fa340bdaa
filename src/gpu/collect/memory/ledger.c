#include "gpu/collect/memory/ledger.h"

#include <stdlib.h>
#include <string.h>

enum {
    MAX_PIECES = MAX_EXTENTS + MAX_PAGES,
    BLOCKS_PER_MARK = 32,
    POLLS_PER_CENSUS = 4,
    USES_PER_RECORD = 1024,
};

/* Pinned host memory that the ledger's kernels use. */
struct mailbox {
    volatile uint64_t use_log[USE_LOG_SIZE];
    struct ledger_piece pieces[MAX_PIECES];
};

struct ledger {
    struct workspace *workspace;
    const struct extent_table *table;
    CUdeviceptr tables;
    CUstream stream; /* for marks and censuses, which a change to the tables need not wait for */
    CUfunction mark, census;
    struct arena history;
    struct mailbox *mailbox;
    bool failed;

    uint32_t page_count, mark_count;
    uint32_t piece_count; /* of the census that is on its way */
    uint32_t polls;       /* since the last census began */
    bool changed;         /* likewise */
    uint64_t uses_read;
    struct ledger_head head;
    struct ledger_marks marks;
    struct ledger_bounds bounds[MAX_GROUPS];
    uint16_t page_of_granule[GRANULES];
    struct object_census_record recorded[MAX_EXTENTS];
};

static CUstreamCaptureMode enter(const struct ledger *ledger)
{
    cuda.cuCtxPushCurrent(ledger->workspace->context->handle);
    return workspace_capture_mode(CU_STREAM_CAPTURE_MODE_RELAXED);
}

static void leave(CUstreamCaptureMode mode)
{
    CUcontext popped;
    workspace_capture_mode(mode);
    cuda.cuCtxPopCurrent(&popped);
}

static bool succeeded(struct ledger *ledger, CUresult result)
{
    if (result != CUDA_SUCCESS && !ledger->failed) {
        ledger->failed = true;
        gpu_report("objects lack their latest accesses, as a kernel failed or the GPU had no memory left for memlens");
    }
    return result == CUDA_SUCCESS;
}

static void upload(struct ledger *ledger, size_t offset, const void *data, size_t bytes)
{
    succeeded(ledger, cuda.cuMemcpyHtoDAsync(ledger->tables + offset, data, bytes, ledger->workspace->stream));
}

static void upload_extents(struct ledger *ledger, uint32_t slot, const struct ledger_extent *extents, size_t count)
{
    upload(ledger, offsetof(struct ledger_tables, extents) + slot * sizeof *extents, extents, count * sizeof *extents);
}

static void finish_uploads(struct ledger *ledger)
{
    struct ledger_head *head = &ledger->head;
    if (head->extent_count != ledger->table->count || head->heat_shift != ledger->table->heat_shift) {
        head->extent_count = ledger->table->count;
        head->heat_shift = ledger->table->heat_shift;
        upload(ledger, offsetof(struct ledger_tables, head), head, sizeof *head);
    }
    succeeded(ledger, cuda.cuStreamSynchronize(ledger->workspace->stream));
}

/* Gives every granule of the extent a page of history. */
static void cover(struct ledger *ledger, const struct ledger_extent *extent)
{
    uint16_t *pages = ledger->page_of_granule;
    size_t first = extent->start >> GRANULE_SHIFT, last = (extent->end - 1) >> GRANULE_SHIFT, missing = 0;
    for (size_t i = first; i <= last; i++)
        missing += !pages[i];
    size_t bytes = (ledger->page_count + missing) * PAGE_BYTES;
    if (!missing)
        return;
    if (bytes > ledger->history.reserved ||
        !arena_grow(&ledger->history, bytes, (CUdevice)ledger->workspace->context->device, ledger->workspace->stream)) {
        succeeded(ledger, CUDA_ERROR_OUT_OF_MEMORY);
        return;
    }
    for (size_t i = first; i <= last; i++)
        pages[i] = pages[i] ? pages[i] : (uint16_t)++ledger->page_count;
    upload(ledger, offsetof(struct ledger_tables, page_of_granule) + first * sizeof *pages, &pages[first],
           (last - first + 1) * sizeof *pages);
}

/* The first group is always scanned. */
static void widen_bounds(struct ledger *ledger, uint32_t slot)
{
    const struct ledger_extent *extent = &ledger->table->slots[slot];
    uint32_t group = slot / EXTENTS_PER_GROUP;
    struct ledger_bounds *bounds = &ledger->bounds[group];
    if (!group || (bounds->start <= extent->start && extent->end <= bounds->end))
        return;
    bounds->start = bounds->end && bounds->start < extent->start ? bounds->start : extent->start;
    bounds->end = bounds->end > extent->end ? bounds->end : extent->end;
    upload(ledger, offsetof(struct ledger_tables, bounds) + group * sizeof *bounds, bounds, sizeof *bounds);
}

static bool set_up(struct ledger *ledger)
{
    CUmodule module = NULL;
    int least = 0, greatest = 0;
    void *mailbox = NULL;
    if (!CUDA_OK(cuFuncGetModule, &module, ledger->workspace->helpers[HELPER_FOLD]) ||
        !CUDA_OK(cuModuleGetFunction, &ledger->mark, module, "memlens_mark") ||
        !CUDA_OK(cuModuleGetFunction, &ledger->census, module, "memlens_census") ||
        !CUDA_OK(cuCtxGetStreamPriorityRange, &least, &greatest) ||
        !CUDA_OK(cuStreamCreateWithPriority, &ledger->stream, CU_STREAM_NON_BLOCKING, greatest) ||
        !CUDA_OK(cuMemHostAlloc, &mailbox, sizeof *ledger->mailbox, CU_MEMHOSTALLOC_DEVICEMAP) || !mailbox ||
        !arena_reserve(&ledger->history, (size_t)MAX_PAGES * PAGE_BYTES) ||
        !succeeded(ledger, (ledger->tables = workspace_allocate(ledger->workspace, sizeof(struct ledger_tables)))
                               ? CUDA_SUCCESS
                               : CUDA_ERROR_OUT_OF_MEMORY))
        return false;
    ledger->mailbox = memset(mailbox, 0, sizeof ledger->mailbox->use_log);
    ledger->head = (struct ledger_head){ledger->history.base, (uintptr_t)ledger->mailbox->use_log};
    ledger->marks.tables = ledger->tables;
    ledger_add(ledger, 0, ledger->table->count);
    return true;
}

struct ledger *ledger_open(struct workspace *workspace, const struct extent_table *table)
{
    struct ledger *ledger = gpu_allocate(1, sizeof *ledger);
    if (!ledger)
        return NULL;
    ledger->workspace = workspace;
    ledger->table = table;
    CUstreamCaptureMode mode = enter(ledger);
    bool ok = set_up(ledger);
    leave(mode);
    if (!ok) {
        free(ledger);
        return NULL;
    }
    workspace->ledger = ledger->tables;
    return ledger;
}

void ledger_add(struct ledger *ledger, uint32_t first, uint32_t end)
{
    CUstreamCaptureMode mode = enter(ledger);
    for (uint32_t slot = first; slot < end; slot++) {
        if (ledger->table->slots[slot].object) {
            cover(ledger, &ledger->table->slots[slot]);
            widen_bounds(ledger, slot);
        }
    }
    if (first < end)
        upload_extents(ledger, first, &ledger->table->slots[first], end - first);
    finish_uploads(ledger);
    leave(mode);
}

static void send_marks(struct ledger *ledger)
{
    if (ledger->mark_count)
        succeeded(ledger, cuda.cuLaunchKernel(ledger->mark, BLOCKS_PER_MARK, ledger->mark_count, 1, LEDGER_THREADS, 1,
                                              1, 0, ledger->stream, (void *[]){&ledger->marks}, NULL));
    ledger->mark_count = 0;
}

void ledger_mark(struct ledger *ledger, const struct ledger_mark *mark)
{
    ledger->changed = true;
    ledger->marks.marks[ledger->mark_count++] = *mark;
    if (ledger->mark_count == MAX_MARKS) {
        CUstreamCaptureMode mode = enter(ledger);
        send_marks(ledger);
        leave(mode);
    }
}

static void start_census(struct ledger *ledger, uint32_t first_slot, uint32_t end_slot, bool clear)
{
    struct ledger_piece *pieces = ledger->mailbox->pieces;
    uint32_t count = 0;
    for (uint32_t slot = first_slot; slot < end_slot; slot++) {
        const struct ledger_extent *extent = &ledger->table->slots[slot];
        for (uint64_t start = extent->start, end; start < extent->end; start = end) {
            end = ((start >> GRANULE_SHIFT) + 1) << GRANULE_SHIFT;
            if (ledger->page_of_granule[start >> GRANULE_SHIFT])
                pieces[count++] = (struct ledger_piece){start, end < extent->end ? end : extent->end, slot};
        }
    }
    send_marks(ledger);
    if (count &&
        succeeded(ledger, cuda.cuLaunchKernel(ledger->census, count, 1, 1, LEDGER_THREADS, 1, 1, 0, ledger->stream,
                                              (void *[]){&ledger->tables, &pieces, &clear}, NULL)))
        ledger->piece_count = count;
}

/* Waits for the census that is on its way, if any, and records the objects that have changed. */
static void finish_census(struct ledger *ledger)
{
    const struct ledger_piece *piece = ledger->mailbox->pieces, *end = piece + ledger->piece_count;
    ledger->piece_count = 0;
    if (piece == end || !succeeded(ledger, cuda.cuStreamSynchronize(ledger->stream)))
        return;
    while (piece < end) {
        uint32_t slot = piece->slot;
        struct object_census_record census = {ledger->table->slots[slot].object, ledger->workspace->context->id};
        for (; piece < end && piece->slot == slot; piece++) {
            census.touched += piece->touched;
            census.read += piece->read;
            census.written += piece->written;
        }
        struct object_census_record *last = &ledger->recorded[slot];
        if (census.touched &&
            (last->object != census.object || last->read != census.read || last->written != census.written))
            gpu_record(OBJECT_RECORD_CENSUS, &census, sizeof census, NULL, 0);
        *last = census;
    }
}

static bool next_use(struct ledger *ledger, struct object_use *use)
{
    uint64_t word = ledger->mailbox->use_log[ledger->uses_read % USE_LOG_SIZE];
    uint64_t lap = ledger->uses_read / USE_LOG_SIZE, found = word >> USE_LAP_SHIFT;
    if (found == (lap ? (lap - 1) % USE_LAPS + 1 : 0))
        return false;
    if (found != lap % USE_LAPS + 1)
        gpu_report("objects lack some of the kernels that used them, as too many pairs appeared at once");
    ledger->uses_read++;
    uint64_t kernel = word % (UINT64_C(1) << USE_LAP_SHIFT) >> USE_KERNEL_SHIFT;
    *use = (struct object_use){(uint32_t)word, (uint32_t)kernel, word >> USE_DIRECTION_SHIFT & 1};
    return true;
}

static void record_uses(struct ledger *ledger)
{
    struct object_use uses[USES_PER_RECORD];
    for (size_t count = USES_PER_RECORD; count == USES_PER_RECORD;) {
        for (count = 0; count < USES_PER_RECORD && next_use(ledger, &uses[count]);)
            count++;
        if (count)
            gpu_record(OBJECT_RECORD_USES, uses, count * sizeof *uses, NULL, 0);
    }
}

void ledger_retire(struct ledger *ledger, uint32_t slot)
{
    CUstreamCaptureMode mode = enter(ledger);
    finish_census(ledger);
    start_census(ledger, slot, slot + 1, true);
    upload_extents(ledger, slot, &(struct ledger_extent){0}, 1);
    finish_census(ledger);
    finish_uploads(ledger);
    leave(mode);
}

void ledger_poll(struct ledger *ledger, bool kernels_ran)
{
    record_uses(ledger);
    ledger->changed |= kernels_ran;
    bool due = ++ledger->polls >= POLLS_PER_CENSUS && ledger->changed;
    if (!due && !ledger->piece_count)
        return;
    CUstreamCaptureMode mode = enter(ledger);
    if (cuda.cuStreamQuery(ledger->stream) != CUDA_ERROR_NOT_READY) {
        finish_census(ledger);
        if (due) {
            start_census(ledger, 0, ledger->table->count, false);
            ledger->polls = 0;
            ledger->changed = false;
        }
    }
    leave(mode);
}

/* The rest of its memory belongs to the context, and goes with it. */
void ledger_close(struct ledger *ledger)
{
    CUstreamCaptureMode mode = enter(ledger);
    finish_census(ledger);
    start_census(ledger, 0, ledger->table->count, false);
    finish_census(ledger);
    record_uses(ledger);
    arena_free(&ledger->history);
    leave(mode);
    free(ledger);
}
