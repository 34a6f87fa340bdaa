/* Kernel launches with NVIDIA's counters, however they were printed. They are stored as gpu-counters stores its own. */
#pragma once

#include "formats/importer.h"

#define NCU_TOOL "ncu"

struct ncu_launches;
struct ncu_column;

/* Empty strings for what is not given. */
struct ncu_launch {
    const char *kernel, *grid, *block, *device;
    double count; /* 0 for one launch, or how many launches a row of ncu's summary stands for */
};

struct ncu_launches *ncu_launches_new(struct import *import);

/* Ends the open launch, if there is one, and opens the next. */
bool ncu_launches_start(struct ncu_launches *launches, const struct ncu_launch *launch, struct error *err);

/* The column of a metric, added on first use. `section` may be empty. NULL if there are too many, which fails the
 * launch. */
struct ncu_column *ncu_launches_column(struct ncu_launches *launches, const char *section, const char *name,
                                       const char *unit);

/* Set a metric of the open launch, with the scale of its unit. For a row of the summary, `value` is the average. */
void ncu_launches_set(struct ncu_launches *launches, struct ncu_column *column, double value, double scale);
void ncu_launches_set_range(struct ncu_column *column, double minimum, double maximum, double scale);
void ncu_launches_set_text(struct ncu_launches *launches, struct ncu_column *column, const char *text);

/* Advice that ncu gave for the open launch; a rule is kept once for each kernel. */
void ncu_launches_advise(struct ncu_launches *launches, const char *rule, const char *text, double weight);

/* Takes note of a line that ncu itself printed, such as "==ERROR== ...". */
void ncu_note_log_line(void *import, const char *line);

/* Sums the launches up by kernel and frees them. Returns `ok` unless this fails. */
bool ncu_launches_finish(struct ncu_launches *launches, bool ok, struct error *err);
