/* One worker at a time watches the ring and claims the next chunk. They pack their chunks side by side, and then take
 * turns, in the order of their claims, to record them and give the room back to the GPU. */
#include "gpu/ring/drain.h"

#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "guest/system.h"

enum {
    MAX_WORKERS = 8,
    BUSY_POLL_US = 50,
    IDLE_POLL_US = 1000,
    PREFETCH_WORDS = 256,
    MAX_CHUNK_AGE_NS = 20 * 1000 * 1000,
};

/* Or the watcher could come round to words that have not yet been cleared. */
static_assert((MAX_WORKERS + 2) * TRACE_CHUNK_WORDS < TRACE_RING_WORDS, "the ring must outlast all claims");

/* Positions count words since the start. */
struct claim {
    uint64_t start, end, seen_ns;
};

struct worker {
    struct trace_drain *drain;
    pthread_t thread;
    struct trace_coder *coder;
    uint64_t *words;
};

struct trace_drain {
    struct trace_sink sink;
    struct trace_ring *ring;
    atomic_bool stopping;

    pthread_mutex_t watching;
    uint64_t claimed;

    pthread_mutex_t turn_lock;
    pthread_cond_t turn_passed;
    uint64_t released;

    unsigned worker_count;
    struct worker workers[MAX_WORKERS];
};

/* The end of the whole records from `position` on, up to `limit`. */
static uint64_t scan(const struct trace_ring *ring, uint64_t position, uint64_t limit)
{
    const volatile uint64_t *words = ring->words;
    while (position < limit) {
        __builtin_prefetch(&ring->words[(position + PREFETCH_WORDS) % TRACE_RING_WORDS]);
        const volatile uint64_t *head = &words[position % TRACE_RING_WORDS];
        uint64_t mask = head[0], stride = head[offsetof(struct trace_head, stride) / sizeof *head];
        if (mask == TRACE_PENDING || head[1] == TRACE_PENDING || stride == TRACE_PENDING || head[3] == TRACE_PENDING)
            return position;
        uint64_t end = position + trace_record_words((uint32_t)mask, (int32_t)stride);
        if (end > limit)
            return position;
        for (uint64_t i = position + TRACE_CELL_WORDS; i < end; i++)
            if (words[i % TRACE_RING_WORDS] == TRACE_PENDING)
                return position;
        position = end;
    }
    return position;
}

/* The start of the record that has the cell at `position`, or 0 if that has not yet arrived. */
static uint64_t find_head(const struct trace_ring *ring, uint64_t position)
{
    for (;; position -= TRACE_CELL_WORDS) {
        uint64_t word = __atomic_load_n(&ring->words[position % TRACE_RING_WORDS], __ATOMIC_RELAXED);
        struct trace_head head;
        memcpy(&head, &word, sizeof word);
        if (word == TRACE_PENDING || head.is_head)
            return word == TRACE_PENDING ? 0 : position;
    }
}

/* Waits for a full chunk, or an old one. The claim is empty only at the end. One core cannot read as fast as the GPU
 * writes, so when the GPU is a chunk ahead, the records in between are claimed unseen. */
static struct claim claim_chunk(struct trace_drain *drain)
{
    pthread_mutex_lock(&drain->watching);
    struct claim claim = {drain->claimed, drain->claimed};
    for (uint64_t first_seen_ns = 0;; usleep(first_seen_ns ? BUSY_POLL_US : IDLE_POLL_US)) {
        uint64_t limit = claim.start + TRACE_CHUNK_WORDS;
        bool stopping = drain->stopping;
        uint64_t end = find_head(drain->ring, limit);
        bool full = end != 0;
        if (!full)
            end = scan(drain->ring, claim.end, limit);
        uint64_t now = guest_now_ns();
        if (end > claim.end) {
            claim = (struct claim){claim.start, end, now};
            first_seen_ns = first_seen_ns ? first_seen_ns : now;
        }
        if (stopping || full || (first_seen_ns && now - first_seen_ns > MAX_CHUNK_AGE_NS))
            break;
    }
    drain->claimed = claim.end;
    pthread_mutex_unlock(&drain->watching);
    return claim;
}

