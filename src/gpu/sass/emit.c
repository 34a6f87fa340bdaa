/* The instructions of emit.h that do not touch memory. */
#include "gpu/sass/draft.h"

#define F_TABLE FIELD(72, 8)
#define F_MOVE_BYTES FIELD(72, 4)
#define F_SIGNED FIELD(73, 1)
#define F_WITH_CARRY FIELD(74, 1)
#define F_JOINER FIELD(74, 2)
#define F_COMPARISON FIELD(76, 3)
#define F_SHIFT_TYPE FIELD(73, 2)
#define F_SHIFT_WRAPS FIELD(75, 1)
#define F_SHIFT_RIGHT FIELD(76, 1)
#define F_SHIFT_HIGH FIELD(80, 1)
#define F_PREDICATE_TABLE_HIGH FIELD(72, 5)
#define F_PS3_IS_UNIFORM FIELD(67, 1)
#define F_SPECIAL_REGISTER FIELD(72, 8)
#define F_SHUFFLE_LAST_LANE FIELD(40, 13)
#define F_VOTE_ANY FIELD(72, 1)
#define F_MATCH_ANY FIELD(79, 1)
#define F_REDUCE_OR FIELD(78, 1)
#define F_CALL_KEEPS_DEPTH FIELD(86, 1)

enum { SHIFT_U64 = 1, SHIFT_U32 = 3 };

static struct draft ternary(enum opcode opcode, unsigned d, unsigned a, struct operand b, unsigned c)
{
    struct draft draft = draft_of(opcode, FORM_REGISTERS, FIXED_LATENCY);
    writes(&draft, d, 1);
    reads(&draft, F_RA, a, 1);
    reads_operand(&draft, b, 1, false);
    reads(&draft, F_RC, c, 1);
    return draft;
}

struct stream *when(struct stream *s, unsigned predicate)
{
    s->guard = predicate;
    return s;
}

void emit_nop(struct stream *s)
{
    struct draft draft = draft_of(OP_NOP, FORM_IMMEDIATE_B, FIXED_LATENCY);
    schedule_instruction(s, &draft);
}

void emit_release_dependents(struct stream *s)
{
    struct draft draft = draft_of(OP_PREEXIT, FORM_IMMEDIATE_B, FIXED_LATENCY);
    schedule_instruction(s, &draft);
}

void emit_move(struct stream *s, unsigned d, struct operand value)
{
    struct draft draft = draft_of(OP_MOV, FORM_REGISTERS, FIXED_LATENCY);
    writes(&draft, d, 1);
    reads_operand(&draft, value, 1, false);
    set(&draft, F_MOVE_BYTES, 0xf);
    schedule_instruction(s, &draft);
}

void emit_move_pair(struct stream *s, unsigned d, struct operand pair)
{
    emit_move(s, d, pair);
    if (pair.kind == OPERAND_CONSTANT)
        pair.value += sizeof(uint32_t);
    else if (pair.value != URZ)
        pair.value++;
    emit_move(s, d + 1, pair);
}

void emit_select(struct stream *s, unsigned d, unsigned predicate, unsigned if_true, struct operand if_false)
{
    struct draft draft = ternary(OP_SEL, d, if_true, if_false, RZ);
    set(&draft, F_RC, 0);
    reads_predicate(&draft, F_PS, predicate);
    schedule_instruction(s, &draft);
}

static void add_with_carries(struct stream *s, struct draft draft, unsigned carry_out, unsigned carry_in)
{
    writes_predicate(&draft, carry_out);
    set(&draft, F_PD2, PT);
    set(&draft, F_WITH_CARRY, carry_in != (NOT | PT));
    reads_predicate(&draft, F_PS, carry_in);
    set(&draft, F_PS2, NOT | PT);
    schedule_instruction(s, &draft);
}

void emit_add(struct stream *s, unsigned d, unsigned a, struct operand b, unsigned c)
{
    add_with_carries(s, ternary(OP_IADD3, d, a, b, c), PT, NOT | PT);
}

void emit_add_wide(struct stream *s, unsigned d, unsigned a_low, unsigned a_high, struct operand b_low,
                   struct operand b_high, unsigned carry)
{
    add_with_carries(s, ternary(OP_IADD3, d, a_low, b_low, RZ), carry, NOT | PT);
    add_with_carries(s, ternary(OP_IADD3, d + 1, a_high, b_high, RZ), PT, carry);
}

void emit_uniform_add(struct stream *s, unsigned uniform, uint32_t amount)
{
    struct draft draft = draft_of(OP_UIADD3, FORM_IMMEDIATE_B, FIXED_LATENCY);
    set(&draft, F_URD, uniform);
    set(&draft, F_URA, uniform);
    set(&draft, F_IMMEDIATE, amount);
    set(&draft, F_URC, URZ);
    set(&draft, F_HAS_UNIFORM, 1);
    draft.uses[draft.use_count++] = (struct use){FIRST_UNIFORM + uniform, 0, true};
    add_with_carries(s, draft, PT, NOT | PT);
}

static void multiply(struct stream *s, struct draft *draft)
{
    set(draft, F_PD, PT);
    set(draft, F_PS, NOT | PT);
    schedule_instruction(s, draft);
}

