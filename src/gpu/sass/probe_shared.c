/* The probes of shared and local accesses, which count and mark nothing else.
 *
 * Shared memory serves 128 bytes a pass, from 32 banks of 4 bytes. A request is split into *groups* of lanes that ask
 * for 128 bytes together: the whole warp, halves for 8-byte accesses, or quarters for 16-byte ones. A group needs as
 * many passes as its busiest bank has distinct addresses, and each pass after its first is a conflict.
 *
 * Local memory is interleaved by 4-byte words, so one word of eight neighbouring lanes is one sector. */
#include "gpu/sass/probe.h"

enum { BANK_BYTES = 4, PASS_SHIFT = 7, LANES_PER_SECTOR_SHIFT = 3 };

static unsigned words_per_lane(const struct probe *probe)
{
    return (probe->access->slot.bytes + BANK_BYTES - 1) / BANK_BYTES;
}

static unsigned group_lanes(const struct probe *probe)
{
    return WARP_LANES / words_per_lane(probe);
}

static unsigned log2_of(unsigned power_of_two)
{
    return (unsigned)__builtin_ctz(power_of_two);
}

/* b = a number under 32 that two lanes share if they are in one group and use the same banks. */
static void number_bank(struct probe *probe, struct stream *s, unsigned lane)
{
    emit_shift_right(s, probe->b, probe->a, RZ, log2_of(words_per_lane(probe) * BANK_BYTES));
    emit_logic(s, probe->b, probe->b, IMM(group_lanes(probe) - 1), lane, (LUT_A & LUT_B) | (LUT_C & ~LUT_B));
}

/* q = this is the lowest lane with its word and its `lane >> shift`. Leaves the lanes below in f, and uses e. */
static void find_first_of_word(struct probe *probe, struct stream *s, unsigned lane, unsigned shift)
{
    emit_shift_right(s, probe->e, lane, RZ, shift);
    emit_logic(s, probe->e, probe->a, IMM(-BANK_BYTES), probe->e, (LUT_A & LUT_B) | LUT_C);
    emit_match_any(s, probe->e, probe->e);
    emit_special(s, probe->f, SR_LANES_BELOW);
    emit_vote(s, probe->g, PT, probe->active);
    emit_logic(s, probe->e, probe->e, REG(probe->f), probe->g, LUT_A & LUT_B & LUT_C);
    emit_compare(s, probe->q, probe->e, IS_EQUAL, REG(RZ), AND, probe->active);
}

static void count_lanes_with_q(struct probe *probe, struct stream *s)
{
    emit_vote(s, probe->g, PT, probe->q);
    emit_count_bits(s, probe->g, REG(probe->g));
}

/* Two patterns are quickly seen to have no conflict: all within one pass's 128 bytes, and all banks distinct. */
static void shared_fast_path(struct probe *probe)
{
    struct stream *s = probe->hot;
    unsigned uniform = probe->plan->uniform;
    emit_shift_right(s, probe->e, probe->a, RZ, PASS_SHIFT);
    if (uniform != URZ) {
        number_bank(probe, s, words_per_lane(probe) > 1 ? probe_lane_number(probe, s, probe->h) : RZ);
        emit_bit(s, probe->h, probe->b);
        emit_reduce_or(s, uniform, probe->h);
    }
    emit_match_all(s, probe->f, probe->e);
    emit_move(s, probe->g, REG(RZ));
    count_pick_lane(probe, s);
    emit_compare(s, probe->p, probe->f, IS_UNEQUAL, IMM(-1), AND, PT);
    if (uniform != URZ) {
        emit_move(s, probe->h, UREG(uniform));
        emit_compare(s, probe->p, probe->h, IS_UNEQUAL, IMM(-1), AND, probe->p);
    }
    count_check_room(probe, s);
    emit_jump_if_any(s, probe->p, probe->general);
}

/* Ranks the distinct addresses of each bank from 0. A group has as many conflicts as it has distinct ranks above 0. */
static void shared_general_path(struct probe *probe)
{
    struct stream *s = probe->cold;
    count_begin_general(probe);
    unsigned lane = probe_lane_number(probe, s, probe->h);
    number_bank(probe, s, lane);
    emit_match_any(s, probe->b, probe->b);
    find_first_of_word(probe, s, lane, log2_of(group_lanes(probe)));
    emit_vote(s, probe->e, PT, probe->q);
    emit_logic(s, probe->e, probe->e, REG(probe->b), probe->f, LUT_A & LUT_B & LUT_C);
    emit_count_bits(s, probe->e, REG(probe->e));
    emit_compare(s, probe->q, probe->e, IS_UNEQUAL, REG(RZ), AND, probe->q);
    emit_logic(s, probe->e, lane, IMM(~(group_lanes(probe) - 1)), probe->e, (LUT_A & LUT_B) | LUT_C);
    emit_select(s, probe->e, probe->q, probe->e, IMM(-1));
    emit_match_any(s, probe->e, probe->e);
    emit_logic(s, probe->e, probe->e, REG(probe->f), RZ, LUT_A & LUT_B);
    emit_compare(s, probe->q, probe->e, IS_EQUAL, REG(RZ), AND, probe->q);
    count_lanes_with_q(probe, s);
    count_end_general(probe);
}

void probe_shared(struct probe *probe)
{
    shared_fast_path(probe);
    count_fast(probe);
    shared_general_path(probe);
}

void probe_local(struct probe *probe)
{
    struct stream *s = probe->hot;
    emit_match_all(s, probe->f, probe->a);
    emit_move(s, probe->g, IMM(words_per_lane(probe) * (WARP_LANES >> LANES_PER_SECTOR_SHIFT)));
    count_pick_lane(probe, s);
    emit_compare(s, probe->p, probe->f, IS_UNEQUAL, IMM(-1), AND, PT);
    count_check_room(probe, s);
    emit_jump_if_any(s, probe->p, probe->general);
    count_fast(probe);

    s = probe->cold;
    count_begin_general(probe);
    find_first_of_word(probe, s, probe_lane_number(probe, s, probe->h), LANES_PER_SECTOR_SHIFT);
    count_lanes_with_q(probe, s);
    emit_shift_left(s, probe->g, probe->g, log2_of(words_per_lane(probe)));
    count_end_general(probe);
}
