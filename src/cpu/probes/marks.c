/*
 * Inline marks for the working set: `lea; shrx; mov byte`, which leaves the flags alone.
 *
 * An access is marked at its first and its last byte, and at every line between. Accesses of a block that go through
 * the same unchanged registers and lie within one line's length of each other touch no line but those of their lowest
 * and highest byte, so such a group is marked once. That covers most pushes, pops and fields of a structure.
 */
#include "cpu/probes/footprint.h"

struct group {
    struct address_form form; /* as its first instruction sees the registers */
    unsigned instruction;
    int32_t low, high;   /* the bytes from form's address that it touches, high included */
    int64_t stack_moved; /* how far rsp has moved since */
    bool open, aligned;
};

static struct group groups[STREAM_MAX_ACCESSES];
static unsigned group_count, next_group;

static bool is_constant(const struct address_form *form)
{
    return form->base == NO_REG && form->index == NO_REG && !form->fs && !form->narrow && form->bit_register == NO_REG;
}

static bool can_be_grouped(const struct address_form *form)
{
    return !form->narrow && !form->adds_al && form->bit_register == NO_REG;
}

static bool join(struct group *group, const struct memory_access *access)
{
    const struct address_form *form = &access->address;
    if (!group->open || !can_be_grouped(form) || form->base != group->form.base || form->index != group->form.index ||
        form->scale != group->form.scale || form->fs != group->form.fs)
        return false;
    int64_t low = form->displacement - group->form.displacement + (form->base == RSP ? group->stack_moved : 0);
    int64_t high = low + access->size - 1;
    low = low < group->low ? low : group->low;
    high = high > group->high ? high : group->high;
    if (high - low > INT64_C(1) << measure.line_shift)
        return false;
    group->low = (int32_t)low;
    group->high = (int32_t)high;
    group->aligned = false;
    return true;
}

static void add_access(const struct memory_access *access, unsigned instruction)
{
    for (unsigned i = 0; i < group_count; i++)
        if (join(&groups[i], access))
            return;
    groups[group_count++] = (struct group){
        .form = access->address,
        .instruction = instruction,
        .high = access->size - 1,
        .open = can_be_grouped(&access->address),
        .aligned = access->aligned && access->size <= 1U << measure.line_shift,
    };
}

static void follow_registers(struct group *group, const struct instruction *instruction)
{
    unsigned written = instruction->registers_written & ~(instruction->moves_stack ? 1U << RSP : 0);
    group->stack_moved += instruction->stack_change;
    if ((group->form.base != NO_REG && written >> group->form.base & 1) ||
        (group->form.index != NO_REG && written >> group->form.index & 1) || instruction->writes_fs)
        group->open = false;
}

void marks_plan(const struct builder *builder)
{
    group_count = next_group = 0;
    for (unsigned i = 0; i < builder->count; i++) {
        const struct instruction *instruction = &builder->instructions[i];
        for (unsigned j = 0; j < instruction->summary.access_count; j++)
            add_access(&instruction->accesses[j], i);
        for (unsigned j = 0; j < group_count; j++)
            follow_registers(&groups[j], instruction);
    }
}

static void emit_at_line(struct code *code, enum opcode opcode, int reg)
{
    emit_memory(code, opcode, reg, BASE, SCRATCH, 1, -(int32_t)measure.line_shift);
}

static void emit_store(struct code *code)
{
    emit_at_line(code, OP_STORE_CONSTANT_8, 0);
    emit_8(code, MARKED);
}

/* Marks the line whose number is in SCRATCH. With several threads, only if it is not marked already. */
static void emit_mark(struct builder *builder, const struct group *group)
{
    struct code *hot = &builder->hot, *cold = &builder->cold;
    if (!(builder->variant & PROBE_SHARED) || group->form.base == RSP || group->form.fs) {
        emit_store(hot);
    } else if (builder->flags_dead[group->instruction]) {
        emit_at_line(hot, OP_BYTE_WITH_8, DO_COMPARE);
        emit_8(hot, MARKED);
        emit_jump(hot, IF_NOT_EQUAL, cold->at);
        emit_store(cold);
        emit_jump(cold, ALWAYS, hot->at);
    } else {
        emit_slot(hot, OP_STORE, RCX, SLOT_SPILL);
        emit_at_line(hot, OP_ZERO_EXTEND_8, RCX);
        emit_memory(hot, OP_LEA_32, RCX, RCX, NO_REG, 1, -MARKED);
        uint8_t *marked = emit_skip(hot, IF_RCX_ZERO);
        emit_store(hot);
        emit_land(hot, marked);
        emit_slot(hot, OP_LOAD, RCX, SLOT_SPILL);
    }
}

static void emit_constant_group(struct builder *builder, const struct group *group)
{
    uint64_t first = (uint64_t)(group->form.displacement + group->low) >> measure.line_shift;
    uint64_t last = (uint64_t)(group->form.displacement + group->high) >> measure.line_shift;
    builder_use_base(builder);
    builder_use_scratch(builder);
    for (uint64_t line = first; line <= last; line++) {
        emit_constant(&builder->hot, SCRATCH, line);
        emit_mark(builder, group);
    }
}

static void emit_byte(struct builder *builder, const struct group *group, int32_t offset)
{
    builder_address(builder, &group->form, offset);
    builder_use_base(builder);
    emit_shift_right(&builder->hot, SCRATCH, BASE, false);
    emit_mark(builder, group);
}

void marks_emit(struct builder *builder, unsigned instruction)
{
    for (; next_group < group_count && groups[next_group].instruction == instruction; next_group++) {
        const struct group *group = &groups[next_group];
        if (is_constant(&group->form)) {
            emit_constant_group(builder, group);
            continue;
        }
        for (int32_t offset = group->low; offset < group->high && !group->aligned; offset += 1 << measure.line_shift)
            emit_byte(builder, group, offset);
        emit_byte(builder, group, group->high);
    }
}
