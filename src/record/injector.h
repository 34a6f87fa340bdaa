#pragma once

#include "record/profiler.h"

/* Has the program's NVTX calls recorded, and passes --range on. `record` does this for every profiler. */
bool nvtx_inject(struct recording *recording, struct error *err);
