#include "gpu/sass/probe.h"

/* An accumulator has requests above this bit and units below it. It is emptied once its sign bit is set, after 2048
 * requests, which is before units of at most 128 a request can overflow. */
enum { REQUESTS_SHIFT = 20 };

int32_t count_offset(const struct probe *probe, enum probe_counter counter, unsigned slot)
{
    return (int32_t)(offsetof(struct probe_lane, counters) +
                     (counter * probe->plan->slot_count + slot) * sizeof(uint64_t));
}

void count_locate(struct probe *probe, struct stream *s)
{
    const struct probe_plan *plan = probe->plan;
    emit_special(s, probe->h, SR_SM);
    emit_move(s, probe->f, IMM(COUNTER_COUNT * plan->slot_count * sizeof(uint64_t)));
    emit_logic(s, probe->h, probe->h, IMM(plan->counter_copies - 1), RZ, LUT_A & LUT_B);
    emit_multiply_add_wide(s, probe->pointer, probe->h, REG(probe->f), PARAMETER(probe, lane));
}

/* Adds the pair `value`, whose high half is zero, to a counter where `predicate` holds and the value is not zero. */
static void add_unless_zero(struct probe *probe, struct stream *s, unsigned predicate, unsigned value, int32_t offset)
{
    emit_compare(s, probe->q, value, IS_UNEQUAL, REG(RZ), AND, predicate);
    emit_move(s, value + 1, REG(RZ));
    emit_reduction(when(s, probe->q), ATOMIC_ADD, probe->pointer, offset, value, sizeof(uint64_t));
}

void count_flush(struct probe *probe, struct stream *s, unsigned first, unsigned count, unsigned predicate)
{
    count_locate(probe, s);
    emit_multiply_add_wide(s, probe->pointer, probe->lane, IMM(sizeof(uint64_t)), REG(probe->pointer));
    for (unsigned i = first; i < first + count; i++) {
        unsigned accumulator = count_accumulator_register(probe->plan, i);
        emit_shift_right(s, probe->a, accumulator, RZ, REQUESTS_SHIFT);
        emit_logic(s, probe->e, accumulator, IMM((1 << REQUESTS_SHIFT) - 1), RZ, LUT_A & LUT_B);
        emit_move(when(s, predicate), accumulator, REG(RZ));
        add_unless_zero(probe, s, predicate, probe->a, count_offset(probe, COUNTER_REQUESTS, i * WARP_LANES));
        add_unless_zero(probe, s, predicate, probe->e, count_offset(probe, COUNTER_UNITS, i * WARP_LANES));
    }
}

/* The first active lane adds the request to memory. */
static void count_in_memory(struct probe *probe, struct stream *s)
{
    emit_vote(s, probe->e, PT, probe->active);
    emit_special(s, probe->b, SR_LANES_BELOW);
    emit_logic(s, probe->a, probe->e, REG(RZ), RZ, ~LUT_A);
    emit_count_bits(s, probe->a, REG(probe->a));
    count_locate(probe, s);
    emit_logic(s, probe->b, probe->b, REG(probe->e), RZ, LUT_A & LUT_B);
    emit_compare(s, probe->p, probe->b, IS_EQUAL, REG(RZ), AND, probe->active);
    emit_move(s, probe->e, IMM(1));
    emit_move(s, probe->f, REG(RZ));
    emit_reduction(when(s, probe->p), ATOMIC_ADD, probe->pointer, count_offset(probe, COUNTER_REQUESTS, probe->slot),
                   probe->e, sizeof(uint64_t));
    add_unless_zero(probe, s, probe->p, probe->g, count_offset(probe, COUNTER_UNITS, probe->slot));
    add_unless_zero(probe, s, probe->p, probe->a, count_offset(probe, COUNTER_IDLE_LANES, probe->slot));
}

void count_pick_lane(struct probe *probe, struct stream *s)
{
    if (probe->accumulator != RZ)
        emit_compare(s, probe->q, probe->lane, IS_EQUAL, IMM(probe->slot % WARP_LANES), AND, PT);
}

static bool may_fill(const struct probe *probe)
{
    return probe->accumulator != RZ && probe->plan->survey.repeats;
}

void count_check_room(struct probe *probe, struct stream *s)
{
    if (may_fill(probe))
        emit_compare(s, probe->p, probe->accumulator, IS_LESS | SIGNED, REG(RZ), OR, probe->p);
}

void count_fast(struct probe *probe)
{
    struct stream *s = probe->hot;
    schedule_label(s, probe->count);
    if (probe->accumulator == RZ)
        count_in_memory(probe, s);
    else
        emit_add(when(s, probe->q), probe->accumulator, probe->accumulator, IMM(1 << REQUESTS_SHIFT), probe->g);
    schedule_label(s, probe->done);
}

void count_begin_general(struct probe *probe)
{
    struct stream *s = probe->cold;
    schedule_label(s, probe->general);
    if (probe->active != PT) {
        emit_vote(s, RZ, probe->p, probe->active);
        emit_jump_if_any(s, NOT | probe->p, probe->done);
    }
}

void count_end_general(struct probe *probe)
{
    struct stream *s = probe->cold;
    if (probe->accumulator == RZ) {
        emit_jump_if_any(s, PT, probe->count);
        return;
    }
    label in_memory = program_label(probe->program);
    emit_vote(s, probe->h, PT, probe->active);
    count_pick_lane(probe, s);
    emit_compare(s, probe->p, probe->h, IS_UNEQUAL, IMM(-1), AND, PT);
    count_check_room(probe, s);
    emit_jump_if_any(s, probe->p, in_memory);
    emit_jump_if_any(s, PT, probe->count);

    schedule_label(s, in_memory);
    count_in_memory(probe, s);
    if (may_fill(probe)) {
        label flush = program_label(probe->program);
        emit_compare(s, probe->p, probe->accumulator, IS_LESS | SIGNED, REG(RZ), AND, PT);
        emit_jump_if_any(s, probe->p, flush);
        emit_jump_if_any(s, PT, probe->done);
        schedule_label(s, flush);
        count_flush(probe, s, probe->slot / WARP_LANES, 1, probe->p);
    }
    emit_jump_if_any(s, PT, probe->done);
}