/* Returns the end of what has arrived, which falls short only at a hole that no warp is left to fill. */
static uint64_t await_records(const struct trace_drain *drain, struct claim claim)
{
    for (uint64_t position = claim.start;; usleep(BUSY_POLL_US)) {
        bool stopping = drain->stopping;
        position = scan(drain->ring, position, claim.end);
        if (position == claim.end || stopping)
            return position;
    }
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

static void release(struct trace_drain *drain, uint64_t position)
{
    drain->released = position;
    __atomic_store_n(&drain->ring->limit, (uint32_t)(position + TRACE_RING_WORDS - TRACE_MAX_RECORD_WORDS),
                     __ATOMIC_SEQ_CST);
}

/* A chunk that cannot be packed or written is missed when the records are checked against the counters. */
static void *work(void *argument)
{
    struct worker *worker = argument;
    struct trace_drain *drain = worker->drain;
    for (struct claim claim = claim_chunk(drain); claim.end > claim.start; claim = claim_chunk(drain)) {
        size_t bytes;
        uint64_t end = await_records(drain, claim);
        take_words(drain->ring, claim, worker->words);
        struct trace_chunk *chunk = trace_pack(worker->coder, worker->words, end - claim.start, &bytes);

        pthread_mutex_lock(&drain->turn_lock);
        while (drain->released != claim.start)
            pthread_cond_wait(&drain->turn_passed, &drain->turn_lock);
        if (chunk) {
            chunk->seen_ns = claim.seen_ns;
            drain->sink.save(drain->sink.context, chunk, bytes);
        }
        release(drain, claim.end);
        pthread_cond_broadcast(&drain->turn_passed);
        pthread_mutex_unlock(&drain->turn_lock);
    }
    return NULL;
}

static void free_worker(struct worker *worker)
{
    trace_coder_free(worker->coder);
    free(worker->words);
}

static bool add_worker(struct trace_drain *drain)
{
    struct worker *worker = &drain->workers[drain->worker_count];
    *worker = (struct worker){drain, .coder = trace_coder_new(), malloc(TRACE_CHUNK_WORDS * sizeof *worker->words)};
    if (!worker->coder || !worker->words || !drain->sink.start_thread(&worker->thread, work, worker)) {
        free_worker(worker);
        return false;
    }
    drain->worker_count++;
    return true;
}

static unsigned wanted_workers(void)
{
    cpu_set_t allowed;
    unsigned cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? (unsigned)CPU_COUNT(&allowed) : MAX_WORKERS;
    return cores < MAX_WORKERS ? cores : MAX_WORKERS;
}

struct trace_drain *trace_drain_start(struct trace_ring *ring, const struct trace_sink *sink)
{
    struct trace_drain *drain = malloc(sizeof *drain);
    if (!drain)
        return NULL;
    *drain = (struct trace_drain){
        .sink = *sink,
        .ring = memset(ring, 0xff, sizeof *ring),
        .watching = PTHREAD_MUTEX_INITIALIZER,
        .turn_lock = PTHREAD_MUTEX_INITIALIZER,
        .turn_passed = PTHREAD_COND_INITIALIZER,
    };
    release(drain, 0);
    for (unsigned wanted = wanted_workers(); drain->worker_count < wanted && add_worker(drain);)
        continue;
    if (drain->worker_count)
        return drain;
    free(drain);
    return NULL;
}

void trace_drain_stop(struct trace_drain *drain)
{
    if (!drain)
        return;
    drain->stopping = true;
    for (unsigned i = 0; i < drain->worker_count; i++) {
        pthread_join(drain->workers[i].thread, NULL);
        free_worker(&drain->workers[i]);
    }
    free(drain);
}
