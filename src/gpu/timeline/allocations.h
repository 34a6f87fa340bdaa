/* Allocations as objects, each a span from its making to its release. */
#pragma once

#include "gpu/interpret/stream.h"

struct allocations {
    GHashTable *live; /* by address */
    uint64_t held_bytes, peak_bytes;
};

void allocations_init(struct allocations *allocations);
void allocations_clear(struct allocations *allocations);

/* False for a damaged record. */
bool allocations_read(struct allocations *allocations, struct gpu_stream *stream, const struct record *record);

/* Ends what a process never released. */
void allocations_end_stream(struct allocations *allocations, struct gpu_stream *stream, int64_t end);
