/* Usage: workloads once|time|sustain NAME... Prints milliseconds and a checksum: with "time" the best of five warm
 * runs, and with "sustain" their mean. */
#include <chrono>
#include <cstdio>
#include <cstring>
#include <vector>

constexpr unsigned ELEMENTS = 1 << 26, N = 1024, TILE = 32, REPEATS = 5, TINY_LAUNCHES = 1000;

__global__ void triad(float *a, const float *b, const float *c)
{
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    a[i] = b[i] + 2 * c[i];
}

__global__ void gather(float *a, const float *b)
{
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    a[i] = b[(i * 2654435761u) & (ELEMENTS - 1)];
}

__global__ void naive(float *product, const float *left, const float *right, int n)
{
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    float sum = 0;
    for (int k = 0; k < n; k++)
        sum += left[y * n + k] * right[k * n + x];
    product[y * n + x] = sum;
}

__global__ void tiled(float *product, const float *left, const float *right, int n)
{
    __shared__ float left_tile[TILE][TILE], right_tile[TILE][TILE];
    int x = blockIdx.x * TILE + threadIdx.x, y = blockIdx.y * TILE + threadIdx.y;
    float sum = 0;
    for (int start = 0; start < n; start += TILE) {
        left_tile[threadIdx.y][threadIdx.x] = left[y * n + start + threadIdx.x];
        right_tile[threadIdx.y][threadIdx.x] = right[(start + threadIdx.y) * n + x];
        __syncthreads();
        for (int k = 0; k < TILE; k++)
            sum += left_tile[threadIdx.y][k] * right_tile[k][threadIdx.x];
        __syncthreads();
    }
    product[y * n + x] = sum;
}

static bool launch(const char *name, float *a, const float *b, const float *c)
{
    if (!strcmp(name, "triad"))
        triad<<<ELEMENTS / 256, 256>>>(a, b, c);
    else if (!strcmp(name, "gather"))
        gather<<<ELEMENTS / 256, 256>>>(a, b);
    else if (!strcmp(name, "naive"))
        naive<<<dim3(N / 32, N / 8), dim3(32, 8)>>>(a, b, c, N);
    else if (!strcmp(name, "tiled"))
        tiled<<<dim3(N / TILE, N / TILE), dim3(TILE, TILE)>>>(a, b, c, N);
    else if (!strcmp(name, "tiny"))
        for (unsigned i = 0; i < TINY_LAUNCHES; i++)
            triad<<<1, 32>>>(a, b, c);
    else if (!strcmp(name, "allocations"))
        for (unsigned i = 0; i < TINY_LAUNCHES / 10; i++) {
            float *scratch;
            cudaMalloc(&scratch, N * N * sizeof(float));
            triad<<<1, 32>>>(scratch, b, c);
            cudaFree(scratch);
        }
    else if (!strcmp(name, "copies"))
        for (unsigned i = 0; i < TINY_LAUNCHES; i++)
            cudaMemcpyAsync(a + i * N, b + i * N, N * sizeof(float), cudaMemcpyDeviceToDevice);
    else
        return false;
    return cudaDeviceSynchronize() == cudaSuccess;
}

int main(int argc, char **argv)
{
    bool sustained = argc > 1 && !strcmp(argv[1], "sustain");
    bool timed = sustained || (argc > 1 && !strcmp(argv[1], "time"));
    std::vector<float> host(ELEMENTS);
    for (unsigned i = 0; i < ELEMENTS; i++)
        host[i] = (float)(i * 2654435761u >> 20) / 4096;
    float *arrays[3];
    for (float *&array : arrays) {
        cudaMalloc(&array, ELEMENTS * sizeof(float));
        cudaMemcpy(array, host.data(), ELEMENTS * sizeof(float), cudaMemcpyHostToDevice);
    }
    for (int i = 2; i < argc; i++) {
        double best_ms = 1e30, mean_ms = 0, checksum = 0;
        /* Wall time to the end of a synchronisation, so that whatever a profiler queues behind the kernel counts. */
        for (unsigned repeat = 0; repeat <= (timed ? REPEATS : 0); repeat++) {
            auto start = std::chrono::steady_clock::now();
            if (!launch(argv[i], arrays[0], arrays[1], arrays[2])) {
                fprintf(stderr, "%s: %s\n", argv[i], cudaGetErrorString(cudaGetLastError()));
                return 1;
            }
            std::chrono::duration<double, std::milli> elapsed = std::chrono::steady_clock::now() - start;
            best_ms = repeat && elapsed.count() < best_ms ? elapsed.count() : best_ms;
            mean_ms += repeat ? elapsed.count() / REPEATS : 0;
        }
        cudaMemcpy(host.data(), arrays[0], N * N * sizeof(float), cudaMemcpyDeviceToHost);
        for (unsigned j = 0; j < N * N; j++)
            checksum += host[j];
        printf("%s %.4f %a\n", argv[i], timed && !sustained ? best_ms : mean_ms, checksum);
    }
}
