#include "gpu/collect/memory/arena.h"

enum { MAPPING_GRANULARITY = 2 << 20 };

static size_t mappable(size_t bytes)
{
    return (bytes + MAPPING_GRANULARITY - 1) / MAPPING_GRANULARITY * MAPPING_GRANULARITY;
}

bool arena_reserve(struct arena *arena, size_t bytes)
{
    *arena = (struct arena){.reserved = mappable(bytes)};
    return CUDA_OK(cuMemAddressReserve, &arena->base, arena->reserved, 0, 0, 0);
}

bool arena_grow(struct arena *arena, size_t bytes, CUdevice device, CUstream stream)
{
    bytes = bytes < arena->reserved ? mappable(bytes) : arena->reserved;
    if (bytes <= arena->mapped)
        return true;
    CUdeviceptr start = arena->base + arena->mapped;
    size_t added = bytes - arena->mapped;
    CUmemLocation location = {CU_MEM_LOCATION_TYPE_DEVICE, device};
    CUmemGenericAllocationHandle memory;
    if (cuda.cuMemCreate(&memory, added, &(CUmemAllocationProp){CU_MEM_ALLOCATION_TYPE_PINNED, .location = location},
                         0))
        return false;
    bool ok = CUDA_OK(cuMemMap, start, added, 0, memory, 0);
    cuda.cuMemRelease(memory); /* the mapping keeps it */
    ok = ok &&
         CUDA_OK(cuMemSetAccess, start, added, &(CUmemAccessDesc){location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE}, 1) &&
         CUDA_OK(cuMemsetD8Async, start, 0, added, stream);
    if (ok)
        arena->mapped = bytes;
    return ok;
}

void arena_free(struct arena *arena)
{
    if (arena->mapped)
        cuda.cuMemUnmap(arena->base, arena->mapped);
    if (arena->base)
        cuda.cuMemAddressFree(arena->base, arena->reserved);
    *arena = (struct arena){0};
}
