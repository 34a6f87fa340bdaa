#include "cpu/translate/signals.h"

#include "cpu/translate/probes.h"
#include "cpu/translate/syscalls.h"

constexpr uint64_t KERNEL_SA_RESTORER = 0x04000000;
#define KERNEL_SS_AUTODISARM INT32_MIN
#define UNBLOCKABLE (SIGNAL_BIT(SIGKILL) | SIGNAL_BIT(SIGSTOP))
#define BEQUEST_SEGV_BLOCKED SIGNAL_BIT(SIGKILL) /* which cannot be ignored */
#define DEFAULT_IGNORES (SIGNAL_BIT(SIGCHLD) | SIGNAL_BIT(SIGURG) | SIGNAL_BIT(SIGWINCH) | SIGNAL_BIT(SIGCONT))
#define DEFAULT_STOPS (SIGNAL_BIT(SIGTSTP) | SIGNAL_BIT(SIGTTIN) | SIGNAL_BIT(SIGTTOU))

enum { HANDLER_DEFAULT = 0, HANDLER_IGNORE = 1, RED_ZONE_BYTES = 128, KERNEL_MIN_STACK_BYTES = 2048 };

struct signal_frame {
    uint64_t return_address;
    struct signal_context context;
    siginfo_t info;
};

static long set_real_action(int signal, const struct signal_action *action, struct signal_action *before)
{
    return SYS(SYS_rt_sigaction, signal, action, before, sizeof(uint64_t));
}

/* Signals that end the process are caught too, so that its records can be written first. */
static struct signal_action real_action(int signal, const struct signal_action *wanted)
{
    uint64_t flags = wanted->flags & (SA_RESTART | SA_NOCLDSTOP | SA_NOCLDWAIT);
    bool harmless = wanted->handler == HANDLER_IGNORE ||
                    (wanted->handler == HANDLER_DEFAULT && SIGNAL_BIT(signal) & (DEFAULT_IGNORES | DEFAULT_STOPS));
    if (harmless && !(SIGNAL_BIT(signal) & OWN_SIGNALS))
        return (struct signal_action){.handler = wanted->handler, .flags = flags};
    return (struct signal_action){
        .handler = (uint64_t)engine_handler,
        .flags = flags | (harmless ? SA_RESTART : 0) | SA_SIGINFO | SA_ONSTACK | SA_NODEFER | KERNEL_SA_RESTORER,
        .restorer = (uint64_t)engine_restorer,
        .mask = ~OWN_SIGNALS,
    };
}

static void set_action(struct thread *thread, int signal, struct signal_action wanted)
{
    struct signal_action real = real_action(signal, &wanted);
    thread->actions[signal] = wanted;
    set_real_action(signal, &real, NULL);
}

void signals_clear_handlers(struct thread *thread)
{
    for (int signal = 1; signal < SIGNAL_COUNT; signal++) {
        bool ignored = thread->actions[signal].handler == HANDLER_IGNORE;
        set_action(thread, signal, (struct signal_action){.handler = ignored ? HANDLER_IGNORE : HANDLER_DEFAULT});
    }
}

/* The bits of the signals that are ignored, and BEQUEST_SEGV_BLOCKED. */
uint64_t signals_bequest(const struct thread *thread)
{
    uint64_t bequest = thread->segv_blocked ? BEQUEST_SEGV_BLOCKED : 0;
    for (int signal = 1; thread->actions && signal < SIGNAL_COUNT; signal++)
        if (thread->actions[signal].handler == HANDLER_IGNORE)
            bequest |= SIGNAL_BIT(signal) & OWN_SIGNALS;
    return bequest;
}

void signals_inherit(uint64_t bequest)
{
    uint64_t segv = SIGNAL_BIT(SIGSEGV);
    if (bequest & BEQUEST_SEGV_BLOCKED)
        SYS(SYS_rt_sigprocmask, SIG_BLOCK, &segv, NULL, sizeof segv);
    for (int signal = 1; signal < SIGNAL_COUNT; signal++)
        if (bequest & OWN_SIGNALS & SIGNAL_BIT(signal))
            set_real_action(signal, &(struct signal_action){.handler = HANDLER_IGNORE}, NULL);
}

