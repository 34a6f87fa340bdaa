/* The part of a probe that writes a trace record: see trace_layout.h.
 *
 * It has only the scratch registers, so that it works where probes spill. Throughout, a:b is the address, g the stride
 * and h the *cursor*: the ticket, shifted left to make room for the index of a word in the head. Lanes write the head
 * together, as every store to host memory is a packet on the bus. */
#include "gpu/sass/probe.h"
#include "gpu/sass/trace_layout.h"

enum {
    WORD_BYTES = sizeof(uint64_t),
    HALF_BYTES = sizeof(uint32_t),
    CURSOR_SHIFT = 8,
    CURSOR_WORD = 1 << CURSOR_SHIFT,
    GRID_X = 0xc, /* in constant bank 0 */
    GRID_Y = 0x10,
    WARP_IN_PLACE = 0x7f00, /* of SR_PLACE; also where a trace_head has it */
    UPPER_SHORT = 1 << 16,
    HEAD_MARK = 1 << 24, /* trace_head.is_head */
};

enum head_word { WORD_OF_MASK, WORD_OF_ADDRESS, WORD_OF_STRIDE, WORD_OF_TIME };

static_assert(TRACE_RING_WORDS <= 1 << (32 - CURSOR_SHIFT), "a cursor must hold a place in the ring");

static void emit_and(struct stream *s, unsigned d, unsigned a, struct operand b)
{
    emit_logic(s, d, a, b, RZ, LUT_A & LUT_B);
}

/* d = a - b */
static void emit_subtract(struct stream *s, unsigned d, unsigned a, unsigned b)
{
    emit_multiply_add(s, d, b, IMM(-1), a);
}

static void count_lanes(struct stream *s, unsigned d, unsigned predicate)
{
    emit_vote(s, d, PT, predicate);
    emit_count_bits(s, d, REG(d));
}

/* e = how many lanes below this one have `predicate`. Leaves all that have it in f. */
static void rank_lanes(struct probe *probe, struct stream *s, unsigned predicate)
{
    emit_special(s, probe->e, SR_LANES_BELOW);
    emit_vote(s, probe->f, PT, predicate);
    emit_and(s, probe->e, probe->e, REG(probe->f));
    emit_count_bits(s, probe->e, REG(probe->e));
}

static void find_lowest_lane(struct stream *s, unsigned d, unsigned lanes)
{
    emit_add(s, d, lanes, IMM(-1), RZ);
    emit_logic(s, d, d, REG(lanes), RZ, LUT_A & ~LUT_B);
    emit_count_bits(s, d, REG(d));
}

/* Points at the ring's word `words` after a cursor. Uses p. */
static void point_at(struct probe *probe, struct stream *s, unsigned cursor, unsigned words)
{
    const uint32_t ring = PARAMETER(probe, trace_ring).value;
    emit_shift_right(s, probe->pointer, cursor, RZ, CURSOR_SHIFT);
    emit_add(s, probe->pointer, probe->pointer, IMM(words), RZ);
    emit_and(s, probe->pointer, probe->pointer, IMM(TRACE_RING_WORDS - 1));
    emit_multiply_add(s, probe->pointer, probe->pointer, IMM(WORD_BYTES), RZ);
    emit_add_wide(s, probe->pointer, probe->pointer, RZ, BANK0(ring), BANK0(ring + HALF_BYTES), probe->p);
}

static void store_word(struct probe *probe, struct stream *s, unsigned predicate, unsigned index, unsigned pair)
{
    emit_store(when(s, predicate), probe->pointer, (int32_t)offsetof(struct trace_ring, words[index]), pair, WORD_BYTES,
               ORDER_STRONG_SYSTEM);
}

/* Guesses the stride from the first active lane and its neighbour, and checks it against all. If it fits, a:b becomes
 * what lane 0's address would be. Leaves the record's words in e. */
