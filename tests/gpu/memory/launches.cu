/* Simple kernels, launched in every way that a program can. */
#include <cooperative_groups.h>
#include <cuda_profiler_api.h>
#include <nvtx3/nvToolsExt.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <thread>

#include "cases.cuh"

constexpr unsigned WORDS = 1024;

KERNEL bump(unsigned *data)
{
    store(data + thread_index(), load(data + thread_index()) + 1);
}

KERNEL twice(unsigned *data)
{
    store(data + thread_index(), load(data + thread_index()) * 2);
}

__device__ unsigned table[32], initial = 5;
__constant__ unsigned factors[32];
__managed__ unsigned managed;

KERNEL no_parameters()
{
    static unsigned calls;
    store(table + threadIdx.x,
          load(table + threadIdx.x) + factors[threadIdx.x] + factors[3] + initial + managed + calls);
    __syncwarp();
    if (threadIdx.x == 0) {
        calls++;
        managed++;
    }
}

__device__ __noinline__ unsigned fetch_first(const unsigned *data)
{
    return load(data + threadIdx.x);
}

__device__ __noinline__ unsigned fetch_second(const unsigned *data)
{
    return load(data + 32 + threadIdx.x);
}

KERNEL calls(unsigned *data, int which)
{
    unsigned value = which ? fetch_second(data) + fetch_first(data) : fetch_first(data);
    if (threadIdx.x == 0 && which == 2)
        printf("from the device: %u\n", value);
    store(data + 64 + threadIdx.x, value);
}

struct large {
    unsigned *data;
    unsigned values[1022];
};

KERNEL large_parameters(large all)
{
    store(all.data + threadIdx.x, all.values[1021]);
}

KERNEL __launch_bounds__(1024, 2) together(unsigned *data)
{
    unsigned values[20], sum = 0;
#pragma unroll
    for (unsigned j = 0; j < 20; j++)
        values[j] = load(data + j * 32 + threadIdx.x % 32);
    cooperative_groups::this_grid().sync();
#pragma unroll
    for (unsigned j = 0; j < 20; j++)
        sum = sum * values[19 - j] + values[j];
    store(data + WORDS + thread_index(), sum);
}

/* Gives up after some seconds, so that a profiler that serialises the two fails instead of hanging. */
__device__ void shake_hands(volatile unsigned *mine, volatile unsigned *theirs)
{
    *mine = 100;
    for (long long start = clock64(); *theirs < 100;)
        if (clock64() - start > 8000000000LL)
            return;
    *mine = 101;
}

KERNEL left(unsigned *flags)
{
    shake_hands(flags, flags + 32);
}

KERNEL right(unsigned *flags)
{
    shake_hands(flags + 32, flags);
}

constexpr unsigned CROWD = 24;

KERNEL gather(unsigned *arrived)
{
    atomicAdd(arrived, 1);
    for (long long start = clock64(); *(volatile unsigned *)arrived < CROWD;)
        if (clock64() - start > 30000000000LL)
            atomicAdd(arrived, 1000);
}

/* Natively it takes a third of the time of `patient`, and under probes more than that. */
KERNEL hungry(unsigned *data, unsigned mask)
{
    unsigned sum = 0;
#pragma unroll 1
    for (unsigned i = 0; i < 128; i++) {
        const unsigned *row = data + (i & mask) * 32 + threadIdx.x % 32;
#pragma unroll
        for (unsigned j = 0; j < 16; j++)
            sum += load(row + j * 32);
    }
    store(data + WORDS + threadIdx.x, sum);
}

KERNEL patient(unsigned *)
{
    for (long long start = clock64(); clock64() - start < 500000;)
        continue;
}

/* Runs until the host, having seen a later kernel end, tells it to stop. */
KERNEL persistent(volatile unsigned *stop)
{
    while (!*stop)
        continue;
}

static void run_sets()
{
    unsigned *data = words(4 * WORDS);
    nvtxRangePushA("outer");
    bump<<<4, 256>>>(data);
    nvtxRangePushA("inner");
    bump<<<4, 256>>>(data + WORDS / 2);
    nvtxRangePop();
    nvtxRangePop();
    twice<<<4, 256, 100>>>(data + WORDS);
    print_checksum(data, 4 * WORDS);
}

