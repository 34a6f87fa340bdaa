#include "gpu/sass/rewrite.h"

#include <stdlib.h>
#include <string.h>

#include "gpu/sass/attributes.h"
#include "gpu/sass/calls.h"
#include "gpu/sass/patch.h"
#include "gpu/sass/repeats.h"

enum { MAX_ACCUMULATORS = 8, REGISTERS_FOR_SPILLING = 24 };

struct rewriter {
    const struct rewrite_request *request;
    struct rewritten *result;
    struct extract extract;
    struct probe_plan plan;
    size_t function_count;
};

bool rewrite_supports(unsigned architecture)
{
    return target_find(architecture) != NULL;
}

bool rewrite_may_signal(const struct cubin *cubin, const char *kernel)
{
    const Elf64_Shdr *code = &cubin->sections[cubin_code_section(cubin, cubin_find_kernel(cubin, kernel))];
    struct survey survey = {target_find(cubin_architecture(cubin))};
    for (size_t at = 0; survey.target && code != cubin->sections && at + SASS_BYTES <= code->sh_size;
         at += SASS_BYTES) {
        struct sass instruction;
        survey_add(&survey, memcpy(&instruction, cubin->bytes + code->sh_offset + at, SASS_BYTES), 1);
    }
    return survey.may_wait_for_others;
}

static size_t code_section(const struct rewriter *rewriter, size_t function)
{
    return VECTOR_ITEMS(&rewriter->extract.functions, size_t)[function];
}

static struct vector *code_of(const struct rewriter *rewriter, size_t function)
{
    return &rewriter->extract.sections[code_section(rewriter, function)].contents;
}

static void note_unprobed(struct rewritten *result, const char *mnemonic, bool is_access)
{
    for (size_t i = 0; i < VECTOR_COUNT(&result->unprobed, struct unprobed); i++)
        if (strcmp(VECTOR_ITEMS(&result->unprobed, struct unprobed)[i].mnemonic, mnemonic) == 0)
            return;
    VECTOR_PUSH(&result->unprobed, struct unprobed, mnemonic, is_access);
}

static bool is_wanted(const struct rewrite_request *request, size_t index)
{
    return index >= request->first_instruction && (!request->end_instruction || index < request->end_instruction);
}

static void list_slots(struct rewriter *rewriter, size_t function)
{
    struct rewritten *result = rewriter->result;
    unsigned spaces = rewriter->request->spaces;
    const struct vector *code = code_of(rewriter, function);
    const struct target *target = rewriter->plan.survey.target;
    struct repeats repeats;
    repeats_start(&repeats, target, VECTOR_ITEMS(code, struct sass), VECTOR_COUNT(code, struct sass));
    for (size_t i = 0; i < VECTOR_COUNT(code, struct sass); i++) {
        struct sass instruction = VECTOR_ITEMS(code, struct sass)[i];
        struct memory_instruction memory;
        enum decoding decoding =
            is_wanted(rewriter->request, i) ? patch_decode(target, instruction, spaces, &memory) : NOT_MEMORY;
        unsigned repeated = repeats_step(&repeats, i, decoding == DECODED ? &memory : NULL,
                                         VECTOR_COUNT(&result->slots, struct probe_slot));
        if (decoding == UNKNOWN_FORM || (sass_traits(instruction) & UNCOUNTED && spaces >> SPACE_SHARED & 1))
            note_unprobed(result, sass_mnemonic(instruction), decoding == UNKNOWN_FORM);
        for (unsigned j = 0; decoding == DECODED && j < memory.access_count; j++) {
            struct probe_slot slot = memory.accesses[j].slot;
            slot.function = function;
            slot.repeats = rewriter->plan.traces ? 0 : repeated;
            slot.offset = i * SASS_BYTES;
            vector_append(&result->slots, &slot, sizeof slot);
            result->has_copies |= memory.is_copy;
        }
    }
    repeats_free(&repeats);
}

