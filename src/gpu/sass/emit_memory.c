/* The instructions of emit.h that touch memory. */
#include "gpu/sass/draft.h"

#define F_QUERIED_SPACE FIELD(73, 2)

enum { WIDTH_32 = 4, WIDTH_64 = 5, ATOMIC_32 = 0, ATOMIC_64 = 2, EVICT_NORMALLY = 1 };

/* The forms without a descriptor, which would need a uniform register. */
static struct draft at_address(enum opcode opcode, enum sass_form form, unsigned address, int32_t offset)
{
    struct draft draft = draft_of(opcode, form, VARIABLE_LATENCY);
    reads(&draft, F_RA, address, 2);
    set(&draft, F_OFFSET, (uint64_t)offset);
    set(&draft, F_WIDE_ADDRESS, 1);
    return draft;
}

static void transfer(struct stream *s, struct draft *draft, unsigned width, enum sass_order order)
{
    set(draft, F_WIDTH, width);
    set(draft, F_ORDER, order);
    set(draft, F_EVICTION, EVICT_NORMALLY);
    schedule_instruction(s, draft);
}

void emit_load(struct stream *s, unsigned d, unsigned address, int32_t offset, unsigned bytes, enum sass_order order)
{
    struct draft draft = at_address(OP_LDG, FORM_REGISTERS, address, offset);
    writes(&draft, d, bytes / 4);
    set(&draft, F_PD, PT);
    transfer(s, &draft, bytes == 4 ? WIDTH_32 : WIDTH_64, order);
}

void emit_store(struct stream *s, unsigned address, int32_t offset, unsigned value, unsigned bytes,
                enum sass_order order)
{
    struct draft draft = at_address(OP_STG, FORM_REGISTERS, address, offset);
    reads(&draft, F_RB, value, bytes / 4);
    transfer(s, &draft, bytes == 4 ? WIDTH_32 : WIDTH_64, order);
}

void emit_reduction(struct stream *s, enum atomic_operation operation, unsigned address, int32_t offset, unsigned value,
                    unsigned bytes)
{
    struct draft draft = at_address(OP_REDG, FORM_IMMEDIATE_B, address, offset);
    reads(&draft, F_RB, value, bytes / 4);
    set(&draft, F_ATOMIC_OPERATION, operation);
    transfer(s, &draft, bytes == 4 ? ATOMIC_32 : ATOMIC_64, ORDER_STRONG_GPU);
}

void emit_fetch_add(struct stream *s, unsigned d, unsigned address, int32_t offset, unsigned value)
{
    struct draft draft = at_address(OP_ATOMG, FORM_REGISTERS, address, offset);
    writes(&draft, d, 1);
    reads(&draft, F_RB, value, 1);
    set(&draft, F_PD, PT);
    transfer(s, &draft, ATOMIC_32, ORDER_STRONG_GPU);
}

void emit_claim(struct stream *s, unsigned d, unsigned address, unsigned value, unsigned bytes)
{
    struct draft draft = at_address(OP_ATOMG_CAS, FORM_REGISTERS, address, 0);
    writes(&draft, d, bytes / 4);
    set(&draft, F_RB, RZ);
    reads(&draft, F_RC, value, bytes / 4);
    set(&draft, F_PD, PT);
    transfer(s, &draft, bytes == 4 ? ATOMIC_32 : ATOMIC_64, ORDER_STRONG_GPU);
}

void emit_query_space(struct stream *s, unsigned p, unsigned address, enum queried_space space)
{
    struct draft draft = at_address(OP_QSPC, FORM_REGISTERS, address, 0);
    set(&draft, F_RD, RZ);
    writes_predicate(&draft, p);
    set(&draft, F_QUERIED_SPACE, space);
    schedule_instruction(s, &draft);
}

static struct draft on_stack(enum opcode opcode, enum sass_form form, int32_t offset)
{
    struct draft draft = draft_of(opcode, form, VARIABLE_LATENCY);
    reads(&draft, F_RA, STACK_POINTER, 1);
    set(&draft, F_OFFSET, (uint64_t)offset);
    return draft;
}

void emit_spill(struct stream *s, unsigned pair, int32_t offset)
{
    struct draft draft = on_stack(OP_STL, FORM_REGISTERS, offset);
    reads(&draft, F_RB, pair, 2);
    transfer(s, &draft, WIDTH_64, ORDER_WEAK);
}

void emit_refill(struct stream *s, unsigned pair, int32_t offset)
{
    struct draft draft = on_stack(OP_LDL, FORM_IMMEDIATE_B, offset);
    writes(&draft, pair, 2);
    transfer(s, &draft, WIDTH_64, ORDER_WEAK);
}