static void classify(struct probe *probe, struct stream *s)
{
    const unsigned origin = probe->pointer, high = probe->pointer + 1;
    emit_vote(s, probe->e, PT, probe->active);
    find_lowest_lane(s, probe->f, probe->e);
    emit_add(s, probe->h, probe->f, IMM(1), RZ);
    emit_bit(s, probe->g, probe->h);
    emit_logic_test(s, probe->p, probe->g, REG(probe->e), RZ, LUT_A & LUT_B, NOT | PT);
    emit_select(s, origin, probe->p, probe->h, REG(probe->f));
    emit_shuffle(s, probe->g, probe->a, origin);
    emit_shuffle(s, probe->e, probe->a, probe->f);
    emit_shuffle(s, high, probe->b, probe->f);
    emit_special(s, probe->h, SR_LANE);
    emit_subtract(s, probe->g, probe->g, probe->e);
    emit_multiply_add(s, probe->h, probe->h, REG(probe->g), RZ);
    emit_subtract(s, probe->h, probe->a, probe->h);
    emit_shuffle(s, origin, probe->h, probe->f);
    count_lanes(s, probe->e, probe->active);

    emit_compare(s, probe->p, probe->b, IS_UNEQUAL, REG(high), AND, PT);
    emit_compare(s, probe->p, probe->g, IS_LESS | SIGNED, IMM(TRACE_LEAST_STRIDE), OR, probe->p);
    emit_compare(s, probe->p, probe->h, IS_UNEQUAL, REG(origin), OR, probe->p);
    emit_predicate_and(s, probe->q, probe->p, probe->active);
    emit_vote(s, RZ, probe->p, probe->q);
    emit_add(s, probe->e, probe->e, IMM(2 * TRACE_CELL_WORDS - 1), RZ);
    emit_and(s, probe->e, probe->e, IMM(-TRACE_CELL_WORDS));
    emit_select(s, probe->e, probe->p, probe->e, IMM(TRACE_CELL_WORDS));
    emit_select(s, probe->g, NOT | probe->p, probe->g, IMM(TRACE_SCATTERED));
    emit_select(s, probe->a, probe->p, probe->a, REG(origin));
    emit_select(s, probe->b, probe->p, probe->b, REG(high));
}

/* Copies the host's limit to the device, unless another warp is at it. Reads of one word in host memory take turns, so
 * if all waiting warps asked, the last would hear milliseconds later. q marks one lane. Leaves the control in
 * `pointer`. */
static void ask_host(struct probe *probe, struct stream *s)
{
    static_assert(offsetof(struct trace_control, asking) == 0, "a claim takes no offset");
    emit_move_pair(s, probe->pointer, PARAMETER(probe, trace_control));
    emit_move(s, probe->e, IMM(1));
    emit_claim(when(s, probe->q), probe->e, probe->pointer, probe->e, HALF_BYTES);
    emit_compare(s, probe->p, probe->e, IS_EQUAL, REG(RZ), AND, probe->q);
    emit_move_pair(s, probe->pointer, PARAMETER(probe, trace_ring));
    emit_load(when(s, probe->p), probe->e, probe->pointer, offsetof(struct trace_ring, limit), HALF_BYTES,
              ORDER_STRONG_SYSTEM);
    emit_move_pair(s, probe->pointer, PARAMETER(probe, trace_control));
    emit_store(when(s, probe->p), probe->pointer, offsetof(struct trace_control, limit), probe->e, HALF_BYTES,
               ORDER_STRONG_GPU);
    emit_store(when(s, probe->p), probe->pointer, offsetof(struct trace_control, asking), RZ, HALF_BYTES,
               ORDER_STRONG_GPU);
}

/* Waits until the ticket in h has room. */
static void wait_for_room(struct probe *probe, struct stream *s, label room, label done)
{
    label again = program_label(probe->program);
    rank_lanes(probe, s, PT);
    emit_compare(s, probe->q, probe->e, IS_EQUAL, REG(RZ), AND, PT);
    emit_timer(s, probe->f, SR_TIMER_HIGH);
    schedule_label(s, again);
    ask_host(probe, s);
    emit_load(s, probe->e, probe->pointer, offsetof(struct trace_control, limit), HALF_BYTES, ORDER_STRONG_GPU);
    emit_subtract(s, probe->e, probe->e, probe->h);
    emit_compare(s, probe->p, probe->e, IS_AT_LEAST | SIGNED, REG(RZ), AND, PT);
    emit_jump_if_any(s, probe->p, room);
    emit_timer(s, probe->e, SR_TIMER_HIGH);
    emit_subtract(s, probe->e, probe->e, probe->f);
    emit_compare(s, probe->p, probe->e, IS_LESS, IMM(TRACE_PATIENCE), AND, PT);
    emit_jump_if_any(s, probe->p, again);
    emit_store(s, probe->pointer, offsetof(struct trace_control, abandoned), probe->e, HALF_BYTES, ORDER_STRONG_GPU);
    emit_jump_if_any(s, PT, done);
}

