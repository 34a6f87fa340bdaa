/* `doctor --verify`: records bundled kernels with both of gpu-memory's engines, and compares what they counted. */
#pragma once

#include <stdio.h>

#include "run/run.h"

/* Says what it finds on `out`. False, with the cause, unless the engines agree and leave the kernels' results alone. */
bool gpu_verify(FILE *out, struct error *err);

struct agreement {
    size_t compared, different; /* numbers */
};

/* Compares the traffic and working sets of every launch and instruction, and prints the first differences. */
struct agreement gpu_verify_compare(struct run *tested, struct run *oracle, FILE *out);
