/* A run as the page's views take it. web/src/types.ts gives the shapes. */
#pragma once

#include "figure/dataset.h"
#include "figure/description.h"

/* A page sorts and filters this many rows at once; a longer table keeps those that rank highest. */
enum { DESCRIBE_MAX_ROWS = 2000 };

/* What can be plotted, and the overview. */
json_t *describe_contents(struct dataset *dataset, struct error *err);

/* Totals, gaps, findings, tables and facts. */
json_t *describe_summary(struct dataset *dataset, struct error *err);

/* Two runs' tables of one kind, row against row. */
json_t *describe_comparison(struct dataset *a, struct dataset *b, const char *kind, struct error *err);

/* The text and values of the page that a subplot of type "source" graphs. */
json_t *describe_source(struct dataset *dataset, const struct subplot *subplot, struct error *err);

json_t *describe_metric(const struct metric *metric);

/* Gives `json` back unless a read of the run has failed; then it frees it. */
json_t *unless_run_failed(struct run *run, json_t *json, struct error *err);

/* A JSON string of any bytes. */
json_t *json_text(const char *text);
