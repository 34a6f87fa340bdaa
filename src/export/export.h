/* A run, or part of it, in a form that other programs read. */
#pragma once

#include <stdio.h>

#include "report/report.h"
#include "run/series.h"

/* What to export. With no `by` and no metrics, that is everything the format can hold. */
struct export_request {
    struct report_request table; /* with `by`: one table, of which `metrics` names the columns */
    GPtrArray *series;           /* otherwise the series that `metrics` names, or all; with their rows */
    const char *level;           /* for pattern files; may be NULL */
};

typedef bool export_writer(FILE *out, struct run *run, const struct export_request *request, struct error *err);
export_writer export_csv, export_json, export_perfetto, export_memsys;

/* The series of these metrics (a list ended by NULL), or with NULL all of them, with their rows. */
GPtrArray *export_select_series(struct run *run, const char *const *metrics, struct error *err);

/* The metric, after its owner's name where it has one: "rank 3/l2/read_misses". The caller frees it. */
char *export_series_name(struct run *run, const struct series *series);

/* Writes the values in this order, each after a comma; `unknown` stands for NAN. */
void export_write_values(FILE *out, const double *values, const uint32_t *order, uint32_t count, const char *unknown);
