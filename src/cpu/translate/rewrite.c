/*
 * Instructions are copied as they are, apart from branches and operands relative to rip. The program's stack holds the
 * program's own return addresses, so unwinding, longjmp and garbage collectors see nothing new. Code in writable memory
 * can change at any time, so its blocks compare their source on every entry.
 */
#include "cpu/translate/rewrite.h"

#include "cpu/translate/probes.h"

static void emit_source_check(struct builder *builder, uint64_t address, size_t size)
{
    struct code *code = &builder->hot;
    const uint8_t *stale = builder->cold.at;
    if (!builder->flags_dead[0]) {
        emit_save_flags(code);
        emit_restore_flags(&builder->cold);
    }
    builder_exit(builder, &builder->cold, EXIT_STALE);

    emit_constant(code, SCRATCH, address);
    /* Aligned, like every access that is added: the program may have turned the alignment check on, as the JVM does. */
    for (size_t offset = 0, step; offset < size; offset += step) {
        for (step = sizeof(uint32_t); (address + offset) % step || offset + step > size;)
            step /= 2;
        if (step == sizeof(uint16_t))
            emit_8(code, PREFIX_16_BITS);
        emit_memory(code, step == 1 ? OP_BYTE_WITH_8 : OP_32_WITH_32, DO_COMPARE, SCRATCH, NO_REG, 1, (int32_t)offset);
        emit_bytes(code, builder->instructions[0].bytes + offset, step);
        emit_jump(code, IF_NOT_EQUAL, stale);
    }
    if (!builder->flags_dead[0])
        emit_restore_flags(code);
}

static void mark_safe_point(struct builder *builder, const struct block *block, unsigned index, int spilled)
{
    builder->safe_points[index] =
        (struct safe_point){(uint16_t)(cache_offset(builder->hot.at) - block->entry), (int8_t)spilled};
}

/* A register that the instruction does not use and can name as a base with no SIB byte and no new prefix. */
static int spare_base_register(const struct instruction *instruction)
{
    int reg = instruction->high_base ? R8 : RAX;
    while ((instruction->registers_used | STOLEN_REGISTERS) & 1U << reg || reg % 8 == RSP)
        reg++;
    return reg;
}

static void emit_copy(struct builder *builder, const struct block *block, unsigned index)
{
    enum { MODRM_REGISTER_FIELD = 0x38, MODRM_BASE_DISP32 = 0x80 };
    static const uint8_t rdfsbase_r11[] = {0xf3, 0x49, 0x0f, 0xae, 0xc3};
    const struct instruction *instruction = &builder->instructions[index];
    struct code *code = &builder->hot;
    builder_use_guest(builder, instruction->registers_used);

    int64_t distance = (int64_t)(instruction->rip_address - (uint64_t)(code->at + instruction->summary.length));
    int spilled = instruction->rip_relative && !fits_32(distance) ? spare_base_register(instruction) : NO_REG;
    if (spilled != NO_REG) {
        emit_slot(code, OP_STORE, spilled, SLOT_SPILL);
        emit_constant(code, spilled, instruction->rip_address);
    }
    mark_safe_point(builder, block, index, spilled);
    struct code operand = {code->at + instruction->modrm_offset};
    emit_bytes(code, instruction->bytes, instruction->summary.length);
    if (spilled != NO_REG) {
        emit_8(&operand, MODRM_BASE_DISP32 | (*operand.at & MODRM_REGISTER_FIELD) | spilled % 8);
        emit_32(&operand, 0);
        emit_slot(code, OP_LOAD, spilled, SLOT_SPILL);
    } else if (instruction->rip_relative) {
        operand.at++;
        emit_32(&operand, (uint32_t)distance);
    }

    for (int reg = BASE; reg <= SCRATCH; reg++)
        if (instruction->registers_written & 1U << reg)
            emit_slot(code, OP_STORE, reg, SLOT_REGISTER(reg));
    if (instruction->writes_fs) {
        builder_use_scratch(builder);
        emit_bytes(code, rdfsbase_r11, sizeof rdfsbase_r11);
        emit_slot(code, OP_STORE, SCRATCH, SLOT_FS);
    }
}

static void emit_load_target(struct builder *builder, const struct instruction *instruction)
{
    int reg = (int)instruction->target_register;
    if (reg == NO_REG) {
        builder_address(builder, &instruction->accesses[0].address, 0);
        emit_memory(&builder->hot, OP_LOAD, SCRATCH, SCRATCH, NO_REG, 1, 0);
    } else if (1U << reg & STOLEN_REGISTERS) {
        emit_slot(&builder->hot, OP_LOAD, SCRATCH, SLOT_REGISTER(reg));
    } else {
        emit_registers(&builder->hot, OP_LOAD, SCRATCH, reg);
    }
}

