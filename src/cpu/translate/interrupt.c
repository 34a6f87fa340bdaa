/* The translator's signal handler: works out where the thread is, and brings it to a safe point. See signals.h. */
#include "cpu/translate/cache.h"
#include "cpu/translate/probes.h"
#include "cpu/translate/signals.h"

const uint8_t context_registers[REGISTER_COUNT] = {
    REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP, REG_RSI, REG_RDI,
    REG_R8,  REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15,
};

enum { BEFORE_FIRST = -1 };

/* A place in the cache. */
struct place {
    uint32_t block;
    int instruction; /* the last one whose safe point is not ahead */
    bool is_safe;
};

static uint64_t code_address(const struct signal_context *context)
{
    return (uint64_t)context->machine.gregs[REG_RIP];
}

static bool is_between(uint64_t code, const char *start, const char *end)
{
    return code >= (uint64_t)start && code < (uint64_t)end;
}

static struct place locate(uint64_t code)
{
    struct place place = {.block = cache_block_at(code), .instruction = BEFORE_FIRST};
    if (place.block == NO_BLOCK)
        return place;
    const struct safe_point *points = cache.blocks[place.block].safe_points;
    uint64_t offset = code - cache_entry(place.block);
    while (place.instruction + 1 < cache.descriptions[place.block].instruction_count &&
           points[place.instruction + 1].offset <= offset)
        place.is_safe = points[++place.instruction].offset == offset;
    return place;
}

/* Moves the program's state at a safe point from the context into the thread's slots. */
static void leave_block(struct thread *thread, const struct signal_context *context, struct place place)
{
    const struct stream_block *block = &cache.descriptions[place.block];
    for (int reg = 0; reg < REGISTER_COUNT; reg++)
        if (!(1U << reg & STOLEN_REGISTERS))
            thread->registers[reg] = (uint64_t)context->machine.gregs[context_registers[reg]];
    int spilled = (int)cache.blocks[place.block].safe_points[place.instruction].spilled;
    if (spilled != NO_REG)
        thread->registers[spilled] = thread->spill;
    thread->flags = (uint64_t)context->machine.gregs[REG_EFL] & ~(uint64_t)FLAG_TRAP;
    thread->pc = block->address;
    for (int i = 0; i < place.instruction; i++)
        thread->pc += block->instructions[i].length;
    thread->stepping = false;
    probes_interrupted(thread, place.block, (unsigned)place.instruction);
}

/* Delivers the pending signal if the thread is at a safe point, and otherwise sees to it that it comes to one. */
static void advance(struct thread *thread, struct signal_context *context)
{
    greg_t *registers = context->machine.gregs;
    uint64_t code = code_address(context);
    thread->stepping = cache_contains(code);
    if (thread->stepping) {
        struct place place = locate(code);
        registers[REG_EFL] |= FLAG_TRAP;
        if (place.is_safe) {
            leave_block(thread, context, place);
            signals_deliver(thread, context);
        }
        return;
    }
    registers[REG_EFL] &= ~FLAG_TRAP;
    if (is_between(code, engine_resume, engine_resume_end) || code == (uint64_t)engine_trapped)
        signals_deliver(thread, context);
    else if (is_between(code, guarded_check, guarded_done))
        registers[REG_RIP] = (greg_t)guarded_cancel;
}

static void make_pending(struct thread *thread, const siginfo_t *info, struct signal_context *context, bool is_fault)
{
    thread->pending = (uint32_t)info->si_signo;
    thread->pending_info = *info;
    thread->pending_is_fault = is_fault;
    thread->pending_mask = context->mask;
    context->mask = ~OWN_SIGNALS;
}

static void program_faulted(struct thread *thread, const siginfo_t *info, struct signal_context *context,
                            struct place place)
{
    leave_block(thread, context, place);
    /* A signal that was on its way to a safe point goes first; the instruction faults again after it. */
    if (!thread->pending) {
        make_pending(thread, info, context, true);
        if (info->si_signo == SIGILL || info->si_signo == SIGFPE)
            thread->pending_info.si_addr = (void *)thread->pc;
        if (info->si_signo == SIGILL && cache.blocks[place.block].undecodable &&
            place.instruction + 1 == cache.descriptions[place.block].instruction_count)
            probes_note("the program got SIGILL for an instruction that Zydis does not know", NULL);
    }
    signals_deliver(thread, context);
}

static void handle_fault(struct thread *thread, const siginfo_t *info, struct signal_context *context)
{
    greg_t *registers = context->machine.gregs;
    uint64_t code = code_address(context);
    if (code == (uint64_t)guest_copy_move) {
        registers[REG_RIP] = (greg_t)guest_copy_done;
        return;
    }
    if (info->si_signo == SIGSEGV && probes_fault((uint64_t)info->si_addr))
        return;
    struct place place = cache_contains(code) ? locate(code) : (struct place){.block = NO_BLOCK};
    if (place.block == NO_BLOCK) {
        char buffer[64];
        struct text where = TEXT_IN(buffer);
        text_add(&where, "at offset 0x");
        text_add_number(&where, code - (uint64_t)engine_exit, 16);
        engine_fail("the translator crashed, perhaps because the program wrote over its memory", buffer);
    }

    const struct stream_block *block = &cache.descriptions[place.block];
    if (place.is_safe || place.instruction + 1 == block->instruction_count)
        program_faulted(thread, info, context, place);
    else if ((uint64_t)info->si_addr - block->address < block->bytes)
        engine_fail("the program unmapped code while another thread was running it", NULL);
    else
        registers[context_registers[SCRATCH]] = (greg_t)probes_harmless_scratch();
}

void interrupt_handle(int signal, siginfo_t *info, void *context)
{
    struct thread *thread = thread_current();
    bool from_kernel = info->si_code > 0;
    bool is_step = signal == SIGTRAP && info->si_code == TRAP_TRACE;
    if (from_kernel && (signal == SIGSEGV || signal == SIGBUS || signal == SIGILL || signal == SIGFPE)) {
        handle_fault(thread, info, context);
    } else if (is_step && !thread->stepping) {
        engine_fail("the program single-steps itself, which cannot be followed", NULL);
    } else if (is_step || (signal == SIGTRAP && from_kernel && code_address(context) == (uint64_t)engine_trapped)) {
        advance(thread, context);
    } else if (thread->pending || (signal == SIGSEGV && thread->segv_blocked)) {
        thread->held |= SIGNAL_BIT(signal);
    } else {
        make_pending(thread, info, context, signal == SIGTRAP && from_kernel);
        advance(thread, context);
    }
}
