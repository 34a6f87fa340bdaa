/* NVBit's traces.txt, from a saved GPU trace: a line for each warp access, with the addresses of its 32 lanes. */
#pragma once

#include "run/run.h"

bool memsys_write_warp_trace(struct run *run, const char *trace_path, const char *path, struct error *err);