static bool examine(struct rewriter *rewriter)
{
    struct rewritten *result = rewriter->result;
    const struct cubin *cubin = rewriter->request->cubin;
    VECTOR_PUSH(&result->slots, struct probe_slot, 0);
    for (size_t f = 0; f < rewriter->function_count; f++) {
        const struct vector *code = code_of(rewriter, f);
        size_t symbol = cubin->sections[code_section(rewriter, f)].sh_info & ((1U << CODE_INFO_REGISTERS_SHIFT) - 1);
        VECTOR_PUSH(&result->functions, const char *, cubin_symbol_name(cubin, f ? symbol : rewriter->extract.kernel));
        survey_add(&rewriter->plan.survey, VECTOR_ITEMS(code, struct sass), VECTOR_COUNT(code, struct sass));
        list_slots(rewriter, f);
    }
    /* A pointer may lead to any function. */
    rewriter->plan.survey.may_wait_for_others |= rewriter->extract.calls_through_pointers;
    rewriter->plan.survey.reads_user_constants |= rewriter->extract.calls_through_pointers;
    result->can_release_fold = rewriter->plan.survey.target->releases_dependents;
    result->may_wait_for_others = rewriter->plan.survey.may_wait_for_others;
    rewriter->plan.slot_count = VECTOR_COUNT(&result->slots, struct probe_slot);
    if (rewriter->plan.slot_count > MAX_SLOTS || rewriter->function_count > UINT16_MAX)
        return extract_refuse(&rewriter->extract, "it has more than 32,767 memory instructions");
    const struct vector *code = code_of(rewriter, 0);
    if (code->size < SASS_BYTES || !sass_reads_bank(VECTOR_ITEMS(code, struct sass)[0], 0) ||
        sass_get(VECTOR_ITEMS(code, struct sass)[0], F_RD) != STACK_POINTER)
        return extract_refuse(&rewriter->extract, "it does not start by setting its stack pointer");
    return true;
}

/* Takes as many accumulators as fit, and spills if even the scratch registers do not. */
static bool plan_registers(struct rewriter *rewriter)
{
    struct probe_plan *plan = &rewriter->plan;
    struct rewritten *result = rewriter->result;
    unsigned own = result->original_registers = attributes_registers(&rewriter->extract);
    if (own <= RESERVED_REGISTERS || own > MAX_REGISTERS)
        return extract_refuse(&rewriter->extract, "its cubin does not give its register count");
    unsigned limit =
        rewriter->request->register_limit < MAX_REGISTERS ? rewriter->request->register_limit : MAX_REGISTERS;
    unsigned wanted = (plan->slot_count + WARP_LANES - 1) / WARP_LANES;
    plan->uniform = survey_free_uniform(&plan->survey, 0);
    bool keeps_journal = result->has_copies && !plan->survey.changes_tensor_maps && !plan->survey.calls_out;
    plan->journal_cursor = keeps_journal ? survey_free_uniform(&plan->survey, 1) : URZ;
    plan->first_register = (own - RESERVED_REGISTERS + 1) & ~1U;
    plan->accumulators = plan->survey.calls_out ? 0 : wanted < MAX_ACCUMULATORS ? wanted : MAX_ACCUMULATORS;
    while ((result->registers = plan->first_register + probe_register_count(plan) + RESERVED_REGISTERS) > limit &&
           plan->accumulators)
        plan->accumulators--;

    if (result->registers > limit || plan->survey.reallocates) {
        result->spills = plan->spills = true;
        plan->accumulators = 0;
        result->registers = own > REGISTERS_FOR_SPILLING ? own : REGISTERS_FOR_SPILLING;
        attributes_grow_stack(&rewriter->extract, SPILL_BYTES);
    }
    attributes_set_registers(&rewriter->extract, result->registers);

    plan->counter_copies = MAX_COUNTER_COPIES;
    while (plan->counter_copies * COUNTER_COUNT * plan->slot_count > LANE_COUNTERS)
        plan->counter_copies /= 2;
    result->counter_copies = plan->counter_copies;
    return true;
}

static void follow_moves(struct rewriter *rewriter, size_t function, const uint32_t *moved_to, size_t count)
{
    struct extract *extract = &rewriter->extract;
    size_t code = code_section(rewriter, function), section = 0, at = 0;
    for (Elf64_Rel *relocation; (relocation = extract_next_relocation(extract, code, &section, &at));)
        if (relocation->r_offset / SASS_BYTES < count)
            relocation->r_offset =
                (uint64_t)moved_to[relocation->r_offset / SASS_BYTES] * SASS_BYTES + relocation->r_offset % SASS_BYTES;
    attributes_follow_moves(extract, code, moved_to, count);

    struct vector *table = &extract->sections[extract->cubin->symbol_table].contents;
    Elf64_Sym *symbols = VECTOR_ITEMS(table, Elf64_Sym);
    for (size_t i = 0; i < VECTOR_COUNT(table, Elf64_Sym); i++)
        if (cubin_code_section(extract->cubin, i) == code &&
            symbols[i].st_value + symbols[i].st_size == count * SASS_BYTES)
            symbols[i].st_size = code_of(rewriter, function)->size - symbols[i].st_value;
}

