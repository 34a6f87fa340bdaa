/* Programs whose stalls, traffic and ranges can be worked out from their source. The argument names one. */
#include <cuda_profiler_api.h>
#include <nvtx3/nvToolsExt.h>

#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>

constexpr size_t ELEMENTS = size_t{1} << 26;
constexpr unsigned BLOCK = 256, BLOCKS = ELEMENTS / BLOCK;

static float *a, *b, *c;

__global__ void triad(float *out, const float *x, const float *y)
{
    size_t i = size_t{blockIdx.x} * BLOCK + threadIdx.x;
    out[i] = x[i] + 2 * y[i];
}

__global__ void increment(float *counters)
{
    counters[threadIdx.x] += 1;
}

__global__ void link_randomly(unsigned *next)
{
    unsigned i = blockIdx.x * BLOCK + threadIdx.x;
    next[i] = (i * 1664525u + 1013904223u) % ELEMENTS;
}

/* Each load needs the one before it, and misses every cache. */
__global__ void chase(const unsigned *next, unsigned *out, int steps)
{
    unsigned at = blockIdx.x * 7919;
#pragma unroll 1
    for (int step = 0; step < steps; step++)
        at = next[at]; // the chase
    out[blockIdx.x] = at;
}

/* Two of these wait for each other, as a collective's kernels do. Run one at a time, the first gives up. */
__global__ void ncclLikeHandshake(float *flags, int self)
{
    volatile float *seen = flags;
    seen[self] = 1;
    for (long long start = clock64(); !seen[1 - self] && clock64() - start < 2000000000LL;)
        ;
    flags[2 + self] = seen[1 - self];
}

static void print_first(const float *values, int count)
{
    float host[4];
    cudaMemcpy(host, values, sizeof host, cudaMemcpyDeviceToHost);
    for (int i = 0; i < count; i++)
        printf("%g%c", host[i], i + 1 < count ? ' ' : '\n');
}

static void latency(int)
{
    nvtxRangePushA("link");
    link_randomly<<<BLOCKS, BLOCK>>>((unsigned *)a);
    nvtxRangePop();
    nvtxRangePushA("chase");
    chase<<<128, 1>>>((unsigned *)a, (unsigned *)b, 40000);
    nvtxRangePop();
}

/* In "stream": `count` triads. Then two copies of 1 MiB, a memset of 4 MiB, and a tiny kernel in "tail". */
static void bandwidth(int count)
{
    static char host[1 << 20];
    nvtxRangePushA("stream");
    for (int i = 0; i < count; i++)
        triad<<<BLOCKS, BLOCK>>>(a, b, c);
    cudaDeviceSynchronize();
    nvtxRangePop();
    nvtxRangePushA("tail");
    cudaMemcpy(b, host, sizeof host, cudaMemcpyHostToDevice);
    cudaMemcpy(host, b, sizeof host, cudaMemcpyDeviceToHost);
    cudaMemset(c, 0, 4 << 20);
    increment<<<1, 32>>>(c);
    nvtxRangePop();
}

static void launches(int count)
{
    cudaMemset(a, 0, BLOCK);
    for (int i = 0; i < count; i++)
        increment<<<1, 32>>>(a);
    print_first(a, 1);
}

/* Launches of 1, 2, 3 and 4 blocks; the middle two between cudaProfilerStart and Stop. */
static void window(int)
{
    triad<<<1, BLOCK>>>(a, b, c);
    cudaProfilerStart();
    triad<<<2, BLOCK>>>(a, b, c);
    triad<<<3, BLOCK>>>(a, b, c);
    cudaProfilerStop();
    triad<<<4, BLOCK>>>(a, b, c);
}

/* A triad, a graph of two triads `count` times, and another triad. */
static void graph(int count)
{
    cudaStream_t stream;
    cudaGraph_t captured;
    cudaGraphExec_t executable;
    cudaStreamCreate(&stream);
    triad<<<BLOCKS, BLOCK, 0, stream>>>(a, b, c);
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    triad<<<BLOCKS, BLOCK, 0, stream>>>(a, b, c);
    triad<<<BLOCKS, BLOCK, 0, stream>>>(a, b, c);
    cudaStreamEndCapture(stream, &captured);
    cudaGraphInstantiate(&executable, captured);
    for (int i = 0; i < count; i++)
        cudaGraphLaunch(executable, stream);
    triad<<<BLOCKS, BLOCK, 0, stream>>>(a, b, c);
}

static void collective(int)
{
    cudaStream_t streams[2];
    cudaMemset(a, 0, BLOCK);
    triad<<<BLOCKS, BLOCK>>>(b, b, c);
    for (cudaStream_t &stream : streams)
        cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
    cudaDeviceSynchronize();
    for (int i = 0; i < 2; i++)
        ncclLikeHandshake<<<1, 1, 0, streams[i]>>>(a, i);
    cudaDeviceSynchronize();
    triad<<<BLOCKS, BLOCK>>>(b, b, c);
    print_first(a, 4);
}

/* A triad on each of two threads, around a fork; then the context is destroyed, and a new one runs a third. */
static void lifecycle(int)
{
    std::thread([] { triad<<<BLOCKS, BLOCK>>>(a, b, c); }).join();
    if (fork() == 0)
        _exit(0);
    wait(nullptr);
    triad<<<BLOCKS, BLOCK>>>(a, b, c);
    cudaDeviceReset();
    cudaMalloc(&a, ELEMENTS * sizeof *a);
    triad<<<BLOCKS, BLOCK>>>(a, a, a);
}

static void crash(int count)
{
    bandwidth(count);
    cudaDeviceSynchronize();
    std::this_thread::sleep_for(std::chrono::seconds(1));
    raise(SIGKILL);
}

int main(int argc, char **argv)
{
    const struct {
        const char *name;
        void (*run)(int count);
    } programs[] = {{"latency", latency}, {"bandwidth", bandwidth},   {"launches", launches},   {"window", window},
                    {"graph", graph},     {"collective", collective}, {"lifecycle", lifecycle}, {"crash", crash}};
    for (float **array : {&a, &b, &c})
        cudaMalloc(array, ELEMENTS * sizeof(float));
    for (const auto &program : programs)
        if (argc > 1 && strcmp(argv[1], program.name) == 0)
            program.run(argc > 2 ? atoi(argv[2]) : 1);
    cudaDeviceSynchronize();
    cudaError_t error = cudaGetLastError();
    if (error != cudaSuccess)
        fprintf(stderr, "%s\n", cudaGetErrorString(error));
    return error != cudaSuccess;
}
