#include "gpu/collect/memory/lanes.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <utlist.h>

#include "gpu/collect/memory/results.h"
#include "gpu/collect/memory/tracing.h"

enum {
    MAX_LANES = 256,
    MIN_RING_WORDS = 1 << 19,
    WAIT_FOR_RING_US = 50,

    /* Enough for every distinct copy of a launch that moves all the program's memory 16 KiB at a time. */
    MIN_LOGGED_COPIES = 1 << 17,
    LOGGED_COPIES_PER_GRANULE = 1 << (GRANULE_SHIFT - 14),
    COPY_TABLE_SLACK = 2,
};

size_t lane_result_words(const struct code *code)
{
    return RESULT_COUNTERS + (size_t)COUNTER_COUNT * code->slot_count;
}

static struct lane *add_lane(struct workspace *workspace, const struct lane_request *request)
{
    struct lane *lane = workspace->lane_count < MAX_LANES ? gpu_allocate(1, sizeof *lane) : NULL;
    if (!lane)
        return NULL;
    *lane = (struct lane){.ring_words = MIN_RING_WORDS, .open = request->open, .launching = PTHREAD_MUTEX_INITIALIZER};
    while (lane->ring_words < 2 * request->words)
        lane->ring_words *= 2;
    void *ring;
    size_t ring_bytes = lane->ring_words * sizeof *lane->ring;
    if (!(lane->memory = workspace_allocate(workspace, sizeof(struct probe_lane) + sizeof(struct fold_lane))) ||
        !CUDA_OK(cuMemHostAlloc, &ring, ring_bytes + sizeof(struct fold_notices), CU_MEMHOSTALLOC_DEVICEMAP)) {
        free(lane);
        return NULL;
    }
    lane->ring = memset(ring, 0xff, ring_bytes);
    *lane_notices(lane) = (struct fold_notices){0};
    LL_APPEND(workspace->lanes, lane);
    lane->number = ++workspace->lane_count;
    return lane;
}

static bool is_among(const struct lane *lane, struct lane *const *lanes, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (lanes[i] == lane)
            return true;
    return false;
}

static bool suits(const struct lane *lane, const struct lane_request *request)
{
    return lane->ring_words >= request->words && lane->open == request->open;
}

/* The stream's own, else an idle one, else a new one. */
static struct lane *find_lane(struct workspace *workspace, unsigned long long stream,
                              const struct lane_request *request, struct lane *const *taken, size_t count)
{
    struct lane *lane;
    LL_FOREACH (workspace->lanes, lane)
        if (lane->stream == stream && suits(lane, request) && !is_among(lane, taken, count))
            return lane;
    results_drain_locked(workspace);
    LL_FOREACH (workspace->lanes, lane)
        if (!lane->users && !lane->expected && suits(lane, request))
            return lane;
    return add_lane(workspace, request);
}

/* False if the results that would make room are never going to come. */
static bool wait_for_ring(struct workspace *workspace, const struct lane *lane, CUstream stream, size_t words)
{
    for (bool working = true;; usleep(WAIT_FOR_RING_US)) {
        pthread_mutex_lock(&workspace->lock);
        if (lane->promised + words > lane->consumed + lane->ring_words && !workspace->closed)
            results_drain_locked(workspace);
        bool room = lane->promised + words <= lane->consumed + lane->ring_words;
        pthread_mutex_unlock(&workspace->lock);
        if (room || !working)
            return room;
        working = cuda.cuStreamQuery(stream) == CUDA_ERROR_NOT_READY;
    }
}

const char *lanes_take(struct workspace *workspace, const struct lane_request *request, struct lane **lanes,
                       size_t count)
{
    unsigned long long id;
    if (cuda.cuStreamGetId(request->stream, &id) != CUDA_SUCCESS)
        return "its stream is not valid, or a kernel has failed";
    size_t taken = 0;
    pthread_mutex_lock(&workspace->lock);
    for (; !workspace->closed && taken < count && (lanes[taken] = find_lane(workspace, id, request, lanes, taken));
         taken++) {
        lanes[taken]->stream = id;
        lanes[taken]->users++;
    }
    if (taken)
        workspace_make_room(workspace);
    pthread_mutex_unlock(&workspace->lock);

    /* Threads that share a stream find its lanes in the same order. */
    bool room = true;
    for (size_t i = 0; i < taken; i++) {
        pthread_mutex_lock(&lanes[i]->launching);
        room = room && (request->open || wait_for_ring(workspace, lanes[i], request->stream, request->words));
    }
    if (room && taken == count)
        return NULL;
    lanes_give_back(workspace, lanes, taken);
    return room ? "too many streams were busy, or the GPU had no memory left for memlens" : "an earlier kernel failed";
}

