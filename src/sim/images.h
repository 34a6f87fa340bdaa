/* The translator's address spaces, from a recording or a saved trace, into a run's results. */
#pragma once

#include "cpu/interpret/places.h"
#include "sim/results.h"

struct sim_images {
    struct run *run;
    struct nvtx_ranges *ranges; /* may be NULL */
    struct sim_results *results;
    struct cpu_places *places;
    GHashTable *processes; /* items by pid */
    const struct cpu_image *current;
};

struct sim_images sim_images_new(struct run *run, const struct sim_plan *plan, struct nvtx_ranges *ranges);

/* `name` is that of the process, if this is its first image. */
void sim_images_add(struct sim_images *images, const struct cpu_image *image, const char *name);

bool sim_images_finish(struct sim_images *images, struct error *err);

/* Simulates a saved trace into the run. */
bool sim_replay(const char *trace, const struct sim_plan *plan, struct run *run, struct error *err);
