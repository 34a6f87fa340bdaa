#include "gpu/sass/access.h"

#include <stddef.h>
#include <string.h>

enum { SPACE_GENERIC = SPACE_COUNT, MATRIX_ROWS = 8, MATRIX_ROW_BYTES = 16, LDGSTS_SHARED_UNIFORM_FORM = 6 };

/* Bytes by F_WIDTH, or for floats F_FLOAT_TYPE. */
static const uint8_t plain_widths[16] = {1, 1, 2, 2, 4, 8, 16};
static const uint8_t shared_atomic_widths[16] = {4, 4, 8, 8, 16};
static const uint8_t float_widths[16] = {4, 8, 16, 4, 8, 16, [9] = 4, 8, 16, 4, 8, 16, 8};

/* Where an instruction keeps the parts of its address. With F_HAS_UNIFORM set, the uniform register is a descriptor,
 * which adds nothing to the address, if `descriptor_bit` is set. */
struct address_layout {
    uint8_t uniform_first_bit, descriptor_bit, wide_base_bit;
};

static const struct address_layout load_layout = {32, 76, 90};
static const struct address_layout store_layout = {64, 76, 90};
static const struct address_layout reduction_layout = {64, 71, 90};
static const struct address_layout atomic_layout = {64, 71, 70};

static const struct shape {
    enum opcode opcode;
    uint8_t space, direction;
    enum widths { PLAIN, ATOMIC, SHARED_ATOMIC, FLOATS, MATRIX } widths;
    const struct address_layout *layout;
} shapes[] = {
    {OP_LDG, SPACE_GLOBAL, ACCESS_READ, PLAIN, &load_layout},
    {OP_STG, SPACE_GLOBAL, ACCESS_WRITE, PLAIN, &store_layout},
    {OP_REDG, SPACE_GLOBAL, ACCESS_ATOMIC, ATOMIC, &reduction_layout},
    {OP_REDG_FLOAT, SPACE_GLOBAL, ACCESS_ATOMIC, FLOATS, &reduction_layout},
    {OP_ATOMG, SPACE_GLOBAL, ACCESS_ATOMIC, ATOMIC, &atomic_layout},
    {OP_ATOMG_CAS, SPACE_GLOBAL, ACCESS_ATOMIC, ATOMIC, &atomic_layout},
    {OP_ATOMG_FLOAT, SPACE_GLOBAL, ACCESS_ATOMIC, FLOATS, &atomic_layout},
    {OP_LD, SPACE_GENERIC, ACCESS_READ, PLAIN, &load_layout},
    {OP_ST, SPACE_GENERIC, ACCESS_WRITE, PLAIN, &store_layout},
    {OP_ATOM, SPACE_GENERIC, ACCESS_ATOMIC, ATOMIC, &atomic_layout},
    {OP_ATOM_CAS, SPACE_GENERIC, ACCESS_ATOMIC, ATOMIC, &atomic_layout},
    {OP_ATOM_FLOAT, SPACE_GENERIC, ACCESS_ATOMIC, FLOATS, &atomic_layout},
    {OP_LDS, SPACE_SHARED, ACCESS_READ, PLAIN, &load_layout},
    {OP_STS, SPACE_SHARED, ACCESS_WRITE, PLAIN, &store_layout},
    {OP_ATOMS, SPACE_SHARED, ACCESS_ATOMIC, SHARED_ATOMIC, &store_layout},
    {OP_ATOMS_CAS, SPACE_SHARED, ACCESS_ATOMIC, SHARED_ATOMIC, &store_layout},
    {OP_LDSM, SPACE_SHARED, ACCESS_READ, MATRIX, &load_layout},
    {OP_STSM, SPACE_SHARED, ACCESS_WRITE, MATRIX, &store_layout},
    {OP_STAS, SPACE_SHARED, ACCESS_WRITE, PLAIN, &store_layout},
    {OP_REDAS, SPACE_SHARED, ACCESS_ATOMIC, SHARED_ATOMIC, &store_layout},
    {OP_LDL, SPACE_LOCAL, ACCESS_READ, PLAIN, &load_layout},
    {OP_STL, SPACE_LOCAL, ACCESS_WRITE, PLAIN, &store_layout},
};

