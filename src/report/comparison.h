/* What changed between two runs, as text, JSON or CSV. */
#pragma once

#include "analysis/diff.h"
#include "report/grid.h"

struct comparison {
    struct run *runs[DIFF_SIDES];
    enum grid_format format;
    const char *by;       /* NULL for the totals and the overview's tables */
    const char *match;    /* a pattern for the rows' names, or NULL */
    const char **metrics; /* ended by NULL; NULL for the default */
    uint64_t top;
};

/* Whether either run has the table, and each metric that is named. */
bool comparison_check(const struct comparison *comparison, struct error *err);

/* Which of the diff's columns these names stand for, as in `report -m`. The list ends with NULL; the caller frees the
 * result. */
bool *comparison_columns(const struct diff *diff, const char *const *names);

bool comparison_takes(const struct comparison *comparison, const struct diff_row *row);

/* "+1.5%", "from 0", or "" if either is unknown. The caller frees it. */
char *comparison_percent(double a, double b);

void comparison_print(FILE *out, const struct comparison *comparison);
