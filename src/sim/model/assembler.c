#include "sim/model/assembler.h"

enum { REX = 0x40, REX_WIDE = 8, REX_REGISTER = 4, REX_INDEX = 2, REX_BASE = 1, ESCAPE = 0x0f };
enum { MODE_NO_OFFSET, MODE_SHORT_OFFSET, MODE_LONG_OFFSET, MODE_REGISTER };
enum { LOW_BITS = 7, UPPER_HALF = 8 }; /* of a register's number */

void x86_immediate(struct assembler *code, uint64_t value, unsigned bytes)
{
    for (unsigned i = 0; i < bytes; i++)
        *code->next++ = (uint8_t)(value >> 8 * i);
}

static bool is_short(int32_t value)
{
    return value == (int8_t)value;
}

static unsigned mode_of(struct x86_operand operand)
{
    if (!operand.is_memory)
        return MODE_REGISTER;
    if (operand.offset == 0 && (operand.base & LOW_BITS) != X86_RBP)
        return MODE_NO_OFFSET;
    return is_short(operand.offset) ? MODE_SHORT_OFFSET : MODE_LONG_OFFSET;
}

void x86_emit(struct assembler *code, enum x86_opcode opcode, unsigned name, struct x86_operand operand)
{
    unsigned rex = (opcode & X86_WIDE ? REX_WIDE : 0) | (name & UPPER_HALF ? REX_REGISTER : 0) |
                   (operand.index & UPPER_HALF ? REX_INDEX : 0) | (operand.base & UPPER_HALF ? REX_BASE : 0);
    x86_immediate(code, opcode >> X86_PREFIX_SHIFT, opcode >> X86_PREFIX_SHIFT != 0);
    x86_immediate(code, REX | rex, rex != 0);
    x86_immediate(code, ESCAPE, (opcode & X86_ESCAPE) != 0);
    x86_immediate(code, opcode, 1);

    unsigned mode = mode_of(operand), base = operand.base & LOW_BITS;
    bool has_index_byte = operand.is_memory && (operand.index != X86_NO_INDEX || base == X86_RSP);
    x86_immediate(code, mode << 6 | (name & LOW_BITS) << 3 | (has_index_byte ? X86_RSP : base), 1);
    x86_immediate(code, operand.scale << 6 | (operand.index & LOW_BITS) << 3 | base, has_index_byte);
    x86_immediate(code, (uint64_t)operand.offset, mode == MODE_LONG_OFFSET ? 4 : mode == MODE_SHORT_OFFSET);
}

/* An opcode with the register in its own low bits. */
static void emit_short_form(struct assembler *code, unsigned opcode, enum x86_register name, bool wide)
{
    unsigned rex = (wide ? REX_WIDE : 0) | (name & UPPER_HALF ? REX_BASE : 0);
    x86_immediate(code, REX | rex, rex != 0);
    x86_immediate(code, opcode | (name & LOW_BITS), 1);
}

void x86_constant(struct assembler *code, enum x86_register name, uint64_t value)
{
    enum { MOVE_IMMEDIATE = 0xb8 };
    emit_short_form(code, MOVE_IMMEDIATE, name, value > UINT32_MAX);
    x86_immediate(code, value, value > UINT32_MAX ? 8 : 4);
}

void x86_compute(struct assembler *code, enum x86_arithmetic operation, struct x86_operand operand, int32_t value)
{
    enum { WITH_LONG = X86_WIDE | 0x81, WITH_SHORT = X86_WIDE | 0x83 };
    x86_emit(code, (enum x86_opcode)(is_short(value) ? WITH_SHORT : WITH_LONG), operation, operand);
    x86_immediate(code, (uint64_t)value, is_short(value) ? 1 : 4);
}

void x86_mask_eax(struct assembler *code, uint32_t mask)
{
    enum { AND_EAX = 0x25 };
    x86_immediate(code, AND_EAX, 1);
    x86_immediate(code, mask, 4);
}

void x86_shift(struct assembler *code, enum x86_register name, int count)
{
    enum { SHIFT = X86_WIDE | 0xc1, LEFT = 4, RIGHT = 5 };
    if (count == 0)
        return;
    x86_emit(code, (enum x86_opcode)SHIFT, count > 0 ? LEFT : RIGHT, x86_in(name));
    x86_immediate(code, count > 0 ? count : -count, 1);
}

enum { PUSH = 0x50, POP = 0x58, CALL = 0xe8, JUMP = 0xe9, JUMP_IF = 0x80, JUMP_NEAR_IF = 0x70, RETURN = 0xc3 };
enum { INDIRECT = 0xff, INDIRECT_CALL = 2, INDIRECT_JUMP = 4 };

void x86_push(struct assembler *code, enum x86_register name)
{
    emit_short_form(code, PUSH, name, false);
}

void x86_pop(struct assembler *code, enum x86_register name)
{
    emit_short_form(code, POP, name, false);
}

static void emit_distance(struct assembler *code, const uint8_t *target)
{
    x86_immediate(code, target ? (uint64_t)(target - code->next) - 4 : 0, 4);
}

void x86_call(struct assembler *code, const uint8_t *target)
{
    x86_immediate(code, CALL, 1);
    emit_distance(code, target);
}

void x86_call_register(struct assembler *code, enum x86_register name)
{
    x86_emit(code, (enum x86_opcode)INDIRECT, INDIRECT_CALL, x86_in(name));
}

void x86_increment(struct assembler *code, struct x86_operand operand)
{
    x86_emit(code, (enum x86_opcode)(X86_WIDE | INDIRECT), 0, operand);
}

void x86_jump_through(struct assembler *code, struct x86_operand target)
{
    x86_emit(code, (enum x86_opcode)INDIRECT, INDIRECT_JUMP, target);
}

void x86_return(struct assembler *code)
{
    x86_immediate(code, RETURN, 1);
}

uint8_t *x86_jump(struct assembler *code, enum x86_condition condition, const uint8_t *target)
{
    x86_immediate(code, ESCAPE, condition != X86_ALWAYS);
    x86_immediate(code, condition == X86_ALWAYS ? JUMP : JUMP_IF | condition, 1);
    emit_distance(code, target);
    return code->next;
}

void x86_land(const struct assembler *code, uint8_t *jump_end)
{
    emit_distance(&(struct assembler){jump_end - 4}, code->next);
}

uint8_t *x86_jump_near(struct assembler *code, enum x86_condition condition)
{
    x86_immediate(code, JUMP_NEAR_IF | condition, 2);
    return code->next;
}

void x86_land_near(const struct assembler *code, uint8_t *jump_end)
{
    jump_end[-1] = (uint8_t)(code->next - jump_end);
}
