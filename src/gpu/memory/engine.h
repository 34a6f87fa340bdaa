/* Which of gpu-memory's engines records: see docs/gpu-engines.md. */
#pragma once

#include "record/profiler.h"

#define ENGINE_INLINE "inline"
#define ENGINE_SANITIZER "sanitizer"

/* The default for these GPUs, by compute capability (90 for sm_90). There may be none, if they are not known. */
const char *engine_default(const unsigned *architectures, size_t count);

/* Reads --engine, and sets the program up for that engine. */
bool engine_prepare(struct recording *recording, struct error *err);

/* Whether this machine can run gpu-memory with the default engine. */
bool engine_check(struct error *err);
