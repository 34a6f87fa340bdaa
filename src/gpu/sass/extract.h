/* A cubin of one kernel, cut from a module's cubin so that it loads quickly beside the original.
 *
 * Symbols keep their numbers, as many attributes hold them, and those that are cut become blanks. */
#pragma once

#include "gpu/sass/cubin.h"
#include "gpu/sass/vector.h"

struct extract {
    const struct cubin *cubin;
    size_t kernel;           /* its symbol */
    struct vector functions; /* size_t code sections: the kernel's, then those that it calls */
    struct kept {
        bool kept;
        uint16_t new_index;
        Elf64_Shdr header;
        struct vector contents; /* to be edited */
    } *sections;
    bool calls_through_pointers;
    const char *refusal; /* why a step returned false */
};

#define EXTRACT_DAMAGED "its cubin is damaged"

/* Close the extract whatever the result. */
bool extract_open(struct extract *extract, const struct cubin *cubin, size_t kernel);
bool extract_add_function(struct extract *extract, size_t symbol); /* and those that it calls */
bool extract_write(struct extract *extract, struct vector *image);
void extract_close(struct extract *extract);

static inline bool extract_refuse(struct extract *extract, const char *reason)
{
    extract->refusal = reason;
    return false;
}

/* The next kept section after `after` that has this type and belongs to section `owner`, or to none if that is 0. */
size_t extract_find(const struct extract *extract, uint32_t type, size_t owner, size_t after);

/* The kept section whose name starts with `prefix`, or 0. */
size_t extract_find_named(const struct extract *extract, const char *prefix, size_t owner);

/* The section that this one describes or serves, or 0. */
size_t extract_owner(const struct cubin *cubin, size_t index);
bool extract_is_variable_storage(const struct cubin *cubin, size_t section);
bool extract_is_cut(const struct extract *extract, size_t symbol);

/* What a relocation in a function's code does with the function that it names, if it names one. */
enum reference { NO_REFERENCE, CALLS, TAKES_ADDRESS };

enum reference extract_reference(const struct extract *extract, size_t code, const Elf64_Rela *relocation);

/* Steps through the relocations of a code section. Start with `*section` and `*at` zero. */
Elf64_Rel *extract_next_relocation(const struct extract *extract, size_t code, size_t *section, size_t *at);
