/* What the options ask to be simulated: the machines and the phases. */
#pragma once

#include "record/profiler.h"
#include "sim/config.h"
#include "sim/model/machine.h"

extern const struct option_spec sim_options[];

struct sim_plan {
    GPtrArray *configs; /* struct sim_config; the first gives the totals */
    struct machine_phases phases;
    uint64_t skipped; /* instructions that run before the stream starts */
};

/* Clear the plan whatever the result. Says on stderr what is not modelled. */
bool sim_plan_from_options(struct sim_plan *plan, const json_t *options, struct error *err);

/* A recording keeps its merged configurations, so that its results never depend on files that may have changed. */
bool sim_plan_save(const struct sim_plan *plan, struct recording *recording, struct error *err);
bool sim_plan_restore(struct sim_plan *plan, const struct recording *recording, struct error *err);

/* Adds the facts that describe the plan to a JSON object of strings. */
void sim_plan_describe(const struct sim_plan *plan, json_t *facts);

/* The settings of sim_consumer. */
GBytes *sim_plan_settings(const struct sim_plan *plan, bool paced);

void sim_plan_clear(struct sim_plan *plan);