static bool bit(struct sass instruction, uint8_t position)
{
    return sass_get(instruction, FIELD(position, 1));
}

static struct address decode_address(struct sass instruction, const struct shape *shape)
{
    const struct address_layout *layout = shape->layout;
    bool has_uniform = sass_get(instruction, F_HAS_UNIFORM);
    struct address address = {
        .base = sass_get(instruction, F_RA),
        .uniform = has_uniform ? sass_get(instruction, FIELD(layout->uniform_first_bit, 6)) : URZ,
        .offset = (int32_t)sass_get_signed(instruction, F_OFFSET),
    };
    if (shape->space == SPACE_GLOBAL || shape->space == SPACE_GENERIC) {
        address.wide = true;
        address.wide_base = bit(instruction, has_uniform ? layout->wide_base_bit : F_WIDE_ADDRESS.first);
        if (has_uniform && bit(instruction, layout->descriptor_bit))
            address.uniform = URZ;
        if (!has_uniform && (shape->opcode == OP_LD || shape->opcode == OP_ST))
            address.offset = (int32_t)sass_get_signed(instruction, F_IMMEDIATE);
    } else if (shape->opcode >= OP_LDS && shape->opcode <= OP_ATOMS_CAS && shape->space == SPACE_SHARED) {
        static const uint8_t shifts[] = {0, 2, 3, 4};
        address.shift = shifts[sass_get(instruction, F_INDEX_SHIFT)];
    }
    return address;
}

static bool decode_plain(const struct target *target, struct sass instruction, const struct shape *shape,
                         struct memory_instruction *result)
{
    struct access access = {
        .slot = {.space = shape->space, .direction = shape->direction, .lanes = WARP_LANES},
        .address = decode_address(instruction, shape),
        .condition = PT,
        .generic = shape->space == SPACE_GENERIC,
    };
    if (shape->widths == FLOATS) {
        access.slot.bytes = float_widths[sass_get(instruction, F_FLOAT_TYPE)];
    } else if (shape->widths != MATRIX) {
        const uint8_t *widths[] = {plain_widths, target->atomic_widths, shared_atomic_widths};
        access.slot.bytes = widths[shape->widths][sass_get(instruction, F_WIDTH)];
    } else {
        access.slot.bytes = MATRIX_ROW_BYTES;
        access.slot.lanes = MATRIX_ROWS << sass_get(instruction, F_MATRIX_COUNT);
    }
    if (shape->opcode == OP_LDG || shape->opcode == OP_LD)
        access.condition = sass_get(instruction, F_LOAD_CONDITION) ^ PT;

    for (unsigned space = 0; space < SPACE_COUNT; space++) {
        /* Local memory has no atomics. */
        if (access.generic ? space != SPACE_LOCAL || shape->direction != ACCESS_ATOMIC : space == shape->space) {
            access.slot.space = space;
            result->accesses[result->access_count++] = access;
        }
    }
    return access.slot.bytes && access.slot.lanes <= WARP_LANES;
}

/* cp.async: a global read and a shared write. Lanes that fail its condition write zeros and read nothing. */
static bool decode_staged(struct sass instruction, struct memory_instruction *result)
{
    uint8_t bytes = plain_widths[sass_get(instruction, F_WIDTH)];
    uint8_t uniform = sass_get(instruction, F_URC);
    bool shared_uniform = sass_get(instruction, F_FORM) == LDGSTS_SHARED_UNIFORM_FORM;
    bool global_uniform = !shared_uniform && !bit(instruction, load_layout.descriptor_bit);
    result->access_count = 2;
    result->accesses[0] = (struct access){
        .slot = {.space = SPACE_GLOBAL, .direction = ACCESS_READ, .bytes = bytes, .lanes = WARP_LANES},
        .address = {.base = sass_get(instruction, F_RA),
                    .uniform = global_uniform ? uniform : URZ,
                    .wide = true,
                    .wide_base = bit(instruction, atomic_layout.wide_base_bit),
                    .offset = (int32_t)sass_get_signed(instruction, F_STAGED_GLOBAL_OFFSET)},
        .condition = sass_get(instruction, F_PS),
        .zero_fill = sass_get(instruction, F_STAGED_ZERO_FILL),
    };
    result->accesses[1] = (struct access){
        .slot = {.space = SPACE_SHARED, .direction = ACCESS_WRITE, .bytes = bytes, .lanes = WARP_LANES},
        .address = {.base = sass_get(instruction, F_RD),
                    .uniform = shared_uniform ? uniform : URZ,
                    .offset = (int32_t)sass_get_signed(instruction, F_STAGED_SHARED_OFFSET)},
        .condition = PT,
    };
    return bytes != 0;
}

