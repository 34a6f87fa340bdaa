#pragma once

#include "run/series.h"

/* As series_read_bins, but the bins are even on a logarithmic axis. The query must have groups. */
struct series_bins *read_log_bins(struct run *run, const struct series *series, const struct series_query *query,
                                  struct error *err);
