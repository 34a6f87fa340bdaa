/* What the fold's kernels share. */
#pragma once

#include "gpu/collect/memory/fold.h"

using u64 = unsigned long long;

constexpr unsigned ALL_LANES = ~0U;

template <class T> __device__ T *at(uint64_t address)
{
    T *pointer = reinterpret_cast<T *>(address);
    __builtin_assume(__isGlobal(pointer));
    return pointer;
}

__device__ inline unsigned lane_number()
{
    return threadIdx.x % WARP_LANES;
}

__device__ inline unsigned thread_number()
{
    return blockIdx.x * blockDim.x + threadIdx.x;
}

__device__ inline unsigned thread_count()
{
    return gridDim.x * blockDim.x;
}

/* The whole warp calls it, and every lane gets the sum. */
__device__ inline unsigned warp_sum(unsigned value)
{
#if __CUDA_ARCH__ >= 800
    return __reduce_add_sync(ALL_LANES, value);
#else
    for (unsigned distance = WARP_LANES / 2; distance; distance /= 2)
        value += __shfl_xor_sync(ALL_LANES, value, distance);
    return value;
#endif
}

__device__ inline fold_lane *fold_lane_of(const fold_parameters &p)
{
    return at<fold_lane>(p.probe.lane + sizeof(probe_lane));
}
