/* Ways of launching that few programs use. Built with -rdc=true. */
#define CUDA_ENABLE_DEPRECATED
#include <cooperative_groups.h>
#include <cuda.h>

#include "cases.cuh"

constexpr unsigned WORDS = 1024;

KERNEL bump(unsigned *data)
{
    store(data + thread_index(), load(data + thread_index()) + 1);
}

KERNEL parent(unsigned *data)
{
    bump<<<4, 256>>>(data);
}

KERNEL launch_graph(cudaGraphExec_t exec)
{
    cudaGraphLaunch(exec, cudaStreamGraphFireAndForget);
}

/* Each block writes its own shared memory, and reads its neighbour's. */
KERNEL neighbours(unsigned *data)
{
    __shared__ unsigned words[32];
    cooperative_groups::cluster_group cluster = cooperative_groups::this_cluster();
    words[threadIdx.x] = load(data + thread_index());
    cluster.sync();
    store(data + thread_index(), cluster.map_shared_rank(words, cluster.block_rank() ^ 1)[threadIdx.x]);
    cluster.sync();
}

static void run_cluster()
{
    unsigned *data = words(WORDS);
    cudaLaunchAttribute cluster = {cudaLaunchAttributeClusterDimension};
    cluster.val.clusterDim = {4, 1, 1};
    cudaLaunchConfig_t config = {dim3(WORDS / 32), dim3(32), 0, nullptr, &cluster, 1};
    CHECK(cudaLaunchKernelEx(&config, neighbours, data));
    print_checksum(data, WORDS);
}

static void run_nested()
{
    unsigned *data = words(WORDS);
    parent<<<1, 1>>>(data);
    bump<<<4, 256>>>(data);
    print_checksum(data, WORDS);
}

template <class Work> static cudaGraphExec_t instantiate(unsigned flags, Work work)
{
    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphExec_t exec;
    CHECK(cudaStreamCreate(&stream));
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    work(stream);
    CHECK(cudaStreamEndCapture(stream, &graph));
    CHECK(cudaGraphInstantiate(&exec, graph, flags));
    return exec;
}

static void run_device_graph()
{
    unsigned *data = words(WORDS);
    cudaGraphExec_t inner = instantiate(cudaGraphInstantiateFlagDeviceLaunch,
                                        [=](cudaStream_t stream) { bump<<<4, 256, 0, stream>>>(data); });
    CHECK(cudaGraphUpload(inner, nullptr));
    CHECK(cudaGraphLaunch(instantiate(0, [=](cudaStream_t stream) { launch_graph<<<1, 1, 0, stream>>>(inner); }),
                          nullptr));
    bump<<<4, 256>>>(data);
    print_checksum(data, WORDS);
}

static void run_deprecated()
{
    unsigned *data = words(WORDS);
    CUfunction function;
    CHECK(cudaGetFuncBySymbol(&function, (void *)bump));
    CHECK(cuFuncSetBlockShape(function, 256, 1, 1));
    CHECK(cuParamSetv(function, 0, &data, sizeof data));
    CHECK(cuParamSetSize(function, sizeof data));
    CHECK(cuLaunchGrid(function, 4, 1));
    bump<<<4, 256>>>(data);
    print_checksum(data, WORDS);
}

/* A launch on a green context's stream, one with that context current, and one as usual. */
static void run_green()
{
    unsigned *data = words(WORDS), groups = 1;
    CUdevResource all, part;
    CUdevResourceDesc description;
    CUgreenCtx green;
    CUcontext context;
    CUstream stream;
    CHECK(cuDeviceGetDevResource(0, &all, CU_DEV_RESOURCE_TYPE_SM));
    CHECK(cuDevSmResourceSplitByCount(&part, &groups, &all, nullptr, 0, 16));
    CHECK(cuDevResourceGenerateDesc(&description, &part, 1));
    CHECK(cuGreenCtxCreate(&green, description, 0, CU_GREEN_CTX_DEFAULT_STREAM));
    CHECK(cuGreenCtxStreamCreate(&stream, green, CU_STREAM_NON_BLOCKING, 0));
    bump<<<4, 256, 0, stream>>>(data);
    CHECK(cuStreamSynchronize(stream));
    CHECK(cuCtxFromGreenCtx(&context, green));
    CHECK(cuCtxPushCurrent(context));
    bump<<<4, 256>>>(data);
    CHECK(cuCtxSynchronize());
    CHECK(cuCtxPopCurrent(&context));
    CHECK(cuStreamDestroy(stream));
    CHECK(cuGreenCtxDestroy(green));
    bump<<<4, 256>>>(data);
    print_checksum(data, WORDS);
}

int main(int, char **argv)
{
    return run_cases({{"cluster", run_cluster},
                      {"nested", run_nested},
                      {"device-graph", run_device_graph},
                      {"deprecated", run_deprecated},
                      {"green", run_green}},
                     argv + 1);
}
