#include "sim/model/stubs.h"

#define SLOT_FIELD(cache, field) x86_indexed(cache, X86_RAX, 0, offsetof(struct cache_slot, field))

enum { HINT_SCALE = 2, HARMLESS_TO_READS = LINE_CLEAN | LINE_SHARED };

static const enum x86_register CALLEE_SAVED[] = {X86_RBX, X86_RBP, X86_R12, X86_R13, X86_R14, X86_R15};

void stubs_emit_max(struct assembler *code, enum x86_register name, struct x86_operand operand)
{
    x86_emit(code, X86_COMPARE, name, operand);
    x86_emit(code, X86_LOAD_IF_BELOW, name, operand);
}

void stubs_emit_delay(struct assembler *code, enum x86_register name, uint64_t time_fs)
{
    if (time_fs > INT32_MAX) {
        x86_constant(code, X86_RCX, time_fs);
        x86_emit(code, X86_ADD, name, x86_in(X86_RCX));
    } else if (time_fs) {
        x86_compute(code, X86_PLUS, x86_in(name), (int32_t)time_fs);
    }
}

/* From an address, a unit further on, to the tag of its unit: a line or a page. */
static void emit_tag(struct assembler *code, enum x86_register name, unsigned shift)
{
    x86_shift(code, name, LINE_FLAG_BITS - (int)shift);
    x86_compute(code, X86_AND, x86_in(name), -(1 << LINE_FLAG_BITS));
}

/* The hint comes from the first byte and the tag from the last, so the comparison also fails if the access straddles.
 */
uint8_t *stubs_emit_probe(struct assembler *code, const struct target *target, bool writes)
{
    x86_emit(code, X86_LOAD32, X86_RAX, x86_in(X86_RDX));
    x86_shift(code, X86_RAX, -(int)target->line_shift);
    x86_mask_eax(code, CACHE_HINTS - 1);
    x86_emit(code, X86_LOAD32, X86_RAX,
             x86_indexed(REG_DATA_CACHE, X86_RAX, HINT_SCALE, offsetof(struct cache, hints)));
    emit_tag(code, X86_RCX, target->line_shift);
    x86_emit(code, writes ? X86_COMPARE : X86_XOR, X86_RCX, SLOT_FIELD(REG_DATA_CACHE, tag));
    if (writes)
        return x86_jump(code, X86_UNEQUAL, NULL);
    x86_compute(code, X86_VERSUS, x86_in(X86_RCX), HARMLESS_TO_READS + 1);
    return x86_jump(code, X86_NOT_BELOW, NULL);
}

void stubs_emit_stamp(struct assembler *code, enum x86_register cache)
{
    x86_increment(code, x86_in(REG_CLOCK));
    x86_emit(code, X86_STORE, REG_CLOCK, SLOT_FIELD(cache, stamp));
}

/* Moves what C code may read, change or destroy between the registers and the core. Uses RCX. */
static void emit_transfer(struct assembler *code, const struct target *target, bool saves)
{
    enum x86_opcode move = saves ? X86_STORE : X86_LOAD;
    if (target->timed) {
        x86_emit(code, move, REG_DISPATCH, CORE_FIELD(dispatch_fs));
        x86_emit(code, move, REG_RETIRE, CORE_FIELD(retire_fs));
        x86_emit(code, move, REG_READY, CORE_FIELD(last_done_fs));
        x86_emit(code, move, REG_WINDOW, CORE_FIELD(oldest));
    } else if (!saves) {
        x86_emit(code, X86_LOAD, REG_ENTRIES, CORE_FIELD(entries));
    }
    x86_emit(code, X86_LOAD, X86_RCX, CORE_FIELD(clock));
    x86_emit(code, move, REG_CLOCK, x86_at(X86_RCX, 0));
    x86_emit(code, saves ? X86_VECTOR_STORE : X86_VECTOR_LOAD, SIM_READ, CORE_FIELD(tally[SIM_READ]));
    x86_emit(code, saves ? X86_VECTOR_STORE : X86_VECTOR_LOAD, SIM_WRITE, CORE_FIELD(tally[SIM_WRITE]));
    if (!saves)
        x86_emit(code, X86_LOAD, REG_CODE_CACHE, CORE_FIELD(code));
}

/* Six pushes leave a block's stack one word off alignment, so it is aligned again inside a stub. */
static void emit_enter_and_leave(struct assembler *code, const struct target *target, struct stubs *stubs)
{
    enum { SAVED = sizeof CALLEE_SAVED / sizeof *CALLEE_SAVED };
    stubs->enter = code->next;
    for (int i = 0; i < SAVED; i++)
        x86_push(code, CALLEE_SAVED[i]);
    x86_emit(code, X86_LOAD, REG_CORE, x86_in(X86_RDI));
    x86_emit(code, X86_LOAD, REG_STREAM, CORE_FIELD(next));
    x86_emit(code, X86_LOAD, REG_INSTRUCTIONS, CORE_FIELD(instructions));
    x86_emit(code, X86_LOAD, REG_DATA_CACHE, CORE_FIELD(data));
    emit_transfer(code, target, false);
    x86_jump_through(code, x86_in(X86_RSI));

    stubs->not_compiled = code->next;
    x86_compute(code, X86_AND, CORE_FIELD(last_block), 0);
    stubs->leave = code->next;
    x86_emit(code, X86_STORE, REG_STREAM, CORE_FIELD(next));
    x86_emit(code, X86_STORE, REG_INSTRUCTIONS, CORE_FIELD(instructions));
    emit_transfer(code, target, true);
    for (int i = SAVED; i-- > 0;)
        x86_pop(code, CALLEE_SAVED[i]);
    x86_return(code);
}

