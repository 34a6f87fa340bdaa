#pragma once

#include "record/profiler.h"

/* cpu-memory's `interpret`. */
bool cpu_memory_interpret(const struct recording *recording, struct run *run, struct error *err);