static void run_variables()
{
    unsigned host[32] = {}, *address;
    for (unsigned round = 1; round <= 3; round++) {
        for (unsigned &factor : host)
            factor += round;
        CHECK(cudaMemcpyToSymbol(factors, host, sizeof host));
        CHECK(cudaMemcpyToSymbol(initial, &round, sizeof round));
        no_parameters<<<1, 32>>>();
    }
    CHECK(cudaGetSymbolAddress((void **)&address, table));
    print_checksum(address, 32);
    printf("%u\n", managed);
}

static void run_calls()
{
    unsigned *data = words(WORDS);
    for (int which = 0; which < 3; which++)
        calls<<<1, 32>>>(data, which);
    large all = {data + 128};
    all.values[1021] = 77;
    large_parameters<<<1, 32>>>(all);
    print_checksum(data, WORDS);
}

static void run_cooperative()
{
    int per_sm, sms;
    CHECK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&per_sm, together, 1024, 0));
    CHECK(cudaDeviceGetAttribute(&sms, cudaDevAttrMultiProcessorCount, 0));
    unsigned *data = words(WORDS + per_sm * sms * 1024);
    void *arguments[] = {&data};
    CHECK(cudaLaunchCooperativeKernel((void *)together, per_sm * sms, 1024, arguments));
    print_checksum(data, WORDS + per_sm * sms * 1024);
}

static cudaStream_t new_stream()
{
    cudaStream_t stream;
    CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    return stream;
}

static void run_handshake()
{
    unsigned *flags = words(64);
    cudaFuncAttributes loaded;
    CHECK(cudaFuncGetAttributes(&loaded, left));
    CHECK(cudaFuncGetAttributes(&loaded, right));
    cudaStream_t first = new_stream(), second = new_stream();
    left<<<1, 1, 0, first>>>(flags);
    right<<<1, 1, 0, second>>>(flags);
    print_checksum(flags, 64);
}

static void run_persistent()
{
    unsigned *data = words(WORDS), *stop;
    cudaFuncAttributes loaded;
    CHECK(cudaFuncGetAttributes(&loaded, bump));
    CHECK(cudaMallocHost(&stop, sizeof *stop));
    *stop = 0;
    cudaStream_t first = new_stream(), second = new_stream();
    persistent<<<1, 1, 0, first>>>(stop);
    bump<<<4, 256, 0, second>>>(data);
    CHECK(cudaStreamSynchronize(second));
    *(volatile unsigned *)stop = 1;
    print_checksum(data, WORDS);
}

/* Times two candidates as an autotuner does, and then runs the faster with profiling on. */
static void run_tuned()
{
    unsigned *data = words(2 * WORDS);
    auto launch = [=](int which) { which ? patient<<<1, 1>>>(data) : hungry<<<1024, 256>>>(data, 15); };
    std::chrono::steady_clock::duration best = std::chrono::hours(1);
    int chosen = 0;
    for (int trial = 0; trial < 100; trial++) {
        auto start = std::chrono::steady_clock::now();
        launch(trial % 2);
        CHECK(cudaDeviceSynchronize());
        auto taken = std::chrono::steady_clock::now() - start;
        chosen = taken < best ? trial % 2 : chosen;
        best = std::min(best, taken);
    }
    CHECK(cudaProfilerStart());
    launch(chosen);
    CHECK(cudaDeviceSynchronize());
}

/* Each of four threads bumps its own part, on its own stream and from a memory pool, 500 times. */
static void run_threads()
{
    unsigned *data;
    CHECK(cudaMallocAsync(&data, 4 * WORDS * 4, 0));
    CHECK(cudaMemset(data, 0, 4 * WORDS * 4));
    CHECK(cudaDeviceSynchronize());
    std::vector<std::thread> threads;
    for (unsigned t = 0; t < 4; t++)
        threads.emplace_back([=] {
            for (int i = 0; i < 500; i++)
                bump<<<4, 256, 0, cudaStreamPerThread>>>(data + t * WORDS);
            CHECK(cudaStreamSynchronize(cudaStreamPerThread));
        });
    for (std::thread &thread : threads)
        thread.join();
    print_checksum(data, 4 * WORDS);
}

/* Each of 24 kernels, on as many streams, waits until all have started. */
static void run_crowd()
{
    unsigned *arrived = words(1);
    for (unsigned i = 0; i < CROWD; i++)
        gather<<<1, 1, 0, new_stream()>>>(arrived);
    print_checksum(arrived, 1);
}

