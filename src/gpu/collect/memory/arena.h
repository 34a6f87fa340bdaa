/* Device memory that grows in place while kernels use it: a reserved range of addresses, mapped as far as is needed. */
#pragma once

#include "gpu/collect/collector.h"

struct arena {
    CUdeviceptr base;
    size_t reserved, mapped;
};

bool arena_reserve(struct arena *arena, size_t bytes);

/* Maps up to `bytes`, or all that was reserved, and zeroes the new part on `stream`. False if the GPU has no room. */
bool arena_grow(struct arena *arena, size_t bytes, CUdevice device, CUstream stream);
void arena_free(struct arena *arena);
