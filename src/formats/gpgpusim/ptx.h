/* Which source line each line of a PTX file came from, by its .loc and .file directives. */
#pragma once

#include <glib.h>
#include <stdint.h>

struct ptx_place {
    uint32_t file, line; /* line 0 is no place */
};

struct ptx_line {
    const char *text;   /* without its indentation */
    const char *kernel; /* the .entry or .func that holds it, mangled; NULL outside any */
    bool is_instruction;
    struct ptx_place source;
    struct ptx_place call_site; /* of the outermost call, where the source was inlined; otherwise the source */
};

struct ptx {
    char *text;
    GArray *lines;     /* struct ptx_line; element 0 is line 1 */
    GHashTable *files; /* paths by .file number */
    GStringChunk *strings;
};

/* Any text is accepted: what is not understood has no source line. */
struct ptx *ptx_parse(const char *text);
void ptx_free(struct ptx *ptx);

/* NULL beyond the ends of the file. */
const struct ptx_line *ptx_line_at(const struct ptx *ptx, int64_t line);

/* NULL for a number that no .file directive gives. */
const char *ptx_file_path(const struct ptx *ptx, uint32_t file);
