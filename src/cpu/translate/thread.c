#include "cpu/translate/thread.h"

#include <asm/prctl.h>
#include <sys/mman.h>

#include "cpu/lock.h"

static_assert(offsetof(struct thread, flags) == SLOT_FLAGS && offsetof(struct thread, pc) == SLOT_PC &&
                  offsetof(struct thread, resume) == SLOT_RESUME && offsetof(struct thread, self) == SLOT_SELF &&
                  offsetof(struct thread, stack) == SLOT_STACK && offsetof(struct thread, base) == SLOT_BASE &&
                  offsetof(struct thread, spill) == SLOT_SPILL && offsetof(struct thread, fs_base) == SLOT_FS &&
                  offsetof(struct thread, pending) == SLOT_PENDING && offsetof(struct thread, exit) == SLOT_EXIT &&
                  offsetof(struct thread, vectors) == SLOT_VECTORS,
              "slots.h must match struct thread");

enum { STACKS_OFFSET = 64 << 10 };

static struct lock free_lock;
static struct thread *free_threads;
static bool has_fs_instructions;
static uint64_t own_fs[16];

void threads_lock(void)
{
    lock_take(&free_lock);
}

void threads_unlock(void)
{
    lock_release(&free_lock);
}

static struct thread *take_free_area(void)
{
    threads_lock();
    struct thread **link = &free_threads;
    while (*link && !__atomic_load_n(&(*link)->reusable, __ATOMIC_ACQUIRE))
        link = &(*link)->next_free;
    struct thread *thread = *link;
    if (thread)
        *link = thread->next_free;
    threads_unlock();
    return thread;
}

struct thread *thread_new(void)
{
    struct thread *thread = take_free_area();
    if (!thread) {
        void *area = memory_reserve(THREAD_AREA_BYTES + THREAD_PROBES_OFFSET, PROT_READ | PROT_WRITE);
        thread = (struct thread *)ALIGN_UP(area, THREAD_PROBES_OFFSET);
    }
    *thread = (struct thread){
        .self = thread,
        .stack = (uint64_t)thread + STACKS_OFFSET + THREAD_STACK_BYTES,
        .alternate_stack.ss_flags = SS_DISABLE,
    };
    return thread;
}

stack_t thread_signal_stack(const struct thread *thread)
{
    return (stack_t){.ss_sp = (void *)thread->stack, .ss_size = THREAD_STACK_BYTES};
}

void thread_adopt(struct thread *thread)
{
    stack_t stack = thread_signal_stack(thread);
    SYS(SYS_arch_prctl, ARCH_SET_GS, thread);
    SYS(SYS_sigaltstack, &stack);
    thread->pid = (uint32_t)SYS(SYS_getpid);
    thread->tid = (uint32_t)SYS(SYS_gettid);
}

void thread_release(struct thread *thread)
{
    free(thread->exec_memory);
    memory_clear((char *)thread + THREAD_PROBES_OFFSET, THREAD_AREA_BYTES - THREAD_PROBES_OFFSET);
    threads_lock();
    thread->next_free = free_threads;
    free_threads = thread;
    threads_unlock();
}

void thread_init_fs(bool has_instructions)
{
    has_fs_instructions = has_instructions;
}

static void write_fs(uint64_t base)
{
    if (has_fs_instructions)
        __asm__ volatile("wrfsbase %0" : : "r"(base) : "memory");
    else
        SYS(SYS_arch_prctl, ARCH_SET_FS, base);
}

uint64_t thread_read_fs(void)
{
    uint64_t base = 0;
    SYS(SYS_arch_prctl, ARCH_GET_FS, &base);
    return base;
}

void thread_borrow_fs(void)
{
    write_fs((uint64_t)own_fs);
}

void thread_return_fs(const struct thread *thread)
{
    write_fs(thread->fs_base);
}
