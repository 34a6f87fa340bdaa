/* Separately compiled functions, for a linked cubin. */
using reader = int (*)(const int *);

extern "C" __device__ __noinline__ int first(const int *data)
{
    return data[threadIdx.x];
}

extern "C" __device__ __noinline__ int second(const int *data)
{
    return data[2 * threadIdx.x];
}

extern "C" __device__ __noinline__ int unlisted(const int *data)
{
    return data[3 * threadIdx.x];
}

__device__ reader readers[3] = {nullptr, first, second};

extern "C" __global__ void calls(int *data, int which)
{
    *data = readers[which](data);
}

extern "C" __global__ void takes_known(reader *place)
{
    *place = second;
}

extern "C" __global__ void takes_unknown(reader *place)
{
    *place = unlisted;
}
