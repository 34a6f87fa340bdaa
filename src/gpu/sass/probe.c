/* What surrounds every probe: finding it registers and predicates, working out the address, and leaving no trace. */
#include "gpu/sass/probe.h"

#include "gpu/sass/pointers.h"

enum {
    FIRST_SPILLED = 2,
    END_OF_SPILLED = 24 - RESERVED_REGISTERS, /* setmaxnreg leaves a warp no fewer than 24 */
    SLOW_MATH_LATENCY = 45,
};

static unsigned count_set(unsigned mask)
{
    return (unsigned)__builtin_popcount(mask & ((1U << PREDICATES) - 1));
}

static unsigned scratch_predicates(const struct probe_plan *plan)
{
    return plan->survey.target->branches_if_any ? 3 : 4;
}

static bool saves_predicates(const struct probe_plan *plan)
{
    return count_set(~plan->survey.predicates_written) < scratch_predicates(plan);
}

bool probe_needs_all_barriers(const struct probe_plan *plan)
{
    /* An instruction may have two predicates of its own, which a probe cannot borrow. */
    return plan->spills ||
           (saves_predicates(plan) && count_set(~plan->survey.predicates_written_late) < scratch_predicates(plan) + 2);
}

/* The probes' own registers are the scratch pairs, one for predicates, one for the lane and the accumulators. */
static unsigned lane_register(const struct probe_plan *plan)
{
    return plan->first_register + 2 * SCRATCH_PAIRS + saves_predicates(plan);
}

unsigned count_accumulator_register(const struct probe_plan *plan, unsigned index)
{
    return lane_register(plan) + 1 + index;
}

unsigned probe_register_count(const struct probe_plan *plan)
{
    unsigned end = plan->accumulators ? count_accumulator_register(plan, plan->accumulators) : lane_register(plan);
    return end - plan->first_register;
}

unsigned probe_lane_number(struct probe *probe, struct stream *s, unsigned scratch)
{
    if (probe->plan->accumulators)
        return probe->lane;
    emit_special(s, scratch, SR_LANE);
    return scratch;
}

/* Takes unused predicates first, and those that may be written late last. */
static void choose_predicates(struct probe *probe, unsigned needed_by_instruction)
{
    const struct survey *survey = &probe->plan->survey;
    const unsigned avoided[] = {survey->predicates_written, survey->predicates_written_late | needed_by_instruction,
                                needed_by_instruction};
    unsigned *wanted[] = {&probe->p, &probe->q, &probe->spare, &probe->program->voted};
    unsigned taken = 0, count = 0;
    for (unsigned round = 0; round < sizeof avoided / sizeof *avoided; round++) {
        for (unsigned p = 0; p < PREDICATES && count < scratch_predicates(probe->plan); p++) {
            if ((avoided[round] | taken) >> p & 1)
                continue;
            *wanted[count++] = p;
            taken |= 1U << p;
        }
    }
    probe->saved_mask = taken & survey->predicates_written;
}

static unsigned pair_count(const struct probe *probe)
{
    return SCRATCH_PAIRS + (probe->saved_mask != 0);
}

static unsigned pair_at(const struct probe *probe, unsigned index)
{
    return (const unsigned[]){probe->a, probe->e, probe->g, probe->pointer, probe->saved}[index];
}

/* Takes the pairs that cost least: those that are idle with nothing in flight, then idle ones, then any. */
static bool borrow_pair(struct probe *probe, struct reach reach, uint32_t *unavailable, unsigned *pair)
{
    const uint32_t avoided[] = {reach.named | reach.in_flight, reach.named, 0};
    for (unsigned round = 0; round < sizeof avoided / sizeof *avoided; round++) {
        for (*pair = FIRST_SPILLED; *pair < END_OF_SPILLED; *pair += 2) {
            uint32_t registers = 3U << *pair;
            if ((avoided[round] | *unavailable) & registers)
                continue;
            *unavailable |= registers;
            probe->spilled |= reach.named & registers ? 1U << *pair : 0;
            probe->may_be_in_flight |= round > 0;
            return true;
        }
    }
    return false;
}

static bool choose_registers(struct probe *probe, uint32_t needed_by_instruction, struct reach reach)
{
    const struct probe_plan *plan = probe->plan;
    unsigned *pairs[] = {&probe->a, &probe->e, &probe->g, &probe->pointer, &probe->saved};
    uint32_t unavailable = plan->survey.matrix_registers | needed_by_instruction;
    for (unsigned i = 0; i < pair_count(probe); i++) {
        if (!plan->spills)
            *pairs[i] = plan->first_register + 2 * i;
        else if (!borrow_pair(probe, reach, &unavailable, pairs[i]))
            return false;
    }
    probe->b = probe->a + 1;
    probe->f = probe->e + 1;
    probe->h = probe->g + 1;
    probe->lane = lane_register(plan);
    return true;
}

