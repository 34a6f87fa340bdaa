/* The probe of a bulk or tensor copy. One lane hashes what identifies the copy, counts it under that key, and logs it
 * in full if the key is new. Keys have 63 bits, so among a million distinct copies in one launch two share a key with a
 * chance of 1 in 20 million. */
#include "gpu/sass/probe.h"

enum { WORD_BYTES = sizeof(uint32_t), PAIR_BYTES = sizeof(uint64_t), OPERANDS = TENSOR_MAX_RANK + 1 };

/* SplitMix64, for multipliers with no pattern among them. */
static uint64_t multiplier(uint64_t index)
{
    uint64_t z = (index + 1) * UINT64_C(0x9e3779b97f4a7c15);
    z = (z ^ z >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    z = (z ^ z >> 27) * UINT64_C(0x94d049bb133111eb);
    return (z ^ z >> 31) | 1;
}

/* a:b += word * a multiplier */
static void mix(struct probe *probe, unsigned word, unsigned position)
{
    uint64_t factor = multiplier(position);
    emit_multiply_add_wide(probe->hot, probe->a, word, IMM(factor), REG(probe->a));
    emit_multiply_add(probe->hot, probe->b, word, IMM(factor >> 32), probe->b);
}

static bool is_tensor(const struct copy *copy)
{
    return copy->form == COPY_TILE || copy->form == COPY_IM2COL;
}

/* Loads four words of the tensor map, which `pointer` points at, into two pairs. */
static void load_map_words(struct probe *probe, struct stream *s, unsigned predicate, unsigned first, unsigned low_pair,
                           unsigned high_pair)
{
    enum memory_order order = probe->plan->survey.changes_tensor_maps ? ORDER_STRONG_GPU : ORDER_WEAK;
    emit_load(when(s, predicate), low_pair, probe->pointer, (int32_t)first * WORD_BYTES, PAIR_BYTES, order);
    emit_load(when(s, predicate), high_pair, probe->pointer, (int32_t)(first + 2) * WORD_BYTES, PAIR_BYTES, order);
}

static void hash(struct probe *probe, const struct copy *copy)
{
    struct stream *s = probe->hot;
    unsigned position = 0;
    uint64_t seed = multiplier(UINT32_MAX + (uint64_t)probe->slot);
    emit_move(s, probe->a, IMM(seed));
    emit_move(s, probe->b, IMM(seed >> 32));
    emit_move_pair(s, probe->pointer, UREG(copy->address));
    mix(probe, probe->pointer, position++);
    mix(probe, probe->pointer + 1, position++);
    for (unsigned i = 0; i < OPERANDS; i++) {
        if (copy->operands[i] == URZ)
            continue;
        emit_move(s, probe->g + i % 2, UREG(copy->operands[i]));
        mix(probe, probe->g + i % 2, position++);
    }
    /* A map's address identifies it only while nobody rewrites it. */
    for (unsigned i = 0; is_tensor(copy) && probe->plan->survey.changes_tensor_maps && i < TENSOR_MAP_WORDS; i += 4) {
        load_map_words(probe, s, probe->active, i, probe->e, probe->g);
        const unsigned words[] = {probe->e, probe->f, probe->g, probe->h};
        for (unsigned j = 0; j < sizeof words / sizeof *words; j++)
            mix(probe, words[j], position++);
    }
    emit_logic(s, probe->a, probe->a, IMM(1), RZ, LUT_A | LUT_B);
}

static void store_pair(struct probe *probe, struct stream *s, size_t offset, unsigned pair)
{
    emit_store(when(s, probe->q), probe->g, (int32_t)offset, pair, PAIR_BYTES, ORDER_WEAK);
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
    emit_move_pair(s, probe->pointer, UREG(copy->address));
    if (!is_tensor(copy))
        store_pair(probe, s, offsetof(struct probe_copy, map), probe->pointer);
    for (unsigned i = 0; is_tensor(copy) && i < TENSOR_MAP_WORDS; i += 4) {
        load_map_words(probe, s, probe->q, i, probe->a, probe->e);
        store_pair(probe, s, offsetof(struct probe_copy, map) + i * WORD_BYTES, probe->a);
        store_pair(probe, s, offsetof(struct probe_copy, map) + (i + 2) * WORD_BYTES, probe->e);
    }
}

void probe_copy(struct probe *probe, const struct copy *copy, unsigned uniform_guard)
{
    struct stream *s = probe->hot;
    label attempt = program_label(probe->program), taken = program_label(probe->program);
    label is_new = program_label(probe->program), done = program_label(probe->program);
    probe->active = probe->spare;
    emit_predicate_from_uniform(s, probe->active, uniform_guard);
    emit_special(s, probe->f, SR_LANES_BELOW);
    emit_vote(s, probe->e, PT, PT);
    if (uniform_guard != PT)
        emit_jump_if_any(s, NOT | probe->active, done);
    emit_logic(s, probe->e, probe->e, REG(probe->f), RZ, LUT_A & LUT_B);
    emit_compare(s, probe->active, probe->e, IS_EQUAL, REG(RZ), AND, PT);
    hash(probe, copy);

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
    emit_jump_if_any(s, probe->q, is_new);
    schedule_label(s, done);

    s = probe->cold;
    schedule_label(s, is_new);
    log_copy(probe, s, copy);
    emit_jump_if_any(s, PT, done);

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
    emit_jump_if_any(s, PT, done);
}