void emit_multiply_add(struct stream *s, unsigned d, unsigned a, struct operand b, unsigned c)
{
    struct draft draft = ternary(OP_IMAD, d, a, b, c);
    multiply(s, &draft);
}

void emit_multiply_add_wide(struct stream *s, unsigned d, unsigned a, struct operand b, struct operand c)
{
    struct draft draft = draft_of(OP_IMAD_WIDE, FORM_REGISTERS, FIXED_LATENCY);
    writes(&draft, d, 2);
    reads(&draft, F_RA, a, 1);
    if (c.kind == OPERAND_REGISTER) {
        reads_operand(&draft, b, 1, false);
        reads(&draft, F_RC, c.value, 2);
    } else {
        reads_operand(&draft, c, 2, true);
        reads(&draft, F_RC, b.value, 1);
    }
    multiply(s, &draft);
}

static void logic(struct stream *s, struct draft draft, unsigned table, unsigned p, unsigned otherwise)
{
    set(&draft, F_TABLE, table);
    writes_predicate(&draft, p);
    reads_predicate(&draft, F_PS, otherwise);
    schedule_instruction(s, &draft);
}

void emit_logic(struct stream *s, unsigned d, unsigned a, struct operand b, unsigned c, unsigned table)
{
    logic(s, ternary(OP_LOP3, d, a, b, c), table, PT, NOT | PT);
}

void emit_logic_test(struct stream *s, unsigned p, unsigned a, struct operand b, unsigned c, unsigned table,
                     unsigned otherwise)
{
    logic(s, ternary(OP_LOP3, RZ, a, b, c), table, p, otherwise);
}

void emit_shift_left(struct stream *s, unsigned d, unsigned a, unsigned bits)
{
    emit_multiply_add(s, d, a, IMM(1U << bits), RZ);
}

void emit_shift_right(struct stream *s, unsigned d, unsigned low, unsigned high, unsigned bits)
{
    struct draft draft = ternary(OP_SHF, d, low, IMM(bits), high);
    set(&draft, F_SHIFT_TYPE, SHIFT_U64);
    set(&draft, F_SHIFT_RIGHT, 1);
    schedule_instruction(s, &draft);
}

void emit_bit(struct stream *s, unsigned d, unsigned index)
{
    struct draft draft = draft_of(OP_SHF, FORM_REGISTERS, FIXED_LATENCY);
    writes(&draft, d, 1);
    set(&draft, F_RA, RZ);
    reads_operand(&draft, IMM(1), 1, true);
    reads(&draft, F_RC, index, 1);
    set(&draft, F_SHIFT_TYPE, SHIFT_U32);
    set(&draft, F_SHIFT_WRAPS, 1);
    set(&draft, F_SHIFT_HIGH, 1);
    schedule_instruction(s, &draft);
}

void emit_count_bits(struct stream *s, unsigned d, struct operand value)
{
    struct draft draft = draft_of(OP_POPC, FORM_REGISTERS, VARIABLE_LATENCY);
    writes(&draft, d, 1);
    reads_operand(&draft, value, 1, false);
    schedule_instruction(s, &draft);
}

void emit_compare(struct stream *s, unsigned p, unsigned a, enum comparison comparison, struct operand b,
                  enum joiner joiner, unsigned q)
{
    struct draft draft = draft_of(OP_ISETP, FORM_REGISTERS, FIXED_LATENCY);
    writes_predicate(&draft, p);
    set(&draft, F_PD2, PT);
    reads(&draft, F_RA, a, 1);
    reads_operand(&draft, b, 1, false);
    set(&draft, F_COMPARISON, comparison);
    set(&draft, F_SIGNED, (comparison & SIGNED) != 0);
    set(&draft, F_JOINER, joiner);
    reads_predicate(&draft, F_PS, q);
    set(&draft, F_PS3, PT);
    schedule_instruction(s, &draft);
}

static void and_of_three(struct stream *s, unsigned p, unsigned a, unsigned b, unsigned uniform)
{
    struct draft draft = draft_of(OP_PLOP3, FORM_IMMEDIATE_B, FIXED_LATENCY);
    writes_predicate(&draft, p);
    set(&draft, F_PD2, PT);
    reads_predicate(&draft, F_PS, a);
    reads_predicate(&draft, F_PS2, b);
    set(&draft, F_PS3, uniform);
    set(&draft, F_PS3_IS_UNIFORM, uniform != PT);
    set(&draft, F_PREDICATE_TABLE_HIGH, (LUT_A & LUT_B & LUT_C) >> 3);
    schedule_instruction(s, &draft);
}

void emit_predicate_and(struct stream *s, unsigned p, unsigned a, unsigned b)
{
    and_of_three(s, p, a, b, PT);
}

void emit_predicate_from_uniform(struct stream *s, unsigned p, unsigned uniform)
{
    and_of_three(s, p, PT, PT, uniform);
}

static void move_predicates(struct stream *s, struct draft *draft, unsigned mask, bool written)
{
    set(draft, F_IMMEDIATE, mask);
    for (unsigned p = 0; p < PREDICATES; p++)
        if (mask >> p & 1)
            use_predicate(draft, p, PREDICATE_LATENCY, written);
    schedule_instruction(s, draft);
}

