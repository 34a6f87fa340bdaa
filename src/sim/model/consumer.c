/*
 * Whichever thread holds the lock simulates for all. A live thread that has got ahead of the first machine then sleeps,
 * so the program's real threads keep the pace of the simulated ones: they take locks, claim work and leave spin loops
 * roughly when they would on that machine.
 */
#include "sim/model/consumer.h"

#include "cpu/lock.h"

enum { TRACE_ENTRIES = 8192, NAP_NS = 20 * 1000 * 1000, PATIENCE_NS = 2000 * 1000 * 1000 };

struct guest_thread {
    struct guest_thread *next;
    struct simulation *simulation;
    uint32_t asleep;
    struct machine_thread *selves[SIM_MAX_MACHINES];
};

struct trace_source {
    struct simulation *simulation;
    uint16_t machine;
};

struct simulation {
    struct lock lock;
    const struct stream_process *process;
    struct sim_consumer_settings settings;
    struct machine *machines[SIM_MAX_MACHINES];
    struct trace_source sources[SIM_MAX_MACHINES];
    struct guest_thread *threads;
    uint64_t releases; /* how often a sleeping thread was let go: the sign of progress */
    unsigned trace_count;
    struct sim_trace_entry trace[TRACE_ENTRIES];
};

static void flush_trace(struct simulation *simulation)
{
    if (simulation->trace_count)
        simulation->process->append(simulation->process, simulation->trace,
                                    simulation->trace_count * sizeof *simulation->trace);
    simulation->trace_count = 0;
}

static void add_to_trace(void *context, struct sim_trace_entry entry)
{
    const struct trace_source *source = context;
    struct simulation *simulation = source->simulation;
    entry.machine = source->machine;
    simulation->trace[simulation->trace_count++] = entry;
    if (simulation->trace_count == TRACE_ENTRIES)
        flush_trace(simulation);
}

static void *start(const struct stream_process *process)
{
    struct simulation *simulation = SIM_NEW(struct simulation, 1);
    const struct sim_consumer_settings *settings = process->settings;
    const struct sim_parameters *parameters = (const void *)(settings + 1);
    simulation->process = process;
    simulation->settings = *settings;
    for (unsigned i = 0; i < settings->machine_count; i++) {
        simulation->sources[i] = (struct trace_source){simulation, (uint16_t)i};
        simulation->machines[i] =
            machine_new(parameters, &settings->phases, process->blocks, add_to_trace, &simulation->sources[i]);
        parameters = (const void *)&parameters->cores[parameters->core_count];
    }
    return simulation;
}

static void release(void *state)
{
    struct simulation *simulation = state;
    for (struct guest_thread *thread = simulation->threads, *next = NULL; thread; thread = next) {
        next = thread->next;
        free(thread);
    }
    for (unsigned i = 0; i < simulation->settings.machine_count; i++)
        machine_free(simulation->machines[i]);
    free(simulation);
}

/* Wakes the threads whose turn has come, and lets go of the lock. */
static void leave(struct simulation *simulation)
{
    for (struct guest_thread *thread = simulation->threads; thread; thread = thread->next) {
        if (!thread->asleep || machine_thread_is_ahead(simulation->machines[0], thread->selves[0], thread->asleep))
            continue;
        simulation->releases++;
        __atomic_store_n(&thread->asleep, 0, __ATOMIC_RELEASE);
        futex_wake(&thread->asleep, 1);
    }
    lock_release(&simulation->lock);
}

static void *thread_start(void *state, uint32_t index, void *parent)
{
    struct simulation *simulation = state;
    struct guest_thread *thread = SIM_NEW(struct guest_thread, 1), *creator = parent;
    lock_take(&simulation->lock);
    thread->simulation = simulation;
    thread->next = simulation->threads;
    simulation->threads = thread;
    for (unsigned i = 0; i < simulation->settings.machine_count; i++)
        thread->selves[i] = machine_add_thread(simulation->machines[i], creator ? creator->selves[i] : NULL);
    leave(simulation);
    return thread;
}

static int64_t now_ns(void)
{
    enum { NS_PER_SECOND = 1000 * 1000 * 1000 };
    struct timespec now = {0};
    syscall(SYS_clock_gettime, CLOCK_MONOTONIC, &now, 0, 0, 0, 0);
    return now.tv_sec * NS_PER_SECOND + now.tv_nsec;
}

static bool must_wait(const struct guest_thread *thread)
{
    const struct simulation *simulation = thread->simulation;
    return simulation->settings.paced && !simulation->process->replayed && !simulation->process->halting &&
           machine_thread_is_ahead(simulation->machines[0], thread->selves[0], thread->asleep);
}

/* Needs the lock, and lets go of it. A thread that a debugger or a page fault has stopped must not stop the rest. */
static void wait_for_turn(struct guest_thread *thread)
{
    struct simulation *simulation = thread->simulation;
    for (int64_t since_ns = 0; must_wait(thread);) {
        uint64_t releases = simulation->releases;
        thread->asleep = 1;
        leave(simulation);
        futex_wait(&thread->asleep, 1, &(struct timespec){.tv_nsec = NAP_NS});
        if (!__atomic_load_n(&thread->asleep, __ATOMIC_ACQUIRE))
            return;
        lock_take(&simulation->lock);
        if (!since_ns || releases != simulation->releases)
            since_ns = now_ns();
        else if (now_ns() - since_ns >= PATIENCE_NS)
            machine_skip_silent_thread(simulation->machines[0]);
    }
    thread->asleep = 0;
    leave(simulation);
}

static void drain(void *state, const uint64_t *words, size_t count)
{
    struct guest_thread *thread = state;
    struct simulation *simulation = thread->simulation;
    if (count == 0)
        return;
    lock_take(&simulation->lock);
    for (unsigned i = 0; i < simulation->settings.machine_count; i++)
        machine_feed(simulation->machines[i], thread->selves[i], words, count);
    wait_for_turn(thread);
}

static void thread_end(void *state)
{
    struct guest_thread *thread = state;
    struct simulation *simulation = thread->simulation;
    lock_take(&simulation->lock);
    for (unsigned i = 0; i < simulation->settings.machine_count; i++)
        machine_end_thread(simulation->machines[i], thread->selves[i]);
    struct guest_thread **link = &simulation->threads;
    while (*link != thread)
        link = &(*link)->next;
    *link = thread->next;
    leave(simulation);
    free(thread);
}

static void save(void *state, struct stream_output *output, bool last)
{
    struct simulation *simulation = state;
    lock_take(&simulation->lock);
    for (unsigned i = 0; i < simulation->settings.machine_count; i++) {
        if (last)
            machine_flush(simulation->machines[i]);
        machine_save(simulation->machines[i], output);
    }
    flush_trace(simulation);
    leave(simulation);
}

const struct stream_consumer sim_consumer = {
    .name = "sim",
    .start = start,
    .thread_start = thread_start,
    .drain = drain,
    .thread_end = thread_end,
    .save = save,
    .release = release,
};
