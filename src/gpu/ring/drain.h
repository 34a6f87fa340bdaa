/* Threads that empty a trace ring (gpu/sass/trace_layout.h) into chunks. It needs only libc and zstd. */
#pragma once

#include <pthread.h>

#include "gpu/ring/codec.h"

struct trace_sink {
    bool (*start_thread)(pthread_t *thread, void *(*run)(void *), void *argument);
    /* Gets the chunks one at a time, in order. It must make no CUDA call: the program may hold the driver's locks while
     * it waits for a kernel that waits for room. */
    void (*save)(void *context, struct trace_chunk *chunk, size_t bytes);
    void *context;
};

/* Sets the ring up. NULL if there is no memory or no thread. */
struct trace_drain *trace_drain_start(struct trace_ring *ring, const struct trace_sink *sink);

/* Saves what is left, once nothing writes any more, and frees the drain. Takes NULL. */
void trace_drain_stop(struct trace_drain *drain);
