/* The help pages, for the terminal and as a manual page. */
#pragma once

#include "cli/verbs.h"

#define HELP_PURPOSE "shows what memory a CPU or GPU program touches, when, and from which line"

/* Options under one heading. */
struct help_section {
    char *title;         /* NULL for the verb's own options */
    const char *summary; /* may be NULL */
    GPtrArray *tables;
};

/* A verb's options, each table once: its own, each profiler's, then those that profilers share. With `only`, no other
 * profiler's are listed. */
GArray *help_sections(const struct verb *verb, const struct profiler *only);

/* The verb's summary and details as sentences. The caller frees them. */
char *help_description(const struct verb *verb);

void help_print_overview(FILE *out);
void help_print_verb(FILE *out, const struct verb *verb, const struct profiler *only);
