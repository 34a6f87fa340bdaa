/* Kernel launches with NVIDIA's counters, however they were printed. */
#pragma once

#include "formats/ncu/launch.h"

#define NCU_TOOL "ncu"

struct ncu_launches;

struct ncu_launches *ncu_launches_new(struct import *import);

/* Ends the open launch, if there is one, and opens the next. Copies the strings. */
bool ncu_launches_start(struct ncu_launches *launches, const struct ncu_launch *launch, struct error *err);

/* The column of a metric, added on first use. `section` may be empty. NULL if there are too many, which fails the
 * launch. */
struct ncu_column *ncu_launches_column(struct ncu_launches *launches, const char *section, const char *name,
                                       const char *unit);

/* Whether the open launch takes a value for this column, which may be NULL. Only then may the next three be called. */
bool ncu_launches_wants(const struct ncu_launches *launches, const struct ncu_column *column);

/* Values are in the unit that the column was last asked for in. For a row of the summary, `value` is the average. */
void ncu_launches_set(struct ncu_launches *launches, struct ncu_column *column, double value);
void ncu_launches_set_range(struct ncu_launches *launches, struct ncu_column *column, double minimum, double maximum);
void ncu_launches_set_text(struct ncu_launches *launches, struct ncu_column *column, const char *text);

/* Advice that ncu gave for the open launch. */
void ncu_launches_advise(struct ncu_launches *launches, const char *rule, const char *text, double weight);

/* A fact of the run, unless the value is empty or the fact is known. */
void ncu_launches_set_fact(struct ncu_launches *launches, const char *key, const char *value);

/* Takes note of a line that ncu itself printed, such as "==ERROR== ...". `context` is the launches. */
void ncu_note_log_line(void *context, const char *line);

/* Stores what is left and frees the launches. Returns `ok` unless this fails. */
bool ncu_launches_finish(struct ncu_launches *launches, bool ok, struct error *err);
