#include "gpu/sass/calls.h"

#include <stdlib.h>

#include "gpu/sass/attributes.h"
#include "gpu/sass/pointers.h"

static const char unknown_call[] = "it calls a function in a way that memlens does not know";

enum link *calls_classify(const struct extract *extract, size_t code)
{
    const struct vector *contents = &extract->sections[code].contents;
    size_t count = VECTOR_COUNT(contents, struct sass), section = 0, at = 0;
    enum link *links = calloc(count + 1, sizeof *links);
    for (size_t i = 0; links && i < count; i++)
        if (sass_opcode(VECTOR_ITEMS(contents, struct sass)[i]) == OP_CALL_ABSOLUTE &&
            !attributes_is_system_call(extract, code, i * SASS_BYTES))
            links[i] = CALLS_THROUGH_POINTER;
    for (Elf64_Rel *entry; links && (entry = extract_next_relocation(extract, code, &section, &at));)
        if (entry->r_offset / SASS_BYTES < count)
            links[entry->r_offset / SASS_BYTES] = RELOCATED;
    return links;
}

static bool is_plain(struct sass call)
{
    return sass_get(call, F_FORM) == FORM_REGISTERS && !sass_get(call, F_HAS_UNIFORM) && sass_get(call, F_PS) == PT &&
           !sass_get(call, F_IMMEDIATE) && sass_get(call, F_RA) < RZ - 1;
}

static bool note_calls(struct extract *extract, size_t code)
{
    const struct vector *contents = &extract->sections[code].contents;
    enum link *links = calls_classify(extract, code);
    bool ok = links || extract_refuse(extract, "memory ran out");
    for (size_t i = 0; ok && i < VECTOR_COUNT(contents, struct sass); i++) {
        if (links[i] == CALLS_THROUGH_POINTER) {
            extract->calls_through_pointers = true;
            ok = is_plain(VECTOR_ITEMS(contents, struct sass)[i]) || extract_refuse(extract, unknown_call);
        }
    }
    free(links);
    return ok;
}

bool calls_add_callees(struct extract *extract, const struct vector *callees)
{
    bool ok = true, added = false;
    for (size_t f = 0; ok && f < VECTOR_COUNT(&extract->functions, size_t); f++) {
        ok = note_calls(extract, VECTOR_ITEMS(&extract->functions, size_t)[f]);
        if (added || !extract->calls_through_pointers || !callees)
            continue;
        VECTOR_EACH (struct function_address, callee, callees)
            ok = ok && extract_add_function(extract, callee->function);
        added = true;
    }
    return ok;
}

/* A function that calls has relocations already, for the addresses that are returned to. */
bool calls_link(struct extract *extract, size_t code, const struct target *target, const struct vector *calls)
{
    size_t table = extract_find(extract, SHT_RELA, code, 0);
    if (calls->size && !table)
        return extract_refuse(extract, unknown_call);
    VECTOR_EACH (struct added_call, call, calls)
        VECTOR_PUSH(&extract->sections[table].contents, Elf64_Rela, (uint64_t)call->place * SASS_BYTES,
                    ELF64_R_INFO(call->function, target->call_relocation));
    return !calls->failed || extract_refuse(extract, "memory ran out");
}
