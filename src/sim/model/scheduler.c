/*
 * Which thread runs where and when.
 *
 * A new thread is pinned to the core with the fewest threads, and threads on one core take turns. A thread that waits
 * in the kernel resumes at the simulated time of the call that woke it. The kernel's own work takes no time, and
 * neither does waiting for the outside world.
 *
 * Nobody may wait for a thread in the kernel, which can stay there for good, unless it is sure to come back: its call
 * never blocks, or its futex was woken. Without that exception, a host that is slow to wake a thread would let the
 * others run through a whole parallel phase alone.
 */
#include <linux/futex.h>
#include <sys/syscall.h>

#include "sim/model/machine_state.h"

enum { WAKES_EVERY_WAITER = 1 }; /* in place of a futex's address */

/* A clone may be a vfork, which blocks until its child has made a few calls. */
constexpr uint64_t CLONE_GRACE_FS = UINT64_C(100000) * SIM_FS_PER_NS;

static struct core *core_of(const struct machine *machine, const struct machine_thread *thread)
{
    return machine->cores[thread->core].core;
}

void scheduler_start_thread(struct machine *machine, struct machine_thread *thread, uint64_t now_fs)
{
    for (unsigned core = 1; core < machine->parameters->core_count; core++)
        if (machine->cores[core].thread_count < machine->cores[thread->core].thread_count)
            thread->core = core;
    struct machine_core *place = &machine->cores[thread->core];
    place->thread_count++;
    machine->running = NULL;
    if (!place->core) {
        place->core = core_new(machine->hierarchy, machine->parameters, thread->core);
        place->core->dispatch_fs = place->core->retire_fs = machine->origin_fs;
        place->samples = SIM_NEW(struct sim_sample, MACHINE_MAX_SAMPLES);
    }
    thread->state = THREAD_RUNNING;
    thread->ready_fs = now_fs;
    thread->turn = machine->next_turn++;
}

/* A wake counts for a waiter unless the host had already let that waiter go. */
static void wake(struct machine *machine, const struct machine_thread *waker, uint64_t futex)
{
    uint64_t woken_fs = sim_max(core_of(machine, waker)->retire_fs + machine->parameters->wake_fs, 1);
    for (struct machine_thread *thread = machine->threads; thread; thread = thread->next) {
        bool matches = thread->futex == futex || futex == WAKES_EVERY_WAITER;
        if (thread->state == THREAD_WAITING && matches &&
            (!thread->first || thread->first->order > waker->first->order))
            thread->woken_fs = woken_fs;
    }
}

static bool waits_on(const struct machine_thread *thread, uint64_t futex)
{
    return thread->state == THREAD_WAITING && thread->futex == futex && !thread->first;
}

static void set_wakes_due(struct machine *machine, uint64_t futex, unsigned count)
{
    for (struct machine_thread *thread = machine->threads; thread; thread = thread->next) {
        if (waits_on(thread, futex) && thread->woken_fs) {
            thread->wakes_due = count;
            thread->due_fs = count ? thread->woken_fs : 0;
        }
    }
    machine->running = NULL;
}

/* Which of the waiters the kernel picks is not known, so all are awaited until enough are back. */
static void expect_waiters(struct machine *machine, uint64_t futex, uint32_t count)
{
    uint64_t waiters = 0, due = 0;
    for (const struct machine_thread *thread = machine->threads; thread; thread = thread->next) {
        waiters += waits_on(thread, futex);
        due = waits_on(thread, futex) ? sim_max(due, thread->wakes_due) : due;
    }
    set_wakes_due(machine, futex, (unsigned)sim_min(due + count, waiters));
}

void scheduler_remove_thread(struct machine *machine, struct machine_thread *thread)
{
    wake(machine, thread, WAKES_EVERY_WAITER);
    struct machine_core *place = &machine->cores[thread->core];
    place->thread_count--;
    machine->running = NULL;
    if (place->current == thread)
        place->current = NULL;
    struct machine_thread **link = &machine->threads;
    while (*link && *link != thread)
        link = &(*link)->next;
    *link = thread->next;
}

static bool waits_for_input(uint64_t call)
{
    static const uint16_t calls[] = {
        SYS_read,       SYS_readv,       SYS_recvfrom, SYS_recvmsg,       SYS_accept,
        SYS_accept4,    SYS_poll,        SYS_ppoll,    SYS_select,        SYS_pselect6,
        SYS_epoll_wait, SYS_epoll_pwait, SYS_pause,    SYS_rt_sigsuspend, SYS_rt_sigtimedwait,
    };
    for (size_t i = 0; i < sizeof calls / sizeof *calls; i++)
        if (call == calls[i])
            return true;
    return false;
}

static bool gives_input(uint64_t call)
{
    return call == SYS_write || call == SYS_writev || call == SYS_sendto || call == SYS_sendmsg || call == SYS_tgkill;
}

