/* Writing the image's log and state, often enough that a process which is killed loses little. */
#include <x86intrin.h>

#include "cpu/probes/footprint.h"
#include "cpu/probes/heap.h"
#include "cpu/probes/ledger.h"
#include "cpu/probes/streaming.h"

/* In ticks of the time stamp counter, which runs at 2 GHz or more. */
constexpr uint64_t FIRST_INTERVAL = 100000000;
constexpr uint64_t LONGEST_INTERVAL = 2000000000;

enum { WAIT_PER_COST = 20 };

static uint64_t interval, due;
static struct output state;

/* What the log has already. A forked child's log starts empty, so its generation differs. */
static uint8_t generation;
static uint32_t logged_modules, logged_sites;

void save_start(void)
{
    if (++generation == 0) {
        for (uint32_t id = 0; id < cache.block_count; id++)
            measure.weights[id].logged = 0;
        generation++;
    }
    logged_modules = logged_sites = 0;
    interval = FIRST_INTERVAL;
    due = __rdtsc() + interval;
}

static void log_block(uint32_t id)
{
    if (measure.weights[id].logged != generation)
        output_block(&measure.log, id, false);
    measure.weights[id].logged = generation;
    if (measure.log.size > LOG_FLUSH_BYTES)
        save_log();
}

void save_log(void)
{
    while (logged_modules < regions_module_count())
        output_module(&measure.log, regions_module(logged_modules++));
    logged_sites = heap_write_sites(&measure.log, logged_sites);
    output_flush(&measure.log, CPU_LOG_STREAM);
}

void save_thread(struct output *output, struct probe_thread *probe)
{
    struct cpu_thread_record record = {probe->index, probe->thread->pid, probe->thread->tid};
    memcpy(record.name, probe->name, sizeof record.name);
    output_open(output, CPU_RECORD_THREAD);
    output_add(output, &record, sizeof record);
    uint32_t count = __atomic_load_n(&cache.block_count, __ATOMIC_ACQUIRE);
    for (uint32_t id = 0; id < count; id++) {
        struct cpu_block_count entry = {id, probe->counters[id]};
        if (entry.count) {
            log_block(id);
            output_add(output, &entry, sizeof entry);
        }
    }
    output_close(output);
    variable_write(output, probe, log_block);

    if (probe->ledger.lines.count || probe->ledger.accounts.count) {
        if (!probe->halted)
            lock_take(&probe->drain_lock);
        ledger_write(&probe->ledger, output);
        if (!probe->halted)
            lock_release(&probe->drain_lock);
    }
}

void save_state(struct thread *thread, bool last)
{
    uint64_t began = __rdtsc();
    state.size = 0;
    for (struct probe_thread *probe = measure.threads; probe; probe = probe->next)
        save_thread(&state, probe);
    if (measure.features & CPU_FOOTPRINT) {
        uint64_t lines = footprint_count();
        output_record(&state, CPU_RECORD_FOOTPRINT, &lines, sizeof lines, NULL);
        if (last)
            windows_close();
    }
    streaming_save(thread, &state, last);
    save_log();
    if (last && !measure.log.size && !output_lost())
        output_record(&state, CPU_RECORD_END, NULL, 0, NULL);
    /* A state may refer only to blocks that the log has. */
    if (!measure.log.size)
        output_replace(&state, CPU_STATE_STREAM);

    uint64_t now = __rdtsc(), fair = (now - began) * WAIT_PER_COST;
    interval = 4 * interval < LONGEST_INTERVAL ? 4 * interval : LONGEST_INTERVAL;
    due = now + (interval > fair ? interval : fair);
}

void save_poll(struct thread *thread)
{
    if (__rdtsc() < due || thread->borrowed)
        return;
    streaming_drain(thread);
    if (lock_try(&measure.lock)) {
        save_state(thread, false);
        lock_release(&measure.lock);
    }
}
