/* Mapping ELF files as the kernel would, and linking the one shared library that the translator itself uses. */
#pragma once

#include <elf.h>

#include "cpu/translate/sys.h"

struct loaded_file {
    uint64_t bias, entry, headers;
    unsigned header_count;
    const Elf64_Dyn *dynamic;
    bool executable_stack;
};

bool loader_accepts(const Elf64_Ehdr *header);
bool loader_map(int fd, struct loaded_file *file);
bool loader_map_path(const char *path, struct loaded_file *file);
/* Reads the path of the dynamic linker that the file asks for. False if it asks for none. */
bool loader_read_interpreter(int fd, const Elf64_Ehdr *header, char path[PATH_BYTES]);

/* Applies relocations. Symbols that the file lacks are looked up with `import`. Runs before the translator's own. */
void loader_relocate(uint64_t bias, const Elf64_Dyn *dynamic, uint64_t (*import)(const char *name));
/* The address of an exported symbol, or 0. */
uint64_t loader_symbol(const struct loaded_file *file, const char *name);
