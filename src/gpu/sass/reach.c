#include "gpu/sass/reach.h"

enum { TRACKED_REGISTERS = 32, FIRST_UNIT_OPCODE = 0x100, MATRIX_REGISTERS = 16 };

constexpr uint32_t ALL_REGISTERS = UINT32_MAX;

/* Never too few. An operand of several registers is aligned to its size, unless it is a matrix. */
static uint32_t operand_registers(struct sass instruction, struct field field)
{
    unsigned first = sass_get(instruction, field), traits = sass_traits(instruction);
    unsigned count = traits & NARROW ? 1 : traits & SLOW_MATH ? MATRIX_REGISTERS : 1U << __builtin_ctz(first | 4);
    return first < TRACKED_REGISTERS ? ((1U << count) - 1) << first : 0;
}

static bool leaves_function(struct sass instruction)
{
    enum opcode opcode = sass_opcode(instruction);
    return opcode == OP_CALL || opcode == OP_CALL_ABSOLUTE || opcode == OP_RET || opcode == OP_BRX ||
           !sass_mnemonic(instruction);
}

static uint32_t registers_named(struct sass instruction)
{
    unsigned traits = sass_traits(instruction), opcode = sass_opcode(instruction);
    if (leaves_function(instruction))
        return ALL_REGISTERS;
    if (traits & NO_REGISTERS)
        return 0;
    bool arithmetic = opcode < FIRST_UNIT_OPCODE && traits & MOVABLE && !(traits & (LATE_READ | LATE_WRITE));
    bool b_is_register = !arithmetic || sass_get(instruction, F_FORM) == FORM_REGISTERS;
    bool c_is_register = !(traits & UNIFORM_IN_C && sass_get(instruction, F_HAS_UNIFORM));
    uint64_t sparsity = traits & (SLOW_MATH | ASYNC_MATRIX) ? sass_get(instruction, F_SPARSITY) : RZ;
    return (sparsity < TRACKED_REGISTERS ? 1U << sparsity : 0) |
           (traits & SETS_UR ? 0 : operand_registers(instruction, F_RD)) | operand_registers(instruction, F_RA) |
           (b_is_register ? operand_registers(instruction, F_RB) : 0) |
           (c_is_register ? operand_registers(instruction, F_RC) : 0);
}

/* Returns how many instructions can come next. */
static unsigned successors(const struct target *target, const struct sass *code, size_t count, size_t index,
                           size_t *next)
{
    struct sass instruction = code[index];
    enum opcode opcode = sass_opcode(instruction);
    bool always = sass_get(instruction, F_GUARD) == PT && sass_get(instruction, F_PS) == PT;
    bool plain_branch =
        opcode == OP_BRA && !sass_get(instruction, F_BRANCH_UNIFORM) && !sass_get(instruction, F_HAS_UNIFORM);
    size_t destination = index + 1 + (size_t)target_branch_distance(target, instruction);
    unsigned found = 0;
    if (index + 1 < count && !(always && (plain_branch || opcode == OP_EXIT)))
        next[found++] = index + 1;
    if ((opcode == OP_BRA || opcode == OP_BSSY || opcode == OP_WARPSYNC) && destination < count)
        next[found++] = destination;
    return found;
}

static bool include(uint32_t *set, uint32_t more)
{
    bool grew = (more & ~*set) != 0;
    *set |= more;
    return grew;
}

void reach_analyse(const struct target *target, const struct sass *code, size_t count, struct reach *reach)
{
    uint32_t anywhere = 0;
    for (size_t i = 0; i < count; i++)
        anywhere |= leaves_function(code[i]) ? ALL_REGISTERS : 0;
    for (size_t i = 0; i < count; i++) {
        bool late = sass_traits(code[i]) & (LATE_READ | LATE_WRITE | DOUBLES) ||
                    sass_get(code[i], F_WRITE_BARRIER) != NO_SCOREBOARD ||
                    sass_get(code[i], F_READ_BARRIER) != NO_SCOREBOARD;
        reach[i] = (struct reach){registers_named(code[i]), anywhere | (late ? registers_named(code[i]) : 0)};
    }
    for (bool changed = true; changed;) {
        changed = false;
        for (size_t forward = 0, backward = count - 1, next[2]; forward < count; forward++, backward--) {
            for (unsigned n = successors(target, code, count, forward, next); n-- > 0;)
                changed |= include(&reach[next[n]].in_flight, reach[forward].in_flight);
            for (unsigned n = successors(target, code, count, backward, next); n-- > 0;)
                changed |= include(&reach[backward].named, reach[next[n]].named);
        }
    }
}