static bool prepare(struct probe *probe, struct program *program, const struct probe_plan *plan,
                    struct sass instruction, const struct memory_instruction *memory, struct reach reach)
{
    *probe = (struct probe){
        .plan = plan, .program = program, .hot = &program->streams[HOT], .cold = &program->streams[COLD]};
    unsigned predicates = 1U << (sass_get(instruction, F_GUARD) & PT);
    uint32_t registers = 0;
    for (unsigned i = 0; memory && !memory->is_copy && i < memory->access_count; i++) {
        const struct access *access = &memory->accesses[i];
        predicates |= 1U << (access->condition & PT);
        if (access->address.base < END_OF_SPILLED)
            registers |= 1U << access->address.base;
    }
    choose_predicates(probe, predicates);
    return choose_registers(probe, registers, reach);
}

static bool is_spilled(const struct probe *probe, unsigned pair)
{
    return probe->plan->spills && probe->spilled >> pair_at(probe, pair) & 1;
}

static int32_t spill_offset(unsigned pair)
{
    return -(int32_t)((pair + 1) * sizeof(uint64_t));
}

/* `latency` is how long ago the program's last instruction must be for the probe to read its results. The jump to a
 * probe takes ALU_LATENCY. */
static void enter(struct probe *probe, unsigned wait_mask, unsigned latency)
{
    const struct probe_plan *plan = probe->plan;
    struct stream *s = probe->hot;
    if (probe->saved_mask || plan->spills)
        latency = plan->spills && plan->survey.slow_math ? SLOW_MATH_LATENCY : MAX_STALL;
    if (latency > ALU_LATENCY) {
        emit_nop(s);
        schedule_delay(s, latency - ALU_LATENCY);
    }
    s->wait_mask |= wait_mask;
    if (probe->may_be_in_flight || probe->saved_mask & plan->survey.predicates_written_late)
        s->wait_mask = ALL_SCOREBOARDS;
    for (unsigned i = 0; i < pair_count(probe); i++)
        if (is_spilled(probe, i))
            emit_spill(s, pair_at(probe, i), spill_offset(i));
    if (probe->saved_mask)
        emit_save_predicates(s, probe->saved, probe->saved_mask);
}

static void leave(struct probe *probe)
{
    struct stream *s = probe->hot;
    if (probe->saved_mask)
        emit_restore_predicates(s, probe->saved, probe->saved_mask);
    for (unsigned i = 0; i < pair_count(probe); i++)
        if (is_spilled(probe, i))
            emit_refill(s, pair_at(probe, i), spill_offset(i));
    if (probe->saved_mask || probe->plan->spills)
        schedule_settle(s);
}

static void emit_original(struct probe *probe, struct sass instruction, label moved)
{
    schedule_original(probe->hot, instruction);
    schedule_label_last(probe->hot, moved);
}

/* Nothing needs saving, as registers and predicates hold nothing yet. */
bool probe_entry(struct program *program, const struct probe_plan *plan, struct sass instruction, label moved)
{
    struct probe probe;
    if (!prepare(&probe, program, plan, instruction, NULL, (struct reach){0}))
        return false;
    struct stream *s = probe.hot;
    emit_special(s, probe.e, SR_BLOCK_X);
    if (plan->journal_cursor != URZ)
        emit_reduce_or(s, plan->journal_cursor, RZ);
    if (plan->accumulators)
        emit_special(s, probe.lane, SR_LANE);
    for (unsigned i = 0; i < plan->accumulators; i++)
        emit_move(s, count_accumulator_register(plan, i), REG(RZ));
    emit_move_pair(s, probe.pointer, PARAMETER(&probe, lane));
    emit_move(s, probe.f, IMM(1));
    if (plan->survey.target->releases_dependents) {
        emit_compare(s, probe.q, RZ, IS_UNEQUAL, PARAMETER(&probe, releases_fold), AND, PT);
        emit_release_dependents(when(s, probe.q));
    }
    emit_compare(s, probe.p, probe.e, IS_EQUAL, REG(RZ), AND, PT);
    emit_store(when(s, probe.p), probe.pointer, count_offset(&probe, COUNTER_REQUESTS, SLOT_STARTED), probe.f,
               sizeof(uint32_t), ORDER_WEAK);
    schedule_settle(s);
    emit_original(&probe, instruction, moved);
    return true;
}

