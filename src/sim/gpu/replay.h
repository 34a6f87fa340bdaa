/* Simulates a saved GPU trace into a run. */
#pragma once

#include <jansson.h>

#include "run/run.h"
#include "sim/gpu/memory.h"

/* `name` is a .cfg file or "h100"; `overrides` is a NULL-ended list of "key=value", or NULL. */
bool gpu_sim_config_load(struct gpu_sim_config *config, const char *name, const char *const *overrides,
                         struct error *err);

/* Takes --config and --set from `options`. */
bool gpu_sim_replay(const char *path, const json_t *options, struct run *run, struct error *err);
