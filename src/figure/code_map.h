/* Where a run's numbers lie in its code: the instructions and source lines, and the pages that show them.
 *
 * A page is named by a source file, by a PTX file, or by a function that has no line information. */
#pragma once

#include <glib.h>

#include "figure/dataset.h"

/* Texts are interned in the map, so equal ones have equal addresses. */
struct place {
    item_id item, owner;
    const char *code; /* the disassembly; NULL for a source line's own item */
    const char *function;
    const char *listing; /* the file in which `position` is a line, as with PTX; otherwise NULL */
    const char *file;    /* NULL if unknown */
    int64_t position;
    int line;
};

struct code_map {
    GArray *places;   /* by owner and position */
    GPtrArray *pages; /* names, the costliest first */
    GStringChunk *texts;
};

/* Longer files are shown up to this line. */
enum { CODE_MAX_LINE = 1 << 21 };

/* A failure to read is kept in the run. */
struct code_map *code_map_load(struct run *run);
void code_map_free(struct code_map *map);

/* The interned name of the page that is called `name` or ends in it, or for NULL of the first. NULL if none does. */
const char *code_map_find_page(const struct code_map *map, const char *name);

/* Whether the rows of a series stand for lines or instructions, so that a range of time can filter the source view. */
bool code_map_covers_series(struct dataset *dataset, const struct series *series);

/* The text of a file: embedded in the run, or a local file with the recorded hash. The caller frees it. */
char *code_file_text(struct run *run, const char *path, struct error *err);