bool probe_exit(struct program *program, const struct probe_plan *plan, struct sass instruction, label moved)
{
    struct probe probe;
    if (!prepare(&probe, program, plan, instruction, NULL, (struct reach){0}))
        return false;
    enter(&probe, sass_get(instruction, F_WAIT_MASK), ALU_LATENCY);
    /* EXIT has a second condition. Emptied accumulators make it harmless to flush a lane that then stays. */
    count_flush(&probe, probe.hot, 0, plan->accumulators, sass_get(instruction, F_GUARD));
    leave(&probe);
    emit_original(&probe, instruction, moved);
    return true;
}

/* A call is a jump, as the address to return to has been set, and no predicate holds anything across it. So each lane
 * leaves for its function's copy in turn, and those that are left make the call as it was. */
bool probe_call(struct program *program, const struct probe_plan *plan, struct sass instruction, label moved,
                struct vector *calls)
{
    struct probe probe;
    if (!prepare(&probe, program, plan, instruction, NULL, (struct reach){UINT32_MAX, UINT32_MAX}))
        return false;
    struct stream *s = probe.hot;
    unsigned guard = sass_get(instruction, F_GUARD), pointer = sass_get(instruction, F_RA);
    emit_nop(s);
    schedule_delay(s, MAX_STALL);
    s->wait_mask = ALL_SCOREBOARDS;
    unsigned matches = (guard & PT) == 0;
    for (size_t i = 0; plan->callees && i < VECTOR_COUNT(plan->callees, struct function_address); i++) {
        const struct function_address *callee = &VECTOR_ITEMS(plan->callees, struct function_address)[i];
        struct added_call call = {callee->function, program_label(program)};
        emit_compare(s, matches, pointer, IS_EQUAL, IMM(callee->address), AND, guard);
        emit_compare(s, matches, pointer + 1, IS_EQUAL, IMM(callee->address >> 32), AND, matches);
        emit_call(when(s, matches));
        schedule_label_last(s, call.place);
        vector_append(calls, &call, sizeof call);
    }
    enter(&probe, 0, ALU_LATENCY);
    emit_move_pair(s, probe.pointer, PARAMETER(&probe, lane));
    emit_move(s, probe.f, IMM(1));
    emit_store(when(s, guard), probe.pointer, count_offset(&probe, COUNTER_STRAY_CALLS, SLOT_STARTED), probe.f,
               sizeof(uint32_t), ORDER_WEAK);
    leave(&probe);
    emit_original(&probe, instruction, moved);
    return true;
}

/* Returns the register of the address's low half, and sets `*high`. They are the program's own where no sum is due. */
static unsigned compute_wide_address(struct probe *probe, const struct address *address, bool as_pair, unsigned *high)
{
    struct stream *s = probe->hot;
    unsigned low = address->base;
    *high = address->wide_base && low != RZ ? low + 1 : RZ;
    if (address->uniform != URZ) {
        emit_add_wide(s, probe->pointer, low, *high, UREG(address->uniform), UREG(address->uniform + 1), probe->p);
        low = probe->pointer;
        *high = low + 1;
    }
    if (address->offset || (as_pair && *high == RZ)) {
        emit_add_wide(s, probe->pointer, low, *high, IMM(address->offset), IMM(address->offset < 0 ? -1 : 0), probe->p);
        low = probe->pointer;
        *high = low + 1;
    }
    return low;
}

static void restrict_to(struct probe *probe, unsigned predicate)
{
    if (predicate == PT)
        return;
    emit_predicate_and(probe->hot, probe->spare, probe->active, predicate);
    probe->active = probe->spare;
}

static void restrict_to_space(struct probe *probe, unsigned address, enum memory_space space)
{
    if (space != SPACE_LOCAL)
        emit_query_space(probe->hot, probe->p, address, QUERY_GLOBAL);
    if (space != SPACE_GLOBAL)
        emit_query_space(probe->hot, probe->q, address, QUERY_LOCAL);
    if (space != SPACE_LOCAL)
        restrict_to(probe, space == SPACE_GLOBAL ? probe->p : NOT | probe->p);
    if (space != SPACE_GLOBAL)
        restrict_to(probe, space == SPACE_LOCAL ? probe->q : NOT | probe->q);
}

static void count_zero_filled(struct probe *probe, unsigned address)
{
    struct stream *s = probe->hot;
    label none = program_label(probe->program), some = program_label(probe->program);
    emit_logic(s, probe->g, address, IMM(probe->access->slot.bytes - 1), RZ, LUT_A & LUT_B);
    emit_compare(s, probe->p, probe->g, IS_UNEQUAL, REG(RZ), AND, probe->active);
    emit_jump_if_any(s, probe->p, some);
    schedule_label(s, none);

    s = probe->cold;
    schedule_label(s, some);
    count_locate(probe, s);
    emit_move(s, probe->h, REG(RZ));
    emit_reduction(when(s, probe->p), ATOMIC_ADD, probe->pointer, count_offset(probe, COUNTER_BYTES, probe->slot),
                   probe->g, sizeof(uint64_t));
    emit_jump_if_any(s, PT, none);
}