/* One store of all eight bytes, so that the return's load can be forwarded from it. */
static void emit_push_constant(struct builder *builder, uint64_t value)
{
    enum { PUSH_32 = 0x68 };
    if (fits_32((int64_t)value)) {
        emit_8(&builder->hot, PUSH_32);
        emit_32(&builder->hot, (uint32_t)value);
    } else {
        builder->cold.at = (uint8_t *)ALIGN_UP(builder->cold.at, sizeof value);
        emit_nearby(&builder->hot, OP_TRANSFER, DO_PUSH, builder->cold.at);
        emit_64(&builder->cold, value);
    }
}

/* What an instruction that is not copied does to registers and memory. Nothing changes before its last fault. */
static void emit_effects(struct builder *builder, const struct instruction *instruction)
{
    static const uint8_t pop_r11[] = {0x41, 0x5b}, ud2[] = {0x0f, 0x0b};
    enum flow flow = instruction->flow;
    if (flow == FLOW_JUMP_INDIRECT || flow == FLOW_CALL_INDIRECT)
        emit_load_target(builder, instruction);
    if (flow == FLOW_CALL || flow == FLOW_CALL_INDIRECT) {
        emit_push_constant(builder, instruction->address + instruction->summary.length);
    } else if (flow == FLOW_RETURN) {
        emit_bytes(&builder->hot, pop_r11, sizeof pop_r11);
        if (instruction->target)
            emit_memory(&builder->hot, OP_LEA, RSP, RSP, NO_REG, 1, (uint16_t)instruction->target);
    } else if (flow == FLOW_TRANSACTION) {
        emit_constant(&builder->hot, RAX, 0); /* it aborts at once, as any transaction may, with no hope for a retry */
    } else if (flow == FLOW_ZERO_REGISTER) {
        bool stolen = 1U << instruction->target_register & STOLEN_REGISTERS;
        emit_constant(&builder->hot, stolen ? SCRATCH : instruction->target_register, 0);
        if (stolen)
            emit_slot(&builder->hot, OP_STORE, SCRATCH, SLOT_REGISTER(instruction->target_register));
    } else if (flow == FLOW_UNDECODABLE) {
        emit_bytes(&builder->hot, ud2, sizeof ud2);
    }
}

static void emit_link(struct builder *builder, struct block *block, unsigned kind, enum condition condition)
{
    struct block_exit *exit = &block->exits[kind - EXIT_NEXT];
    exit->stub = cache_offset(builder->cold.at);
    exit->jump_end = cache_offset(cache_emit_patchable(&builder->hot, condition, builder->cold.at));
    builder_exit(builder, &builder->cold, kind);
}

static void emit_ending(struct builder *builder, struct block *block, const struct instruction *last)
{
    enum flow flow = last->flow;
    unsigned next_kind = probes_emit_end(builder);
    if (flow == FLOW_JUMP_INDIRECT || flow == FLOW_CALL_INDIRECT || flow == FLOW_RETURN) {
        cache_emit_indirect(&builder->hot, builder->variant);
        return;
    }
    if (flow == FLOW_SYSCALL || flow == FLOW_UNSUPPORTED || next_kind != EXIT_NEXT) {
        builder_exit(builder, &builder->hot,
                     flow == FLOW_SYSCALL       ? EXIT_SYSCALL
                     : flow == FLOW_UNSUPPORTED ? EXIT_UNSUPPORTED
                                                : next_kind);
        return;
    }
    builder_use_base(builder);
    block->branches = flow == FLOW_BRANCH;
    if (flow == FLOW_BRANCH) {
        emit_link(builder, block, EXIT_TAKEN, last->condition);
        emit_link(builder, block, EXIT_NEXT, ALWAYS);
    } else if (flow == FLOW_SHORT_BRANCH) {
        emit_bytes(&builder->hot, last->bytes, last->summary.length);
        uint8_t *taken = builder->hot.at;
        emit_link(builder, block, EXIT_NEXT, ALWAYS);
        emit_land(&builder->hot, taken);
        emit_link(builder, block, EXIT_TAKEN, ALWAYS);
    } else {
        bool jumps = flow == FLOW_JUMP || flow == FLOW_CALL || flow == FLOW_TRANSACTION;
        emit_link(builder, block, jumps ? EXIT_TAKEN : EXIT_NEXT, ALWAYS);
    }
}

void rewrite_block(struct builder *builder, struct block *block, size_t size)
{
    const struct instruction *last = &builder->instructions[builder->count - 1];
    if (builder->region->writable)
        emit_source_check(builder, builder->instructions[0].address, size);
    probes_emit_start(builder);
    for (unsigned i = 0; i < builder->count; i++) {
        const struct instruction *instruction = &builder->instructions[i];
        probes_emit_before(builder, i);
        if (instruction->flow == FLOW_NEXT || instruction->flow == FLOW_TRAP) {
            emit_copy(builder, block, i);
        } else {
            mark_safe_point(builder, block, i, NO_REG);
            emit_effects(builder, instruction);
        }
    }
    emit_ending(builder, block, last);
    block->target = last->target;
}
