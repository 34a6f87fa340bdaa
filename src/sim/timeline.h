/* One machine's series, with a row for each core: along cycles or, with no timing, along instructions. */
#pragma once

#include "run/run.h"
#include "sim/config.h"
#include "sim/saved.h"

struct sim_timeline;

/* `item` is the series' owner, or 0 for the whole run. */
struct sim_timeline *sim_timeline_new(struct run *run, const struct sim_config *config, item_id item, bool timed);

/* Continues the series with one address space. A failure is kept in the run. */
void sim_timeline_add(struct sim_timeline *timeline, const struct sim_saved *saved);

void sim_timeline_finish(struct sim_timeline *timeline);
