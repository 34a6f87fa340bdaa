/* The instructions that probes are written in. Registers and predicates are plain numbers; a 64-bit value is named by
 * the even register of its pair. All comparisons and products are unsigned unless they say otherwise. */
#pragma once

#include "gpu/sass/schedule.h"

/* The one operand of an instruction that need not be a register. */
struct operand {
    enum { OPERAND_REGISTER, OPERAND_IMMEDIATE, OPERAND_CONSTANT, OPERAND_UNIFORM } kind;
    uint32_t value;
};

#define REG(number) ((struct operand){OPERAND_REGISTER, number})
#define IMM(value) ((struct operand){OPERAND_IMMEDIATE, (uint32_t)(value)})
#define BANK0(offset) ((struct operand){OPERAND_CONSTANT, offset})
#define UREG(number) ((struct operand){OPERAND_UNIFORM, number})

/* Truth tables are C expressions of these. */
enum { LUT_A = 0xf0, LUT_B = 0xcc, LUT_C = 0xaa };

enum comparison { IS_LESS = 1, IS_EQUAL, IS_AT_MOST, IS_GREATER, IS_UNEQUAL, IS_AT_LEAST, SIGNED = 8 };
enum joiner { AND, OR };
enum special_register {
    SR_LANE = 0x00,
    SR_PLACE = 0x03,
    SR_BLOCK_X = 0x25,
    SR_BLOCK_Y,
    SR_BLOCK_Z,
    SR_LANES_BELOW = 0x39,
    SR_SM = 0x43,
    SR_TIMER_LOW = 0x52,
    SR_TIMER_HIGH,
};
enum atomic_operation { ATOMIC_ADD = 0, ATOMIC_OR = 6 };
enum queried_space { QUERY_GLOBAL = 0, QUERY_LOCAL = 1 };

/* Guards the next instruction: emit_load(when(s, p), ...). */
struct stream *when(struct stream *s, unsigned predicate);

void emit_nop(struct stream *s);

/* griddepcontrol.launch_dependents */
void emit_release_dependents(struct stream *s);

void emit_move(struct stream *s, unsigned d, struct operand value);
void emit_move_pair(struct stream *s, unsigned d, struct operand pair);
void emit_select(struct stream *s, unsigned d, unsigned predicate, unsigned if_true, struct operand if_false);
void emit_add(struct stream *s, unsigned d, unsigned a, struct operand b, unsigned c);

/* d = (a_high:a_low) + (b_high:b_low), using the predicate `carry`. */
void emit_add_wide(struct stream *s, unsigned d, unsigned a_low, unsigned a_high, struct operand b_low,
                   struct operand b_high, unsigned carry);
/* Once for the warp. The result is ready PREDICATE_LATENCY later, which the caller must see to. */
void emit_uniform_add(struct stream *s, unsigned uniform, uint32_t amount);
void emit_multiply_add(struct stream *s, unsigned d, unsigned a, struct operand b, unsigned c);

/* The pair d = a * b + the pair c. One of b and c must be a register. */
void emit_multiply_add_wide(struct stream *s, unsigned d, unsigned a, struct operand b, struct operand c);

void emit_logic(struct stream *s, unsigned d, unsigned a, struct operand b, unsigned c, unsigned table);

/* p = table(a, b, c) != 0 || otherwise */
void emit_logic_test(struct stream *s, unsigned p, unsigned a, struct operand b, unsigned c, unsigned table,
                     unsigned otherwise);
void emit_shift_left(struct stream *s, unsigned d, unsigned a, unsigned bits);

/* d = the low half of (high:low) >> bits */
void emit_shift_right(struct stream *s, unsigned d, unsigned low, unsigned high, unsigned bits);

/* d = 1 << (index % 32) */
void emit_bit(struct stream *s, unsigned d, unsigned index);
void emit_count_bits(struct stream *s, unsigned d, struct operand value);

/* p = (a compared with b) joined with q */
void emit_compare(struct stream *s, unsigned p, unsigned a, enum comparison comparison, struct operand b,
                  enum joiner joiner, unsigned q);
void emit_predicate_and(struct stream *s, unsigned p, unsigned a, unsigned b);
void emit_predicate_from_uniform(struct stream *s, unsigned p, unsigned uniform);
void emit_save_predicates(struct stream *s, unsigned d, unsigned mask);
void emit_restore_predicates(struct stream *s, unsigned a, unsigned mask);

void emit_special(struct stream *s, unsigned d, enum special_register which);
void emit_timer(struct stream *s, unsigned d, enum special_register half);

/* d = the value of `a` in the lane that the register `lane` names, which must be active. */
void emit_shuffle(struct stream *s, unsigned d, unsigned a, unsigned lane);

/* d = the active lanes where `predicate` holds; any = whether there is one. RZ and PT drop a result. */
void emit_vote(struct stream *s, unsigned d, unsigned any, unsigned predicate);

/* d = the active lanes with the same value as this one. It takes two cycles for each distinct value. */
void emit_match_any(struct stream *s, unsigned d, unsigned a);

/* d = the active lanes if all have the same value, else 0. */
void emit_match_all(struct stream *s, unsigned d, unsigned a);
void emit_reduce_or(struct stream *s, unsigned uniform, unsigned a);

/* Global memory at the pair `address` plus `offset`. `bytes` is 4 or 8. */
void emit_load(struct stream *s, unsigned d, unsigned address, int32_t offset, unsigned bytes, enum sass_order order);
void emit_store(struct stream *s, unsigned address, int32_t offset, unsigned value, unsigned bytes,
                enum sass_order order);
void emit_reduction(struct stream *s, enum atomic_operation operation, unsigned address, int32_t offset, unsigned value,
                    unsigned bytes);
void emit_fetch_add(struct stream *s, unsigned d, unsigned address, int32_t offset, unsigned value);

/* Stores `value` if the location holds 0. d = what it held. */
void emit_claim(struct stream *s, unsigned d, unsigned address, unsigned value, unsigned bytes);
void emit_query_space(struct stream *s, unsigned p, unsigned address, enum queried_space space);

/* A pair of registers at an offset from the stack pointer. */
void emit_spill(struct stream *s, unsigned pair, int32_t offset);
void emit_refill(struct stream *s, unsigned pair, int32_t offset);

/* All active lanes jump if `predicate` holds in any of them, so a probe never splits its warp. PT always jumps. */
void emit_jump_if_any(struct stream *s, unsigned predicate, label target);

/* CALL.ABS.NOINC, with no destination yet. */
void emit_call(struct stream *s);

/* BRA.U.ANY, or for PT a plain branch, with no destination yet. */
struct sass sass_jump_if_any(unsigned predicate);
