/* Three ways to transpose a matrix. memlens finds the first one's uncoalesced store and the second one's bank conflict.
 *
 *     transpose [direct|tiled|padded]      runs that one, or all three
 */
#include <cstdio>
#include <cstring>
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

int main(int argc, char **argv)
{
    auto wanted = [=](const char *name) { return argc < 2 || strcmp(argv[1], name) == 0; };
    std::vector<float> host(N * N);
    for (int i = 0; i < N * N; i++)
        host[i] = i;
    float *a, *b;
    cudaMalloc(&a, N * N * sizeof *a);
    cudaMalloc(&b, N * N * sizeof *b);
    cudaMemcpy(a, host.data(), N * N * sizeof *a, cudaMemcpyHostToDevice);

    dim3 grid(N / TILE, N / TILE), block(TILE, TILE);
    if (wanted("direct"))
        direct<<<grid, block>>>(b, a);
    if (wanted("tiled"))
        tiled<0><<<grid, block>>>(b, a);
    if (wanted("padded"))
        tiled<1><<<grid, block>>>(b, a);

    cudaError_t result = cudaMemcpy(host.data(), b, N * N * sizeof *b, cudaMemcpyDeviceToHost);
    bool right = result == cudaSuccess && host[1] == N && host[N] == 1;
    puts(right ? "transposed" : result ? cudaGetErrorString(result) : "wrong result");
    return !right;
}