static uint64_t due_back_fs(uint64_t call, int futex_command, uint64_t now_fs)
{
    if (call == SYS_clone || call == SYS_clone3)
        return now_fs + CLONE_GRACE_FS;
    bool never_blocks = (call == SYS_futex && futex_command == FUTEX_WAKE) || call == SYS_mmap || call == SYS_munmap ||
                        call == SYS_mprotect || call == SYS_madvise || call == SYS_brk || call == SYS_rt_sigprocmask ||
                        call == SYS_set_robust_list || call == SYS_rseq || call == SYS_sched_yield;
    return never_blocks ? now_fs + 1 : 0;
}

void scheduler_enter_kernel(struct machine *machine, struct machine_thread *thread, uint64_t call,
                            const uint64_t *arguments)
{
    int command = (int)arguments[1] & FUTEX_CMD_MASK;
    bool futex_waits = call == SYS_futex && (command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET ||
                                             command == FUTEX_LOCK_PI || command == FUTEX_WAIT_REQUEUE_PI);
    thread->futex = call == SYS_futex ? arguments[0] : 0;
    if (!futex_waits && (call == SYS_futex || gives_input(call)))
        wake(machine, thread, thread->futex);
    if (call == SYS_futex && command == FUTEX_WAKE)
        expect_waiters(machine, thread->futex, (uint32_t)arguments[2]);
    thread->due_fs = due_back_fs(call, command, core_of(machine, thread)->dispatch_fs);
    thread->wakes_due = 0;
    thread->state = futex_waits || waits_for_input(call) ? THREAD_WAITING : THREAD_IN_KERNEL;
    thread->woken_fs = 0;
    thread->ready_fs = thread->state == THREAD_WAITING ? core_of(machine, thread)->retire_fs : thread->ready_fs;
    if (call == SYS_sched_yield)
        thread->turn = machine->next_turn++;
}

/* A waiter's time is known once every call that the host made before its return has been simulated. */
static void resume_threads(struct machine *machine)
{
    uint64_t first_release = UINT64_MAX;
    for (const struct machine_thread *thread = machine->threads; thread; thread = thread->next)
        first_release = sim_min(first_release, thread->first_release);
    for (struct machine_thread *thread = machine->threads; thread; thread = thread->next) {
        if (!thread->first || thread->state == THREAD_UNBORN || thread->state == THREAD_RUNNING)
            continue;
        if (thread->state == THREAD_WAITING && thread->first->order > first_release)
            continue;
        if (thread->state == THREAD_WAITING && thread->woken_fs) {
            thread->ready_fs = sim_max(thread->ready_fs, thread->woken_fs);
            thread->turn = machine->next_turn++;
        }
        thread->state = THREAD_RUNNING;
        machine->running = NULL;
        if (thread->wakes_due)
            set_wakes_due(machine, thread->futex, thread->wakes_due - 1);
        thread->wakes_due = 0;
    }
}

/* When it can go on; UINT64_MAX for a thread that nobody waits for. */
static uint64_t time_of(const struct machine *machine, const struct machine_thread *thread)
{
    if (thread->state == THREAD_RUNNING)
        return sim_max(thread->ready_fs, core_of(machine, thread)->dispatch_fs);
    bool is_due =
        (thread->state == THREAD_IN_KERNEL || thread->state == THREAD_WAITING) && thread->due_fs && !thread->first;
    return is_due ? sim_max(thread->due_fs, core_of(machine, thread)->dispatch_fs) : UINT64_MAX;
}

static void take_turn(struct machine *machine, struct machine_thread *thread)
{
    struct machine_core *place = &machine->cores[thread->core];
    core_idle_until(place->core, thread->ready_fs);
    if (place->current != thread)
        place->core->last_block = NULL;
    if (place->current != thread || place->core->dispatch_fs >= place->turn_end_fs)
        place->turn_end_fs = place->core->dispatch_fs + machine->parameters->time_slice_fs;
    place->current = thread;
}

static struct machine_thread *earliest(const struct machine *machine)
{
    struct machine_thread *chosen = NULL;
    uint64_t chosen_fs = UINT64_MAX;
    for (struct machine_thread *thread = machine->threads; thread; thread = thread->next) {
        uint64_t time_fs = time_of(machine, thread);
        if (time_fs < chosen_fs || (chosen && time_fs == chosen_fs && thread->turn < chosen->turn)) {
            chosen = thread;
            chosen_fs = time_fs;
        }
    }
    return chosen;
}

struct machine_thread *scheduler_choose(struct machine *machine)
{
    resume_threads(machine);
    struct machine_thread *chosen = machine->running;
    if (chosen && chosen->state == THREAD_RUNNING && time_of(machine, chosen) < machine->slice_end_fs)
        return chosen;
    chosen = earliest(machine);
    machine->running = chosen && chosen->first ? chosen : NULL;
    if (!machine->running)
        return chosen;

    take_turn(machine, chosen);
    uint64_t end_fs = machine->cores[chosen->core].turn_end_fs;
    for (const struct machine_thread *thread = machine->threads; thread; thread = thread->next)
        if (thread->core != chosen->core && time_of(machine, thread) != UINT64_MAX)
            end_fs = sim_min(end_fs, time_of(machine, thread) + machine->parameters->skew_fs);
    machine->slice_end_fs = end_fs;
    return chosen;
}
