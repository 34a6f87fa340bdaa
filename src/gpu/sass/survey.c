#include "gpu/sass/survey.h"

enum {
    USER_CONSTANT_BANK = 3,
    GLOBAL_LOAD_COST = 16,
    COUNTED_COST = 1 << 24, /* DEPBAR.LE counts what is in flight on it, so nothing may be added */
    MATRIX_OPERAND_REGISTERS = 4,
    FORM_MATRIX_IN_REGISTERS = 6,
};

static unsigned traits_on(const struct target *target, struct sass instruction)
{
    unsigned traits = sass_traits(instruction);
    return traits & DOUBLES && target->late_doubles ? traits | LATE_WRITE : traits;
}

static void note_results(struct survey *survey, struct sass instruction, unsigned traits)
{
    unsigned predicates = sass_predicates_written(instruction);
    survey->predicates_written |= predicates;
    if (traits & LATE_WRITE || sass_get(instruction, F_WRITE_BARRIER) != NO_SCOREBOARD)
        survey->predicates_written_late |= predicates;
    if (traits & SETS_UR && sass_get(instruction, F_URD) != URZ)
        survey->uniforms_written |= UINT64_C(3) << sass_get(instruction, F_URD);
}

static void note_matrix_registers(struct survey *survey, struct sass instruction)
{
    uint64_t accumulator = sass_get(instruction, F_RD), operand = sass_get(instruction, F_RA);
    if (sass_get(instruction, F_SPARSITY) < 32)
        survey->matrix_registers |= 1U << sass_get(instruction, F_SPARSITY);
    if (accumulator < 32)
        survey->matrix_registers |= ~0U << accumulator;
    if (operand < 32 && sass_get(instruction, F_FORM) == FORM_MATRIX_IN_REGISTERS)
        survey->matrix_registers |= ((1U << MATRIX_OPERAND_REGISTERS) - 1) << operand;
}

static void note_scoreboards(struct survey *survey, struct sass instruction)
{
    enum opcode opcode = sass_opcode(instruction);
    uint64_t written = sass_get(instruction, F_WRITE_BARRIER), read = sass_get(instruction, F_READ_BARRIER);
    if (written < SCOREBOARDS)
        survey->scoreboard_cost[written] += opcode == OP_LDG || opcode == OP_LD ? GLOBAL_LOAD_COST : 1;
    if (read < SCOREBOARDS)
        survey->scoreboard_cost[read]++;
    uint64_t counted = sass_get(instruction, F_DEPBAR_SCOREBOARD);
    if (opcode == OP_DEPBAR && sass_get(instruction, F_DEPBAR_COUNTS) && counted < SCOREBOARDS)
        survey->scoreboard_cost[counted] |= COUNTED_COST;
}

static bool may_communicate(struct sass instruction)
{
    switch (sass_opcode(instruction)) {
    case OP_LD:
    case OP_LDG:
    case OP_ST:
    case OP_STG:
        return sass_get(instruction, F_ORDER) > ORDER_STRONG_SM;
    case OP_ATOM:
    case OP_ATOM_CAS:
    case OP_ATOMG:
    case OP_ATOMG_CAS:
        return true;
    default:
        return false;
    }
}

static bool reads_user_constants(const struct target *target, struct sass instruction)
{
    return sass_reads_bank(instruction, USER_CONSTANT_BANK) ||
           (sass_reads_bank(instruction, 0) && sass_get(instruction, F_CONSTANT_OFFSET) == target->constant_pointer);
}

void survey_add(struct survey *survey, const struct sass *code, size_t count)
{
    for (const struct sass *instruction = code; instruction < code + count; instruction++) {
        enum opcode opcode = sass_opcode(*instruction);
        unsigned traits = traits_on(survey->target, *instruction);
        note_results(survey, *instruction, traits);
        note_scoreboards(survey, *instruction);
        if (traits & ASYNC_MATRIX)
            note_matrix_registers(survey, *instruction);
        /* Every function ends with a branch to itself that never runs. */
        survey->repeats |= (opcode == OP_BRA && target_branch_distance(survey->target, *instruction) < -1) ||
                           opcode == OP_BRX || opcode == OP_CALL || opcode == OP_CALL_ABSOLUTE ||
                           !sass_mnemonic(*instruction);
        survey->calls_out |= opcode == OP_CALL_ABSOLUTE;
        survey->reallocates |= opcode == OP_USETMAXREG;
        survey->slow_math |= (traits & SLOW_MATH) != 0;
        survey->changes_tensor_maps |= opcode == OP_UTMACCTL && !sass_get(*instruction, F_CONTROL_IS_PREFETCH);
        survey->may_wait_for_others |= may_communicate(*instruction);
        survey->reads_user_constants |= reads_user_constants(survey->target, *instruction);
    }
}

unsigned survey_scoreboard(const struct survey *survey)
{
    unsigned best = 0;
    for (unsigned i = 1; i < SCOREBOARDS; i++)
        if (survey->scoreboard_cost[i] <= survey->scoreboard_cost[best])
            best = i;
    return best;
}

unsigned survey_free_uniform(const struct survey *survey, unsigned from_top)
{
    /* The compiler fills them from the bottom, so if the last is taken there is little hope below. */
    unsigned last = URZ - 1 - from_top;
    return survey->uniforms_written >> last & 1 ? URZ : last;
}

void survey_complete_barriers(const struct survey *survey, struct sass *code, size_t count)
{
    for (struct sass *instruction = code; instruction < code + count; instruction++) {
        unsigned traits = traits_on(survey->target, *instruction);
        struct field barrier = traits & LATE_WRITE ? F_WRITE_BARRIER : F_READ_BARRIER;
        if (traits & (LATE_WRITE | LATE_READ) && sass_get(*instruction, barrier) == NO_SCOREBOARD)
            sass_set(instruction, barrier, survey_scoreboard(survey));
    }
}