/* Takes e words of the ring and sets the cursor, or leaves for `done` if the trace was abandoned. */
static void reserve(struct probe *probe, label done)
{
    struct stream *s = probe->hot;
    label full = program_label(probe->program), room = program_label(probe->program);
    emit_vote(s, probe->h, PT, PT);
    find_lowest_lane(s, probe->f, probe->h);
    emit_special(s, probe->h, SR_LANE);
    emit_move_pair(s, probe->pointer, PARAMETER(probe, trace_control));
    emit_compare(s, probe->q, probe->h, IS_EQUAL, REG(probe->f), AND, PT);
    emit_fetch_add(when(s, probe->q), probe->h, probe->pointer, offsetof(struct trace_control, next_ticket), probe->e);
    emit_shuffle(s, probe->h, probe->h, probe->f);
    emit_load(s, probe->e, probe->pointer, offsetof(struct trace_control, limit), WORD_BYTES, ORDER_STRONG_GPU);
    emit_subtract(s, probe->e, probe->e, probe->h);
    emit_compare(s, probe->q, probe->f, IS_UNEQUAL, REG(RZ), AND, PT);
    emit_compare(s, probe->p, probe->e, IS_LESS | SIGNED, REG(RZ), AND, PT);
    emit_jump_if_any(s, probe->q, done);
    emit_jump_if_any(s, probe->p, full);
    schedule_label(s, room);
    emit_shift_left(s, probe->h, probe->h, CURSOR_SHIFT);

    schedule_label(probe->cold, full);
    wait_for_room(probe, probe->cold, room, done);
}

/* In the lanes whose index is `word`, e:f becomes low:high. */
static void offer_word(struct probe *probe, struct stream *s, enum head_word word, unsigned low, unsigned high)
{
    emit_logic_test(s, probe->p, probe->h, IMM(1), RZ, (word & 1 ? ~LUT_A : LUT_A) & LUT_B, NOT | PT);
    emit_logic_test(s, probe->p, probe->h, IMM(2), RZ, (word & 2 ? ~LUT_A : LUT_A) & LUT_B, probe->p);
    emit_select(s, probe->e, probe->p, probe->e, REG(low));
    emit_select(s, probe->f, probe->p, probe->f, REG(high));
}

/* e:f = the word of the head whose index is in the cursor. */
static void compose_head_word(struct probe *probe, struct stream *s)
{
    const unsigned x = probe->pointer, y = probe->pointer + 1;
    emit_special(s, x, SR_BLOCK_X);
    emit_special(s, probe->f, SR_BLOCK_Y);
    emit_special(s, y, SR_BLOCK_Z);
    emit_timer(s, probe->e, SR_TIMER_LOW);
    emit_multiply_add(s, probe->f, y, BANK0(GRID_Y), probe->f);
    emit_multiply_add(s, probe->f, probe->f, BANK0(GRID_X), x);

    emit_move_pair(s, x, PARAMETER(probe, trace_serial));
    emit_load(s, x, x, 0, HALF_BYTES, ORDER_STRONG_SM);
    emit_shift_left(s, x, x, TRACE_LANE_BITS);
    emit_add(s, x, x, PARAMETER(probe, trace_lane), RZ);
    offer_word(probe, s, WORD_OF_STRIDE, probe->g, x);

    emit_and(s, x, probe->b, IMM(TRACE_ADDRESS_HIGH_MASK));
    emit_add(s, x, x, IMM(probe->slot * UPPER_SHORT), RZ);
    offer_word(probe, s, WORD_OF_ADDRESS, probe->a, x);

    emit_special(s, x, SR_PLACE);
    emit_special(s, y, SR_SM);
    emit_and(s, x, x, IMM(WARP_IN_PLACE));
    emit_multiply_add(s, y, y, IMM(UPPER_SHORT), x);
    emit_logic(s, y, y, IMM(HEAD_MARK), RZ, LUT_A | LUT_B);
    emit_vote(s, x, PT, probe->active);
    offer_word(probe, s, WORD_OF_MASK, x, y);
    emit_and(s, probe->f, probe->f, IMM(TRACE_HIGH_HALF_MASK));
}

/* q = the cursor's index is past the head. */
static void test_index(struct probe *probe, struct stream *s)
{
    emit_logic_test(s, probe->q, probe->h, IMM(CURSOR_WORD - TRACE_CELL_WORDS), RZ, LUT_A & LUT_B, NOT | PT);
}

/* It takes several rounds only where a warp has split into parts of under four lanes. */
static void write_head(struct probe *probe, struct stream *s)
{
    label again = program_label(probe->program);
    rank_lanes(probe, s, PT);
    emit_multiply_add(s, probe->h, probe->e, IMM(CURSOR_WORD + 1), probe->h);
    schedule_label(s, again);
    compose_head_word(probe, s);
    point_at(probe, s, probe->h, 0);
    test_index(probe, s);
    store_word(probe, s, NOT | probe->q, 0, probe->e);
    count_lanes(s, probe->e, PT);
    emit_multiply_add(s, probe->h, probe->e, IMM(CURSOR_WORD + 1), probe->h);
    test_index(probe, s);
    emit_jump_if_any(s, NOT | probe->q, again);
}

