#pragma once

#include "record/profiler.h"

/* Ended by NULL. */
extern const struct profiler *const profilers[];

const struct profiler *profiler_find(const char *name, struct error *err);
