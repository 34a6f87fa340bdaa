/* A cubin of one kernel, cut from a module's cubin so that it loads quickly beside the original.
 *
 * It has no global variables of its own: every reference to one is bound to the original module's storage. Symbols keep
 * their numbers, as many attributes hold them, and those that are cut become blanks. */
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
    } * sections;
    const char *refusal; /* why a step returned false */
};

/* Gives the address of the original module's variable of that name. */
typedef bool variable_locator(void *context, const char *name, uint64_t *address);

/* Close the extract whatever the result. */
bool extract_open(struct extract *extract, const struct cubin *cubin, size_t kernel);
bool extract_bind(struct extract *extract, variable_locator *locate, void *context);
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

/* The size of one entry if the section holds relocations, else 0. Each entry starts as an Elf64_Rel. */
size_t extract_relocation_size(const struct extract *extract, size_t section);
