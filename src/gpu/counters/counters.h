/* gpu-counters: exact hardware counters for each launch. */
#pragma once

#include "record/profiler.h"

#define COUNTER_TIME "gpu__time_duration.sum"
#define COUNTER_L1(operation) "l1tex__t_sectors_pipe_lsu_mem_global_op_" operation ".sum"
#define COUNTER_L2(operation) "lts__t_sectors_op_" operation ".sum"
#define COUNTER_DRAM(operation) "dram__sectors_" operation ".sum"

bool gpu_counters_interpret(const struct recording *recording, struct run *run, struct error *err);
