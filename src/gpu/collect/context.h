/* The core's list of CUDA contexts. */
#pragma once

#include "gpu/collect/source.h"

void context_open(CUcontext handle, const struct event_source *source, const struct collector *collector);

/* Waits for the context's work and lets the collector finish with it. Does nothing the second time. */
void context_close(struct gpu_context *context, const struct collector *collector);

/* Records the context's device, unless that was done before. */
void context_describe_device(const struct gpu_context *context);
