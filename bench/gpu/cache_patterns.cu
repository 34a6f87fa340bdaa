/* One launch each of kernels that load the caches in different ways, for bench/gpu/simulator.py. */
#include <cstdio>
#include <initializer_list>

constexpr unsigned MIB = (1 << 20) / sizeof(float), SIZE = 128 * MIB, THREADS = 256, SIDE = 4096, SMALL = 512;

#define EACH(i, count) \
    for (unsigned i = blockIdx.x * blockDim.x + threadIdx.x; i < (count); i += gridDim.x * blockDim.x)

__global__ void triad(float4 *a, const float4 *b, const float4 *c)
{
    EACH(i, SIZE / 4)
    a[i] = make_float4(b[i].x + c[i].x, b[i].y + c[i].y, b[i].z + c[i].z, b[i].w + c[i].w);
}

__global__ void strided(float *a, const float *b)
{
    EACH(i, SIZE / 32)
    a[i] = b[i * 32];
}

__global__ void gather(float *a, const float *b)
{
    EACH(i, SIZE / 16)
    a[i] = b[(i * 2654435761u ^ i * i >> 9) % SIZE];
}

__global__ void transpose(float *a, const float *b)
{
    EACH(i, SIDE * SIDE)
    a[i % SIDE * SIDE + i / SIDE] = b[i];
}

__global__ void stencil(float *a, const float *b)
{
    EACH(i, SIDE * SIDE)
    a[i] = b[i] + b[i + SIDE] + b[i + SIDE + 1] + b[i + 2 * SIDE];
}

__global__ void matmul(float *a, const float *b, const float *c)
{
    EACH(i, SMALL * SMALL / 4)
    {
        float sum = 0;
        for (unsigned k = 0; k < SMALL; k++)
            sum += b[i / SMALL * SMALL + k] * c[k * SMALL + i % SMALL];
        a[i] = sum;
    }
}

__global__ void histogram(float *a)
{
    EACH(i, SIZE / 16)
    atomicAdd(&a[i * 2654435761u % (8 * MIB)], 1);
}

/* Reads so many MiB three times, each time from other SMs. */
template <unsigned SET_MIB> __global__ void reread(float *a, const float4 *b)
{
    constexpr unsigned COUNT = SET_MIB * MIB / 4;
    float sum = 0;
    EACH(i, 3 * COUNT)
    {
        float4 value = b[(i + i / COUNT * 7 * THREADS) % COUNT];
        sum += value.x + value.y + value.z + value.w;
    }
    if (sum < 0)
        *a = sum;
}

int main()
{
    constexpr unsigned BLOCKS = 1024;
    float *a, *b, *c;
    for (float **array : {&a, &b, &c}) {
        cudaMalloc(array, SIZE * sizeof(float));
        cudaMemset(*array, 0, SIZE * sizeof(float));
    }
    triad<<<BLOCKS, THREADS>>>((float4 *)a, (float4 *)b, (float4 *)c);
    strided<<<BLOCKS, THREADS>>>(a, b);
    gather<<<BLOCKS, THREADS>>>(a, b);
    transpose<<<BLOCKS, THREADS>>>(a, b);
    stencil<<<BLOCKS, THREADS>>>(a, b);
    matmul<<<BLOCKS, THREADS>>>(a, b, c);
    histogram<<<BLOCKS, THREADS>>>(a);
    reread<16><<<BLOCKS, THREADS>>>(a, (float4 *)b);
    reread<36><<<BLOCKS, THREADS>>>(a, (float4 *)b);
    reread<96><<<BLOCKS, THREADS>>>(a, (float4 *)b);
    cudaError_t status = cudaDeviceSynchronize();
    if (status != cudaSuccess)
        fprintf(stderr, "%s\n", cudaGetErrorString(status));
    return status != cudaSuccess;
}
