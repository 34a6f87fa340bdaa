#include "gpu/sass/encoding.h"

#include <stddef.h>

enum { OPCODE_COUNT = 1 << 9, WORDS_PER_INSTRUCTION = 4 };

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

int64_t sass_branch_distance(struct sass branch)
{
    int64_t words = sass_get_signed(branch, F_BRANCH_WORDS_HIGH) * (1 << F_BRANCH_WORDS_LOW.bits) +
                    (int64_t)sass_get(branch, F_BRANCH_WORDS_LOW);
    return words / WORDS_PER_INSTRUCTION;
}

void sass_set_branch_distance(struct sass *branch, int64_t distance)
{
    uint64_t words = (uint64_t)(distance * WORDS_PER_INSTRUCTION);
    sass_set(branch, F_BRANCH_WORDS_LOW, words);
    sass_set(branch, F_BRANCH_WORDS_HIGH, words >> F_BRANCH_WORDS_LOW.bits);
}

bool sass_reads_bank(struct sass instruction, unsigned bank)
{
    uint64_t form = sass_get(instruction, F_FORM);
    bool indexed = sass_opcode(instruction) == OP_ULDC_INDEXED;
    return (form == FORM_CONSTANT_B || form == FORM_CONSTANT_C || indexed) &&
           sass_get(instruction, F_CONSTANT_BANK) == bank;
}
