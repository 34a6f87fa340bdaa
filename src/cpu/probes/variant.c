/* Which probes a thread runs with: --skip and --limit, NVTX ranges, and whether the stream is on. */
#include "cpu/probes/footprint.h"
#include "cpu/probes/streaming.h"
#include "cpu/translate/syscalls.h"
#include "cpu/translate/translate.h"
#include "nvtx/hooks.h"

/* A thread takes a slice at a time from what is left of --skip or --limit, which all processes share. What one holds
 * the others cannot use, so slices shrink towards the end. */
enum { LARGEST_SLICE = 1 << 16, SMALLEST_SLICE = STREAM_MAX_INSTRUCTIONS, SLICES_IN_POOL = 1024 };

static void follow_path(struct thread *thread)
{
    struct probe_thread *probe = probe_of(thread);
    __atomic_store_n(&probe->attention, 0, __ATOMIC_SEQ_CST);
    uint32_t path = probe->has_own_path ? probe->next_path : measure.ambient_path;
    if (path != probe->path)
        streaming_event(thread, STREAM_EVENT_PATH, path, NULL, 0);
    probe->path = path;
}

static void set_variant(struct thread *thread, unsigned variant)
{
    struct probe_thread *probe = probe_of(thread);
    if (is_skipping(variant) == is_skipping(thread->variant)) {
        thread->variant = variant;
        return;
    }
    lock_take(&probe->drain_lock); /* a thread that ends the process reads the cursor */
    uint64_t base = thread->base;
    thread->base = probe->spare;
    probe->spare = base;
    thread->variant = variant;
    lock_release(&probe->drain_lock);
}

void variant_choose(struct thread *thread)
{
    struct probe_thread *probe = probe_of(thread);
    bool streams = streaming_attach(thread, NULL);
    if (!streams)
        *cursor_of(thread) = footprint_base();
    if (measure.follows_ranges && streams)
        follow_path(thread);
    if (probe->phase == PHASE_DONE && (measure.control->limit_left || measure.features & CPU_STOP))
        probe->phase = PHASE_MEASURE;

    unsigned variant = measure.follows_ranges ? PROBE_POLL : 0;
    bool selected = !probe->paused && (!(measure.features & CPU_RANGE) || nvtx_path_selected(probe->path));
    if (selected && probe->phase == PHASE_SKIP)
        variant |= PROBE_BUDGET;
    if (selected && probe->phase == PHASE_MEASURE) {
        variant |= PROBE_COUNT | (streams ? PROBE_STREAM : 0) | (measure.features & CPU_LIMIT ? PROBE_BUDGET : 0);
        if (measure.threaded && (!streams || measure.features & CPU_DETAIL))
            variant |= PROBE_SHARED;
    }
    set_variant(thread, variant);
}

static uint64_t *pool_of(const struct probe_thread *probe)
{
    return probe->phase == PHASE_SKIP ? &measure.control->skip_left : &measure.control->limit_left;
}

static uint64_t slice_of(uint64_t left)
{
    uint64_t share = left / SLICES_IN_POOL;
    if (share > SMALLEST_SLICE)
        return share < LARGEST_SLICE ? share : LARGEST_SLICE;
    return left < SMALLEST_SLICE ? left : SMALLEST_SLICE;
}

static uint64_t take_slice(uint64_t *pool)
{
    uint64_t left = __atomic_load_n(pool, __ATOMIC_RELAXED), slice;
    do
        slice = slice_of(left);
    while (!__atomic_compare_exchange_n(pool, &left, left - slice, true, __ATOMIC_RELAXED, __ATOMIC_RELAXED));
    return slice;
}

uint64_t variant_refill(struct thread *thread, uint32_t block)
{
    struct probe_thread *probe = probe_of(thread);
    int64_t *budget = budget_of(thread);
    unsigned needed = cache.descriptions[block].instruction_count;
    *budget += needed + (int64_t)take_slice(pool_of(probe));
    if (*budget == 0)
        probe->phase++;
    if (probe->phase == PHASE_DONE && measure.features & CPU_STOP)
        clone_exit(thread, SYS_exit_group, 0); /* after a signal's handler, if one is pending */
    if (*budget == 0 || *budget >= needed) {
        variant_choose(thread);
        return 0;
    }
    lock_take(&cache.lock);
    uint32_t rest = translate_once(thread, (unsigned)*budget);
    lock_release(&cache.lock);
    return cache_entry(rest);
}

void variant_return_budget(struct thread *thread)
{
    struct probe_thread *probe = probe_of(thread);
    int64_t *budget = budget_of(thread);
    if (*budget > 0)
        __atomic_add_fetch(pool_of(probe), (uint64_t)*budget, __ATOMIC_RELAXED);
    *budget = 0;
}

uint32_t variant_marker_of(const struct instruction *instruction)
{
    static const uint8_t long_nop[] = {0x0f, 0x1f, 0x80};
    uint32_t marker;
    if (instruction->summary.length != sizeof long_nop + sizeof marker ||
        memcmp(instruction->bytes, long_nop, sizeof long_nop) != 0)
        return 0;
    memcpy(&marker, instruction->bytes + sizeof long_nop, sizeof marker);
    return marker >= NVTX_MARKER_ENTER && marker <= NVTX_MARKER_SWITCH ? marker : 0;
}

static void switch_path(uint32_t tid, uint32_t path)
{
    if (tid == 0)
        measure.ambient_path = path;
    for (struct probe_thread *probe = measure.threads; probe; probe = probe->next) {
        if (tid && probe->thread->tid == tid) {
            probe->next_path = path;
            probe->has_own_path = true;
        }
        if (probe->thread->tid == tid || (tid == 0 && !probe->has_own_path))
            __atomic_store_n(&probe->attention, 1, __ATOMIC_SEQ_CST);
    }
}

void variant_marker(struct thread *thread, uint32_t marker)
{
    if (marker != NVTX_MARKER_SWITCH)
        probe_of(thread)->paused = marker == NVTX_MARKER_ENTER;
    if (marker != NVTX_MARKER_SWITCH && measure.follows_ranges)
        return;
    lock_take(&measure.lock);
    if (!measure.follows_ranges)
        streaming_follow_ranges();
    if (marker == NVTX_MARKER_SWITCH)
        switch_path((uint32_t)thread->registers[RDI], (uint32_t)thread->registers[RSI]);
    lock_release(&measure.lock);
}
