/* A file's functions and lines as one flat piece of memory, which can be saved and mapped again. */
#pragma once

#include <elfutils/libdwfl.h>
#include <glib.h>

#define SYMBOL_INDEX_MAGIC "mlensym1"

enum { SYMBOL_INDEX_SEGMENTS = 8 };

/* Followed by the functions, the lines and the strings. String 0 is empty. */
struct symbol_index {
    char magic[8];
    uint64_t stamp;
    uint64_t function_count, line_count, string_bytes;
    struct {
        uint64_t offset, size, address;
    } segments[SYMBOL_INDEX_SEGMENTS]; /* the executable ones */
};

/* Both tables rise by address, and an entry holds until the next. */
struct symbol_entry {
    uint64_t address;
    uint32_t string; /* a function's name, or a line's file */
    uint32_t number; /* a line's number; for a function, 0 if this is the end of one */
};

GBytes *symbol_index_build(Dwfl_Module *module, uint64_t stamp, bool with_lines);

/* The path of a line's file, made absolute with its unit's directory. The caller frees it. */
char *symbol_source_path(Dwarf_Die *unit, const char *name);
