/* A GPU trace as CSV, with a row for each access. */
#pragma once

#include <stdint.h>
#include <stdio.h>

#include "base/error.h"

bool gpu_trace_print(const char *path, uint64_t limit, FILE *out, struct error *err);
