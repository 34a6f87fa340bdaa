#include "cpu/probes/streaming.h"

#include <xmmintrin.h>

#include "cpu/probes/footprint.h"

enum {
    /* x87, SSE, AVX and AVX-512: all that a consumer can change. */
    SAVED_COMPONENTS = 0xe7,
    SAVED_BYTES = 3072,
    XSAVE_HEADER_OFFSET = 512,
    XSAVE_HEADER_BYTES = 64,
    DEFAULT_MXCSR = 0x1f80,
};

struct active {
    const struct stream_consumer *consumer;
    void *state;
    uint32_t record_type; /* of what it saves */
    bool foreign;         /* it may use any register, and libraries that read FS */
};

struct saver {
    struct stream_output output;
    struct output *state;
};

/* Grows under the measure's lock; the count is published last. */
static struct active actives[MAX_CONSUMERS];
static unsigned active_count;
static struct stream_process process;

/* The program's registers beyond those that the dispatcher saves. */
struct guest_state {
    alignas(64) uint8_t bytes[SAVED_BYTES];
};

static void enter(const struct active *active, struct guest_state *state)
{
    if (!active->foreign)
        return;
    memset(state->bytes + XSAVE_HEADER_OFFSET, 0, XSAVE_HEADER_BYTES);
    __asm__ volatile("xsave64 %0; vzeroupper" : "+m"(*state) : "a"(SAVED_COMPONENTS), "d"(0) : "memory");
    _mm_setcsr(DEFAULT_MXCSR);
    thread_borrow_fs();
}

static void leave(const struct active *active, const struct guest_state *state)
{
    if (!active->foreign)
        return;
    thread_return_fs(thread_current());
    __asm__ volatile("xrstor64 %0" : : "m"(*state), "a"(SAVED_COMPONENTS), "d"(0) : "memory");
}

static void append(const struct stream_process *unused, const void *data, size_t size)
{
    static struct output appended;
    static uint32_t pid;
    if (pid != process.pid)
        appended = (struct output){0};
    pid = process.pid;
    output_record(&appended, CPU_RECORD_APPENDED, data, size, NULL);
    if (!output_flush(&appended, CPU_APPENDED_STREAM))
        probes_note("a part of a trace could not be written", NULL);
}

static void add(const struct stream_consumer *consumer, uint32_t record_type, bool foreign)
{
    struct active *active = &actives[active_count];
    struct guest_state state;
    *active = (struct active){consumer, NULL, record_type, foreign};
    enter(active, &state);
    if (consumer->start)
        active->state = consumer->start(&process);
    leave(active, &state);
    __atomic_store_n(&active_count, active_count + 1, __ATOMIC_RELEASE);
}

void streaming_follow_ranges(void)
{
    if (measure.features & CPU_FOOTPRINT) {
        if (active_count == 0)
            add(&footprint_consumer, 0, false);
        add(&ranges_consumer, 0, false);
    }
    measure.follows_ranges = true;
}

void streaming_start(void)
{
    const struct cpu_control *control = measure.control;
    process = (struct stream_process){cache.descriptions, control->settings, control->settings_size,
                                      (uint32_t)SYS(SYS_getpid), .append = append};
    active_count = 0;
    if (measure.features & CPU_DETAIL)
        add(&detail_consumer, 0, false);
    else if (measure.features & CPU_FOOTPRINT && measure.features & (CPU_REUSE | CPU_TRACE))
        add(&footprint_consumer, 0, false);
    if (measure.features & CPU_REUSE)
        add(&reuse_consumer, CPU_RECORD_REUSE, false);
    if (measure.features & CPU_TRACE)
        add(&trace_consumer, 0, true);
    if (control->consumer[0]) {
        const struct stream_consumer *consumer = consumers_find(control->consumer);
        if (!consumer)
            engine_fail("this translator has no such consumer", control->consumer);
        add(consumer, CPU_RECORD_SAVED, true);
    }
    if (measure.follows_ranges || measure.features & CPU_RANGE)
        streaming_follow_ranges();
}

