#include "gpu/sass/patch.h"

#include <stdlib.h>

enum { MAX_COPIED = 48, CODE_ALIGNMENT = 128, PREFETCH_PADDING = 8 };

enum role { UNTOUCHED, ENTRY, EXIT, MEMORY, CALL };

struct site {
    enum role role;
    unsigned slot;
    unsigned condition; /* on which the original code branches to the probe */
    struct reach reach;
    label start, moved;
};

enum decoding patch_decode(const struct target *target, struct sass instruction, unsigned spaces,
                           struct memory_instruction *memory)
{
    enum decoding decoding = access_decode(target, instruction, memory);
    if (decoding != DECODED)
        return decoding;
    struct memory_instruction all = *memory;
    memory->access_count = 0;
    for (unsigned i = 0; i < all.access_count; i++)
        if (spaces >> all.accesses[i].slot.space & 1)
            memory->accesses[memory->access_count++] = all.accesses[i];
    if (memory->access_count && all.is_copy)
        *memory = all;
    return memory->access_count ? DECODED : NOT_MEMORY;
}

static enum role role_of(const struct patch *patch, struct sass instruction, size_t index)
{
    if (index == 0 && patch->is_kernel)
        return ENTRY;
    if (sass_opcode(instruction) == OP_EXIT && patch->plan->accumulators)
        return EXIT;
    if (patch->links[index] == CALLS_THROUGH_POINTER)
        return CALL;
    return patch->slots[index] ? MEMORY : UNTOUCHED;
}

static bool emit_probe(const struct patch *patch, struct program *program, struct sass instruction,
                       const struct site *site)
{
    if (site->role == ENTRY)
        return probe_entry(program, patch->plan, instruction, site->moved);
    if (site->role == EXIT)
        return probe_exit(program, patch->plan, instruction, site->moved);
    if (site->role == CALL)
        return probe_call(program, patch->plan, instruction, site->moved, patch->calls);
    struct memory_instruction memory;
    patch_decode(program->target, instruction, patch->spaces, &memory);
    return probe_memory(program, patch->plan, instruction, site->moved, &memory, site->slot, site->reach);
}

/* A guarded EXIT is passed far more often than taken, so its probe is entered only when some lane leaves. */
static struct site site_at(const struct patch *patch, struct sass instruction, size_t index)
{
    enum role role = role_of(patch, instruction, index);
    bool conditional = role == EXIT && patch->plan->survey.target->branches_if_any;
    return (struct site){role, patch->slots[index], conditional ? sass_get(instruction, F_GUARD) : PT};
}

/* Leads from the probe of instruction `index` to whatever follows it. */
static void continue_after(const struct patch *patch, struct program *program, const struct sass *code,
                           const struct site *sites, size_t count, size_t index)
{
    struct stream *hot = &program->streams[HOT];
    size_t end = index + 1;
    while (end < count && end - index <= MAX_COPIED && sites[end].role == UNTOUCHED && patch->links[end] == UNLINKED &&
           sass_traits(code[end]) & MOVABLE)
        end++;
    if (end == count || sites[end].role == UNTOUCHED || sites[end].condition != PT) {
        emit_jump_if_any(hot, PT, program_label_original(program, index + 1));
        return;
    }
    for (size_t i = index + 1; i < end; i++)
        schedule_original(hot, code[i]);
    schedule_delay(hot, ALU_LATENCY);
}

static void divert(const struct program *program, struct sass *code, size_t count, size_t index,
                   const struct site *site)
{
    unsigned condition = site->condition;
    struct sass branch = sass_jump_if_any(condition);
    /* A branch that is not taken must wait as the instruction did, whose stall may cover an earlier one's latency. */
    if (condition != PT)
        sass_set(&branch, F_WAIT_MASK, sass_get(code[index], F_WAIT_MASK));
    if (condition != PT && sass_get(code[index], F_STALL) > sass_get(branch, F_STALL))
        sass_set_stall(&branch, sass_get(code[index], F_STALL));
    target_set_branch_distance(program->target, &branch,
                               (int64_t)program_index_of(program, site->start, count) - (int64_t)index - 1);
    code[index] = branch;
    if (index > 0)
        sass_set(&code[index - 1], F_REUSE, 0);
}

/* A function's caller may use any register once it returns. */
static void find_idle_registers(const struct patch *patch, const struct sass *code, size_t count, struct site *sites)
{
    struct reach *reach = patch->plan->spills && patch->is_kernel ? calloc(count + 1, sizeof *reach) : NULL;
    if (reach)
        reach_analyse(patch->plan->survey.target, code, count, reach);
    for (size_t i = 0; i < count; i++)
        sites[i].reach = reach ? reach[i] : (struct reach){UINT32_MAX, UINT32_MAX};
    free(reach);
}

static void pad(struct vector *code)
{
    struct sass nop = sass_blank(OP_NOP, FORM_IMMEDIATE_B);
    for (unsigned i = 0; !code->failed && (i < PREFETCH_PADDING || code->size % CODE_ALIGNMENT); i++)
        vector_append(code, &nop, sizeof nop);
}

bool patch_function(const struct patch *patch, struct vector *code)
{
    size_t count = VECTOR_COUNT(code, struct sass);
    struct sass *original = VECTOR_ITEMS(code, struct sass);
    struct site *sites = calloc(count + 1, sizeof *sites);
    struct program *program = malloc(sizeof *program);
    bool placed = true;
    code->size = count * sizeof *original;
    code->failed |= !sites || !program;
    if (!code->failed) {
        program_start(program, patch->plan->survey.target, survey_scoreboard(&patch->plan->survey));
        if (probe_needs_all_barriers(patch->plan))
            survey_complete_barriers(&patch->plan->survey, original, count);
        for (size_t i = 0; i < count; i++)
            sites[i] = site_at(patch, original[i], i);
        find_idle_registers(patch, original, count, sites);
        for (size_t i = 0; placed && i < count; i++) {
            if (sites[i].role == UNTOUCHED)
                continue;
            sites[i].start = program_label(program);
            sites[i].moved = program_label(program);
            schedule_label(&program->streams[HOT], sites[i].start);
            placed = emit_probe(patch, program, original[i], &sites[i]);
            continue_after(patch, program, original, sites, count, i);
        }
        program_link(program, code);
        pad(code);
        for (size_t i = 0; placed && !code->failed && i < count; i++) {
            patch->moved_to[i] = sites[i].role == UNTOUCHED ? i : program_index_of(program, sites[i].moved, count);
            if (sites[i].role != UNTOUCHED)
                divert(program, VECTOR_ITEMS(code, struct sass), count, i, &sites[i]);
        }
        VECTOR_EACH (struct added_call, call, patch->calls)
            call->place = code->failed ? 0 : program_index_of(program, call->place, count);
        program_free(program);
    }
    free(program);
    free(sites);
    return placed;
}
