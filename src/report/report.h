/* A run as text, JSON or CSV. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "analysis/table.h"

struct report_request {
    const char *by;             /* a kind of item, or NULL for the overview */
    const char *const *metrics; /* the columns wanted, by name or pattern, ended by NULL; NULL for the default */
    const char *sort;           /* the metric that orders the text report, or NULL */
    size_t top;                 /* the most rows in a table of the text report */
    bool brief;                 /* the text report leaves out the totals of each memory space and level */
};

typedef bool report_writer(FILE *out, struct run *run, const struct report_request *request, struct error *err);
report_writer report_text, report_json, report_csv;

/* The kinds that the overview lists, where the run has them. Ended by NULL. */
extern const char *const report_overview_kinds[];

/* Whether the name is the column's, its family's or group's, as "l3" is, or a pattern with * and ? that matches it. */
bool report_name_covers(const char *name, const char *column);

/* The table's columns that the request names, after the name; all of them if it names none. The list ends with -1, and
 * the caller frees it. */
int *report_columns(const struct table *table, const struct report_request *request, struct error *err);

/* Whether the run has a table of this kind, which may be NULL. The error lists those that it has. */
bool report_has_kind(struct run *run, const char *kind, struct error *err);

/* "processes" for "process". The caller frees it. */
char *report_plural(const char *kind);

/* One value, which for JSON must be known. */
json_t *report_json_value(struct value value, const char *metric);
void report_csv_value(FILE *out, struct value value);

#define REPORT_JSON_FLAGS (JSON_ENCODE_ANY | JSON_REAL_PRECISION(15))

/* Drops the reference to the value. NULL is written as null. */
void report_write_json(FILE *out, json_t *owned);

/* Most values are whole and not negative, and this gives their digits far faster than printf. 0 for any other. */
enum { REPORT_MAX_DIGITS = 20 };
size_t report_whole_digits(struct value value, char digits[REPORT_MAX_DIGITS]);

/* Whether people can do without this total: it repeats another, or is of a memory space that was never used. */
bool report_total_is_redundant(const struct table *totals, const struct value *row, const char *name);

/* Arrays of {"reason", "count", "places", "first"} with equal reasons merged, and of {"text", "weight"}. */
json_t *report_gaps(struct run *run);
json_t *report_findings(struct run *run);

/* An object of texts by key. */
json_t *report_facts(struct run *run);
