#include "gpu/sass/repeats.h"

enum { WORD_BYTES = 4, FIRST_CONTROL_OPCODE = 0x140, END_OF_CONTROL_OPCODES = 0x160, WIDEST_RESULT = 8 };

void repeats_start(struct repeats *repeats, const struct target *target, const struct sass *code, size_t count)
{
    *repeats = (struct repeats){code};
    bool *is_target = vector_append(&repeats->is_target, NULL, count);
    for (size_t i = 0; is_target && i < count; i++) {
        size_t destination = i + 1 + (size_t)target_branch_distance(target, code[i]);
        if (sass_opcode(code[i]) == OP_BRA && destination < count)
            is_target[destination] = true;
        if (sass_opcode(code[i]) == OP_BRX)
            repeats->is_target.size = 0;
    }
}

void repeats_free(struct repeats *repeats)
{
    vector_free(&repeats->is_target);
}

static bool overlaps(uint64_t first, unsigned count, unsigned wanted)
{
    return wanted >= first && wanted - first < count;
}

/* Never too few. A result of several registers is aligned to its size. */
static unsigned registers_written(struct sass instruction, const struct memory_instruction *memory)
{
    unsigned traits = sass_traits(instruction);
    if (traits & (LATE_READ | SETS_UR))
        return 0;
    if (traits & SLOW_MATH)
        return WIDEST_RESULT;
    if (memory && !memory->is_copy && memory->accesses[0].slot.lanes == WARP_LANES)
        return (memory->accesses[0].slot.bytes + WORD_BYTES - 1) / WORD_BYTES;
    return traits & NARROW ? 1 : 1U << __builtin_ctz(sass_get(instruction, F_RD) | 4);
}

static bool changes(struct sass instruction, const struct memory_instruction *memory, const struct remembered *earlier)
{
    unsigned opcode = sass_opcode(instruction);
    unsigned traits = sass_traits(instruction);
    const struct address *address = &earlier->access.address;
    if (!sass_mnemonic(instruction) || traits & (UNPROBED | ASYNC_MATRIX) ||
        (opcode >= FIRST_CONTROL_OPCODE && opcode < END_OF_CONTROL_OPCODES))
        return true;
    return sass_predicates_written(instruction) >> (earlier->guard & PT) & 1 ||
           (address->base != RZ &&
            overlaps(sass_get(instruction, F_RD), registers_written(instruction, memory), address->base)) ||
           (address->uniform != URZ && traits & SETS_UR && overlaps(sass_get(instruction, F_URD), 2, address->uniform));
}

static bool same_pattern(const struct remembered *a, const struct remembered *b)
{
    const struct probe_slot *slot = &a->access.slot, *other = &b->access.slot;
    const struct address *here = &a->access.address, *there = &b->access.address;
    int32_t unit = slot->bytes > WORD_BYTES ? slot->bytes : WORD_BYTES;
    return a->guard == b->guard && slot->space == other->space && slot->bytes == other->bytes &&
           slot->lanes == other->lanes && here->base == there->base && here->uniform == there->uniform &&
           here->shift == there->shift && (here->offset - there->offset) % unit == 0;
}

static unsigned find_or_remember(struct repeats *repeats, const struct remembered *access)
{
    for (unsigned i = 0; i < repeats->count; i++)
        if (same_pattern(&repeats->remembered[i], access))
            return repeats->remembered[i].slot;
    repeats->remembered[repeats->count < REMEMBERED_ACCESSES ? repeats->count++ : access->slot % REMEMBERED_ACCESSES] =
        *access;
    return 0;
}

unsigned repeats_step(struct repeats *repeats, size_t index, const struct memory_instruction *memory, unsigned slot)
{
    struct sass instruction = repeats->code[index];
    if (index >= repeats->is_target.size || repeats->is_target.bytes[index])
        repeats->count = 0;
    unsigned repeated = 0;
    if (memory && !memory->is_copy && memory->access_count == 1 && !memory->accesses[0].address.wide)
        repeated =
            find_or_remember(repeats, &(struct remembered){memory->accesses[0], sass_get(instruction, F_GUARD), slot});

    unsigned kept = 0;
    for (unsigned i = 0; i < repeats->count; i++)
        if (!changes(instruction, memory, &repeats->remembered[i]))
            repeats->remembered[kept++] = repeats->remembered[i];
    repeats->count = kept;
    return repeated;
}
