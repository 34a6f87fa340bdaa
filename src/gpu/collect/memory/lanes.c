#include "gpu/collect/memory/lanes.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <utlist.h>

#include "gpu/collect/memory/results.h"

enum {
    MAX_LANES = 256,
    MIN_RING_WORDS = 1 << 19,
    POLL_US = 50,
    WAIT_FOR_LANE_NS = 1000 * 1000 * 1000,
    LANE_BYTES = sizeof(struct probe_lane) + sizeof(struct fold_lane),

    /* With the rest of a workspace, this keeps within 256 MiB and 4% of what the program allocates. */
    SHARE_BYTES = 128 << 20,
    SHARE_BYTES_PER_GRANULE = 3 << 20,
    MAX_OVERDRAFTS = 16,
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
    if (!(lane->memory = workspace_allocate(workspace, LANE_BYTES)) ||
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

/* Whether the lanes, with one more if `lane` is NULL, stay within their share of memory once that one serves the
 * request. Each may come to hold a page for every granule. */
static bool affords(const struct workspace *workspace, const struct lane *lane, const struct lane_request *request)
{
    size_t granules = workspace_granules(), lanes = workspace->lane_count + !lane, copying = request->copies;
    for (const struct lane *other = workspace->lanes; other; other = other->next)
        copying += other->copies.journal && other != lane;
    size_t bytes = lanes * (LANE_BYTES + (granules + PAGES_PER_SPARE_LANE) * PAGE_BYTES) + copying * copy_room_bytes();
    return bytes <= (SHARE_BYTES + granules * SHARE_BYTES_PER_GRANULE) << workspace->lane_overdrafts;
}

/* What is being looked for, and what has been found so far. */
struct search {
    const struct lane_request *request;
    unsigned long long stream;
    struct lane **taken;
    size_t count;
};

enum { OWN = 1, IDLE = 2, BUSY = 4 };

/* The first lane in one of those states that can serve the request: as it is, or, if not `equipped`, with more memory.
 */
static struct lane *first_lane(const struct workspace *workspace, const struct search *search, unsigned states,
                               bool equipped)
{
    const struct lane_request *request = search->request;
    for (struct lane *lane = workspace->lanes; lane; lane = lane->next) {
        unsigned state = lane->stream == search->stream ? OWN : lane->users || lane->expected ? BUSY : IDLE;
        if (state & states && lane->ring_words >= request->words && lane->open == request->open &&
            (!equipped || !request->copies || lane->copies.journal) && !is_among(lane, search->taken, search->count))
            return lane;
    }
    return NULL;
}

/* The stream's own, else an idle one, else a new one. Rather than overdraw their share, it waits for a busy one. That
 * one's kernels may in turn be waiting for this launch, so the wait is bounded, and the share then doubled. */
static struct lane *find_lane(struct workspace *workspace, const struct search *search)
{
    struct lane *lane = first_lane(workspace, search, OWN, true);
    for (uint64_t start_ns = lane ? 0 : guest_now_ns(); !lane && !workspace->closed;) {
        results_drain_locked(workspace);
        if ((lane = first_lane(workspace, search, OWN | IDLE, true)))
            break;
        struct lane *bare = first_lane(workspace, search, OWN, false);
        bare = bare ? bare : first_lane(workspace, search, IDLE, false);
        bool impatient = guest_now_ns() - start_ns > WAIT_FOR_LANE_NS;
        workspace->lane_overdrafts += impatient && workspace->lane_overdrafts < MAX_OVERDRAFTS;
        if (impatient || affords(workspace, bare, search->request) || !first_lane(workspace, search, BUSY, true))
            return bare ? bare : add_lane(workspace, search->request);
        pthread_mutex_unlock(&workspace->lock);
        usleep(POLL_US);
        pthread_mutex_lock(&workspace->lock);
    }
    return lane;
}

/* False if the results that would make room are never going to come. */
static bool wait_for_ring(struct workspace *workspace, const struct lane *lane, CUstream stream, size_t words)
{
    for (bool working = true;; usleep(POLL_US)) {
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
    struct search search = {request, .taken = lanes};
    if (cuda.cuStreamGetId(request->stream, &search.stream) != CUDA_SUCCESS)
        return "its stream is not valid, or a kernel has failed";
    pthread_mutex_lock(&workspace->lock);
    for (struct lane *lane; !workspace->closed && search.count < count && (lane = find_lane(workspace, &search));) {
        lanes[search.count++] = lane;
        lane->stream = search.stream;
        lane->users++;
    }
    size_t taken = search.count;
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

void lanes_release(struct workspace *workspace)
{
    for (struct lane *lane = workspace->lanes; lane; lane = lane->next)
        copy_room_free(&lane->copies);
}
