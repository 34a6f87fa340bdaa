/* An address trace through cpu-sim's caches. Each access passes for a block of one instruction that takes no space. */
#pragma once

#include "formats/trace/trace.h"

struct trace_simulation;

/* Takes --config and --set from the options. */
struct trace_simulation *trace_simulation_new(const json_t *options, struct error *err);
void trace_simulation_free(struct trace_simulation *simulation);

/* `number` counts the threads from 0, in the order of their first accesses. */
void trace_simulation_add(struct trace_simulation *simulation, uint32_t number, const struct trace_access *access);

bool trace_simulation_store(struct trace_simulation *simulation, struct run *run, bool has_sizes, struct error *err);
