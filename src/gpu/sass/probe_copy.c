/* The probe of a bulk or tensor copy. If it can, it appends the copy to the journal. If not, one lane hashes what
 * identifies the copy, counts it under that key, and logs it in full if the key is new. Keys have 63 bits, so among a
 * million distinct copies in one launch two share a key with a chance of 1 in 20 million. */
#include "gpu/sass/probe.h"

enum { WORD_BYTES = sizeof(uint32_t), PAIR_BYTES = sizeof(uint64_t), OPERANDS = TENSOR_MAX_RANK + 1 };

/* A cursor that is at the end of a chunk, and stays there. */
enum { JOURNAL_FULL = JOURNAL_CHUNKS * JOURNAL_CHUNK + JOURNAL_CHUNK };

/* SplitMix64, for multipliers with no pattern among them. */
static uint64_t multiplier(uint64_t index)
{
    uint64_t z = (index + 1) * UINT64_C(0x9e3779b97f4a7c15);
    z = (z ^ z >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    z = (z ^ z >> 27) * UINT64_C(0x94d049bb133111eb);
    return (z ^ z >> 31) | 1;
}

/* a:b += word * a multiplier */
static void mix(struct probe *probe, struct stream *s, unsigned word, unsigned position)
{
    uint64_t factor = multiplier(position);
    emit_multiply_add_wide(s, probe->a, word, IMM(factor), REG(probe->a));
    emit_multiply_add(s, probe->b, word, IMM(factor >> 32), probe->b);
}

static bool is_tensor(const struct copy *copy)
{
    return copy->form == COPY_TILE || copy->form == COPY_IM2COL;
}

/* Loads four words of the tensor map, which `pointer` points at, into two pairs. */
static void load_map_words(struct probe *probe, struct stream *s, unsigned predicate, unsigned first, unsigned low_pair,
                           unsigned high_pair)
{
    enum sass_order order = probe->plan->survey.changes_tensor_maps ? ORDER_STRONG_GPU : ORDER_WEAK;
    emit_load(when(s, predicate), low_pair, probe->pointer, (int32_t)first * WORD_BYTES, PAIR_BYTES, order);
    emit_load(when(s, predicate), high_pair, probe->pointer, (int32_t)(first + 2) * WORD_BYTES, PAIR_BYTES, order);
}

static void hash(struct probe *probe, struct stream *s, const struct copy *copy)
{
    unsigned position = 0;
    uint64_t seed = multiplier(UINT32_MAX + (uint64_t)probe->slot);
    emit_move(s, probe->a, IMM(seed));
    emit_move(s, probe->b, IMM(seed >> 32));
    emit_move_pair(s, probe->pointer, UREG(copy->address));
    mix(probe, s, probe->pointer, position++);
    mix(probe, s, probe->pointer + 1, position++);
    for (unsigned i = 0; i < OPERANDS; i++) {
        if (copy->operands[i] == URZ)
            continue;
        emit_move(s, probe->g + i % 2, UREG(copy->operands[i]));
        mix(probe, s, probe->g + i % 2, position++);
    }
    /* A map's address identifies it only while nobody rewrites it. */
    for (unsigned i = 0; is_tensor(copy) && probe->plan->survey.changes_tensor_maps && i < TENSOR_MAP_WORDS; i += 4) {
        load_map_words(probe, s, probe->active, i, probe->e, probe->g);
        const unsigned words[] = {probe->e, probe->f, probe->g, probe->h};
        for (unsigned j = 0; j < sizeof words / sizeof *words; j++)
            mix(probe, s, words[j], position++);
    }
    emit_logic(s, probe->a, probe->a, IMM(1), RZ, LUT_A | LUT_B);
}

static void store_pair(struct probe *probe, struct stream *s, size_t offset, unsigned pair)
{
    emit_store(when(s, probe->q), probe->g, (int32_t)offset, pair, PAIR_BYTES, ORDER_WEAK);
}

/* Where q holds, stores the map's words, or a bulk copy's address, at an offset from g:h. */
static void store_map(struct probe *probe, struct stream *s, const struct copy *copy, size_t offset)
{
    emit_move_pair(s, probe->pointer, UREG(copy->address));
    if (!is_tensor(copy))
        store_pair(probe, s, offset, probe->pointer);
    for (unsigned i = 0; is_tensor(copy) && i < TENSOR_MAP_WORDS; i += 4) {
        load_map_words(probe, s, probe->q, i, probe->a, probe->e);
        store_pair(probe, s, offset + i * WORD_BYTES, probe->a);
        store_pair(probe, s, offset + (i + 2) * WORD_BYTES, probe->e);
    }
}

/* Where q holds, appends a struct probe_copy for the count at `pointer`. */
static void log_copy(struct probe *probe, struct stream *s, const struct copy *copy)
{
    emit_move_pair(s, probe->a, PARAMETER(probe, lane));
    emit_move(s, probe->e, IMM(1));
    emit_fetch_add(when(s, probe->q), probe->e, probe->a, offsetof(struct probe_lane, copies_logged), probe->e);
    emit_logic(s, probe->e, probe->e, IMM(COPIES_OVERFLOWED - 1), RZ, LUT_A & LUT_B);
    emit_compare(s, probe->q, probe->e, IS_LESS, PARAMETER(probe, copy_log_size), AND, probe->q);
    emit_move(s, probe->f, IMM(sizeof(struct probe_copy)));
    emit_multiply_add_wide(s, probe->g, probe->e, REG(probe->f), PARAMETER(probe, copy_log));
    store_pair(probe, s, offsetof(struct probe_copy, count_address), probe->pointer);
    emit_move(s, probe->a, IMM(probe->slot));
    emit_move(s, probe->b, IMM(copy->form | probe->access->slot.direction << 16));
    store_pair(probe, s, offsetof(struct probe_copy, slot), probe->a);
    for (unsigned i = 0; i < OPERANDS; i += 2) {
        unsigned pair = i % 4 ? probe->a : probe->e;
        emit_move(s, pair, UREG(copy->operands[i]));
        emit_move(s, pair + 1, UREG(copy->operands[i + 1]));
        store_pair(probe, s, offsetof(struct probe_copy, operands) + i * WORD_BYTES, pair);
    }
    store_map(probe, s, copy, offsetof(struct probe_copy, map));
}

/* Makes the lowest active lane the only `active` one. */
static void elect(struct probe *probe, struct stream *s)
{
    probe->active = probe->spare;
    emit_special(s, probe->f, SR_LANES_BELOW);
    emit_vote(s, probe->e, PT, PT);
    emit_logic(s, probe->e, probe->e, REG(probe->f), RZ, LUT_A & LUT_B);
    emit_compare(s, probe->active, probe->e, IS_EQUAL, REG(RZ), AND, PT);
}

/* Goes on to `done`, from the cold stream. */
static void count_in_table(struct probe *probe, const struct copy *copy)
{
    struct stream *s = probe->cold;
    label attempt = program_label(probe->program), taken = program_label(probe->program);
    hash(probe, s, copy);
    emit_multiply_add_wide(s, probe->g, probe->b, PARAMETER(probe, copy_table_size), REG(RZ));
    emit_move(s, probe->f, IMM(sizeof(struct probe_copy_count)));
    emit_multiply_add_wide(s, probe->pointer, probe->h, REG(probe->f), PARAMETER(probe, copy_table));
    emit_move(s, probe->g, IMM(COPY_TABLE_PROBES));
    schedule_label(s, attempt);
    emit_claim(when(s, probe->active), probe->e, probe->pointer, probe->a, PAIR_BYTES);
    emit_compare(s, probe->q, probe->e, IS_EQUAL, REG(RZ), AND, probe->active);
    emit_compare(s, probe->p, probe->e, IS_UNEQUAL, REG(probe->a), AND, PT);
    emit_compare(s, probe->p, probe->f, IS_UNEQUAL, REG(probe->b), OR, probe->p);
    emit_compare(s, probe->p, probe->e, IS_UNEQUAL, REG(RZ), AND, probe->p);
    emit_predicate_and(s, probe->p, probe->p, probe->active);
    emit_move(s, probe->e, IMM(1));
    emit_move(s, probe->f, REG(RZ));
    emit_jump_if_any(s, probe->p, taken);
    emit_reduction(when(s, probe->active), ATOMIC_ADD, probe->pointer, offsetof(struct probe_copy_count, count),
                   probe->e, PAIR_BYTES);
    emit_vote(s, RZ, probe->p, probe->q);
    emit_jump_if_any(s, NOT | probe->p, probe->done);
    log_copy(probe, s, copy);
    emit_jump_if_any(s, PT, probe->done);

    schedule_label(s, taken);
    emit_add_wide(s, probe->pointer, probe->pointer, probe->pointer + 1, IMM(sizeof(struct probe_copy_count)), REG(RZ),
                  probe->p);
    emit_add(s, probe->g, probe->g, IMM(-1), RZ);
    emit_compare(s, probe->p, probe->g, IS_UNEQUAL, REG(RZ), AND, PT);
    emit_jump_if_any(s, probe->p, attempt);
    emit_move_pair(s, probe->a, PARAMETER(probe, lane));
    emit_move(s, probe->e, IMM(COPIES_OVERFLOWED));
    emit_reduction(when(s, probe->active), ATOMIC_OR, probe->a, offsetof(struct probe_lane, copies_logged), probe->e,
                   WORD_BYTES);
    emit_jump_if_any(s, PT, probe->done);
}

/* Sets a:b to the copy's address, and g:h to the place of a map at that address in the journal. Uses f. */
static void locate_map(struct probe *probe, struct stream *s, const struct copy *copy)
{
    emit_move_pair(s, probe->a, UREG(copy->address));
    if (!is_tensor(copy))
        return;
    emit_move(s, probe->f, IMM(sizeof(struct probe_journal_map)));
    emit_shift_right(s, probe->g, probe->a, RZ, TENSOR_MAP_ALIGNMENT_SHIFT);
    emit_logic(s, probe->g, probe->g, IMM(JOURNAL_MAPS - 1), RZ, LUT_A & LUT_B);
    emit_multiply_add_wide(s, probe->g, probe->g, REG(probe->f), PARAMETER(probe, journal));
}

/* p = e:f differs from a:b, or `otherwise` */
static void test_other_map(struct probe *probe, struct stream *s, unsigned otherwise)
{
    emit_compare(s, probe->p, probe->e, IS_UNEQUAL, REG(probe->a), OR, otherwise);
    emit_compare(s, probe->p, probe->f, IS_UNEQUAL, REG(probe->b), OR, probe->p);
}

/* Puts the map in the journal, unless it is there. Leaves for `no_room` if another has its place. */
static void publish_map(struct probe *probe, struct stream *s, const struct copy *copy, label no_room)
{
    locate_map(probe, s, copy);
    emit_claim(when(s, probe->active), probe->e, probe->g, probe->a, PAIR_BYTES);
    test_other_map(probe, s, NOT | PT);
    emit_logic(s, probe->e, probe->e, REG(probe->f), RZ, LUT_A | LUT_B);
    emit_compare(s, probe->q, probe->e, IS_EQUAL, REG(RZ), AND, probe->active);
    emit_compare(s, probe->p, probe->e, IS_UNEQUAL, REG(RZ), AND, probe->p);
    emit_predicate_and(s, probe->p, probe->p, probe->active);
    emit_jump_if_any(s, probe->p, no_room);
    store_map(probe, s, copy, offsetof(struct probe_journal_map, words));
}

/* Gives the warp a chunk if its cursor is at the end of one. Leaves for `no_room` if there is none left. */
static void take_chunk(struct probe *probe, struct stream *s, label no_room)
{
    unsigned cursor = probe->plan->journal_cursor;
    emit_move(s, probe->g, UREG(cursor));
    emit_logic_test(s, probe->p, probe->g, IMM(JOURNAL_CHUNK - 1), RZ, LUT_A & LUT_B, NOT | PT);
    emit_predicate_and(s, probe->q, NOT | probe->p, probe->active);
    emit_move_pair(s, probe->a, PARAMETER(probe, lane));
    emit_move(s, probe->e, IMM(1));
    emit_fetch_add(when(s, probe->q), probe->e, probe->a, offsetof(struct probe_lane, journal_chunks_taken), probe->e);
    emit_compare(s, probe->p, probe->e, IS_AT_LEAST, IMM(JOURNAL_CHUNKS), AND, probe->q);
    emit_multiply_add(when(s, probe->q), probe->g, probe->e, IMM(JOURNAL_CHUNK), RZ);
    emit_move(when(s, probe->p), probe->g, IMM(JOURNAL_FULL));
    emit_select(s, probe->g, probe->active, probe->g, REG(RZ));
    emit_reduce_or(s, cursor, probe->g);
    emit_jump_if_any(s, probe->p, no_room);
}

/* Every active lane stores the same entry, which spares choosing one. a:b holds the copy's address. */
static void append_entry(struct probe *probe, struct stream *s, const struct copy *copy)
{
    const int32_t entry = offsetof(struct probe_journal, entries);
    const struct operand words[] = {
        IMM(probe->slot | copy->form << 16 | probe->access->slot.direction << 24),
        UREG(copy->operands[0]),
        UREG(copy->operands[1]),
        UREG(copy->operands[2]),
        UREG(copy->operands[3]),
        UREG(copy->operands[4]),
        UREG(copy->operands[5]),
        UREG(URZ),
    };
    unsigned cursor = probe->plan->journal_cursor;
    emit_move(s, probe->g, UREG(cursor));
    emit_move(s, probe->h, IMM(sizeof(struct probe_journal_entry)));
    emit_multiply_add_wide(s, probe->pointer, probe->g, REG(probe->h), PARAMETER(probe, journal));
    emit_uniform_add(s, cursor, 1);
    emit_store(s, probe->pointer, entry, probe->a, PAIR_BYTES, ORDER_WEAK);
    for (unsigned i = 0; i < sizeof words / sizeof *words; i += 2) {
        unsigned pair = i % 4 ? probe->g : probe->e;
        if (i && words[i].value == URZ && words[i + 1].value == URZ)
            continue;
        emit_move(s, pair, words[i]);
        emit_move(s, pair + 1, words[i + 1]);
        emit_store(s, probe->pointer, entry + (int32_t)(offsetof(struct probe_journal_entry, slot) + i * WORD_BYTES),
                   pair, PAIR_BYTES, ORDER_WEAK);
    }
}

/* Leaves the cold stream where the copy must be counted in the table, with a lane elected. */
static void write_journal(struct probe *probe, const struct copy *copy)
{
    struct stream *s = probe->hot;
    label ready = program_label(probe->program), no_room = program_label(probe->program);
    locate_map(probe, s, copy);
    emit_move(s, probe->pointer, UREG(probe->plan->journal_cursor));
    if (is_tensor(copy))
        emit_load(s, probe->e, probe->g, 0, PAIR_BYTES, ORDER_STRONG_SM);
    emit_logic_test(s, probe->q, probe->pointer, IMM(JOURNAL_CHUNK - 1), RZ, LUT_A & LUT_B, NOT | PT);
    if (is_tensor(copy))
        test_other_map(probe, s, NOT | probe->q);
    emit_jump_if_any(s, is_tensor(copy) ? probe->p : NOT | probe->q, probe->general);
    schedule_label(s, ready);
    append_entry(probe, s, copy);

    s = probe->cold;
    schedule_label(s, probe->general);
    elect(probe, s);
    emit_compare(s, probe->p, probe->pointer, IS_EQUAL, IMM(JOURNAL_FULL), AND, PT);
    emit_jump_if_any(s, probe->p, no_room);
    if (is_tensor(copy))
        publish_map(probe, s, copy, no_room);
    take_chunk(probe, s, no_room);
    emit_move_pair(s, probe->a, UREG(copy->address));
    emit_jump_if_any(s, PT, ready);
    schedule_label(s, no_room);
}

void probe_copy(struct probe *probe, const struct copy *copy, unsigned uniform_guard)
{
    probe->general = program_label(probe->program);
    probe->done = program_label(probe->program);
    if (uniform_guard != PT) {
        emit_predicate_from_uniform(probe->hot, probe->p, uniform_guard);
        emit_jump_if_any(probe->hot, NOT | probe->p, probe->done);
    }
    if (probe->plan->journal_cursor != URZ) {
        write_journal(probe, copy);
    } else {
        emit_jump_if_any(probe->hot, PT, probe->general);
        schedule_label(probe->cold, probe->general);
        elect(probe, probe->cold);
    }
    count_in_table(probe, copy);
    schedule_label(probe->hot, probe->done);
}
