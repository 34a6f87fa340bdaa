/* How the emitters fill in a struct draft. */
#pragma once

#include "gpu/sass/emit.h"

static inline struct draft draft_of(enum opcode opcode, enum sass_form form, enum timing timing)
{
    return (struct draft){.bits = sass_blank(opcode, form), .timing = timing};
}

static inline void set(struct draft *draft, struct field field, uint64_t value)
{
    sass_set(&draft->bits, field, value);
}

static inline void use_registers(struct draft *draft, struct field field, unsigned first, unsigned count, bool written)
{
    set(draft, field, first);
    for (unsigned i = 0; first != RZ && i < count; i++)
        draft->uses[draft->use_count++] = (struct use){first + i, written ? ALU_LATENCY / 2 : ALU_LATENCY, written};
}

static inline void reads(struct draft *draft, struct field field, unsigned first, unsigned count)
{
    use_registers(draft, field, first, count, false);
}

static inline void writes(struct draft *draft, unsigned first, unsigned count)
{
    use_registers(draft, F_RD, first, count, true);
}

static inline void use_predicate(struct draft *draft, unsigned predicate, unsigned latency, bool written)
{
    if ((predicate & PT) != PT)
        draft->uses[draft->use_count++] = (struct use){FIRST_PREDICATE + (predicate & PT), latency, written};
}

static inline void reads_predicate(struct draft *draft, struct field field, unsigned predicate)
{
    set(draft, field, predicate);
    use_predicate(draft, predicate, ALU_LATENCY, false);
}

static inline void writes_predicate(struct draft *draft, unsigned predicate)
{
    set(draft, F_PD, predicate);
    use_predicate(draft, predicate, ALU_LATENCY / 2, true);
}

/* Puts an operand in the B field, and sets the form that says what it is and whether it stands for B or C. */
static inline void reads_operand(struct draft *draft, struct operand operand, unsigned count, bool as_c)
{
    switch (operand.kind) {
    case OPERAND_REGISTER:
        set(draft, F_FORM, FORM_REGISTERS);
        reads(draft, F_RB, operand.value, count);
        break;
    case OPERAND_IMMEDIATE:
        set(draft, F_FORM, as_c ? FORM_IMMEDIATE_C : FORM_IMMEDIATE_B);
        set(draft, F_IMMEDIATE, operand.value);
        break;
    case OPERAND_CONSTANT:
        set(draft, F_FORM, as_c ? FORM_CONSTANT_C : FORM_CONSTANT_B);
        set(draft, F_CONSTANT_OFFSET, operand.value);
        break;
    case OPERAND_UNIFORM:
        set(draft, F_FORM, as_c ? FORM_UNIFORM_C : FORM_UNIFORM_B);
        set(draft, F_URB, operand.value);
        set(draft, F_HAS_UNIFORM, 1);
        draft->uses[draft->use_count++] = (struct use){FIRST_UNIFORM + operand.value};
        break;
    }
}
