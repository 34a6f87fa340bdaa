/*
 * A 512 x 512 matrix product, written plainly: each thread walks a row and a column of global memory.
 *
 *   nvcc -O2 -lineinfo -arch=native -o matmul matmul.cu
 *   memlens record -p gpu-stalls --period 10 -- ./matmul
 *   papi_sampling_cuda -s 2 ./matmul
 */
#include <cstdio>
#include <vector>

constexpr int SIZE = 512, TILE = 16;
constexpr size_t BYTES = sizeof(float) * SIZE * SIZE;

__global__ void matmul(const float *a, const float *b, float *product)
{
    int row = blockIdx.y * TILE + threadIdx.y;
    int column = blockIdx.x * TILE + threadIdx.x;
    float sum = 0;
    for (int k = 0; k < SIZE; k++)
        sum += a[row * SIZE + k] * b[k * SIZE + column];
    product[row * SIZE + column] = sum;
}

static float *upload(float value)
{
    std::vector<float> host(SIZE * SIZE, value);
    float *device = nullptr;
    cudaMalloc(&device, BYTES);
    cudaMemcpy(device, host.data(), BYTES, cudaMemcpyHostToDevice);
    return device;
}

int main()
{
    float *a = upload(1), *b = upload(2), *product = upload(0);
    matmul<<<dim3(SIZE / TILE, SIZE / TILE), dim3(TILE, TILE)>>>(a, b, product);

    std::vector<float> result(SIZE * SIZE);
    cudaMemcpy(result.data(), product, BYTES, cudaMemcpyDeviceToHost);
    cudaError_t error = cudaGetLastError();
    if (error != cudaSuccess) {
        fprintf(stderr, "matmul: %s\n", cudaGetErrorString(error));
        return 1;
    }
    int wrong = 0;
    for (float value : result)
        wrong += value != 2 * SIZE;
    printf("matmul: %d wrong of %d\n", wrong, SIZE * SIZE);
    return wrong != 0;
}
