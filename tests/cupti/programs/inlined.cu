/* Kernels with inlined calls, a real call and loops, for checking listings against nvdisasm. */
__device__ __forceinline__ float inner(const float *p)
{
    return __ldg(p); // the load
}

__device__ __forceinline__ float outer(const float *p, int i)
{
    return inner(p + i) * p[i * 7];
}

__device__ __noinline__ float callee(const float *p, int count)
{
    float sum = 0;
    for (int i = 0; i < count; i++)
        sum += p[i * i];
    return sum;
}

extern "C" __global__ void first(float *a, int count)
{
    for (int i = threadIdx.x; i < count; i += blockDim.x)
        a[i] = outer(a, i);
}

extern "C" __global__ void second(float *a, int count)
{
    float x = callee(a, count);
    if (x > 0)
        a[threadIdx.x] = x / outer(a, threadIdx.y);
}