void lanes_give_back(struct workspace *workspace, struct lane **lanes, size_t count)
{
    pthread_mutex_lock(&workspace->lock);
    for (size_t i = 0; i < count; i++) {
        lanes[i]->users--;
        pthread_mutex_unlock(&lanes[i]->launching);
    }
    pthread_mutex_unlock(&workspace->lock);
}

static size_t copy_table_bytes(uint32_t log_size)
{
    return ((size_t)log_size * COPY_TABLE_SLACK + COPY_TABLE_PROBES) * sizeof(struct probe_copy_count);
}

/* A table that was outgrown may still be in use, and freeing it would wait for the GPU, so it is left. */
static bool bind_copies(struct workspace *workspace, struct lane *lane, struct probe_parameters *probe)
{
    uint32_t size = MIN_LOGGED_COPIES;
    while (2 * size <= workspace_granules() * LOGGED_COPIES_PER_GRANULE)
        size *= 2;
    CUdeviceptr larger = size > lane->copy_log_size
                             ? workspace_allocate(workspace, copy_table_bytes(size) + size * sizeof(struct probe_copy))
                             : 0;
    if (larger) {
        lane->copies = larger;
        lane->copy_log_size = size;
    }
    if (!lane->journal)
        lane->journal = workspace_allocate(workspace, sizeof(struct probe_journal));
    probe->journal = lane->journal;
    probe->copy_table = lane->copies;
    probe->copy_table_size = lane->copy_log_size * COPY_TABLE_SLACK;
    probe->copy_log = lane->copies + copy_table_bytes(lane->copy_log_size);
    probe->copy_log_size = lane->copy_log_size;
    return lane->copies && lane->journal;
}

static uint32_t list_sets(const struct launch *launch, uint32_t *sets)
{
    uint32_t *ranges = sets + FIRST_SET_OF_RANGE;
    uint32_t range_count = gpu_path_names(launch->path, ranges, MAX_SETS - FIRST_SET_OF_RANGE);
    sets[SET_OF_RUN] = 0;
    sets[SET_OF_KERNEL] = 2 * launch->kernel->id;
    for (uint32_t i = 0; i < range_count; i++)
        ranges[i] = 2 * ranges[i] + 1;
    return FIRST_SET_OF_RANGE + range_count;
}

bool lane_bind(struct workspace *workspace, struct lane *lane, const struct code *code, const struct launch *launch,
               struct fold_parameters *parameters)
{
    *parameters = (struct fold_parameters){
        .probe = {.pool = workspace->pool,
                  .pages = workspace->pages.base,
                  .lane = lane->memory,
                  .directory = lane->memory + offsetof(struct probe_lane, directory),
                  .stamp = ++workspace->last_stamp},
        .nodes = workspace->nodes,
        .cells = workspace->cells.base,
        .ledger = workspace->ledger,
        .ring = (uintptr_t)lane->ring,
        .ring_words = lane->ring_words,
        .constants_from = code->constants_from,
        .constants_to = code->constants_to,
        .slot_map = code->slot_map,
        .constant_bytes = code->rewritten.constant_bytes,
        .slot_count = code->slot_count,
        .counter_copies = code->rewritten.counter_copies,
    };
    if (launch->selected)
        parameters->set_count = list_sets(launch, parameters->sets);
    if (launch->selected && workspace->tracing)
        tracing_bind(workspace->tracing, lane, &parameters->probe);
    return !code->rewritten.has_copies || bind_copies(workspace, lane, &parameters->probe);
}

bool lane_helper(const struct workspace *workspace, enum helper helper, const struct code *code,
                 CUDA_KERNEL_NODE_PARAMS *step)
{
    static const unsigned blocks_per_sm[HELPER_COUNT] = {
        [HELPER_JOURNAL] = 2, [HELPER_COPIES] = 4, [HELPER_FOLD] = FOLD_BLOCKS_PER_SM};
    unsigned blocks = helper == HELPER_CONSTANTS ? (code->rewritten.constant_bytes + FOLD_THREADS - 1) / FOLD_THREADS
                                                 : blocks_per_sm[helper] * workspace->multiprocessors;
    if (helper == HELPER_HANDOVER)
        blocks = code->slot_map != 0;
    *step = (CUDA_KERNEL_NODE_PARAMS){workspace->helpers[helper], blocks, 1, 1, FOLD_THREADS, 1, 1};
    return blocks && ((helper != HELPER_JOURNAL && helper != HELPER_COPIES) || code->rewritten.has_copies);
}

void lane_end_round(const struct workspace *workspace, struct lane *lane, CUstream stream)
{
    struct fold_parameters parameters = {.ring = (uintptr_t)lane->ring, .ring_words = lane->ring_words};
    lane->round += CUDA_OK(cuLaunchKernel, workspace->helpers[HELPER_ROUND], 1, 1, 1, 1, 1, 1, 0, stream,
                           (void *[]){&parameters}, NULL);
}