static const uint8_t *emit_helper(struct assembler *code, const struct target *target, core_helper *helper)
{
    const uint8_t *start = code->next;
    emit_transfer(code, target, true);
    x86_emit(code, X86_STORE, REG_STREAM, CORE_FIELD(next));
    x86_emit(code, X86_LOAD, X86_RCX, x86_in(REG_ISSUE));
    x86_emit(code, X86_LOAD, X86_RDI, x86_in(REG_CORE));
    x86_constant(code, X86_RAX, (uintptr_t)helper);
    x86_call_register(code, X86_RAX);
    x86_emit(code, X86_LOAD, REG_ISSUE, x86_in(X86_RAX));
    emit_transfer(code, target, false);
    x86_return(code);
    return start;
}

/* A recent store's place in the core's table, from the address at RDX, into RAX. */
static void emit_store_index(struct assembler *code)
{
    x86_emit(code, X86_MULTIPLY32, X86_RAX, x86_in(X86_RDX));
    x86_immediate(code, SIM_HASH_FACTOR >> 32, 4);
    x86_shift(code, X86_RAX, CORE_STORE_BITS - 32);
}

#define STORE_FIELD(field) x86_indexed(REG_CORE, X86_RAX, STUB_WORD_SCALE, offsetof(struct core, field))

static void emit_note_store(struct assembler *code)
{
    emit_store_index(code);
    x86_emit(code, X86_STORE, X86_RDX, STORE_FIELD(store_addresses));
    x86_emit(code, X86_STORE, REG_READY, STORE_FIELD(store_ready_fs));
}

static void emit_wait_for_store(struct assembler *code)
{
    emit_store_index(code);
    x86_emit(code, X86_LOAD, X86_RCX, STORE_FIELD(store_ready_fs));
    x86_emit(code, X86_COMPARE, X86_RDX, STORE_FIELD(store_addresses));
    x86_emit(code, X86_LOAD_IF_UNEQUAL, X86_RCX, x86_in(REG_ISSUE));
    stubs_emit_max(code, REG_ISSUE, x86_in(X86_RCX));
}

/* The line at offset RAX remembers its page's slot in the TLB. Returns the jump that is taken if that has moved. */
static uint8_t *emit_translation(struct assembler *code)
{
    x86_emit(code, X86_LOAD32, X86_RCX, SLOT_FIELD(REG_DATA_CACHE, translation));
    x86_emit(code, X86_ADD, X86_RCX, CORE_FIELD(tlbs[SIM_DTLB]));
    x86_push(code, X86_RDX);
    x86_compute(code, X86_PLUS, x86_in(X86_RDX), 1 << SIM_PAGE_SHIFT);
    emit_tag(code, X86_RDX, SIM_PAGE_SHIFT);
    x86_emit(code, X86_COMPARE, X86_RDX, x86_at(X86_RCX, offsetof(struct cache_slot, tag)));
    x86_pop(code, X86_RDX);
    uint8_t *moved = x86_jump(code, X86_UNEQUAL, NULL);
    x86_emit(code, X86_STORE, REG_CLOCK, x86_at(X86_RCX, offsetof(struct cache_slot, stamp)));
    return moved;
}

static const uint8_t *emit_timed_access(struct assembler *code, const struct target *target, const struct stubs *stubs,
                                        unsigned kind)
{
    const uint8_t *start = code->next;
    const struct sim_cache_config *first = &target->config->caches[SIM_L1D];
    if (kind & STREAM_READ)
        emit_wait_for_store(code);
    else
        emit_note_store(code);
    x86_emit(code, X86_LOAD16, X86_RCX, x86_in(X86_RSI));
    x86_emit(code, X86_LEA, X86_RCX, x86_indexed(X86_RDX, X86_RCX, 0, 1U << target->line_shift));
    uint8_t *unsettled = stubs_emit_probe(code, target, kind & STREAM_WRITE);
    stubs_emit_stamp(code, REG_DATA_CACHE);
    uint8_t *moved = target->config->tlbs[SIM_DTLB].sets ? emit_translation(code) : unsettled;
    stubs_emit_delay(code, REG_ISSUE, kind & STREAM_READ ? first->read_fs : first->write_fs);
    if (kind & STREAM_READ)
        stubs_emit_max(code, REG_ISSUE, SLOT_FIELD(REG_DATA_CACHE, ready_fs));
    x86_return(code);

    x86_land(code, unsettled);
    x86_land(code, moved);
    x86_jump(code, X86_ALWAYS, stubs->access[kind]);
    return start;
}

struct stubs stubs_emit(struct assembler *code, const struct target *target)
{
    struct stubs stubs = {0};
    emit_enter_and_leave(code, target, &stubs);
    for (unsigned kind = STREAM_READ; kind < CORE_KINDS; kind++)
        stubs.access[kind] = emit_helper(code, target, core_access_helper(kind, target->timed));
    stubs.fetch = emit_helper(code, target, target->timed ? core_fetch : core_fetch_untimed);
    if (!target->timed)
        return stubs;
    stubs.branch = emit_helper(code, target, core_branch);
    for (unsigned kind = STREAM_READ; kind < CORE_KINDS; kind++)
        stubs.timed_access[kind] = emit_timed_access(code, target, &stubs, kind);
    stubs.note_store = code->next;
    emit_note_store(code);
    x86_return(code);
    return stubs;
}