/* Takes all that the probe needs from the program's registers: see probe_global, or probe_trace. */
static void capture(struct probe *probe, unsigned guard, bool for_trace)
{
    struct stream *s = probe->hot;
    const struct access *access = probe->access;
    const struct address *address = &access->address;
    probe->active = PT;
    restrict_to(probe, guard);
    restrict_to(probe, access->condition);
    if (access->slot.lanes < WARP_LANES) {
        unsigned lane = probe_lane_number(probe, s, probe->e);
        emit_compare(s, probe->spare, lane, IS_LESS, IMM(access->slot.lanes), AND, probe->active);
        probe->active = probe->spare;
    }
    if (!address->wide) {
        unsigned index = address->base;
        if (address->shift)
            emit_shift_left(s, index = probe->a, address->base, address->shift);
        if (address->uniform != URZ) {
            emit_add(s, probe->a, index, UREG(address->uniform), RZ);
            index = probe->a;
        }
        emit_add(s, probe->a, index, IMM(address->offset), RZ);
        return;
    }

    unsigned high, low = compute_wide_address(probe, address, access->generic, &high);
    if (access->generic)
        restrict_to_space(probe, low, access->slot.space);
    if (for_trace)
        emit_move(s, probe->b, REG(high));
    if (for_trace || access->slot.space != SPACE_GLOBAL) {
        emit_move(s, probe->a, REG(low));
        return;
    }
    emit_shift_right(s, probe->a, low, high, GRANULE_SHIFT);
    emit_shift_right(s, probe->b, low, high, SECTOR_SHIFT);
    if (access->zero_fill)
        count_zero_filled(probe, low);
}

static void analyse(struct probe *probe)
{
    unsigned index = probe->slot / WARP_LANES;
    probe->accumulator = index < probe->plan->accumulators ? count_accumulator_register(probe->plan, index) : RZ;
    probe->count = program_label(probe->program);
    probe->general = program_label(probe->program);
    probe->done = program_label(probe->program);
    if (probe->active != PT)
        emit_jump_if_any(probe->hot, NOT | probe->active, probe->general);
    if (probe->access->slot.space == SPACE_GLOBAL)
        probe_global(probe);
    else if (probe->access->slot.space == SPACE_SHARED)
        probe_shared(probe);
    else
        probe_local(probe);
}

static bool reads_uniform(const struct memory_instruction *memory)
{
    bool found = memory->is_copy;
    for (unsigned i = 0; i < memory->access_count; i++)
        found |= memory->accesses[i].address.uniform != URZ;
    return found;
}

bool probe_memory(struct program *program, const struct probe_plan *plan, struct sass instruction, label moved,
                  const struct memory_instruction *memory, unsigned first_slot, struct reach reach)
{
    struct probe probe;
    if (!prepare(&probe, program, plan, instruction, memory, reach))
        return false;
    unsigned guard = sass_get(instruction, F_GUARD);
    bool sets_predicate = sass_traits(instruction) & SETS_P && sass_get(instruction, F_PD) != PT;

    /* A copy reads only uniform registers, which probes leave alone. Otherwise the instruction can go first, and its
     * latency overlap the probe's, if the probe borrows nothing that it uses and needs its operands only once. */
    bool original_first = memory->is_copy || (!plan->spills && !sets_predicate && memory->access_count == 1);
    if (memory->is_copy) {
        emit_original(&probe, instruction, moved);
        enter(&probe, 0, PREDICATE_LATENCY);
        probe.access = &memory->accesses[0];
        probe.slot = first_slot;
        if (plan->traces)
            probe_trace_copy(&probe, &memory->copy, guard);
        probe_copy(&probe, &memory->copy, guard);
    } else {
        enter(&probe, sass_get(instruction, F_WAIT_MASK), reads_uniform(memory) ? PREDICATE_LATENCY : ALU_LATENCY);
    }
    for (unsigned i = 0; !memory->is_copy && i < memory->access_count; i++) {
        probe.access = &memory->accesses[i];
        probe.slot = first_slot + i;
        if (plan->traces) {
            capture(&probe, guard, true);
            probe_trace(&probe);
        }
        capture(&probe, guard, false);
        if (original_first)
            emit_original(&probe, instruction, moved);
        analyse(&probe);
    }
    leave(&probe);
    if (!original_first)
        emit_original(&probe, instruction, moved);
    return true;
}
