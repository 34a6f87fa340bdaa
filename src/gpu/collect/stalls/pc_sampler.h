/* One context's PC sampling through CUPTI. The caller holds the context's lock. */
#pragma once

#include "gpu/collect/launch.h"

struct pc_sampler;

/* With `on_demand`, nothing is sampled outside pc_sampler_start and pc_sampler_stop. NULL on failure. */
struct pc_sampler *pc_sampler_open(const struct gpu_context *context, bool on_demand);
bool pc_sampler_start(struct pc_sampler *sampler);
bool pc_sampler_stop(struct pc_sampler *sampler);

/* Records the samples that CUPTI has ready, as those of `launch` if there is one. False after an overflow. */
bool pc_sampler_drain(struct pc_sampler *sampler, const struct launch *launch);

/* Records the rest and frees the sampler. */
void pc_sampler_close(struct pc_sampler *sampler);
