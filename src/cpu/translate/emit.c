#include "cpu/translate/emit.h"

enum { REX = 0x40, REX_W = 8, REX_R = 4, REX_X = 2, REX_B = 1 };
enum { MODE_PLAIN = 0x00, MODE_DISP8 = 0x40, MODE_DISP32 = 0x80, MODE_REGISTER = 0xc0 };
/* Register numbers with a special meaning in the ModRM and SIB bytes. */
enum { RM_SIB = 4, RM_RIP = 5, SIB_NO_INDEX = 4, SIB_NO_BASE = 5 };
enum {
    VEX3 = 0xc4,
    EVEX = 0x62,
    MAP_0F = 1,
    MAP_0F38 = 2,
    PP_66 = 1,
    PP_F3 = 2,
    PP_F2 = 3,
    NO_SECOND_SOURCE = 0x78,
    VEX_W = 0x80
};

static void emit_opcode(struct code *code, enum opcode opcode, int reg, int index, int base)
{
    unsigned rex =
        (opcode & OP_WIDE ? REX_W : 0) | (reg >= R8 ? REX_R : 0) | (index >= R8 ? REX_X : 0) | (base >= R8 ? REX_B : 0);
    if (rex)
        emit_8(code, REX | rex);
    if (opcode & 0xff00)
        emit_8(code, opcode >> 8);
    emit_8(code, opcode);
}

static unsigned fields(unsigned top, int middle, int low)
{
    return top | (unsigned)(middle & 7) << 3 | (unsigned)(low & 7);
}

static void emit_operand(struct code *code, int reg, int base, int index, unsigned scale, int32_t displacement)
{
    unsigned mode = base == NO_REG || (!displacement && (base & 7) != RBP) ? MODE_PLAIN
                    : displacement == (int8_t)displacement                 ? MODE_DISP8
                                                                           : MODE_DISP32;
    if (index != NO_REG || base == NO_REG || (base & 7) == RM_SIB) {
        emit_8(code, fields(mode, reg, RM_SIB));
        emit_8(code, fields(index == NO_REG ? 0 : (unsigned)__builtin_ctz(scale) << 6,
                            index == NO_REG ? SIB_NO_INDEX : index, base == NO_REG ? SIB_NO_BASE : base));
    } else {
        emit_8(code, fields(mode, reg, base));
    }
    if (mode == MODE_DISP8)
        emit_8(code, (unsigned)displacement);
    else if (mode == MODE_DISP32 || base == NO_REG)
        emit_32(code, (uint32_t)displacement);
}

void emit_memory(struct code *code, enum opcode opcode, int reg, int base, int index, unsigned scale,
                 int32_t displacement)
{
    emit_opcode(code, opcode, reg, index, base);
    emit_operand(code, reg, base, index, scale, displacement);
}

void emit_slot(struct code *code, enum opcode opcode, int reg, uint32_t offset)
{
    emit_8(code, PREFIX_GS);
    emit_memory(code, opcode, reg, NO_REG, NO_REG, 1, (int32_t)offset);
}

static void emit_distance(struct code *code, const void *target)
{
    emit_32(code, (uint32_t)((const uint8_t *)target - (code->at + sizeof(uint32_t))));
}

void emit_nearby(struct code *code, enum opcode opcode, int reg, const void *address)
{
    emit_opcode(code, opcode, reg, NO_REG, NO_REG);
    emit_8(code, fields(MODE_PLAIN, reg, RM_RIP));
    emit_distance(code, address);
}

void emit_registers(struct code *code, enum opcode opcode, int reg, int other)
{
    emit_opcode(code, opcode, reg, NO_REG, other);
    emit_8(code, fields(MODE_REGISTER, reg, other));
}

void emit_constant(struct code *code, int reg, uint64_t value)
{
    enum { MOV_CONSTANT = 0xb8 };
    bool wide = value > UINT32_MAX;
    emit_opcode(code, (wide ? OP_WIDE : 0) | MOV_CONSTANT | (reg & 7), NO_REG, NO_REG, reg);
    if (wide)
        emit_64(code, value);
    else
        emit_32(code, (uint32_t)value);
}

/* The second byte of a VEX or EVEX prefix, which holds the inverted high bits of the registers. */
static unsigned vector_prefix_registers(int reg, int other, unsigned map)
{
    return (reg & 8 ? 0 : 0x80U) | 0x40U | (other >= R8 ? 0 : 0x20U) | map;
}

