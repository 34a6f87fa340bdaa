/* Pointers to separately compiled functions.
 *
 * They always hold the addresses of the program's own functions, never of probed copies, which could be called without
 * the probes' parameter. A call through one compares it with the addresses that are known, and goes to that function's
 * copy. The driver tells no function's address, so only those are known that a variable starts out with, as a table of
 * virtual functions does. */
#pragma once

#include "gpu/sass/cubin.h"
#include "gpu/sass/vector.h"

/* Where the driver puts a function's address when it loads the module. */
struct function_pointer {
    size_t function, variable; /* symbols */
    uint64_t offset;           /* in the variable */
    bool is_constant;          /* the program cannot change it */
};

struct function_address {
    size_t function;
    uint64_t address;
};

/* Appends a struct function_pointer for each. */
void pointers_list(const struct cubin *cubin, struct vector *pointers);

/* `addresses` holds struct function_address, and may be NULL. 0 if the function is not there. */
uint64_t pointers_address_of(const struct vector *addresses, size_t function);