static void find_first_slots(const struct rewritten *result, size_t function, uint32_t *first_slots)
{
    const struct probe_slot *slots = VECTOR_ITEMS(&result->slots, struct probe_slot);
    for (size_t i = VECTOR_COUNT(&result->slots, struct probe_slot); i-- > SLOT_STARTED + 1;)
        if (slots[i].function == function && !slots[i].repeats)
            first_slots[slots[i].offset / SASS_BYTES] = i;
}

static bool probe_function(struct rewriter *rewriter, size_t function)
{
    struct extract *extract = &rewriter->extract;
    struct vector *code = code_of(rewriter, function), calls = {0};
    size_t count = VECTOR_COUNT(code, struct sass), section = code_section(rewriter, function);
    enum link *links = calls_classify(extract, section);
    uint32_t *moved_to = calloc(count + 1, sizeof *moved_to);
    uint32_t *slots = calloc(count + 1, sizeof *slots);
    bool ok = (links && moved_to && slots) || extract_refuse(extract, "memory ran out");
    if (ok)
        find_first_slots(rewriter->result, function, slots);
    struct patch patch = {&rewriter->plan, rewriter->request->spaces, function == 0, links, slots, moved_to, &calls};
    ok = ok && (patch_function(&patch, code) ||
                extract_refuse(extract, "its tensor core instructions leave no register to borrow"));
    if (ok)
        follow_moves(rewriter, function, moved_to, count);
    ok = ok && calls_link(extract, section, rewriter->plan.survey.target, &calls);
    vector_free(&calls);
    free(slots);
    free(links);
    free(moved_to);
    return ok;
}

static void find_constants(struct rewriter *rewriter)
{
    const struct cubin *cubin = rewriter->request->cubin;
    size_t bank = extract_find_named(&rewriter->extract, CONSTANT_VARIABLES_SECTION, 0);
    for (size_t i = 1; bank && rewriter->plan.survey.reads_user_constants && i < cubin->symbol_count; i++) {
        Elf64_Sym symbol = cubin_symbol(cubin, i);
        if (symbol.st_shndx == bank && ELF64_ST_TYPE(symbol.st_info) != STT_SECTION && symbol.st_size) {
            rewriter->result->constant_name = cubin_symbol_name(cubin, i);
            rewriter->result->constant_offset = symbol.st_value;
            rewriter->result->constant_bytes = cubin->sections[bank].sh_size;
            return;
        }
    }
}

static bool rewrite(struct rewriter *rewriter)
{
    const struct rewrite_request *request = rewriter->request;
    struct rewritten *result = rewriter->result;
    struct extract *extract = &rewriter->extract;
    size_t kernel = cubin_find_kernel(request->cubin, request->kernel);
    if (!(rewriter->plan.survey.target = target_find(cubin_architecture(request->cubin))))
        return extract_refuse(extract, "inline probes exist only for sm_80, sm_86, sm_89 and sm_90 code");
    if (!kernel)
        return extract_refuse(extract, "its cubin has no kernel of that name");
    if (!extract_open(extract, request->cubin, kernel) || !calls_add_callees(extract, request->original.functions) ||
        !bind_extract(extract, &request->original))
        return false;
    rewriter->function_count = VECTOR_COUNT(&extract->functions, size_t);
    if (!examine(rewriter) || !plan_registers(rewriter) ||
        !attributes_add_parameter(extract, sizeof(struct probe_parameters), &result->parameters,
                                  &rewriter->plan.parameters))
        return false;
    find_constants(rewriter);

    for (size_t f = 0; f < rewriter->function_count; f++)
        if (!probe_function(rewriter, f))
            return false;
    result->image.failed =
        result->slots.failed || result->functions.failed || result->parameters.failed || result->unprobed.failed;
    return extract_write(extract, &result->image);
}

bool rewrite_kernel(const struct rewrite_request *request, struct rewritten *result)
{
    struct rewriter rewriter = {request, result, .plan.traces = request->traces,
                                .plan.callees = request->original.functions};
    *result = (struct rewritten){0};
    bool ok = rewrite(&rewriter);
    result->refusal = ok ? NULL : rewriter.extract.refusal;
    extract_close(&rewriter.extract);
    return ok;
}

void rewritten_free(struct rewritten *result)
{
    vector_free(&result->image);
    vector_free(&result->slots);
    vector_free(&result->functions);
    vector_free(&result->parameters);
    vector_free(&result->unprobed);
}
