/* Three ways to transpose a matrix. memlens finds the first one's uncoalesced store and the second one's bank conflict.
 *
 *     nvcc -O2 -lineinfo transpose.cu -o transpose && memlens record -- ./transpose
 */
#include <cstdio>
#include <vector>

constexpr int N = 4096, TILE = 32;

__global__ void direct(float *to, const float *from)
{
    int x = blockIdx.x * TILE + threadIdx.x, y = blockIdx.y * TILE + threadIdx.y;
    to[x * N + y] = from[y * N + x];
}

template <int PADDING> __global__ void tiled(float *to, const float *from)
{
    __shared__ float tile[TILE][TILE + PADDING];
    tile[threadIdx.y][threadIdx.x] = from[(blockIdx.y * TILE + threadIdx.y) * N + blockIdx.x * TILE + threadIdx.x];
    __syncthreads();
    to[(blockIdx.x * TILE + threadIdx.y) * N + blockIdx.y * TILE + threadIdx.x] = tile[threadIdx.x][threadIdx.y];
}

int main()
{
    std::vector<float> host(N * N);
    for (int i = 0; i < N * N; i++)
        host[i] = i;
    float *a, *b;
    cudaMalloc(&a, N * N * sizeof *a);
    cudaMalloc(&b, N * N * sizeof *b);
    cudaMemcpy(a, host.data(), N * N * sizeof *a, cudaMemcpyHostToDevice);

    dim3 grid(N / TILE, N / TILE), block(TILE, TILE);
    direct<<<grid, block>>>(b, a);
    tiled<0><<<grid, block>>>(a, b);
    tiled<1><<<grid, block>>>(b, a);

    cudaError_t result = cudaMemcpy(host.data(), b, N * N * sizeof *b, cudaMemcpyDeviceToHost);
    bool right = result == cudaSuccess && host[1] == N && host[N] == 1;
    puts(right ? "transposed" : result ? cudaGetErrorString(result) : "wrong result");
    return !right;
}
