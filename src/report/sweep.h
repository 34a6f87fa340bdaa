/* Many runs in one table, for sweeps. */
#pragma once

#include "report/grid.h"

/*
 * A row for each run: its file, the facts in which the runs differ, its totals, and its levels' numbers as
 * "l2.read_misses". With `by`, a row for each of each run's rows of that kind instead. `paths` ends with NULL.
 */
bool report_sweep(FILE *out, const char *const *paths, enum grid_format format, const struct report_request *request,
                  struct error *err);
