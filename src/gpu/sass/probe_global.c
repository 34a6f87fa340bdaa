/* The probe of a global access: it counts the request's sectors and marks them in the lane's pages.
 *
 * Nearly always the whole warp falls in one KiB, whose sectors are one word of a page. Then one warp-wide OR gives both
 * the count and the bits to set, and one lane sets them. Reading the word first, through L1, spares the atomic when
 * they are set already; a stale zero only repeats it. */
#include "gpu/sass/probe.h"

enum { WORD_BYTES = sizeof(uint32_t), SECTORS_PER_PAIR_SHIFT = PAIR_SHIFT - SECTOR_SHIFT };

/* pointer = base + 4 * index. Uses f. */
static void point_at_word(struct probe *probe, struct stream *s, unsigned index, struct operand base)
{
    emit_move(s, probe->f, IMM(WORD_BYTES));
    emit_multiply_add_wide(s, probe->pointer, index, REG(probe->f), base);
}

/* Turns e from a directory entry into the index of the sector's pair. */
static void index_pair(struct probe *probe, struct stream *s, unsigned scratch)
{
    emit_shift_right(s, scratch, probe->b, RZ, SECTORS_PER_PAIR_SHIFT - 1);
    emit_logic(s, probe->e, scratch, IMM(PAGE_WORDS - 2), probe->e, (LUT_A & LUT_B) | LUT_C);
}

/* Loads into h the bits that need no marking. For an atomic, which marks both words, it also takes `second`. */
static void load_marks(struct probe *probe, struct stream *s, unsigned predicate, unsigned second)
{
    unsigned direction = probe->access->slot.direction;
    emit_load(when(s, predicate), probe->h, probe->pointer, direction == ACCESS_WRITE ? WORD_BYTES : 0, WORD_BYTES,
              ORDER_STRONG_SM);
    if (direction == ACCESS_ATOMIC) {
        emit_load(when(s, predicate), second, probe->pointer, WORD_BYTES, WORD_BYTES, ORDER_STRONG_SM);
        emit_logic(when(s, predicate), probe->h, probe->h, REG(second), RZ, LUT_A & LUT_B);
    }
}

/* Where q holds, sets the bits in h at `pointer`, and stamps the chunk of index e. */
static void mark(struct probe *probe, struct stream *s)
{
    unsigned direction = probe->access->slot.direction;
    if (direction & ACCESS_READ)
        emit_reduction(when(s, probe->q), ATOMIC_OR, probe->pointer, 0, probe->h, WORD_BYTES);
    if (direction & ACCESS_WRITE)
        emit_reduction(when(s, probe->q), ATOMIC_OR, probe->pointer, WORD_BYTES, probe->h, WORD_BYTES);

    const int32_t stamps = offsetof(struct probe_pool, stamps);
    emit_shift_right(s, probe->e, probe->e, RZ, CHUNK_WORDS_SHIFT);
    emit_move(s, probe->f, IMM(sizeof(struct probe_stamp)));
    emit_multiply_add_wide(s, probe->a, probe->e, REG(probe->f), PARAMETER(probe, pool));
    emit_load(when(s, probe->q), probe->e, probe->a, stamps, WORD_BYTES, ORDER_STRONG_SM);
    emit_move(s, probe->f, PARAMETER(probe, stamp));
    emit_compare(s, probe->p, probe->e, IS_UNEQUAL, REG(probe->f), AND, probe->q);
    emit_store(when(s, probe->p), probe->a, stamps, probe->f, WORD_BYTES, ORDER_WEAK);
}

/* p = the fast path cannot count this request. f holds the lanes that share a pair, and e its index. */
static void test_unusual(struct probe *probe, struct stream *s)
{
    emit_compare(s, probe->p, probe->e, IS_LESS, IMM(PAGE_WORDS), AND, PT);
    count_check_room(probe, s);
    emit_compare(s, probe->p, probe->f, IS_UNEQUAL, IMM(-1), OR, probe->p);
}

static void fast_path(struct probe *probe)
{
    struct stream *s = probe->hot;
    struct operand sectors = UREG(probe->plan->uniform);
    label unmarked = program_label(probe->program);
    point_at_word(probe, s, probe->a, PARAMETER(probe, directory));
    emit_bit(s, probe->h, probe->b);
    emit_load(s, probe->e, probe->pointer, 0, WORD_BYTES, ORDER_STRONG_SM);
    emit_reduce_or(s, sectors.value, probe->h);
    count_pick_lane(probe, s);
    index_pair(probe, s, probe->g);
    emit_multiply_add_wide(s, probe->pointer, probe->e, REG(probe->f), PARAMETER(probe, pages));
    load_marks(probe, s, PT, probe->g);
    emit_match_all(s, probe->f, probe->e);
    emit_count_bits(s, probe->g, sectors);
    test_unusual(probe, s);
    emit_logic_test(s, probe->p, probe->h, sectors, RZ, ~LUT_A & LUT_B, probe->p);
    emit_jump_if_any(s, probe->p, unmarked);

    s = probe->cold;
    schedule_label(s, unmarked);
    test_unusual(probe, s);
    emit_move(s, probe->h, sectors);
    emit_jump_if_any(s, probe->p, probe->general);
    if (probe->accumulator == RZ)
        emit_compare(s, probe->q, probe_lane_number(probe, s, probe->f), IS_EQUAL, REG(RZ), AND, PT);
    mark(probe, s);
    emit_jump_if_any(s, PT, probe->count);
}

