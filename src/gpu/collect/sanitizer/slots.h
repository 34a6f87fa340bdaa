/* Gives slots to a kernel's instructions without decoding them, so that it works on every GPU. It needs only libc.
 *
 * Opcodes only size the table: any that may touch memory gets slots, and an access from any other is reported as lost.
 */
#pragma once

#include "gpu/collect/sanitizer/patches.h"
#include "gpu/sass/rewrite.h"

/* Says where the driver has put a function's code. False if it has not. */
typedef bool function_locator(void *context, const char *name, uint64_t *start, uint64_t *bytes);

struct slots_request {
    const struct cubin *cubin;
    const char *kernel;
    unsigned spaces;
    bool sees_bulk_copies;
    function_locator *locate;
    void *context;
};

/* Fills in what the result has of slots, functions, unprobed instructions and counter copies, or its refusal. `map`
 * becomes a struct slot_map. Free both whatever this returns. */
bool slots_plan(const struct slots_request *request, struct rewritten *result, struct vector *map);
