#include "gpu/collect/sanitizer/slots.h"

#include <string.h>

#include "gpu/sass/encoding.h"
#include "gpu/sass/layout.h"

/* From sm_75 to sm_120, all that goes to the load and store unit lies here, but for the matrix loads and stores. */
enum { FIRST_MEMORY_OPCODE = 0x180 };

/* The attribute holds pairs of a kind and an instruction's offset. */
enum { ATTRIBUTE_ANNOTATIONS = 0x55, ANNOTATION_SPILL = 1 };

struct plan {
    const struct slots_request *request;
    struct rewritten *result;
    struct vector functions; /* struct mapped_function */
    struct vector entries;   /* uint16_t */
    bool calls;
};

static unsigned slots_needed(enum opcode opcode)
{
    switch (opcode) {
    case OP_LDG:
    case OP_STG:
    case OP_LDS:
    case OP_STS:
    case OP_LDL:
    case OP_STL:
    case OP_LDSM:
    case OP_STSM:
        return 1;
    case OP_LDC:
    case OP_SHFL:
    case OP_S2UR:
    case OP_LDGDEPBAR:
    case OP_HGMMA:
        return 0;
    default:
        return (unsigned)opcode >= FIRST_MEMORY_OPCODE ? SPACE_COUNT : 0;
    }
}

static bool has_no_callback(const struct slots_request *request, struct sass instruction)
{
    enum opcode opcode = sass_opcode(instruction);
    if (opcode == OP_UBLKCP || opcode == OP_UBLKRED)
        return !request->sees_bulk_copies;
    return opcode == OP_UTMALDG || opcode == OP_UTMASTG || opcode == OP_UTMAREDG || sass_traits(instruction) & UNPROBED;
}

static void name_once(const struct plan *plan, const char *mnemonic, bool is_access)
{
    struct vector *list = &plan->result->unprobed;
    for (size_t i = 0; i < VECTOR_COUNT(list, struct unprobed); i++)
        if (strcmp(VECTOR_ITEMS(list, struct unprobed)[i].mnemonic, mnemonic) == 0)
            return;
    VECTOR_PUSH(list, struct unprobed, mnemonic, is_access);
}

static void note_unprobed(const struct plan *plan, struct sass instruction)
{
    bool is_access = has_no_callback(plan->request, instruction);
    if (is_access || sass_traits(instruction) & UNCOUNTED)
        name_once(plan, sass_mnemonic(instruction), is_access);
    /* The API gives a cp.async's whole size, even if it reads less. */
    if (sass_opcode(instruction) == OP_LDGSTS && sass_get(instruction, F_STAGED_ZERO_FILL))
        name_once(plan, "the partial sizes of LDGSTS", true);
}

/* The API leaves out the local accesses that the compiler has marked as spills of registers. */
static void note_spills(const struct plan *plan, size_t code_section)
{
    const struct cubin *cubin = plan->request->cubin;
    for (const Elf64_Shdr *section = cubin->sections; section < cubin->sections + cubin->section_count; section++) {
        if (section->sh_type != SHT_CUDA_INFO || section->sh_info != code_section)
            continue;
        struct vector aligned = {0};
        vector_append(&aligned, cubin->bytes + section->sh_offset, section->sh_size);
        for (struct attribute attribute = {0}; attribute_next(aligned.bytes, aligned.size, &attribute);)
            for (size_t i = 0; attribute.head->kind == ATTRIBUTE_ANNOTATIONS && i < attribute.word_count; i += 2)
                if (attribute.words[i] == ANNOTATION_SPILL)
                    name_once(plan, "register-spilling LDL and STL", true);
        vector_free(&aligned);
    }
}

/* Returns the instruction's entry. Once the slots have run out, what it does is reported as lost. */
static uint16_t add_slots(const struct plan *plan, uint32_t offset, unsigned count)
{
    struct vector *slots = &plan->result->slots;
    size_t first = VECTOR_COUNT(slots, struct probe_slot);
    if (!count || first + count > MAX_SLOTS)
        return 0;
    for (unsigned i = 0; i < count; i++)
        VECTOR_PUSH(slots, struct probe_slot, offset, VECTOR_COUNT(&plan->functions, struct mapped_function));
    return first | (count > 1 ? ENTRY_ANY_SPACE : 0);
}

static bool add_function(struct plan *plan, size_t symbol)
{
    const struct slots_request *request = plan->request;
    const char *name = cubin_symbol_name(request->cubin, symbol);
    const Elf64_Shdr *section = &request->cubin->sections[cubin_code_section(request->cubin, symbol)];
    struct mapped_function function = {.instructions = section->sh_size / SASS_BYTES,
                                       .first_entry = VECTOR_COUNT(&plan->entries, uint16_t)};
    uint64_t bytes;
    if (!request->locate(request->context, name, &function.start, &bytes))
        return false;
    for (uint32_t offset = 0; offset < function.instructions * SASS_BYTES; offset += SASS_BYTES) {
        struct sass instruction;
        memcpy(&instruction, request->cubin->bytes + section->sh_offset + offset, sizeof instruction);
        note_unprobed(plan, instruction);
        plan->calls |= sass_opcode(instruction) == OP_CALL || sass_opcode(instruction) == OP_CALL_ABSOLUTE;
        VECTOR_PUSH(&plan->entries, uint16_t, add_slots(plan, offset, slots_needed(sass_opcode(instruction))));
    }
    if (request->spaces >> SPACE_LOCAL & 1)
        note_spills(plan, section - request->cubin->sections);
    vector_append(&plan->functions, &function, sizeof function);
    VECTOR_PUSH(&plan->result->functions, const char *, name);
    return true;
}

/* A function that was compiled with its caller lies inside the caller's section. The others may be called by any
 * kernel of the module. */
static bool stands_alone(const struct cubin *cubin, size_t symbol)
{
    Elf64_Sym entry = cubin_symbol(cubin, symbol);
    return cubin_code_section(cubin, symbol) && !(entry.st_other & STO_CUDA_ENTRY) && entry.st_value == 0;
}

bool slots_plan(const struct slots_request *request, struct rewritten *result, struct vector *map)
{
    struct plan plan = {request, result};
    *result = (struct rewritten){.counter_copies = MAX_COUNTER_COPIES};
    VECTOR_PUSH(&result->slots, struct probe_slot, 0);
    size_t kernel = cubin_find_kernel(request->cubin, request->kernel);
    if (!kernel)
        result->refusal = "its cubin has no code of that name";
    else if (!add_function(&plan, kernel))
        result->refusal = "the Compute Sanitizer API would not say where its code is";
    for (size_t symbol = 0; plan.calls && symbol < request->cubin->symbol_count; symbol++)
        if (stands_alone(request->cubin, symbol))
            add_function(&plan, symbol);
    while (result->counter_copies * COUNTER_COUNT * VECTOR_COUNT(&result->slots, struct probe_slot) > LANE_COUNTERS)
        result->counter_copies /= 2;

    VECTOR_PUSH(map, struct slot_map, VECTOR_COUNT(&plan.functions, struct mapped_function), request->spaces);
    vector_append(map, plan.functions.bytes, plan.functions.size);
    vector_append(map, plan.entries.bytes, plan.entries.size);
    if (map->failed || plan.functions.failed || plan.entries.failed || result->slots.failed ||
        result->functions.failed || result->unprobed.failed)
        result->refusal = "memory ran out";
    vector_free(&plan.functions);
    vector_free(&plan.entries);
    return !result->refusal;
}
