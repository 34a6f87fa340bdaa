/* Just enough of x86-64 to compile blocks. The caller makes sure that there is room. */
#pragma once

#include "sim/model/support.h"

enum x86_register {
    X86_RAX,
    X86_RCX,
    X86_RDX,
    X86_RBX,
    X86_RSP,
    X86_RBP,
    X86_RSI,
    X86_RDI,
    X86_R8,
    X86_R9,
    X86_R10,
    X86_R11,
    X86_R12,
    X86_R13,
    X86_R14,
    X86_R15,
    X86_NO_INDEX = X86_RSP, /* which cannot be one */
};

/*
 * An opcode that takes a register and a register or memory. From the low end: its last byte, whether 0x0f comes before
 * that, whether it works on 64 bits, and a legacy prefix. Loads and arithmetic change the register; stores, the other.
 */
enum { X86_ESCAPE = 1 << 8, X86_WIDE = 1 << 9, X86_PREFIX_SHIFT = 16 };
enum x86_opcode {
    X86_LOAD = X86_WIDE | 0x8b,
    X86_LOAD32 = 0x8b,
    X86_LOAD16 = X86_ESCAPE | 0xb7,
    X86_STORE = X86_WIDE | 0x89,
    X86_LEA = X86_WIDE | 0x8d,
    X86_ADD = X86_WIDE | 0x03,
    X86_ADD_TO = X86_WIDE | 0x01,
    X86_SUB = X86_WIDE | 0x2b,
    X86_XOR = X86_WIDE | 0x33,
    X86_COMPARE = X86_WIDE | 0x3b,
    X86_COMPARE32 = 0x3b,
    X86_LOAD_IF_BELOW = X86_WIDE | X86_ESCAPE | 0x42,
    X86_LOAD_IF_UNEQUAL = X86_WIDE | X86_ESCAPE | 0x45,
    X86_MULTIPLY32 = 0x69, /* an immediate follows */
    X86_VECTOR_LOAD = X86_ESCAPE | 0x10,
    X86_VECTOR_STORE = X86_ESCAPE | 0x11,
    X86_VECTOR_ADD16 = 0x66 << X86_PREFIX_SHIFT | X86_ESCAPE | 0xfd,
};

/* Operations with a constant, by their number in the opcode's register field. */
enum x86_arithmetic { X86_PLUS = 0, X86_AND = 4, X86_MINUS = 5, X86_VERSUS = 7 };

enum x86_condition { X86_NOT_BELOW = 0x3, X86_UNEQUAL = 0x5, X86_NOT_ABOVE_ZERO = 0xe, X86_ALWAYS = 0x10 };

/* A register, or memory at base + index * 2^scale + offset. */
struct x86_operand {
    bool is_memory;
    uint8_t base, index, scale;
    int32_t offset;
};

struct assembler {
    uint8_t *next;
};

static inline struct x86_operand x86_in(enum x86_register name)
{
    return (struct x86_operand){false, name, X86_NO_INDEX};
}

static inline struct x86_operand x86_at(enum x86_register base, size_t offset)
{
    return (struct x86_operand){true, base, X86_NO_INDEX, 0, (int32_t)offset};
}

static inline struct x86_operand x86_indexed(enum x86_register base, enum x86_register index, unsigned scale,
                                             size_t offset)
{
    return (struct x86_operand){true, base, index, scale, (int32_t)offset};
}

void x86_emit(struct assembler *code, enum x86_opcode opcode, unsigned name, struct x86_operand operand);
void x86_immediate(struct assembler *code, uint64_t value, unsigned bytes);
void x86_constant(struct assembler *code, enum x86_register name, uint64_t value);
void x86_compute(struct assembler *code, enum x86_arithmetic operation, struct x86_operand operand, int32_t value);

void x86_mask_eax(struct assembler *code, uint32_t mask);
void x86_increment(struct assembler *code, struct x86_operand operand);

/* Left for a positive count, right for a negative one. */
void x86_shift(struct assembler *code, enum x86_register name, int count);

void x86_push(struct assembler *code, enum x86_register name);
void x86_pop(struct assembler *code, enum x86_register name);
void x86_call(struct assembler *code, const uint8_t *target);
void x86_call_register(struct assembler *code, enum x86_register name);
void x86_jump_through(struct assembler *code, struct x86_operand target);
void x86_return(struct assembler *code);

/* With a NULL target, x86_land sets it later. Returns the end of the instruction. */
uint8_t *x86_jump(struct assembler *code, enum x86_condition condition, const uint8_t *target);
void x86_land(const struct assembler *code, uint8_t *jump_end);

/* The same, shorter, for a target at most 127 bytes ahead. */
uint8_t *x86_jump_near(struct assembler *code, enum x86_condition condition);
void x86_land_near(const struct assembler *code, uint8_t *jump_end);
