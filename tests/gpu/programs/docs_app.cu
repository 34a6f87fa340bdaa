/* The reader's own CUDA program, with the kernels, the range and as many launches as the manual's commands name. */
#include <nvtx3/nvToolsExt.h>

constexpr int SIDE = 64, LAUNCHES = 104;

__global__ void gemm(float *c, const float *a)
{
    c[blockIdx.x * SIDE + threadIdx.x] += a[threadIdx.x * SIDE + blockIdx.x];
}

__global__ void matmul(float *c, const float *a)
{
    float sum = 0;
    for (int k = 0; k < SIDE; k++)
        sum += a[blockIdx.x * SIDE + k] * a[k * SIDE + threadIdx.x];
    c[blockIdx.x * SIDE + threadIdx.x] = sum;
}

int main()
{
    float *a, *c;
    cudaMalloc(&a, SIDE * SIDE * sizeof *a);
    cudaMalloc(&c, SIDE * SIDE * sizeof *c);
    cudaMemset(a, 0, SIDE * SIDE * sizeof *a);
    nvtxRangePushA("solve");
    matmul<<<SIDE, SIDE>>>(c, a);
    for (int i = 0; i < LAUNCHES; i++)
        gemm<<<SIDE, SIDE>>>(c, a);
    nvtxRangePop();
    return cudaDeviceSynchronize() != cudaSuccess;
}
