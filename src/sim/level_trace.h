/* Turns the logged accesses of traced levels into CSV files, one for each level and core, in MemSysExplorer's layout.
 */
#pragma once

#include "sim/plan.h"

struct sim_trace_files;

struct sim_trace_files *sim_trace_files_new(const struct sim_plan *plan);

/* `origins_fs` gives, for each machine, the time at which this address space starts. */
void sim_trace_files_add(struct sim_trace_files *files, const struct sim_trace_entry *entries, size_t count,
                         const uint64_t *origins_fs);

/* Closes and frees them. Fails if any could not be written. */
bool sim_trace_files_finish(struct sim_trace_files *files, struct error *err);
