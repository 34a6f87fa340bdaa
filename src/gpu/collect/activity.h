/* Kernels, copies, memsets and allocations with their times, from CUPTI's activity records. */
#pragma once

#include "gpu/collect/launch.h"

/* Call from the collector's `start`. Without `transfers`, only kernels are traced. */
bool activity_start(bool transfers);

/* Note which thread and NVTX path a call came from, so that what it causes carries them. */
void activity_note_launch(const struct launch *launch);
void activity_note_call(const CUpti_CallbackData *call);

/* Call when a launch returns, so that one which leaves no record is noticed. */
void activity_expect(const struct launch *launch, CUresult result);

/* Records what has finished; or, at the end, all that is left, and what was lost. */
void activity_drain(void);
void activity_stop(void);

/* A time on CUPTI's clock as CLOCK_MONOTONIC. */
uint64_t activity_time_ns(uint64_t cupti_time);
