/* The executable mappings that code has been translated from. All of this needs the cache's lock. */
#pragma once

#include "cpu/translate/sys.h"

/* The pages of the three legacy system calls, which can be executed but not read. */
constexpr uint64_t VSYSCALL_START = 0xffffffffff600000;

/* A file, or a named piece of memory such as the vDSO, at one place in the address space. */
struct module {
    uint32_t id;
    uint64_t origin; /* where offset 0 of the file would be */
    uint64_t inode;
    uint64_t stamp; /* these two are the probes' */
    bool unmeasured;
    char path[]; /* empty for anonymous memory */
};

struct region {
    uint64_t start, end;
    bool writable; /* here or through another mapping, so its code can change without a system call */
    struct module *module;
};

/* NULL if the address is not executable; then `mapped` says whether anything is there. Valid until the next call. */
const struct region *regions_find(uint64_t address, bool *mapped);

/* The mappings of a range have changed. Calls `changed` for each part that code may have been translated from. */
void regions_forget(uint64_t start, uint64_t end, void (*changed)(uint64_t start, uint64_t end));

/* Modules never change, so these two need no lock. */
uint32_t regions_module_count(void);
const struct module *regions_module(uint32_t id);
