/* A table's rows as JSON objects, nested by the dots in its metrics' names, without the unknown values. */
#pragma once

#include "report/report.h"

/* One row. `columns` is as report_columns gives it. */
json_t *json_rows_object(const struct table *table, const struct value *row, const int *columns);

/* Writes the rows that remain as an array, one to a line. */
void json_rows_write(FILE *out, struct table *table, const int *columns);
