/* Usage: footprint MIB REPLAYS. Fills that much device memory, replays a graph of one small kernel, and prints what
 * it allocated, the device memory in use and the process's own anonymous memory, all in MiB. */
#include <cstdio>
#include <cstdlib>

__global__ void fill(uint4 *data)
{
    data[(size_t)blockIdx.x * blockDim.x + threadIdx.x] = {1, 2, 3, 4};
}

static long anonymous_kib()
{
    char line[256];
    long kib = 0;
    FILE *status = fopen("/proc/self/status", "r");
    while (fgets(line, sizeof line, status) && sscanf(line, "RssAnon: %ld", &kib) != 1)
        continue;
    fclose(status);
    return kib;
}

int main(int, char **argv)
{
    size_t bytes = strtoull(argv[1], nullptr, 10) << 20, free_bytes, total_bytes;
    uint4 *data;
    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphExec_t exec;
    cudaMalloc(&data, bytes);
    cudaStreamCreate(&stream);
    fill<<<bytes / sizeof *data / 256, 256, 0, stream>>>(data);
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    fill<<<1, 32, 0, stream>>>(data);
    cudaStreamEndCapture(stream, &graph);
    cudaGraphInstantiate(&exec, graph);
    for (int i = atoi(argv[2]); i > 0; i--)
        cudaGraphLaunch(exec, stream);
    if (cudaDeviceSynchronize() != cudaSuccess || cudaMemGetInfo(&free_bytes, &total_bytes) != cudaSuccess)
        return 1;
    printf("%zu %zu %ld\n", bytes >> 20, (total_bytes - free_bytes) >> 20, anonymous_kib() >> 10);
}