/* Each active lane writes its address, and any address fills up the last cell. */
static void write_addresses(struct probe *probe, struct stream *s)
{
    emit_and(s, probe->b, probe->b, IMM(TRACE_ADDRESS_HIGH_MASK));
    rank_lanes(probe, s, probe->active);
    emit_multiply_add(s, probe->e, probe->e, IMM(CURSOR_WORD), probe->h);
    point_at(probe, s, probe->e, TRACE_CELL_WORDS);
    store_word(probe, s, probe->active, 0, probe->a);

    emit_count_bits(s, probe->f, REG(probe->f));
    emit_multiply_add(s, probe->e, probe->f, IMM(CURSOR_WORD), probe->h);
    point_at(probe, s, probe->e, TRACE_CELL_WORDS);
    emit_subtract(s, probe->f, RZ, probe->f);
    emit_and(s, probe->f, probe->f, IMM(TRACE_CELL_WORDS - 1));
    for (unsigned i = 0; i < TRACE_CELL_WORDS - 1; i++) {
        emit_compare(s, probe->q, probe->f, IS_GREATER, IMM(i), AND, PT);
        store_word(probe, s, probe->q, i, probe->a);
    }
}

static void write_copy(struct probe *probe, struct stream *s, const struct copy *copy)
{
    const unsigned operands = offsetof(struct trace_copy, operands) / HALF_BYTES;
    const unsigned map = offsetof(struct trace_copy, map) / HALF_BYTES;
    enum sass_order order = probe->plan->survey.changes_tensor_maps ? ORDER_STRONG_GPU : ORDER_WEAK;
    emit_move(s, probe->f, REG(RZ));
    for (unsigned i = 0; i < TRACE_COPY_WORDS; i++) {
        if (i % TRACE_CELL_WORDS == 0)
            point_at(probe, s, probe->h, TRACE_CELL_WORDS + i);
        if (i >= map && (copy->form == COPY_TILE || copy->form == COPY_IM2COL))
            emit_load(s, probe->e, probe->a, (int32_t)((i - map) * HALF_BYTES), HALF_BYTES, order);
        else if (i >= operands && i <= operands + TENSOR_MAX_RANK)
            emit_move(s, probe->e, UREG(copy->operands[i - operands]));
        else
            emit_move(s, probe->e, IMM(i < operands ? copy->form : 0));
        store_word(probe, s, PT, i % TRACE_CELL_WORDS, probe->e);
    }
}

/* Returns the label of the end, to which it jumps if no lane is active. A graph's kernels that the filter left out run
 * probed too, with no trace lane. */
static label skip_unless_wanted(struct probe *probe, struct stream *s)
{
    label done = program_label(probe->program);
    emit_compare(s, probe->q, RZ, IS_UNEQUAL, PARAMETER(probe, trace_lane), AND, probe->active);
    emit_vote(s, RZ, probe->p, probe->q);
    emit_jump_if_any(s, NOT | probe->p, done);
    return done;
}

void probe_trace(struct probe *probe)
{
    struct stream *s = probe->hot;
    label scattered = program_label(probe->program), head = program_label(probe->program);
    if (probe->access->slot.space != SPACE_GLOBAL)
        emit_move(s, probe->b, REG(RZ));
    label done = skip_unless_wanted(probe, s);
    classify(probe, s);
    reserve(probe, done);
    emit_compare(s, probe->p, probe->g, IS_EQUAL, IMM(TRACE_SCATTERED), AND, PT);
    emit_jump_if_any(s, probe->p, scattered);
    schedule_label(s, head);
    write_head(probe, s);
    schedule_label(s, done);

    schedule_label(probe->cold, scattered);
    write_addresses(probe, probe->cold);
    emit_jump_if_any(probe->cold, PT, head);
}

void probe_trace_copy(struct probe *probe, const struct copy *copy, unsigned uniform_guard)
{
    struct stream *s = probe->hot;
    probe->active = probe->spare;
    emit_predicate_from_uniform(s, probe->active, uniform_guard);
    label done = skip_unless_wanted(probe, s);
    emit_move_pair(s, probe->a, UREG(copy->address));
    emit_move(s, probe->g, IMM(TRACE_COPY));
    emit_move(s, probe->e, IMM(TRACE_CELL_WORDS + TRACE_COPY_WORDS));
    reserve(probe, done);
    write_copy(probe, s, copy);
    write_head(probe, s);
    schedule_label(s, done);
}
