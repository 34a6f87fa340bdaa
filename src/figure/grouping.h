#pragma once

#include "figure/load.h"

/* How the series' rows map to the grid's. */
struct grouping {
    int32_t *groups;   /* by row number, as series_query takes it */
    GArray *members;   /* guint for each group: how many rows it has */
    GPtrArray *labels; /* for each group */
    bool sums;         /* a group shows the sum of its rows; otherwise their mean */
    size_t fold;       /* how many neighbours share a row of the grid */
};

/* Groups as the subplot asks, keeps the rows that are in view, and folds neighbours where they outnumber the pixels. */
struct grouping grouping_for_panel(struct loader *loader, struct panel *panel);
struct grouping grouping_sum_of_all(const struct series *series);
void grouping_clear(struct grouping *grouping);