static void set_copy_slots(struct memory_instruction *result, uint8_t space, uint8_t direction)
{
    result->is_copy = true;
    result->access_count = 2;
    result->accesses[0].slot = (struct probe_slot){.space = space, .direction = direction, .lanes = 1};
    result->accesses[1].slot = (struct probe_slot){
        .space = SPACE_SHARED, .direction = direction == ACCESS_READ ? ACCESS_WRITE : ACCESS_READ, .lanes = 1};
    memset(result->copy.operands, URZ, sizeof result->copy.operands);
}

/* F_URB starts a list: the shared address, for a load its barrier, and then the coordinates. */
static bool decode_tensor_copy(struct sass instruction, uint8_t direction, struct memory_instruction *result)
{
    set_copy_slots(result, SPACE_GLOBAL, direction);
    unsigned rank = sass_get(instruction, F_TENSOR_RANK) + 1;
    unsigned first = sass_get(instruction, F_URB) + (direction == ACCESS_READ ? 2 : 1);
    if (rank > TENSOR_MAX_RANK || first + rank > URZ)
        return false;
    result->copy.form = sass_get(instruction, F_TENSOR_IM2COL) ? COPY_IM2COL : COPY_TILE;
    result->copy.address = sass_get(instruction, F_URA);
    for (unsigned i = 0; i < rank; i++)
        result->copy.operands[i] = first + i;
    if (result->copy.form == COPY_IM2COL && direction == ACCESS_READ)
        result->copy.operands[TENSOR_MAX_RANK] = sass_get(instruction, F_URC);
    return true;
}

static bool decode_bulk_copy(struct sass instruction, uint8_t stored, struct memory_instruction *result)
{
    bool to_shared = sass_get(instruction, F_BULK_TO_SHARED), from_shared = sass_get(instruction, F_BULK_FROM_SHARED);
    set_copy_slots(result, to_shared && from_shared ? SPACE_SHARED : SPACE_GLOBAL, from_shared ? stored : ACCESS_READ);
    result->copy.form = to_shared && from_shared ? COPY_BULK_SHARED : COPY_BULK;
    result->copy.address = !from_shared ? sass_get(instruction, F_URA) : to_shared ? URZ : sass_get(instruction, F_URB);
    result->copy.operands[0] = sass_get(instruction, F_URC);
    return to_shared || from_shared;
}

enum decoding access_decode(const struct target *target, struct sass instruction, struct memory_instruction *result)
{
    *result = (struct memory_instruction){0};
    if (sass_get(instruction, F_GUARD) == (NOT | PT))
        return NOT_MEMORY;

    enum opcode opcode = sass_opcode(instruction);
    bool known;
    if (opcode == OP_LDGSTS) {
        known = decode_staged(instruction, result);
    } else if (opcode == OP_UTMALDG) {
        known = decode_tensor_copy(instruction, ACCESS_READ, result);
    } else if (opcode == OP_UTMASTG || opcode == OP_UTMAREDG) {
        known = decode_tensor_copy(instruction, opcode == OP_UTMASTG ? ACCESS_WRITE : ACCESS_ATOMIC, result);
    } else if (opcode == OP_UBLKCP || opcode == OP_UBLKRED) {
        known = decode_bulk_copy(instruction, opcode == OP_UBLKCP ? ACCESS_WRITE : ACCESS_ATOMIC, result);
    } else {
        const struct shape *shape = shapes, *end = shapes + sizeof shapes / sizeof *shapes;
        while (shape < end && shape->opcode != opcode)
            shape++;
        if (shape == end)
            return sass_traits(instruction) & UNPROBED ? UNKNOWN_FORM : NOT_MEMORY;
        known = decode_plain(target, instruction, shape, result);
    }
    return known ? DECODED : UNKNOWN_FORM;
}