void signals_init(struct thread *thread)
{
    static struct signal_action actions[SIGNAL_COUNT];
    thread->actions = actions;
    for (int signal = 1; signal < SIGNAL_COUNT; signal++)
        set_real_action(signal, NULL, &thread->actions[signal]);
    signals_clear_handlers(thread);
    uint64_t segv = SIGNAL_BIT(SIGSEGV), before = 0;
    SYS(SYS_rt_sigprocmask, SIG_UNBLOCK, &segv, &before, sizeof segv);
    thread->segv_blocked = before & segv;
}

void signals_set_mask(uint64_t mask)
{
    SYS(SYS_rt_sigprocmask, SIG_SETMASK, &mask, NULL, sizeof mask);
}

bool signals_block(struct thread *thread, uint64_t *before)
{
    uint64_t all = ~(SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGBUS));
    SYS(SYS_rt_sigprocmask, SIG_SETMASK, &all, before, sizeof all);
    if (!thread->pending)
        return true;
    signals_set_mask(~OWN_SIGNALS);
    return false;
}

/* Notes the program's view of SIGSEGV and returns the real mask. */
static uint64_t adopt_mask(struct thread *thread, uint64_t mask)
{
    thread->segv_blocked = mask & SIGNAL_BIT(SIGSEGV);
    return mask & ~SIGNAL_BIT(SIGSEGV);
}

static void send_again(const struct thread *thread, int signal)
{
    SYS(SYS_tgkill, thread->pid, thread->tid, signal);
}

void signals_release_held(struct thread *thread)
{
    uint64_t ready = thread->held & ~(thread->segv_blocked ? SIGNAL_BIT(SIGSEGV) : 0);
    if (ready && !thread->pending) {
        thread->held &= ~(ready & -ready);
        send_again(thread, __builtin_ctzll(ready) + 1);
    }
}

long signals_sigaction(struct thread *thread, const uint64_t *arguments)
{
    int signal = (int)arguments[0];
    struct signal_action wanted;
    if (arguments[3] != sizeof wanted.mask || signal < 1 || signal >= SIGNAL_COUNT ||
        (arguments[1] && SIGNAL_BIT(signal) & UNBLOCKABLE))
        return -EINVAL;
    if (arguments[1] && !guest_read(&wanted, arguments[1], sizeof wanted))
        return -EFAULT;
    if (thread->pending)
        return SYSCALL_NOT_MADE;

    /* The lock that a fork takes keeps the table and the kernel in step. */
    threads_lock();
    struct signal_action before = thread->actions[signal];
    if (arguments[1]) {
        wanted.mask &= ~UNBLOCKABLE;
        set_action(thread, signal, wanted);
    }
    threads_unlock();
    return arguments[2] && !guest_write(arguments[2], &before, sizeof before) ? -EFAULT : 0;
}

long signals_sigprocmask(struct thread *thread, const uint64_t *arguments)
{
    int how = (int)arguments[0];
    uint64_t set = 0, before = 0;
    if (arguments[1] && !guest_read(&set, arguments[1], sizeof set))
        return -EFAULT;
    uint64_t real = set & ~SIGNAL_BIT(SIGSEGV);
    long result = guarded_syscall(SYS_rt_sigprocmask, how, arguments[1] ? (long)&real : 0, (long)&before,
                                  (long)arguments[3], 0, 0);
    if (sys_failed(result))
        return result;

    before |= thread->segv_blocked ? SIGNAL_BIT(SIGSEGV) : 0;
    if (arguments[1])
        adopt_mask(thread, how == SIG_BLOCK ? before | set : how == SIG_UNBLOCK ? before & ~set : set);
    return arguments[2] && !guest_write(arguments[2], &before, sizeof before) ? -EFAULT : 0;
}

static bool on_alternate_stack(const struct thread *thread, uint64_t sp)
{
    const stack_t *stack = &thread->alternate_stack;
    return !(stack->ss_flags & KERNEL_SS_AUTODISARM) && sp - (uint64_t)stack->ss_sp - 1 < stack->ss_size;
}

static long set_alternate_stack(struct thread *thread, stack_t stack)
{
    int mode = stack.ss_flags & ~KERNEL_SS_AUTODISARM;
    if (on_alternate_stack(thread, thread->registers[RSP]))
        return -EPERM;
    if (mode != 0 && mode != SS_DISABLE && mode != SS_ONSTACK)
        return -EINVAL;
    if (mode == SS_DISABLE)
        stack = (stack_t){.ss_flags = stack.ss_flags};
    else if (stack.ss_size < KERNEL_MIN_STACK_BYTES)
        return -ENOMEM;
    thread->alternate_stack = stack;
    return 0;
}

