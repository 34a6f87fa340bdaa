/* A small x86-64 assembler, for the few instructions that the translator and its probes add. */
#pragma once

#include "cpu/translate/thread.h"

struct code {
    uint8_t *at;
};

/* Opcodes with a ModRM byte. A high byte of 0x0f is emitted too; OP_WIDE makes the operation 64 bits wide. */
enum opcode {
    OP_WIDE = 1 << 16,
    OP_STORE = OP_WIDE | 0x89,
    OP_LOAD = OP_WIDE | 0x8b,
    OP_LEA = OP_WIDE | 0x8d,
    OP_LEA_32 = 0x8d,
    OP_ZERO_EXTEND_8 = 0x0fb6,
    OP_ZERO_EXTEND_16 = 0x0fb7,
    OP_SIGN_EXTEND_16 = OP_WIDE | 0x0fbf,
    OP_SIGN_EXTEND_32 = OP_WIDE | 0x63,
    OP_STORE_CONSTANT_8 = 0xc6,
    OP_STORE_CONSTANT_64 = OP_WIDE | 0xc7,
    OP_STORE_MMX = 0x0f7f,
    OP_STORE_SSE = 0x0f11,
    /* These take an enum operation in place of the register, and all but the last are followed by a constant. */
    OP_BYTE_WITH_8 = 0x80,
    OP_32_WITH_32 = 0x81,
    OP_64_WITH_32 = OP_WIDE | 0x81,
    OP_TRANSFER = 0xff,
};

enum operation { DO_ADD = 0, DO_JUMP = 4, DO_SUBTRACT = 5, DO_PUSH = 6, DO_COMPARE = 7 };
enum condition { IF_CARRY = 2, IF_NOT_EQUAL = 5, IF_NOT_SIGN = 9, ALWAYS = 16, IF_RCX_ZERO };
enum { JUMP_BYTES = 5, PREFIX_GS = 0x65, PREFIX_16_BITS = 0x66 };

static inline void emit_8(struct code *code, unsigned value)
{
    *code->at++ = (uint8_t)value;
}

static inline void emit_bytes(struct code *code, const void *bytes, size_t size)
{
    memcpy(code->at, bytes, size);
    code->at += size;
}

static inline void emit_32(struct code *code, uint32_t value)
{
    emit_bytes(code, &value, sizeof value);
}

static inline void emit_64(struct code *code, uint64_t value)
{
    emit_bytes(code, &value, sizeof value);
}

static inline bool fits_32(int64_t value)
{
    return value == (int32_t)value;
}

/* The operand [base + index * scale + displacement]; either register may be NO_REG. */
void emit_memory(struct code *code, enum opcode opcode, int reg, int base, int index, unsigned scale,
                 int32_t displacement);
/* The operand gs:[offset]. */
void emit_slot(struct code *code, enum opcode opcode, int reg, uint32_t offset);
/* The operand at `address`, which must be in the code cache. */
void emit_nearby(struct code *code, enum opcode opcode, int reg, const void *address);
void emit_registers(struct code *code, enum opcode opcode, int reg, int other);
void emit_constant(struct code *code, int reg, uint64_t value);
/* shrx and sarx: reg >>= count, with the flags left alone. */
void emit_shift_right(struct code *code, int reg, int count, bool is_signed);
void emit_nops(struct code *code, size_t size);

/* A jump with a 32-bit distance, which ends where the returned pointer points. */
uint8_t *emit_jump(struct code *code, enum condition condition, const void *target);
/* A short jump forwards, to where emit_land is called with its result. */
uint8_t *emit_skip(struct code *code, enum condition condition);
void emit_land(struct code *code, uint8_t *skip);

/* Keep the arithmetic flags in rax, and rax in the spill slot. */
void emit_save_flags(struct code *code);
void emit_restore_flags(struct code *code);

/* Store `bytes` (16, 32 or 64) of a vector register, or all of an AVX-512 mask register, at gs:[offset]. */
void emit_store_vector(struct code *code, unsigned reg, unsigned bytes, uint32_t offset);
void emit_store_opmask(struct code *code, unsigned reg, uint32_t offset);
/* Stores the 64 bytes that give the shapes of the AMX tiles. */
void emit_store_tile_shapes(struct code *code, uint32_t offset);
