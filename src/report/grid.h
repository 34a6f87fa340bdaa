/* A table that is put together from several runs, and so is held in memory, as text, CSV or JSON. */
#pragma once

#include <glib.h>

#include "report/report.h"

enum grid_format { GRID_TEXT, GRID_CSV, GRID_JSON };

bool grid_format_find(const char *name, enum grid_format *format, struct error *err);

struct grid;

struct grid *grid_new(void);
void grid_free(struct grid *grid);

size_t grid_row_count(const struct grid *grid);
void grid_add_row(struct grid *grid);

/* Set a cell of the last row. Columns come in the order of their first use. `metric` says how text shows a number. */
void grid_set(struct grid *grid, const char *column, struct value value, const struct metric *metric);
void grid_set_number(struct grid *grid, const char *column, double number, const struct metric *metric);
void grid_set_text(struct grid *grid, const char *column, const char *text);

/* JSON is an array of objects with no newline after it; an unknown cell is left out. */
void grid_write(FILE *out, const struct grid *grid, enum grid_format format);
