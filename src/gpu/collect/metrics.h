/* The hardware metrics that the user asked for, prepared for one device. gpu-timeline and gpu-counters share this. */
#pragma once

#include "gpu/collect/collector.h"

struct metrics {
    const char **names;
    size_t count;
    size_t passes;
    uint8_t *config;
    size_t config_bytes;
    CUpti_Profiler_Host_Object *host;
};

/*
 * Reads the names from the environment, and records those that will be measured. A name that the device does not know
 * is left out with a problem, and so is, for sampling, one that does not fit one pass with those before it. False if
 * none is left.
 */
bool metrics_prepare(struct metrics *metrics, uint32_t device, CUpti_ProfilerType type);

/* Writes `count` values for one range or sample of a counter image. */
bool metrics_evaluate(const struct metrics *metrics, const uint8_t *image, size_t image_bytes, size_t index,
                      double *values);