/* Lanes where p holds found no page at the directory entry `pointer`. One thread of the GPU fetches it, while the
 * others wait for the entry to change. Each ends with its page in e. */
static void fetch_pages(struct probe *probe, struct stream *s)
{
    label again = program_label(probe->program);
    schedule_label(s, again);
    emit_load(when(s, probe->p), probe->e, probe->pointer, 0, WORD_BYTES, ORDER_STRONG_GPU);
    emit_match_any(s, probe->g, probe->a);
    emit_special(s, probe->f, SR_LANES_BELOW);
    emit_vote(s, probe->h, PT, probe->p);
    emit_logic(s, probe->g, probe->g, REG(probe->f), probe->h, LUT_A & LUT_B & LUT_C);
    emit_compare(s, probe->q, probe->g, IS_EQUAL, REG(RZ), AND, probe->p);
    emit_compare(s, probe->q, probe->e, IS_EQUAL, IMM(PAGE_ABSENT), AND, probe->q);
    emit_move(s, probe->h, IMM(PAGE_ON_ITS_WAY));
    emit_claim(when(s, probe->q), probe->g, probe->pointer, probe->h, WORD_BYTES);
    emit_compare(s, probe->q, probe->g, IS_EQUAL, IMM(PAGE_ABSENT), AND, probe->q);

    emit_move_pair(s, probe->g, PARAMETER(probe, pool));
    emit_move(s, probe->f, IMM(1));
    emit_load(when(s, probe->q), probe->e, probe->g, offsetof(struct probe_pool, page_limit), WORD_BYTES,
              ORDER_STRONG_GPU);
    emit_fetch_add(when(s, probe->q), probe->f, probe->g, offsetof(struct probe_pool, pages_taken), probe->f);
    emit_compare(when(s, probe->q), probe->p, probe->f, IS_LESS, REG(probe->e), AND, PT);
    emit_select(s, probe->f, probe->p, probe->f, IMM(SINK_PAGE));
    emit_multiply_add_wide(s, probe->g, probe->f, IMM(WORD_BYTES), REG(probe->g));
    emit_store(when(s, probe->q), probe->g, offsetof(struct probe_pool, granule_of_page), probe->a, WORD_BYTES,
               ORDER_WEAK);
    emit_shift_left(when(s, probe->q), probe->e, probe->f, PAGE_WORDS_SHIFT);
    emit_store(when(s, probe->q), probe->pointer, 0, probe->e, WORD_BYTES, ORDER_STRONG_GPU);

    emit_compare(s, probe->p, probe->e, IS_LESS, IMM(PAGE_WORDS), AND, PT);
    emit_jump_if_any(s, probe->p, again);
}

static void general_path(struct probe *probe)
{
    struct stream *s = probe->cold;
    label missing = program_label(probe->program), found = program_label(probe->program);
    count_begin_general(probe);
    point_at_word(probe, s, probe->a, PARAMETER(probe, directory));
    if (probe->active != PT) {
        emit_select(s, probe->a, probe->active, probe->a, IMM(-1));
        emit_select(s, probe->b, probe->active, probe->b, IMM(-1));
        emit_move(s, probe->e, IMM(PAGE_WORDS));
    }
    emit_load(when(s, probe->active), probe->e, probe->pointer, 0, WORD_BYTES, ORDER_STRONG_SM);
    emit_compare(s, probe->p, probe->e, IS_LESS, IMM(PAGE_WORDS), AND, PT);
    emit_jump_if_any(s, probe->p, missing);

    /* The lowest lane in each sector speaks for it. */
    schedule_label(s, found);
    emit_match_any(s, probe->g, probe->b);
    emit_match_any(s, probe->a, probe->a);
    index_pair(probe, s, probe->h);
    point_at_word(probe, s, probe->e, PARAMETER(probe, pages));
    emit_special(s, probe->f, SR_LANES_BELOW);
    emit_logic(s, probe->g, probe->g, REG(probe->a), probe->f, LUT_A & LUT_B & LUT_C);
    emit_compare(s, probe->q, probe->g, IS_EQUAL, REG(RZ), AND, probe->active);
    emit_move(s, probe->h, IMM(-1));
    load_marks(probe, s, probe->q, probe->a);
    emit_vote(s, probe->g, PT, probe->q);
    emit_count_bits(s, probe->g, REG(probe->g));
    emit_bit(s, probe->f, probe->b);
    emit_logic(s, probe->h, probe->f, REG(probe->h), RZ, LUT_A & ~LUT_B);
    emit_compare(s, probe->q, probe->h, IS_UNEQUAL, REG(RZ), AND, PT);
    mark(probe, s);
    count_end_general(probe);

    schedule_label(s, missing);
    fetch_pages(probe, s);
    emit_jump_if_any(s, PT, found);
}

void probe_global(struct probe *probe)
{
    if (probe->plan->uniform != URZ)
        fast_path(probe);
    else
        emit_jump_if_any(probe->hot, PT, probe->general);
    count_fast(probe);
    general_path(probe);
}
