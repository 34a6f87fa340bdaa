/* A series by launch for each metric. They are built on the reading thread, which has time to spare, and so in a
 * scratch run beside the real one. */
#pragma once

#include "formats/ncu/store.h"

struct ncu_samples;

struct ncu_samples *ncu_samples_new(const struct run *run);
bool ncu_samples_add(struct ncu_samples *samples, const struct ncu_batch *batch, struct error *err);
bool ncu_samples_end(struct ncu_samples *samples, struct error *err);

/* If `ok`, copies the series into the run, which has their metrics. Frees the samples. */
bool ncu_samples_finish(struct ncu_samples *samples, struct run *run, bool ok, struct error *err);
