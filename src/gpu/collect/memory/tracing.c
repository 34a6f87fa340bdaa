/* One worker at a time watches the ring and claims the next chunk. They pack their chunks side by side, and then take
 * turns, in the order of their claims, to record them and give the room back to the GPU.
 *
 * Workers make no CUDA call. The program may hold the driver's locks while it waits for a kernel that waits for them.
 */
#include "gpu/collect/memory/tracing.h"

#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "gpu/settings.h"
#include "gpu/trace/codec.h"

enum {
    MAX_WORKERS = 8,
    BUSY_POLL_US = 50,
    IDLE_POLL_US = 1000,
    MAX_CHUNK_AGE_NS = 20 * 1000 * 1000,
};

/* Or the watcher could come round to words that have not yet been cleared. */
_Static_assert((MAX_WORKERS + 2) * TRACE_CHUNK_WORDS < TRACE_RING_WORDS, "the ring must outlast all claims");

/* Positions count words since the start. */
struct claim {
    uint64_t start, end, seen_ns;
};

struct worker {
    struct tracing *tracing;
    pthread_t thread;
    struct trace_coder *coder;
    uint64_t *words;
};

struct tracing {
    uint32_t context;
    struct trace_ring *ring;
    CUdeviceptr control;
    atomic_bool stopping;

    pthread_mutex_t watching;
    uint64_t claimed;

    pthread_mutex_t turn_lock;
    pthread_cond_t turn_passed;
    uint64_t released;

    unsigned worker_count;
    struct worker workers[MAX_WORKERS];
};

bool tracing_wanted(void)
{
    return gpu_setting(GPU_ACCESS_TRACE_VARIABLE, 0);
}

/* The end of the whole records from `position` on, up to `limit`. Sets `*full` if the next one would pass it. */
static uint64_t scan(const struct trace_ring *ring, uint64_t position, uint64_t limit, bool *full)
{
    const volatile uint64_t *words = ring->words;
    for (;;) {
        const volatile uint64_t *head = &words[position % TRACE_RING_WORDS];
        uint64_t mask = head[0], stride = head[offsetof(struct trace_head, stride) / sizeof *head];
        if (mask == TRACE_PENDING || head[1] == TRACE_PENDING || stride == TRACE_PENDING || head[3] == TRACE_PENDING)
            return position;
        uint64_t end = position + trace_record_words((uint32_t)mask, (int32_t)stride);
        if (end > limit) {
            *full = true;
            return position;
        }
        for (uint64_t i = position + TRACE_CELL_WORDS; i < end; i++)
            if (words[i % TRACE_RING_WORDS] == TRACE_PENDING)
                return position;
        position = end;
    }
}

/* Waits for a full chunk, or an old one. The claim is empty only at the end. */
static struct claim claim_chunk(struct tracing *tracing)
{
    pthread_mutex_lock(&tracing->watching);
    struct claim claim = {tracing->claimed, tracing->claimed};
    for (uint64_t first_seen_ns = 0;; usleep(first_seen_ns ? BUSY_POLL_US : IDLE_POLL_US)) {
        bool stopping = tracing->stopping, full = false;
        uint64_t end = scan(tracing->ring, claim.end, claim.start + TRACE_CHUNK_WORDS, &full), now = guest_now_ns();
        if (end > claim.end) {
            claim = (struct claim){claim.start, end, now};
            first_seen_ns = first_seen_ns ? first_seen_ns : now;
        }
        if (stopping || full || (first_seen_ns && now - first_seen_ns > MAX_CHUNK_AGE_NS))
            break;
    }
    tracing->claimed = claim.end;
    pthread_mutex_unlock(&tracing->watching);
    return claim;
}

static void take_words(struct trace_ring *ring, struct claim claim, uint64_t *words)
{
    for (uint64_t position = claim.start, count; position < claim.end; position += count, words += count) {
        uint64_t index = position % TRACE_RING_WORDS, left = claim.end - position;
        count = left < TRACE_RING_WORDS - index ? left : TRACE_RING_WORDS - index;
        memcpy(words, &ring->words[index], count * sizeof *words);
        memset(&ring->words[index], 0xff, count * sizeof *words);
    }
}

static void release(struct tracing *tracing, uint64_t position)
{
    tracing->released = position;
    __atomic_store_n(&tracing->ring->limit, (uint32_t)(position + TRACE_RING_WORDS - TRACE_MAX_RECORD_WORDS),
                     __ATOMIC_SEQ_CST);
}

/* A chunk that cannot be packed or written is missed when the records are checked against the counters. */
static void *work(void *argument)
{
    struct worker *worker = argument;
    struct tracing *tracing = worker->tracing;
    for (struct claim claim = claim_chunk(tracing); claim.end > claim.start; claim = claim_chunk(tracing)) {
        size_t bytes;
        take_words(tracing->ring, claim, worker->words);
        struct trace_chunk *chunk = trace_pack(worker->coder, worker->words, claim.end - claim.start, &bytes);

        pthread_mutex_lock(&tracing->turn_lock);
        while (tracing->released != claim.start)
            pthread_cond_wait(&tracing->turn_passed, &tracing->turn_lock);
        if (chunk) {
            chunk->seen_ns = claim.seen_ns;
            chunk->context = tracing->context;
            gpu_record(MEMORY_RECORD_TRACE, chunk, bytes, NULL, 0);
        }
        release(tracing, claim.end);
        pthread_cond_broadcast(&tracing->turn_passed);
        pthread_mutex_unlock(&tracing->turn_lock);
    }
    return NULL;
}

static void free_worker(struct worker *worker)
{
    trace_coder_free(worker->coder);
    free(worker->words);
}

static bool add_worker(struct tracing *tracing)
{
    struct worker *worker = &tracing->workers[tracing->worker_count];
    *worker = (struct worker){tracing, .coder = trace_coder_new(), malloc(TRACE_CHUNK_WORDS * sizeof *worker->words)};
    if (!worker->coder || !worker->words || !gpu_start_thread(&worker->thread, work, worker)) {
        free_worker(worker);
        return false;
    }
    tracing->worker_count++;
    return true;
}

static unsigned wanted_workers(void)
{
    cpu_set_t allowed;
    unsigned cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? (unsigned)CPU_COUNT(&allowed) : MAX_WORKERS;
    return cores < MAX_WORKERS ? cores : MAX_WORKERS;
}

struct tracing *tracing_start(struct workspace *workspace)
{
    void *ring;
    CUdeviceptr control = workspace_allocate(workspace, sizeof(struct trace_control));
    if (!control || !CUDA_OK(cuMemHostAlloc, &ring, sizeof(struct trace_ring), CU_MEMHOSTALLOC_DEVICEMAP))
        return NULL;
    struct tracing *tracing = gpu_allocate(1, sizeof *tracing);
    if (!tracing)
        return NULL;
    *tracing = (struct tracing){
        .context = workspace->context->id,
        .ring = memset(ring, 0xff, sizeof(struct trace_ring)),
        .control = control,
        .watching = PTHREAD_MUTEX_INITIALIZER,
        .turn_lock = PTHREAD_MUTEX_INITIALIZER,
        .turn_passed = PTHREAD_COND_INITIALIZER,
    };
    release(tracing, 0);
    for (unsigned wanted = wanted_workers(); tracing->worker_count < wanted && add_worker(tracing);)
        continue;
    if (tracing->worker_count)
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
    tracing->stopping = true;
    for (unsigned i = 0; i < tracing->worker_count; i++) {
        pthread_join(tracing->workers[i].thread, NULL);
        free_worker(&tracing->workers[i]);
    }
    tracing->worker_count = 0;
}
