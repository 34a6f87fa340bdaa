/* Launches of one kernel that run at the same time, each with a grid of its own size. */
#include "cases.cuh"

constexpr unsigned BLOCK = 32, PART = 1024;

/* Waits until the other launches have started too. */
KERNEL late(unsigned *data)
{
    for (long long start = clock64(); clock64() - start < 100000000;)
        continue;
    store(data + thread_index(), load(data + thread_index()) + 1);
}

static cudaStream_t new_stream()
{
    cudaStream_t stream;
    CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    return stream;
}

static cudaGraphExec_t graph_of(unsigned *data, unsigned blocks)
{
    cudaStream_t stream = new_stream();
    cudaGraph_t graph;
    cudaGraphExec_t exec;
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    late<<<blocks, BLOCK, 0, stream>>>(data);
    CHECK(cudaStreamEndCapture(stream, &graph));
    CHECK(cudaGraphInstantiate(&exec, graph));
    return exec;
}

/* Twice over: two graphs of 1 and 2 blocks, and two plain launches of 3 and 4. */
int main()
{
    unsigned *data = words(4 * PART);
    cudaGraphExec_t graphs[] = {graph_of(data, 1), graph_of(data + PART, 2)};
    cudaStream_t streams[] = {new_stream(), new_stream(), new_stream(), new_stream()};
    for (int round = 0; round < 2; round++) {
        for (unsigned i = 0; i < 2; i++)
            CHECK(cudaGraphLaunch(graphs[i], streams[i]));
        for (unsigned i = 2; i < 4; i++)
            late<<<i + 1, BLOCK, 0, streams[i]>>>(data + i * PART);
        print_checksum(data, 4 * PART);
    }
}
