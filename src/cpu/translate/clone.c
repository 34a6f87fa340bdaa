/*
 * New threads and processes, and their ends.
 *
 * A child that shares the address space gets a struct thread, even if it is a process of its own, as after vfork or
 * posix_spawn. A child with a copy of the address space keeps the cache and starts its measurements afresh.
 */
#include <sched.h>

#include "cpu/translate/cache.h"
#include "cpu/translate/probes.h"
#include "cpu/translate/signals.h"
#include "cpu/translate/syscalls.h"

constexpr uint64_t CLEAR_HANDLERS = UINT64_C(1) << 32; /* CLONE_CLEAR_SIGHAND */

void clone_child_start(struct thread *thread);

/* Threads of this process, apart from borrowed ones. */
static uint32_t live_threads = 1;

static bool read_flags(uint64_t number, const uint64_t *arguments, uint64_t *flags)
{
    *flags = number == SYS_clone ? (uint32_t)arguments[0] : number == SYS_vfork ? CLONE_VM | CLONE_VFORK : 0;
    return number == SYS_clone || number == SYS_vfork || number == SYS_fork ||
           guest_read(flags, arguments[0], sizeof *flags);
}

static void lock_everything(void)
{
    probes_before_fork();
    lock_take(&cache.lock);
    threads_lock();
    memory_lock();
}

static void unlock_everything(struct thread *thread, bool in_child)
{
    memory_unlock();
    threads_unlock();
    lock_release(&cache.lock);
    probes_after_fork(thread, in_child);
}

/* Runs first in every child, from engine_clone, with signals blocked. */
void clone_child_start(struct thread *thread)
{
    thread_adopt(thread);
    thread->registers[RAX] = 0;
    thread->fs_base = thread_read_fs();
    thread->held = 0;
    if (thread->start_clears_handlers)
        signals_clear_handlers(thread);
    if (thread->start_is_fork) {
        live_threads = 1;
        thread->borrowed = false;
        unlock_everything(thread, true);
    }
    signals_set_mask(thread->start_mask);
}

static long fork_process(struct thread *thread, uint64_t number, const uint64_t *arguments)
{
    thread->start_is_fork = true;
    probes_expect_images(1); /* by the parent, which may end before the child first runs */
    lock_everything();
    long result = engine_clone(thread, (long)number, arguments);
    if (sys_failed(result))
        probes_expect_images(-1);
    unlock_everything(thread, false);
    return result;
}

static struct thread *copy_thread(const struct thread *parent, uint64_t flags)
{
    struct thread *child = thread_new();
    memcpy(child->registers, parent->registers, sizeof child->registers);
    memcpy(child->vectors, parent->vectors, sizeof child->vectors);
    child->flags = parent->flags;
    child->pc = parent->pc;
    child->segv_blocked = parent->segv_blocked;
    child->start_mask = parent->start_mask;
    child->start_clears_handlers = parent->start_clears_handlers;
    child->borrowed = parent->borrowed || !(flags & CLONE_THREAD);
    if (flags & CLONE_VFORK)
        child->alternate_stack = parent->alternate_stack;
    if (flags & CLONE_SIGHAND) {
        child->actions = parent->actions;
    } else {
        child->actions = child->own_actions;
        memcpy(child->actions, parent->actions, sizeof child->own_actions);
    }
    return child;
}

static long share_address_space(struct thread *thread, uint64_t number, const uint64_t *arguments, uint64_t flags)
{
    struct thread *child = copy_thread(thread, flags);
    bool borrowed = child->borrowed;
    if (!borrowed)
        __atomic_add_fetch(&live_threads, 1, __ATOMIC_SEQ_CST);
    probes_thread_start(child, thread);

    long result = engine_clone(child, (long)number, arguments);
    if (sys_failed(result) && !borrowed)
        __atomic_sub_fetch(&live_threads, 1, __ATOMIC_SEQ_CST);
    if (sys_failed(result) || (borrowed && flags & CLONE_VFORK)) {
        probes_thread_end(child);
        child->reusable = true;
        thread_release(child);
    }
    return result;
}

long clone_run(struct thread *thread, uint64_t number, const uint64_t *arguments)
{
    uint64_t flags;
    if (!read_flags(number, arguments, &flags))
        return -EFAULT;
    if (!signals_block(thread, &thread->start_mask))
        return SYSCALL_NOT_MADE;
    thread->start_clears_handlers = flags & CLEAR_HANDLERS;
    long result = flags & CLONE_VM ? share_address_space(thread, number, arguments, flags)
                                   : fork_process(thread, number, arguments);
    signals_set_mask(thread->start_mask);
    return result;
}

long clone_exit(struct thread *thread, uint64_t number, long status)
{
    uint64_t mask;
    if (!signals_block(thread, &mask))
        return SYSCALL_NOT_MADE;
    if (thread->borrowed)
        return SYS(number, status);
    if (number == SYS_exit_group) {
        probes_end(thread);
        return SYS(number, status);
    }
    probes_thread_end(thread);
    if (__atomic_sub_fetch(&live_threads, 1, __ATOMIC_SEQ_CST) == 0)
        probes_end(thread);
    thread_release(thread);
    signals_set_mask(UINT64_MAX);
    engine_exit_thread(status, &thread->reusable);
}
