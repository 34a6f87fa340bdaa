#include "gpu/collect/memory/arguments.h"

#include <string.h>

static bool pack_extra(void **extra, uint8_t *packed, size_t room)
{
    const void *buffer = NULL;
    size_t bytes = 0;
    for (; extra && *extra != CU_LAUNCH_PARAM_END; extra += 2) {
        if (*extra == CU_LAUNCH_PARAM_BUFFER_POINTER)
            buffer = extra[1];
        else if (*extra == CU_LAUNCH_PARAM_BUFFER_SIZE)
            bytes = *(const size_t *)extra[1];
    }
    if (buffer)
        memcpy(packed, buffer, bytes < room ? bytes : room);
    return buffer != NULL;
}

/* The values are copied, as a graph node's own are freed while its new ones are being set. */
void **code_arguments(const struct code *code, void **parameters, void **extra, struct probe_parameters *added,
                      struct arguments *arguments)
{
    const struct kernel_parameter *layout = VECTOR_ITEMS(&code->rewritten.parameters, struct kernel_parameter);
    size_t own = VECTOR_COUNT(&code->rewritten.parameters, struct kernel_parameter) - 1;
    arguments->pointers.size = arguments->packed.size = 0;
    void **pointers = vector_append(&arguments->pointers, NULL, (own + 1) * sizeof *pointers);
    uint8_t *packed = vector_append(&arguments->packed, NULL, layout[own].offset);
    if (!pointers || !packed || (own && !parameters && !pack_extra(extra, packed, layout[own].offset)))
        return NULL;
    for (size_t i = 0; i < own; i++) {
        pointers[i] = packed + layout[i].offset;
        if (parameters && !parameters[i])
            return NULL;
        if (parameters)
            memcpy(pointers[i], parameters[i], layout[i].bytes);
    }
    pointers[own] = added;
    return pointers;
}

void code_free_arguments(struct arguments *arguments)
{
    vector_free(&arguments->pointers);
    vector_free(&arguments->packed);
}