bool streaming_attach(struct thread *thread, const struct thread *parent)
{
    struct probe_thread *probe = probe_of(thread);
    unsigned count = __atomic_load_n(&active_count, __ATOMIC_ACQUIRE);
    if (count && !probe->consumer_count)
        *cursor_of(thread) = (uint64_t)probe->words;
    for (unsigned i = probe->consumer_count; i < count; i++) {
        const struct stream_consumer *consumer = actives[i].consumer;
        struct guest_state state;
        probe->consumers[i] = probe;
        if (consumer->thread_start) {
            enter(&actives[i], &state);
            probe->consumers[i] =
                consumer->thread_start(actives[i].state, probe->index, parent ? probe_of(parent)->consumers[i] : NULL);
            leave(&actives[i], &state);
        }
        __atomic_store_n(&probe->consumer_count, i + 1, __ATOMIC_RELEASE);
    }
    return count > 0;
}

/* Needs the drain lock. The thread may be running, and adding to what is there. */
static void drain_made(struct probe_thread *probe)
{
    size_t made =
        (__atomic_load_n(cursor_of(probe->thread), __ATOMIC_ACQUIRE) - (uint64_t)probe->words) / sizeof(uint64_t);
    for (unsigned i = 0; i < probe->consumer_count && made > probe->drained; i++) {
        struct guest_state state;
        enter(&actives[i], &state);
        actives[i].consumer->drain(probe->consumers[i], probe->words + probe->drained, made - probe->drained);
        leave(&actives[i], &state);
    }
    probe->drained = made;
}

void streaming_drain(struct thread *thread)
{
    struct probe_thread *probe = probe_of(thread);
    if (!probe->consumer_count || *cursor_of(thread) == (uint64_t)probe->words)
        return;
    lock_take(&probe->drain_lock);
    drain_made(probe);
    probe->drained = 0;
    *cursor_of(thread) = (uint64_t)probe->words;
    lock_release(&probe->drain_lock);
}

void streaming_event(struct thread *thread, enum stream_event type, uint64_t argument, const void *payload,
                     size_t words)
{
    struct probe_thread *probe = probe_of(thread);
    if (!probe->consumer_count)
        return;
    /* A run stays with its block: the buffer's slack holds the largest block and all its runs. */
    if (type != STREAM_EVENT_RUN && *cursor_of(thread) - (uint64_t)probe->words >= STREAM_BYTES)
        streaming_drain(thread);
    uint64_t *at = (uint64_t *)*cursor_of(thread);
    at[0] = (uint64_t)type << STREAM_TYPE_SHIFT | (uint64_t)words << STREAM_LENGTH_SHIFT | argument;
    memcpy(at + 1, payload, words * sizeof *at);
    __atomic_store_n(cursor_of(thread), (uint64_t)(at + 1 + words), __ATOMIC_RELEASE);
}

void streaming_detach(struct thread *thread)
{
    struct probe_thread *probe = probe_of(thread);
    streaming_drain(thread);
    lock_take(&probe->drain_lock);
    for (unsigned i = 0; i < probe->consumer_count; i++) {
        struct guest_state state;
        if (!actives[i].consumer->thread_end)
            continue;
        enter(&actives[i], &state);
        actives[i].consumer->thread_end(probe->consumers[i]);
        leave(&actives[i], &state);
    }
    probe->consumer_count = 0;
    lock_release(&probe->drain_lock);
}

void streaming_halt_others(struct thread *thread)
{
    process.halting = true;
    for (struct probe_thread *probe = measure.threads; probe; probe = probe->next) {
        if (probe == probe_of(thread))
            continue;
        lock_take(&probe->drain_lock);
        probe->halted = true;
        if (probe->consumer_count)
            drain_made(probe);
    }
}

void streaming_resume_others(struct thread *thread)
{
    process.halting = false;
    for (struct probe_thread *probe = measure.threads; probe; probe = probe->next)
        if (probe->halted) {
            probe->halted = false;
            lock_release(&probe->drain_lock);
        }
}

static void write_saved(struct stream_output *output, const void *data, size_t size)
{
    output_add(((struct saver *)output)->state, data, size);
}

void streaming_save(struct thread *thread, struct output *state, bool last)
{
    struct saver saver = {{write_saved}, state};
    for (const struct active *active = actives; active < actives + active_count; active++) {
        struct guest_state registers;
        if (!active->consumer->save)
            continue;
        if (active->record_type)
            output_open(state, active->record_type);
        enter(active, &registers);
        active->consumer->save(active->state, &saver.output, last);
        leave(active, &registers);
        if (active->record_type)
            output_close(state);
    }
}