/* bump, then bump and twice side by side. */
static cudaGraph_t capture(unsigned *data)
{
    cudaStream_t main = new_stream(), side = new_stream();
    cudaEvent_t fork, join;
    cudaGraph_t graph;
    CHECK(cudaEventCreate(&fork));
    CHECK(cudaEventCreate(&join));
    CHECK(cudaStreamBeginCapture(main, cudaStreamCaptureModeGlobal));
    bump<<<4, 256, 0, main>>>(data);
    CHECK(cudaEventRecord(fork, main));
    CHECK(cudaStreamWaitEvent(side, fork));
    bump<<<4, 256, 0, main>>>(data + WORDS);
    twice<<<4, 256, 0, side>>>(data);
    CHECK(cudaEventRecord(join, side));
    CHECK(cudaStreamWaitEvent(main, join));
    CHECK(cudaStreamEndCapture(main, &graph));
    return graph;
}

static void replay(unsigned times)
{
    unsigned *data = words(4 * WORDS);
    cudaGraphExec_t exec;
    cudaGraphExecUpdateResultInfo outcome;
    cudaGraph_t graph = capture(data);
    CHECK(cudaGraphInstantiate(&exec, graph));
    CHECK(cudaGraphDestroy(graph));
    for (unsigned i = 1; i < times; i++)
        CHECK(cudaGraphLaunch(exec, 0));
    CHECK(cudaGraphExecUpdate(exec, capture(data + 2 * WORDS), &outcome));
    CHECK(cudaGraphLaunch(exec, 0));
    CHECK(cudaGraphExecDestroy(exec));
    print_checksum(data, 4 * WORDS);
}

/* A kernel and a child graph of three. The kernel's argument is then changed, and last the kernel is turned off. */
static void run_built_graph()
{
    unsigned *data = words(4 * WORDS), *target = data + 2 * WORDS;
    void *arguments[] = {&target};
    cudaKernelNodeParams call = {(void *)twice, dim3(4), dim3(256), 0, arguments};
    cudaGraph_t graph;
    cudaGraphNode_t node, child;
    cudaGraphExec_t exec;
    CHECK(cudaGraphCreate(&graph, 0));
    CHECK(cudaGraphAddKernelNode(&node, graph, nullptr, 0, &call));
    CHECK(cudaGraphAddChildGraphNode(&child, graph, &node, 1, capture(data)));
    CHECK(cudaGraphInstantiate(&exec, graph));
    CHECK(cudaGraphLaunch(exec, 0));
    target += WORDS;
    CHECK(cudaGraphExecKernelNodeSetParams(exec, node, &call));
    CHECK(cudaGraphLaunch(exec, 0));
    CHECK(cudaGraphNodeSetEnabled(exec, node, 0));
    CHECK(cudaGraphLaunch(exec, 0));
    print_checksum(data, 4 * WORDS);
}

static void run_reset()
{
    for (int life = 0; life < 2; life++) {
        unsigned *data = words(WORDS);
        bump<<<4, 256>>>(data);
        print_checksum(data, WORDS);
        CHECK(cudaDeviceReset());
    }
}

static void run_fault()
{
    bump<<<4, 256>>>(words(WORDS));
    CHECK(cudaDeviceSynchronize());
    twice<<<4, 256>>>((unsigned *)0x1000);
    printf("%s\n", cudaGetErrorName(cudaDeviceSynchronize()));
}

static void run_killed()
{
    run_sets();
    usleep(500 * 1000);
    raise(SIGKILL);
}

int main(int, char **argv)
{
    return run_cases({{"sets", run_sets},
                      {"variables", run_variables},
                      {"calls", run_calls},
                      {"cooperative", run_cooperative},
                      {"handshake", run_handshake},
                      {"crowd", run_crowd},
                      {"threads", run_threads},
                      {"persistent", run_persistent},
                      {"tuned", run_tuned},
                      {"graph", [] { replay(10); }},
                      {"long-graph", [] { replay(100000); }},
                      {"built-graph", run_built_graph},
                      {"reset", run_reset},
                      {"fault", run_fault},
                      {"killed", run_killed},
                      {"nothing", [] { words(1); }}},
                     argv + 1);
}