void emit_save_predicates(struct stream *s, unsigned d, unsigned mask)
{
    struct draft draft = draft_of(OP_P2R, FORM_IMMEDIATE_B, FIXED_LATENCY);
    writes(&draft, d, 1);
    set(&draft, F_RA, RZ);
    move_predicates(s, &draft, mask, false);
}

void emit_restore_predicates(struct stream *s, unsigned a, unsigned mask)
{
    struct draft draft = draft_of(OP_R2P, FORM_IMMEDIATE_B, FIXED_LATENCY);
    reads(&draft, F_RA, a, 1);
    move_predicates(s, &draft, mask, true);
}

void emit_special(struct stream *s, unsigned d, enum special_register which)
{
    struct draft draft = draft_of(OP_S2R, FORM_IMMEDIATE_B, VARIABLE_LATENCY);
    writes(&draft, d, 1);
    set(&draft, F_SPECIAL_REGISTER, which);
    schedule_instruction(s, &draft);
}

void emit_timer(struct stream *s, unsigned d, enum special_register half)
{
    enum { TIMER_LATENCY = 40 };
    struct draft draft = draft_of(OP_CS2R, FORM_IMMEDIATE_B, FIXED_LATENCY);
    writes(&draft, d, 1);
    set(&draft, F_SPECIAL_REGISTER, half);
    schedule_instruction(s, &draft);
    schedule_delay(s, TIMER_LATENCY);
}

void emit_shuffle(struct stream *s, unsigned d, unsigned a, unsigned lane)
{
    enum { LAST_LANE = 31 };
    struct draft draft = draft_of(OP_SHFL, FORM_IMMEDIATE_C, VARIABLE_LATENCY);
    writes(&draft, d, 1);
    reads(&draft, F_RA, a, 1);
    reads(&draft, F_RB, lane, 1);
    set(&draft, F_SHUFFLE_LAST_LANE, LAST_LANE);
    set(&draft, F_PD, PT);
    schedule_instruction(s, &draft);
}

void emit_vote(struct stream *s, unsigned d, unsigned any, unsigned predicate)
{
    struct draft draft = draft_of(OP_VOTE, FORM_IMMEDIATE_B, FIXED_LATENCY);
    writes(&draft, d, 1);
    writes_predicate(&draft, any);
    set(&draft, F_VOTE_ANY, 1);
    set(&draft, F_PS, predicate);
    use_predicate(&draft, predicate, PREDICATE_LATENCY, false);
    schedule_instruction(s, &draft);
}

static void match(struct stream *s, unsigned d, unsigned a, bool any)
{
    struct draft draft = draft_of(OP_MATCH, FORM_REGISTERS, VARIABLE_LATENCY);
    writes(&draft, d, 1);
    reads(&draft, F_RA, a, 1);
    set(&draft, F_PD, PT);
    set(&draft, F_MATCH_ANY, any);
    schedule_instruction(s, &draft);
}

void emit_match_any(struct stream *s, unsigned d, unsigned a)
{
    match(s, d, a, true);
}

void emit_match_all(struct stream *s, unsigned d, unsigned a)
{
    match(s, d, a, false);
}

void emit_reduce_or(struct stream *s, unsigned uniform, unsigned a)
{
    struct draft draft = draft_of(OP_REDUX, FORM_REGISTERS, VARIABLE_LATENCY);
    set(&draft, F_URD, uniform);
    draft.uses[draft.use_count++] = (struct use){FIRST_UNIFORM + uniform, 0, true};
    reads(&draft, F_RA, a, 1);
    set(&draft, F_REDUCE_OR, 1);
    schedule_instruction(s, &draft);
}

void emit_call(struct stream *s)
{
    struct draft draft = draft_of(OP_CALL_ABSOLUTE, FORM_IMMEDIATE_B, FIXED_LATENCY);
    set(&draft, F_PS, PT);
    set(&draft, F_CALL_KEEPS_DEPTH, 1);
    sass_set_stall(&draft.bits, ALU_LATENCY);
    schedule_instruction(s, &draft);
}

struct sass sass_jump_if_any(unsigned predicate)
{
    struct sass branch = sass_blank(OP_BRA, FORM_IMMEDIATE_B);
    sass_set(&branch, F_GUARD, predicate);
    sass_set(&branch, F_PS, PT);
    sass_set(&branch, F_BRANCH_UNIFORM, predicate != PT);
    sass_set(&branch, F_BRANCH_ANY, predicate != PT);
    sass_set_stall(&branch, ALU_LATENCY);
    return branch;
}

void emit_jump_if_any(struct stream *s, unsigned predicate, label target)
{
    bool votes = predicate != PT && !s->program->target->branches_if_any;
    struct draft draft = {.bits = sass_jump_if_any(votes ? PT : predicate)};
    if (votes) {
        emit_vote(s, RZ, s->program->voted, predicate);
        predicate = s->program->voted;
    }
    schedule_branch(when(s, predicate), &draft, target);
}
