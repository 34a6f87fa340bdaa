#include "cpu/translate/builder.h"

void builder_use_scratch(struct builder *builder)
{
    builder->guest_values &= ~(1U << SCRATCH);
}

static void overwrite_base(struct builder *builder)
{
    builder->guest_values &= ~(1U << BASE);
    builder->base_loaded = false;
}

void builder_use_base(struct builder *builder)
{
    if (builder->base_loaded)
        return;
    overwrite_base(builder);
    emit_slot(&builder->hot, OP_LOAD, BASE, SLOT_BASE);
    builder->base_loaded = true;
}

void builder_use_guest(struct builder *builder, unsigned registers)
{
    for (unsigned missing = registers & STOLEN_REGISTERS & ~builder->guest_values; missing; missing &= missing - 1) {
        int reg = __builtin_ctz(missing);
        emit_slot(&builder->hot, OP_LOAD, reg, SLOT_REGISTER(reg));
        builder->guest_values |= 1U << reg;
        if (reg == BASE)
            builder->base_loaded = false;
    }
}

static unsigned bit_of(int reg)
{
    return reg == NO_REG ? 0 : 1U << reg;
}

static void compute_from_registers(struct builder *builder, const struct address_form *form, int32_t offset)
{
    struct code *code = &builder->hot;
    int base = (int)form->base, index = (int)form->index;
    unsigned stolen = (bit_of(base) | bit_of(index)) & STOLEN_REGISTERS;
    if (stolen == 1U << BASE && builder->base_loaded) {
        /* SCRATCH can stand in, which saves loading the base again. */
        emit_slot(code, OP_LOAD, SCRATCH, SLOT_REGISTER(BASE));
        base = base == BASE ? SCRATCH : base;
        index = index == BASE ? SCRATCH : index;
    } else {
        builder_use_guest(builder, stolen);
    }
    bool at_once = fits_32(form->displacement + offset) && !form->narrow;
    emit_memory(code, form->narrow ? OP_LEA_32 : OP_LEA, SCRATCH, base, index, form->scale,
                (int32_t)(form->displacement + (at_once ? offset : 0)));
    if (offset && !at_once)
        emit_memory(code, OP_LEA, SCRATCH, SCRATCH, NO_REG, 1, offset);
}

/* Adds the signed bit offset in a register, rounded down to whole operands. */
static void add_bit_offset(struct builder *builder, int reg, unsigned size)
{
    struct code *code = &builder->hot;
    enum opcode extend = size == 2 ? OP_SIGN_EXTEND_16 : size == 4 ? OP_SIGN_EXTEND_32 : OP_LOAD;
    if (bit_of(reg) & STOLEN_REGISTERS)
        emit_slot(code, extend, BASE, SLOT_REGISTER(reg));
    else
        emit_registers(code, extend, BASE, reg);
    overwrite_base(builder);
    emit_slot(code, OP_STORE, SCRATCH, SLOT_SPILL);
    emit_constant(code, SCRATCH, (uint64_t)__builtin_ctz(size * 8));
    emit_shift_right(code, BASE, SCRATCH, true);
    emit_slot(code, OP_LOAD, SCRATCH, SLOT_SPILL);
    emit_memory(code, OP_LEA, SCRATCH, SCRATCH, BASE, size, 0);
}

void builder_address(struct builder *builder, const struct address_form *form, int32_t offset)
{
    struct code *code = &builder->hot;
    bool constant = form->base == NO_REG && form->index == NO_REG;
    int64_t address = (form->narrow ? (uint32_t)form->displacement : form->displacement) + offset;
    bool fs_added = constant && form->fs && fits_32(address);
    if (fs_added) {
        emit_slot(code, OP_LOAD, SCRATCH, SLOT_FS);
        emit_memory(code, OP_LEA, SCRATCH, SCRATCH, NO_REG, 1, (int32_t)address);
    } else if (constant) {
        emit_constant(code, SCRATCH, (uint64_t)address);
    } else {
        compute_from_registers(builder, form, offset);
    }
    builder_use_scratch(builder);

    if (form->bit_register != NO_REG)
        add_bit_offset(builder, form->bit_register, form->bit_operand_size);
    if (form->adds_al) {
        overwrite_base(builder);
        emit_registers(code, OP_ZERO_EXTEND_8, BASE, RAX);
        emit_memory(code, OP_LEA, SCRATCH, SCRATCH, BASE, 1, 0);
    }
    if (form->fs && !fs_added) {
        overwrite_base(builder);
        emit_slot(code, OP_LOAD, BASE, SLOT_FS);
        emit_memory(code, OP_LEA, SCRATCH, SCRATCH, BASE, 1, 0);
    }
}

void builder_exit(struct builder *builder, struct code *code, unsigned kind)
{
    emit_constant(code, SCRATCH, builder->id << EXIT_KIND_BITS | kind);
    emit_jump(code, ALWAYS, cache.exit_path);
}

void builder_gate(struct builder *builder, uint32_t offset, unsigned kind)
{
    struct code *code = &builder->hot;
    if (builder->flags_dead[0]) {
        emit_slot(code, OP_BYTE_WITH_8, DO_COMPARE, offset);
        emit_8(code, 0);
        emit_jump(code, IF_NOT_EQUAL, builder->cold.at);
    } else {
        builder_use_scratch(builder);
        emit_registers(code, OP_LOAD, SCRATCH, RCX);
        emit_slot(code, OP_ZERO_EXTEND_8, RCX, offset);
        uint8_t *open = emit_skip(code, IF_RCX_ZERO);
        emit_jump(code, ALWAYS, builder->cold.at);
        emit_land(code, open);
        emit_registers(code, OP_LOAD, RCX, SCRATCH);
        emit_registers(&builder->cold, OP_LOAD, RCX, SCRATCH);
    }
    builder_exit(builder, &builder->cold, kind);
}
