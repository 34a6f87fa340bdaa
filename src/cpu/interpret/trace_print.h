#pragma once

#include <stdint.h>
#include <stdio.h>

#include "base/error.h"

/* Prints at most `limit` accesses of a CPU trace as CSV, under a header. */
bool cpu_trace_print(const char *path, uint64_t limit, FILE *out, struct error *err);