long signals_sigaltstack(struct thread *thread, const uint64_t *arguments)
{
    stack_t wanted, before = thread->alternate_stack;
    int mode = !before.ss_size ? SS_DISABLE : on_alternate_stack(thread, thread->registers[RSP]) ? SS_ONSTACK : 0;
    before.ss_flags = (before.ss_flags & KERNEL_SS_AUTODISARM) | mode;
    if (arguments[0]) {
        long result = guest_read(&wanted, arguments[0], sizeof wanted) ? set_alternate_stack(thread, wanted) : -EFAULT;
        if (result)
            return result;
    }
    return arguments[1] && !guest_write(arguments[1], &before, sizeof before) ? -EFAULT : 0;
}

[[noreturn]] static void die_of(struct thread *thread, int signal)
{
    if (!thread->borrowed)
        probes_end(thread);
    set_real_action(signal, &(struct signal_action){.handler = HANDLER_DEFAULT}, NULL);
    send_again(thread, signal);
    signals_set_mask(~SIGNAL_BIT(signal));
    /* Only the first process of a PID namespace survives that. */
    for (;;)
        SYS(SYS_exit_group, 128 + signal);
}

/* Makes a context go on in the dispatcher, with the thread's slots as the program's state. */
static void aim_at_dispatcher(const struct thread *thread, struct signal_context *context, uint64_t mask)
{
    greg_t *registers = context->machine.gregs;
    registers[REG_RIP] = (greg_t)engine_enter;
    registers[REG_RSP] = (greg_t)thread->stack;
    registers[REG_EFL] = 0;
    context->stack = thread_signal_stack(thread);
    context->mask = mask;
}

long signals_sigreturn(struct thread *thread)
{
    enum { RESTORED_FLAGS = ARITHMETIC_FLAGS | FLAG_TRAP | FLAG_DIRECTION | FLAG_ALIGNMENT_CHECK };
    uint64_t mask;
    if (!signals_block(thread, &mask))
        return SYSCALL_NOT_MADE;
    struct signal_context context;
    if (!guest_read(&context, thread->registers[RSP], sizeof context))
        die_of(thread, SIGSEGV);

    const greg_t *saved = context.machine.gregs;
    for (int reg = 0; reg < REGISTER_COUNT; reg++)
        thread->registers[reg] = (uint64_t)saved[context_registers[reg]];
    thread->pc = (uint64_t)saved[REG_RIP];
    thread->flags = (thread->flags & ~(uint64_t)RESTORED_FLAGS) | ((uint64_t)saved[REG_EFL] & RESTORED_FLAGS);
    set_alternate_stack(thread, context.stack);
    probes_after_syscall(thread, SYS_rt_sigreturn, 0);

    /* The kernel restores the vector registers, straight from the program's frame, and the mask. */
    aim_at_dispatcher(thread, &context, adopt_mask(thread, context.mask));
    engine_sigreturn(&context);
}

void signals_raise_fetch_fault(struct thread *thread, uint64_t address, bool mapped)
{
    uint64_t mask;
    /* If another signal is first, this fault comes again after it. */
    if (!signals_block(thread, &mask))
        return;
    bool canonical = (uint64_t)((int64_t)address >> USER_ADDRESS_BITS) + 1 <= 1;
    thread->pending_info = (siginfo_t){.si_signo = SIGSEGV, .si_code = SI_KERNEL};
    if (canonical) {
        thread->pending_info.si_code = mapped ? SEGV_ACCERR : SEGV_MAPERR;
        thread->pending_info.si_addr = (void *)address;
    }
    thread->pending = SIGSEGV;
    thread->pending_mask = mask;
    thread->pending_is_fault = true;
    signals_set_mask(~OWN_SIGNALS);
}

static size_t vector_state_size(const struct signal_context *context)
{
    enum { LEGACY_BYTES = 512, SOFTWARE_BYTES_OFFSET = 464 };
    const struct _fpx_sw_bytes *software = (const void *)((char *)context->machine.fpregs + SOFTWARE_BYTES_OFFSET);
    return software->magic1 == FP_XSTATE_MAGIC1 ? software->extended_size : LEGACY_BYTES;
}

