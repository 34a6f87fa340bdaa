/* A series by launch for each metric. */
#pragma once

#include "formats/ncu/launch.h"

struct ncu_samples;

struct ncu_samples *ncu_samples_new(struct run *run);

/* The run must have the metrics of the values. */
bool ncu_samples_add(struct ncu_samples *samples, const struct ncu_reading *reading, struct error *err);

/* If `ok`, ends the series. Frees the samples. */
bool ncu_samples_finish(struct ncu_samples *samples, bool ok, struct error *err);
