/* The rows behind `report --by KIND`, and behind every other table of items: one row an item, one column a metric.
 *
 * Column 0 is the name. The columns of a site or a span follow, then the stored metrics in the order that the run first
 * used them, then the catalogue's ratios of those, and last "complete" if any row has a gap. Rows are read one at a
 * time, in the order that they were written. A run with sites but no items of kind "line" gets its lines by combining
 * the sites of each. */
#pragma once

#include "run/run.h"

struct value {
    enum { VALUE_UNKNOWN, VALUE_INT, VALUE_REAL, VALUE_TEXT } type;
    union {
        int64_t integer;
        double real;
        const char *text; /* valid UTF-8 */
    };
};

/* NAN unless the value is a number. */
double value_number(struct value value);

/* For people: "1.50 MiB", "12,345", "-" when unknown. The caller frees it. */
char *value_text(struct value value, const struct metric *metric);

struct table;

/* A kind that the run lacks gives a table with no rows; "run" gives the one row of totals. Check run_ok when done. */
struct table *table_open(struct run *run, const char *kind);
void table_close(struct table *table);

size_t table_width(const struct table *table);
const struct metric *table_column(const struct table *table, size_t column);

/* The name as a heading has it: a hardware counter's and global memory's go without their prefixes. */
const char *table_short_name(const char *metric);

/* The column of a metric, by its whole name or else its short one, or -1. */
int table_find(const struct table *table, const char *metric);

/* The next row's values, valid until the next call, or NULL. */
const struct value *table_next(struct table *table);

/* Counts the items that are left, without reading their values. No rows follow. */
size_t table_skip_rest(struct table *table);

/* The kinds that have rows in this run, without "run". Free it with g_strfreev. */
char **table_kinds(struct run *run);
