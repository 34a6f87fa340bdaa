/* One page of the source view: a metric for each source line, and for each line of the assembly behind them. */
#pragma once

#include "figure/code_map.h"
#include "figure/description.h"

struct line_values {
    size_t count;
    double *at; /* [line - 1]; NAN where there is none */
};

struct code_page {
    const char *name;
    bool has_source, has_assembly;
    const char *listing; /* the file that holds the assembly, or NULL if it is `disassembly` */
    GString *disassembly;
    struct line_values source, assembly;
    GArray *links; /* pairs of int: a line of the assembly, then its source line */
    enum metric_combine combine, per_combine;
    const char *unit;
};

/* Follows the subplot's file, metric, per, combine, per_combine and during. */
struct code_page *code_page_load(struct dataset *dataset, const struct subplot *subplot, struct error *err);
void code_page_free(struct code_page *page);
