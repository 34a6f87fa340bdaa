/* A cubin's DWARF line table, with NVIDIA's extension for inlined calls. */
#pragma once

#include <glib.h>
#include <stdint.h>

struct source_place {
    const char *file; /* interned */
    int line;
    const struct source_place *caller; /* where this code was inlined, or NULL */
};

struct line_row {
    struct source_place place;
    uint64_t offset; /* in the function: the row holds from here to the next row */
};

/*
 * Appends to `rows` (which must free with g_free) the sequence whose start address is stored at byte `address_at` of
 * the .debug_line section and stands for offset `base`. False if the section is damaged.
 */
bool line_table_read(const uint8_t *section, size_t section_bytes, size_t address_at, uint64_t base, GPtrArray *rows);
