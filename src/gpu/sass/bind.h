/* An extract has no global variables of its own: every reference to one is bound to the original module's storage, and
 * every function whose address is taken to the original function. */
#pragma once

#include "gpu/sass/extract.h"

struct original {
    /* Gives the address of its variable of that name. */
    bool (*locate)(void *context, const char *name, uint64_t *address);
    void *context;
    const struct vector *functions; /* struct function_address, or NULL: see pointers.h */
};

bool bind_extract(struct extract *extract, const struct original *original);
