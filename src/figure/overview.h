/* What is worth showing of a run before the user has chosen anything. */
#pragma once

#include <jansson.h>

#include "figure/dataset.h"

/* The description of the figure that the viewer opens on. Its list of subplots is empty if nothing can be plotted. */
json_t *overview_figure(struct dataset *dataset);

/* The kinds of item that tables and rankings show, the most telling first. Free it with g_strfreev. */
char **overview_kinds(struct run *run);

/* Ranks, threads, cores and cache levels are listed in their own order, in which an imbalance or a trend shows. */
bool overview_keeps_order(const char *kind);

/* The columns of a table that hold plottable numbers, the most telling first. The list ends with -1; g_free it. */
struct table;
int *overview_columns(const struct table *table);
