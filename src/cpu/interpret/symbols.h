/* The functions and source lines of an ELF file, from its own symbols and DWARF or from a separate debug file. */
#pragma once

#include <stdint.h>

struct symbols;

/* Strings live as long as the symbols, and equal ones have equal addresses. */
struct symbol_place {
    uint64_t function_address; /* where the function starts, in the file's own addresses; 0 if unknown */
    const char *function;      /* as the linker spells it; NULL if only its start is known */
    const char *file;          /* NULL if the line is unknown */
    unsigned line;
};

/* NULL if the file is not ELF, or is no longer the one that had this cpu_file_stamp. */
struct symbols *symbols_open(const char *path, uint64_t stamp);
void symbols_close(struct symbols *symbols);

/* What is known of the code at this offset in the file. Lookups near the one before are fastest. */
struct symbol_place symbols_find(struct symbols *symbols, uint64_t offset);
