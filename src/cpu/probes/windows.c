/*
 * Windows divide an image's run by instructions. Threads keep only a rough clock, from the counters that wrap; when it
 * says that a window is over, the exact counts are summed, so windows differ a little in length but their numbers are
 * exact.
 */
#include "cpu/probes/footprint.h"
#include "cpu/probes/streaming.h"

enum {
    FIRST_LENGTH = 1 << 18,
    TICKS_PER_WINDOW = 16,
    LONGEST_TICK = 1 << 24, /* ticks also decide when to save */
    /* A window is made long enough that closing it takes a small part of the time. */
    INSTRUCTIONS_PER_MAP_BYTE = 1,
    INSTRUCTIONS_PER_COUNTER = 32,
};

static uint64_t length, elapsed; /* any thread reads and adds to these */
static uint64_t next_index, doublings;
static uint64_t counters_read;
static struct sums last;

void windows_start(void)
{
    length = measure.control->window ? measure.control->window : FIRST_LENGTH;
    elapsed = next_index = doublings = 0;
    last = (struct sums){0};
}

struct sums windows_sum(struct probe_thread *probe)
{
    if (probe->idle)
        return probe->sums;
    __atomic_store_n(&probe->idle, probe->in_kernel, __ATOMIC_SEQ_CST);
    if (!__atomic_load_n(&probe->in_kernel, __ATOMIC_SEQ_CST))
        probe->idle = false;

    struct sums sums = probe->variable_sums;
    uint32_t count = __atomic_load_n(&cache.block_count, __ATOMIC_ACQUIRE);
    for (uint32_t id = 0; id < count; id++) {
        uint64_t runs = probe->counters[id];
        sums.instructions += runs * measure.weights[id].instructions;
        sums.reads += runs * measure.weights[id].reads;
        sums.writes += runs * measure.weights[id].writes;
    }
    counters_read += count;
    return probe->sums = sums;
}

static uint64_t larger(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

static void lengthen(void)
{
    uint64_t shortest = larger(footprint_size() * INSTRUCTIONS_PER_MAP_BYTE, counters_read * INSTRUCTIONS_PER_COUNTER);
    while (next_index % 2 == 0 && (next_index == CPU_MAX_WINDOWS || length < shortest)) {
        footprint_join_windows();
        next_index /= 2;
        doublings++;
        length *= 2;
    }
}

void windows_close(void)
{
    struct sums sums = measure.ended_threads;
    counters_read = 0;
    for (struct probe_thread *probe = measure.threads; probe; probe = probe->next)
        sums_add(&sums, windows_sum(probe));
    /* Another thread's counter is briefly low while it wraps. */
    last = (struct sums){larger(sums.instructions, last.instructions), larger(sums.reads, last.reads),
                         larger(sums.writes, last.writes)};

    struct output *log = &measure.log;
    struct cpu_window_record record = {last.instructions, last.reads, last.writes, .index = next_index++, doublings};
    output_open(log, CPU_RECORD_WINDOW);
    size_t place = log->size;
    output_add(log, &record, sizeof record);
    footprint_close_window(&record, log);
    memcpy(log->data + place, &record, sizeof record);
    output_close(log);
    measure.windows_closed++;
    if (log->size > LOG_FLUSH_BYTES)
        save_log();
    if (!measure.control->window)
        lengthen();
}

static void close_if_over(struct thread *thread)
{
    streaming_drain(thread);
    if (!lock_try(&measure.lock))
        return;
    if (elapsed >= length) {
        __atomic_store_n(&elapsed, elapsed % length, __ATOMIC_RELAXED);
        windows_close();
    }
    lock_release(&measure.lock);
}

void windows_tick(struct thread *thread, int64_t due)
{
    struct probe_thread *probe = probe_of(thread);
    uint64_t passed = (uint64_t)(probe->tick_length - probe->until_tick);
    if (measure.features & CPU_FOOTPRINT && __atomic_add_fetch(&elapsed, passed, __ATOMIC_RELAXED) >= length)
        close_if_over(thread);
    /* Short steps, as other threads use up the window too, and none past its end. */
    uint64_t step = length / TICKS_PER_WINDOW, left = length - elapsed;
    step = step < LONGEST_TICK ? step : LONGEST_TICK;
    probe->tick_length = (int64_t)(left < step ? left : step);
    probe->until_tick = probe->tick_length + due;
}
