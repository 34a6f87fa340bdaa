#include "sim/model/block.h"

#include "sim/model/hierarchy.h"

/* Cycles, typical of Intel's and AMD's cores since 2015. A copy between registers is free, as renaming removes it. */
static const uint8_t LATENCIES[STREAM_OP_COUNT] = {
    [STREAM_OP_INTEGER] = 1,       [STREAM_OP_MULTIPLY] = 3,  [STREAM_OP_DIVIDE] = 16,
    [STREAM_OP_VECTOR] = 1,        [STREAM_OP_FLOAT_ADD] = 3, [STREAM_OP_FLOAT_MULTIPLY] = 4,
    [STREAM_OP_FLOAT_DIVIDE] = 14, [STREAM_OP_BRANCH] = 1,    [STREAM_OP_JUMP_INDIRECT] = 1,
    [STREAM_OP_CALL_INDIRECT] = 1, [STREAM_OP_STRING] = 10,   [STREAM_OP_FENCE] = 30,
    [STREAM_OP_PAUSE] = 60,        [STREAM_OP_SYSCALL] = 100,
};

#define FLAGS (UINT64_C(1) << STREAM_REG_FLAGS)

/* Takes the lowest register out of a set. An instruction with more operands than an operation has loses the rest. */
static uint8_t take_register(uint64_t *set, uint8_t otherwise)
{
    if (!*set)
        return otherwise;
    uint8_t lowest = (uint8_t)__builtin_ctzll(*set);
    *set &= *set - 1;
    return lowest;
}

static void add_access(struct block *block, const struct stream_block *source, unsigned index)
{
    const struct stream_access *from = &source->accesses[index];
    uint64_t registers = source->dependences[from->instruction].addresses;
    struct block_access *access = &block->accesses[index];
    *access = (struct block_access){
        .last_byte = from->size ? from->size - 1 : 0,
        .harmless_flags = from->kind & STREAM_WRITE ? 0 : LINE_CLEAN | LINE_SHARED,
        .kind = (from->kind & STREAM_READ ? HIERARCHY_READ : 0) | (from->kind & STREAM_WRITE ? HIERARCHY_WRITE : 0),
        .instruction = from->instruction,
        .atomic = from->kind & STREAM_ATOMIC,
    };
    access->base = take_register(&registers, BLOCK_REG_ALWAYS_READY);
    access->index = take_register(&registers, BLOCK_REG_ALWAYS_READY);

    unsigned size_class = block_size_class(from->size);
    for (unsigned direction = SIM_READ; direction <= SIM_WRITE; direction++) {
        if (!(from->kind & (direction == SIM_READ ? STREAM_READ : STREAM_WRITE)))
            continue;
        block->tally[direction][size_class]++;
        if (size_class == SIM_SIZE_CLASSES - 1) {
            block->odd_bytes[direction] += from->size;
            block->has_odd_sizes = true;
        }
    }
}

static struct block_operation make_operation(const struct stream_block *source, unsigned instruction, bool one_ipc)
{
    enum { ATOMIC_CYCLES = 12 };
    struct stream_dependences registers = source->dependences[instruction];
    uint8_t kind = source->instructions[instruction].operation;
    struct block_operation operation = {.latency = kind < STREAM_OP_COUNT ? LATENCIES[kind] : 1};
    for (unsigned i = 0; i < source->access_count; i++) {
        const struct stream_access *access = &source->accesses[i];
        if (access->instruction != instruction)
            continue;
        operation.stores++;
        if (access->kind & STREAM_READ) {
            operation.loads += operation.stores;
            operation.stores = 0;
        }
        if (access->kind & STREAM_ATOMIC)
            operation.latency = ATOMIC_CYCLES;
    }
    if (one_ipc)
        operation.latency = 1;
    if (!operation.loads && !operation.stores && kind != STREAM_OP_NOP)
        registers.reads |= registers.addresses;
    for (unsigned i = 0; i < sizeof operation.sources; i++)
        operation.sources[i] = take_register(&registers.reads, BLOCK_REG_ALWAYS_READY);
    for (unsigned i = 0; i < sizeof operation.results; i++)
        operation.results[i] = take_register(&registers.writes, BLOCK_REG_DISCARD);
    return operation;
}

static bool ends_with_fused_pair(const struct stream_block *source)
{
    unsigned last = source->instruction_count - 1U;
    return last > 0 && source->instructions[last].operation == STREAM_OP_BRANCH &&
           source->instructions[last - 1].operation == STREAM_OP_INTEGER && source->dependences[last].reads == FLAGS &&
           source->dependences[last - 1].writes & FLAGS;
}

/* Returns count as known: a core's return stack predicts nearly all of them. */
static enum block_exit exit_of(const struct stream_block *source)
{
    switch (source->instructions[source->instruction_count - 1].operation) {
    case STREAM_OP_BRANCH:
        return BLOCK_EXIT_CONDITIONAL;
    case STREAM_OP_JUMP_INDIRECT:
    case STREAM_OP_CALL_INDIRECT:
        return BLOCK_EXIT_INDIRECT;
    default:
        return BLOCK_EXIT_KNOWN;
    }
}

struct block *block_new(const struct stream_block *source, const struct sim_parameters *parameters)
{
    size_t bytes = sizeof(struct block) + source->access_count * sizeof(struct block_access) +
                   source->instruction_count * sizeof(struct block_operation);
    struct block *block = sim_allocated(calloc(1, bytes));
    block->address = source->address;
    block->instruction_count = source->instruction_count;
    block->access_count = source->access_count;
    for (unsigned i = 0; i < source->access_count; i++)
        add_access(block, source, i);
    if (source->instruction_count == 0)
        return block;

    block->exit = exit_of(source);
    block->first_line = source->address >> parameters->line_shift;
    if (parameters->has_icache)
        block->line_count = ((source->address + source->bytes - 1) >> parameters->line_shift) - block->first_line + 1;

    bool one_ipc = parameters->cores[0].one_ipc;
    struct block_operation *operations = (struct block_operation *)&block->accesses[source->access_count];
    block->operations = operations;
    block->operation_count = source->instruction_count - (!one_ipc && ends_with_fused_pair(source));
    for (unsigned i = 0; i < block->operation_count; i++)
        operations[i] = make_operation(source, i, one_ipc);
    return block;
}

void block_free(struct block *block)
{
    if (block)
        free(block->sites);
    free(block);
}
