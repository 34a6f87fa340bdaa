/* Logs the readings of open events during one run of the program: at intervals, at NVTX ranges, and at the end. */
#pragma once

#include "cpu/counters/event.h"

struct counter_sampler;

/* `events` holds struct counter_event. With an interval of 0 there are no ticks. */
struct counter_sampler *counter_sampler_start(const char *folder, const GPtrArray *events, uint64_t interval_ms,
                                              struct error *err);

/* Takes the last readings, and frees the sampler. False if the log is cut, so that no other run can follow. */
bool counter_sampler_stop(struct counter_sampler *sampler);