void emit_shift_right(struct code *code, int reg, int count, bool is_signed)
{
    enum { SHIFT_X = 0xf7 };
    emit_8(code, VEX3);
    emit_8(code, vector_prefix_registers(reg, reg, MAP_0F38));
    emit_8(code, VEX_W | (~(unsigned)count & 15) << 3 | (is_signed ? PP_F3 : PP_F2));
    emit_8(code, SHIFT_X);
    emit_8(code, fields(MODE_REGISTER, reg, reg));
}

void emit_nops(struct code *code, size_t size)
{
    static const char *const nops[] = {
        "", "\x90", "\x66\x90", "\x0f\x1f\x00", "\x0f\x1f\x40\x00", "\x0f\x1f\x44\x00\x00"};
    while (size) {
        size_t step = size < COUNT_OF(nops) ? size : COUNT_OF(nops) - 1;
        emit_bytes(code, nops[step], step);
        size -= step;
    }
}

uint8_t *emit_jump(struct code *code, enum condition condition, const void *target)
{
    enum { JMP_NEAR = 0xe9, JCC_NEAR = 0x0f80 };
    emit_opcode(code, condition == ALWAYS ? JMP_NEAR : JCC_NEAR | condition, NO_REG, NO_REG, NO_REG);
    emit_distance(code, target);
    return code->at;
}

uint8_t *emit_skip(struct code *code, enum condition condition)
{
    enum { JMP_SHORT = 0xeb, JRCXZ = 0xe3, JCC_SHORT = 0x70 };
    emit_8(code, condition == ALWAYS ? JMP_SHORT : condition == IF_RCX_ZERO ? JRCXZ : JCC_SHORT | condition);
    emit_8(code, 0);
    return code->at;
}

void emit_land(struct code *code, uint8_t *skip)
{
    skip[-1] = (uint8_t)(code->at - skip);
}

void emit_save_flags(struct code *code)
{
    static const uint8_t lahf_seto_al[] = {0x9f, 0x0f, 0x90, 0xc0};
    emit_slot(code, OP_STORE, RAX, SLOT_SPILL);
    emit_bytes(code, lahf_seto_al, sizeof lahf_seto_al);
}

void emit_restore_flags(struct code *code)
{
    static const uint8_t add_al_127_sahf[] = {0x04, 0x7f, 0x9e}; /* the addition overflows if al is 1 */
    emit_bytes(code, add_al_127_sahf, sizeof add_al_127_sahf);
    emit_slot(code, OP_LOAD, RAX, SLOT_SPILL);
}

void emit_store_vector(struct code *code, unsigned reg, unsigned bytes, uint32_t offset)
{
    enum { MOVDQU_STORE = 0x7f, VEX_256 = 4, EVEX_FIXED_BIT = 4, EVEX_LOW_REGISTER = 0x10, EVEX_LOW_INDEX = 8 };
    emit_8(code, PREFIX_GS);
    if (bytes == 64 || reg >= 16) {
        emit_8(code, EVEX);
        emit_8(code, vector_prefix_registers((int)reg, NO_REG, MAP_0F) | (reg >= 16 ? 0 : EVEX_LOW_REGISTER));
        emit_8(code, NO_SECOND_SOURCE | EVEX_FIXED_BIT | PP_F3);
        emit_8(code, bytes / 32 << 5 | EVEX_LOW_INDEX);
    } else {
        emit_8(code, VEX3);
        emit_8(code, vector_prefix_registers((int)reg, NO_REG, MAP_0F));
        emit_8(code, NO_SECOND_SOURCE | (bytes == 32 ? VEX_256 : 0) | PP_F3);
    }
    emit_8(code, MOVDQU_STORE);
    emit_operand(code, (int)reg, NO_REG, NO_REG, 1, (int32_t)offset);
}

void emit_store_opmask(struct code *code, unsigned reg, uint32_t offset)
{
    enum { KMOV_STORE = 0x91 };
    emit_8(code, PREFIX_GS);
    emit_8(code, VEX3);
    emit_8(code, vector_prefix_registers((int)reg, NO_REG, MAP_0F));
    emit_8(code, VEX_W | NO_SECOND_SOURCE);
    emit_8(code, KMOV_STORE);
    emit_operand(code, (int)reg, NO_REG, NO_REG, 1, (int32_t)offset);
}

void emit_store_tile_shapes(struct code *code, uint32_t offset)
{
    enum { STTILECFG = 0x49 };
    emit_8(code, PREFIX_GS);
    emit_8(code, VEX3);
    emit_8(code, vector_prefix_registers(0, NO_REG, MAP_0F38));
    emit_8(code, NO_SECOND_SOURCE | PP_66);
    emit_8(code, STTILECFG);
    emit_operand(code, 0, NO_REG, NO_REG, 1, (int32_t)offset);
}
