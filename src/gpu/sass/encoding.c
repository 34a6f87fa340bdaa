#include "gpu/sass/encoding.h"

#include <stddef.h>

enum { OPCODE_COUNT = 1 << 9 };

static const struct {
    const char *mnemonic;
    unsigned traits;
} opcodes[OPCODE_COUNT] = {
#define OPCODE(name, mnemonic, code, traits) [code] = {mnemonic, traits},
#include "gpu/sass/opcodes.def"
};

const char *sass_mnemonic(struct sass instruction)
{
    return opcodes[sass_opcode(instruction)].mnemonic;
}

unsigned sass_traits(struct sass instruction)
{
    return sass_mnemonic(instruction) ? opcodes[sass_opcode(instruction)].traits : SETS_P | SETS_P2 | SETS_UR;
}

unsigned sass_predicates_written(struct sass instruction)
{
    unsigned traits = sass_traits(instruction), predicates = 0;
    if (traits & SETS_P)
        predicates |= 1U << sass_get(instruction, F_PD);
    if (traits & SETS_P2)
        predicates |= 1U << sass_get(instruction, F_PD2);
    if (sass_opcode(instruction) == OP_R2P)
        predicates |= sass_get(instruction, F_FORM) == FORM_IMMEDIATE_B ? sass_get(instruction, F_IMMEDIATE) : ~0U;
    return predicates & ((1U << PREDICATES) - 1);
}

bool sass_reads_bank(struct sass instruction, unsigned bank)
{
    uint64_t form = sass_get(instruction, F_FORM);
    bool indexed = sass_opcode(instruction) == OP_ULDC_INDEXED;
    return (form == FORM_CONSTANT_B || form == FORM_CONSTANT_C || indexed) &&
           sass_get(instruction, F_CONSTANT_BANK) == bank;
}
