#include "sim/model/pipeline.h"

/* Cycles, typical of Intel's and AMD's cores since 2015. A copy between registers is free, as renaming removes it. */
static const uint8_t LATENCIES[STREAM_OP_COUNT] = {
    [STREAM_OP_INTEGER] = 1,       [STREAM_OP_MULTIPLY] = 3,  [STREAM_OP_DIVIDE] = 16,
    [STREAM_OP_VECTOR] = 1,        [STREAM_OP_FLOAT_ADD] = 3, [STREAM_OP_FLOAT_MULTIPLY] = 4,
    [STREAM_OP_FLOAT_DIVIDE] = 14, [STREAM_OP_BRANCH] = 1,    [STREAM_OP_JUMP_INDIRECT] = 1,
    [STREAM_OP_CALL_INDIRECT] = 1, [STREAM_OP_STRING] = 10,   [STREAM_OP_FENCE] = 30,
    [STREAM_OP_PAUSE] = 60,        [STREAM_OP_SYSCALL] = 100,
};

enum { ATOMIC_CYCLES = 12, MAX_OPERANDS = 6 };

constexpr uint64_t FLAGS = UINT64_C(1) << STREAM_REG_FLAGS;
#define EVERY_REGISTER ((UINT64_C(1) << STREAM_REG_COUNT) - 1)

struct pipeline {
    struct assembler *code;
    const struct stubs *stubs;
    const struct sim_core_config *config;
    const struct stream_block *block;
    unsigned access; /* the next to compile */
};

static struct x86_operand register_time(unsigned number)
{
    return x86_at(REG_CORE, offsetof(struct core, registers) + number * sizeof(uint64_t));
}

/* `name` becomes the time when the instruction is dispatched and these registers are ready. */
static void emit_wait(struct assembler *code, enum x86_register name, uint64_t registers)
{
    x86_emit(code, X86_LOAD, name, x86_in(REG_DISPATCH));
    registers &= EVERY_REGISTER;
    for (unsigned i = 0; registers && i < MAX_OPERANDS; i++, registers &= registers - 1)
        stubs_emit_max(code, name, register_time(__builtin_ctzll(registers)));
}

static void emit_address(const struct pipeline *pipeline, unsigned index)
{
    x86_emit(pipeline->code, X86_LOAD, X86_RDX, x86_at(REG_STREAM, (1 + index) * sizeof(uint64_t)));
}

static void emit_access(const struct pipeline *pipeline, unsigned index)
{
    struct stream_access access = pipeline->block->accesses[index];
    emit_wait(pipeline->code, REG_ISSUE, pipeline->block->dependences[access.instruction].addresses);
    if (pipeline->config->in_order)
        x86_emit(pipeline->code, X86_LOAD, REG_DISPATCH, x86_in(REG_ISSUE));
    if (access.kind & STREAM_ATOMIC)
        stubs_emit_max(pipeline->code, REG_ISSUE, x86_in(REG_RETIRE));
    emit_address(pipeline, index);
    x86_constant(pipeline->code, X86_RSI, block_pack(access));
    unsigned kind = block_kind(access);
    x86_call(pipeline->code, pipeline->stubs->timed_access[kind]);
    stubs_emit_max(pipeline->code, kind & STREAM_READ ? REG_READY : REG_RETIRE, x86_in(REG_ISSUE));
}

/* The registers that a later instruction of the block overwrites before any reads them. */
static uint64_t dead_after(const struct stream_block *block, unsigned instruction)
{
    uint64_t dead = 0, read = 0;
    for (const struct stream_dependences *later = block->dependences + instruction + 1;
         later < block->dependences + block->instruction_count; later++) {
        read |= later->reads | later->addresses;
        dead |= later->writes & ~read;
    }
    return dead;
}

static void emit_operation(struct pipeline *pipeline, unsigned instruction)
{
    struct assembler *code = pipeline->code;
    const struct stream_block *block = pipeline->block;
    struct stream_dependences registers = block->dependences[instruction];
    unsigned kind = block->instructions[instruction].operation;
    unsigned cycles = kind < STREAM_OP_COUNT ? LATENCIES[kind] : 1;
    unsigned first = pipeline->access, loads_end = first;
    for (; pipeline->access < block->access_count && block->accesses[pipeline->access].instruction == instruction;
         pipeline->access++) {
        loads_end = block->accesses[pipeline->access].kind & STREAM_READ ? pipeline->access + 1 : loads_end;
        cycles = block->accesses[pipeline->access].kind & STREAM_ATOMIC ? ATOMIC_CYCLES : cycles;
    }

    bool computes_address = first == pipeline->access && kind != STREAM_OP_NOP;
    emit_wait(code, REG_READY, registers.reads | (computes_address ? registers.addresses : 0));
    if (pipeline->config->in_order)
        x86_emit(code, X86_LOAD, REG_DISPATCH, x86_in(REG_READY));
    for (unsigned i = first; i < loads_end; i++)
        emit_access(pipeline, i);
    stubs_emit_delay(code, REG_READY, (pipeline->config->one_ipc ? 1 : cycles) * pipeline->config->cycle_fs);
    if (loads_end > first && block->accesses[loads_end - 1].kind & STREAM_WRITE) {
        emit_address(pipeline, loads_end - 1);
        x86_call(code, pipeline->stubs->note_store);
    }
    for (unsigned i = loads_end; i < pipeline->access; i++)
        emit_access(pipeline, i);

    uint64_t results = registers.writes & ~dead_after(block, instruction) & EVERY_REGISTER;
    for (; results; results &= results - 1)
        x86_emit(code, X86_STORE, REG_READY, register_time(__builtin_ctzll(results)));
    stubs_emit_max(code, REG_RETIRE, x86_in(REG_READY));
}

/* A comparison and the branch after it are one operation. */
static bool ends_with_fused_pair(const struct stream_block *block)
{
    unsigned last = block->instruction_count - 1U;
    return block->instruction_count > 1 && block->instructions[last].operation == STREAM_OP_BRANCH &&
           block->instructions[last - 1].operation == STREAM_OP_INTEGER && block->dependences[last].reads == FLAGS &&
           block->dependences[last - 1].writes & FLAGS;
}

void pipeline_emit(struct assembler *code, const struct stubs *stubs, const struct sim_core_config *config,
                   const struct stream_block *block)
{
    struct pipeline pipeline = {code, stubs, config, block};
    unsigned count = block->instruction_count - (!config->one_ipc && ends_with_fused_pair(block));
    for (unsigned i = 0; i < count; i++) {
        stubs_emit_delay(code, REG_DISPATCH, config->cycle_fs / config->dispatch_width);
        stubs_emit_max(code, REG_DISPATCH, x86_at(REG_WINDOW, i * sizeof(uint64_t)));
        emit_operation(&pipeline, i);
        x86_emit(code, X86_STORE, REG_RETIRE, x86_at(REG_WINDOW, (i + config->window) * sizeof(uint64_t)));
    }
    x86_compute(code, X86_PLUS, x86_in(REG_WINDOW), (int32_t)(count * sizeof(uint64_t)));
}
