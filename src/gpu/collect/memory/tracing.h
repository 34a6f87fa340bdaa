/* The host's side of a context's trace ring (gpu/sass/trace_layout.h): threads that empty it into the records. */
#pragma once

#include "gpu/collect/memory/lanes.h"
#include "gpu/sass/trace_layout.h"

bool tracing_wanted(void);

/* The context must be current. NULL if there is no memory or no thread. */
struct tracing *tracing_start(struct workspace *workspace);

/* Has a launch on this lane traced. */
void tracing_bind(const struct tracing *tracing, const struct lane *lane, struct probe_parameters *probe);

/* Saves what is left, once the context's work has finished. Takes NULL. */
void tracing_stop(struct tracing *tracing);
