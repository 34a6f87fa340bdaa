/* An importer is a value: detection, --format and the help all walk the list in importers.def. */
#pragma once

#include <jansson.h>

#include "formats/csv_reader.h"
#include "run/series.h"

/* One import under way. */
struct import {
    struct run *run;
    const json_t *options;
    bool is_appending;          /* the run already holds the start of the growing file */
    GPtrArray *unknown;         /* the inputs that no importer knows: struct import_file, for import_claim_source */
    const char *const *folders; /* the paths that the user named */
    GHashTable *items;          /* for import_item */
};

/* How many files of a format go into one run. */
enum import_role {
    IMPORT_ONE,
    IMPORT_NEWEST, /* one, the newest in a folder */
    IMPORT_SEVERAL,
    IMPORT_COMPANION, /* any number, but they hold no measurements and so make no run by themselves */
    IMPORT_GROWING,   /* as IMPORT_NEWEST, but it can be read on when it grows, and reports its own end */
};

struct importer {
    const char *name;
    const char *tool; /* the files of one tool make one run, and are read in the list's order; NULL goes with any */
    const char *summary;
    enum import_role role;
    const char *const *options; /* those of import_options that it takes, ended by NULL; NULL for none */
    const char *const *columns; /* for a table: those that it needs, as csv_has_header takes them; else NULL */
    bool (*recognizes)(const char *head, size_t size); /* sees the first megabyte with a zero after it, not the name */
    bool (*read)(struct import *import, struct input *in, struct error *err);
};

/* Ended by NULL. */
extern const struct importer *const importers[];

/* The item of this kind, parent and name, added on first use. */
item_id import_item(struct import *import, const char *kind, item_id parent, const char *name);

static inline void import_set(struct import *import, item_id item, const char *metric, double value)
{
    run_set_number(import->run, item, metric, value);
}

/* Adds to the value that the item has, if any. */
void import_add(struct import *import, item_id item, const char *metric, double value);

/* Defines a metric of the other tool's, unless the catalogue has that name. */
void import_define(struct import *import, const struct metric *metric);

/* Stores a file's text in the run, under the path that sites will name. */
int64_t import_embed(struct import *import, const char *path, const char *text, size_t size);

/* The id of the source file that another input calls `path`, with its text if the user gave a file of that name. */
int64_t import_claim_source(struct import *import, const char *path);

/* Notes where to take up a growing file. The text before that place must not change. */
void import_set_resume(struct import *import, const struct input *in, struct input_mark mark);

/* What `recognizes` sees of an input, as the caller's own copy: in text, the spaces are plain. */
char *import_head(struct input *in, size_t *size);

/* Whether the head matches a regular expression, in which ^ and $ match at each line and letter case is ignored. */
bool import_head_matches(const char *head, const char *pattern);

/* A series has a sample at every step, known or not, so a small file in which each step has other metrics would take
 * time and memory without bound. Whether so many `samples` are too many for the `values` that the file gave. */
static inline bool import_is_too_sparse(uint64_t samples, uint64_t values)
{
    enum { ALWAYS_ALLOWED = 1 << 24, SAMPLES_PER_VALUE = 16 };
    return samples > ALWAYS_ALLOWED + SAMPLES_PER_VALUE * values;
}

/* A report that memlens writes in another tool's form has a line that starts so for each of its run's gaps. */
#define IMPORT_GAP_LINE "# Missing: "

/* If the line is one of those, adds the gap. */
bool import_gap_line(struct import *import, const char *line);

/* After the last row: adds a gap if the file ended inside one. */
void import_note_cut_row(struct import *import, const struct csv_reader *csv);
