/* Two runs' tables of one kind, row against row. */
#pragma once

#include <glib.h>

#include "analysis/table.h"

enum { DIFF_A, DIFF_B, DIFF_SIDES };

struct diff_row {
    char *name;
    double *values[DIFF_SIDES]; /* by column, NAN where unknown; NULL on the side that lacks the row */
    double weight;              /* how much it changed, by the metrics that rank the table */
};

struct diff {
    GPtrArray *metrics; /* the columns: const struct metric, which live as long as the runs */
    GArray *rows;       /* struct diff_row, those that changed most first */
};

/*
 * Rows are matched by name, and rows of one name in their order. Source lines also match across folders, if the file's
 * name is enough to tell. The columns are the numbers of either run; one whose unit differs between them is unknown in
 * B. Check run_ok on both runs when done.
 */
struct diff *diff_new(struct run *const runs[DIFF_SIDES], const char *kind);
void diff_free(struct diff *diff);

/* The column of a metric, by its whole name or else its short one (table_short_name), or -1. */
int diff_find(const struct diff *diff, const char *metric);

/* A row that a run lacks did not happen there, so its counts are zero; anything else about it is unknown. */
double diff_value(const struct diff *diff, const struct diff_row *row, int side, int column);

/* B's change from A in percent: infinite for a rise from zero, NAN if either is unknown. */
double diff_percent(double a, double b);

/* A limit for CI: "reads>+5%" or "reads>+100" on the change, "reads>100" on B's value; likewise with <, >= and <=. */
struct diff_limit {
    char *metric;
    enum { DIFF_LIMIT_PERCENT, DIFF_LIMIT_CHANGE, DIFF_LIMIT_VALUE } of;
    bool is_upper, is_inclusive;
    bool is_bare_percent; /* "5%" with no sign: a change, unless the metric is itself a percentage */
    double bound;
};

/* Free `metric` whatever the result. */
bool diff_limit_parse(struct diff_limit *limit, const char *text, struct error *err);

/* What the limit bounds, for one row; NAN if that is unknown. */
double diff_limit_measure(const struct diff_limit *limit, const struct metric *metric, double a, double b);
bool diff_limit_is_broken(const struct diff_limit *limit, double measure);
