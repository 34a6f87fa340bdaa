#pragma once

#include "base/error.h"

/* The trace that an operand of `trace` or `simulate` means: the one beside a run, or itself. The caller frees it. */
char *trace_path_for(const char *operand, struct error *err);
