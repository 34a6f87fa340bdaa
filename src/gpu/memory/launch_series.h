/* gpu-memory's series, with a sample for each launch. Time under probes means nothing, so launches are the axis. */
#pragma once

#include "gpu/memory/traffic.h"

struct launch_series;

struct launch_series *launch_series_new(struct run *run, unsigned spaces);
void launch_series_add(struct launch_series *series, const struct traffic *traffic, uint64_t sectors,
                       uint64_t accumulated_sectors);

/* Frees it. A failure is kept in the run. */
void launch_series_finish(struct launch_series *series);