/* Writes the frame for the program's handler. Returns its address, or 0 if the stack has no room. */
static uint64_t push_frame(struct thread *thread, const struct signal_context *real, const struct signal_action *action,
                           uint64_t mask)
{
    const stack_t *alternate = &thread->alternate_stack;
    uint64_t sp = thread->registers[RSP] - RED_ZONE_BYTES;
    bool nested = on_alternate_stack(thread, thread->registers[RSP]);
    bool switches = action->flags & SA_ONSTACK && alternate->ss_size && !on_alternate_stack(thread, sp);
    if (switches)
        sp = (uint64_t)alternate->ss_sp + alternate->ss_size;
    size_t vector_size = vector_state_size(real);
    uint64_t vectors = ALIGN_DOWN(sp - vector_size, 64);
    uint64_t address = ALIGN_DOWN(vectors - sizeof(struct signal_frame), 16) - sizeof(uint64_t);
    if ((nested || switches) && address <= (uint64_t)alternate->ss_sp)
        return 0;

    struct signal_frame frame = {.return_address = action->restorer, .context = *real, .info = thread->pending_info};
    greg_t *saved = frame.context.machine.gregs;
    for (int reg = 0; reg < REGISTER_COUNT; reg++)
        saved[context_registers[reg]] = (greg_t)thread->registers[reg];
    saved[REG_RIP] = (greg_t)thread->pc;
    saved[REG_EFL] = (greg_t)thread->flags;
    saved[REG_OLDMASK] = (greg_t)mask;
    frame.context.machine.fpregs = (fpregset_t)vectors;
    frame.context.stack = *alternate;
    frame.context.mask = mask;
    bool written =
        guest_write(vectors, real->machine.fpregs, vector_size) && guest_write(address, &frame, sizeof frame);
    return written ? address : 0;
}

static void enter_handler(struct thread *thread, int signal, uint64_t frame)
{
    struct signal_action *action = &thread->actions[signal];
    thread->registers[RSP] = frame;
    thread->registers[RDI] = (uint64_t)signal;
    thread->registers[RSI] = frame + offsetof(struct signal_frame, info);
    thread->registers[RDX] = frame + offsetof(struct signal_frame, context);
    thread->registers[RAX] = 0;
    thread->flags &= ~(uint64_t)(FLAG_DIRECTION | FLAG_TRAP | FLAG_RESUME);
    if (thread->alternate_stack.ss_flags & KERNEL_SS_AUTODISARM)
        thread->alternate_stack = (stack_t){.ss_flags = SS_DISABLE};
    if (action->flags & SA_RESETHAND)
        set_action(thread, signal,
                   (struct signal_action){HANDLER_DEFAULT, action->flags, action->restorer, action->mask});
}

void signals_deliver(struct thread *thread, struct signal_context *context)
{
    int signal = (int)thread->pending;
    struct signal_action action = thread->actions[signal];
    uint64_t mask = thread->pending_mask | (thread->segv_blocked ? SIGNAL_BIT(SIGSEGV) : 0);
    uint64_t mask_in_force = mask;
    if (thread->wait_mask)
        guest_read(&mask_in_force, thread->wait_mask, sizeof mask_in_force);
    thread->wait_mask = 0;

    bool handled = action.handler > HANDLER_IGNORE;
    if (thread->pending_is_fault
            ? !handled || mask & SIGNAL_BIT(signal)
            : action.handler == HANDLER_DEFAULT && !(SIGNAL_BIT(signal) & (DEFAULT_IGNORES | DEFAULT_STOPS)))
        die_of(thread, signal);
    if (!handled) {
        /* Another thread has changed the disposition since the signal came. */
        if (action.handler == HANDLER_DEFAULT && SIGNAL_BIT(signal) & DEFAULT_STOPS)
            send_again(thread, signal);
        thread->pending = 0;
        aim_at_dispatcher(thread, context, thread->pending_mask);
        return;
    }

    uint64_t frame = push_frame(thread, context, &action, mask);
    if (!frame) {
        if (signal == SIGSEGV)
            die_of(thread, SIGSEGV);
        thread->pending = SIGSEGV;
        thread->pending_is_fault = true;
        thread->pending_info = (siginfo_t){.si_signo = SIGSEGV, .si_code = SI_KERNEL};
        aim_at_dispatcher(thread, context, ~OWN_SIGNALS);
        return;
    }
    enter_handler(thread, signal, frame);
    thread->pc = action.handler;
    thread->pending = 0;
    mask_in_force |= action.mask | (action.flags & SA_NODEFER ? 0 : SIGNAL_BIT(signal));
    aim_at_dispatcher(thread, context, adopt_mask(thread, mask_in_force));
    context->machine.fpregs = NULL; /* a handler starts with clean vector registers */
}
