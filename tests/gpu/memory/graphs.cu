/* Graphs that cannot be copied: those with memory or conditional nodes. */
#include "cases.cuh"

constexpr unsigned WORDS = 1024, BLOCKS = 4, THREADS = WORDS / BLOCKS;

__constant__ unsigned step;

KERNEL bump(unsigned *data)
{
    store(data + thread_index(), load(data + thread_index()) + step);
}

KERNEL move(unsigned *to, const unsigned *from)
{
    store(to + thread_index(), load(from + thread_index()) * 2);
}

KERNEL count_down(cudaGraphConditionalHandle handle, unsigned *left)
{
    unsigned now = load(left) - 1;
    store(left, now);
    cudaGraphSetConditional(handle, now != 0);
}

KERNEL choose(cudaGraphConditionalHandle handle, const unsigned *data)
{
    cudaGraphSetConditional(handle, load(data) % 2);
}

static cudaStream_t prepare()
{
    cudaStream_t stream;
    unsigned one = 1;
    CHECK(cudaMemcpyToSymbol(step, &one, sizeof one));
    CHECK(cudaStreamCreate(&stream));
    return stream;
}

static void print_nodes(cudaGraph_t graph)
{
    cudaGraphNode_t nodes[32];
    size_t count = 0, listed = 32;
    CHECK(cudaGraphGetNodes(graph, nullptr, &count));
    CHECK(cudaGraphGetNodes(graph, nodes, &listed));
    printf("%zu %zu nodes\n", count, listed);
}

/* Moves the data to a temporary, bumps it there and moves it back. */
static cudaGraph_t capture_with_temporary(cudaStream_t stream, unsigned *data)
{
    cudaGraph_t graph;
    unsigned *temporary;
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    CHECK(cudaMallocAsync(&temporary, WORDS * 4, stream));
    CHECK(cudaMemsetAsync(temporary, 0, WORDS * 4, stream));
    move<<<BLOCKS, THREADS, 0, stream>>>(temporary, data);
    bump<<<BLOCKS, THREADS, 0, stream>>>(temporary);
    move<<<BLOCKS, THREADS, 0, stream>>>(data, temporary);
    CHECK(cudaFreeAsync(temporary, stream));
    CHECK(cudaStreamEndCapture(stream, &graph));
    return graph;
}

/* Five launches, and one more after an update or, if the driver refuses that, from a new executable graph. */
static void run_pooled()
{
    cudaStream_t stream = prepare();
    unsigned *data = words(2 * WORDS);
    cudaGraphExec_t exec;
    cudaGraphExecUpdateResultInfo outcome;
    cudaGraph_t graph = capture_with_temporary(stream, data);
    CHECK(cudaGraphInstantiate(&exec, graph));
    print_nodes(graph);
    CHECK(cudaGraphDestroy(graph));
    for (int i = 0; i < 5; i++)
        CHECK(cudaGraphLaunch(exec, stream));
    graph = capture_with_temporary(stream, data + WORDS);
    printf("%s\n", cudaGetErrorName(cudaGraphExecUpdate(exec, graph, &outcome)));
    if (cudaGetLastError()) {
        CHECK(cudaGraphExecDestroy(exec));
        CHECK(cudaGraphInstantiate(&exec, graph));
    }
    CHECK(cudaGraphDestroy(graph));
    CHECK(cudaGraphLaunch(exec, stream));
    CHECK(cudaGraphExecDestroy(exec));
    print_checksum(data, 2 * WORDS);
}

template <class... Arguments>
static cudaGraphNode_t add_kernel(cudaGraph_t graph, cudaGraphNode_t after, unsigned threads,
                                  void (*kernel)(Arguments...), Arguments... arguments)
{
    void *pointers[] = {&arguments...};
    cudaKernelNodeParams call = {(void *)kernel, dim3(1), dim3(threads), 0, pointers};
    cudaGraphNode_t node;
    CHECK(cudaGraphAddKernelNode(&node, graph, &after, after != nullptr, &call));
    return node;
}

static cudaGraph_t new_graph()
{
    cudaGraph_t graph;
    CHECK(cudaGraphCreate(&graph, 0));
    return graph;
}

static cudaGraph_t one_bump(unsigned *data)
{
    cudaGraph_t graph = new_graph();
    add_kernel(graph, nullptr, WORDS, bump, data);
    return graph;
}

/* A memory node of 1 GiB, two moves through its end, and a child graph that bumps. The second move's argument is then
 * changed, the child replaced, that move turned off, and all that undone by an update. Last the graph is instantiated
 * anew with one more bump. */
static void run_built()
{
    constexpr size_t BYTES = 1 << 30;
    cudaStream_t stream = prepare();
    unsigned *data = words(4 * WORDS);
    cudaGraph_t graph = new_graph();
    cudaGraphNode_t allocation, child, release;
    cudaGraphExec_t exec;
    cudaGraphExecUpdateResultInfo outcome;
    cudaMemAllocNodeParams memory = {};
    memory.poolProps.allocType = cudaMemAllocationTypePinned;
    memory.poolProps.location.type = cudaMemLocationTypeDevice;
    memory.bytesize = BYTES;
    CHECK(cudaGraphAddMemAllocNode(&allocation, graph, nullptr, 0, &memory));
    unsigned *temporary = (unsigned *)memory.dptr + BYTES / 4 - WORDS, *target = data + 2 * WORDS;
    cudaGraphNode_t in = add_kernel(graph, allocation, WORDS, move, temporary, (const unsigned *)data);
    cudaGraphNode_t out = add_kernel(graph, in, WORDS, move, data + WORDS, (const unsigned *)temporary);
    CHECK(cudaGraphAddChildGraphNode(&child, graph, &out, 1, one_bump(data)));
    CHECK(cudaGraphAddMemFreeNode(&release, graph, &child, 1, memory.dptr));
    CHECK(cudaGraphInstantiate(&exec, graph));
    CHECK(cudaGraphLaunch(exec, stream));

    void *arguments[] = {&target, &temporary};
    cudaKernelNodeParams call = {(void *)move, dim3(1), dim3(WORDS), 0, arguments};
    CHECK(cudaGraphExecKernelNodeSetParams(exec, out, &call));
    CHECK(cudaGraphLaunch(exec, stream));
    CHECK(cudaGraphExecChildGraphNodeSetParams(exec, child, one_bump(data + 3 * WORDS)));
    CHECK(cudaGraphLaunch(exec, stream));
    CHECK(cudaGraphNodeSetEnabled(exec, out, 0));
    CHECK(cudaGraphLaunch(exec, stream));
    CHECK(cudaGraphNodeSetEnabled(exec, out, 1));
    CHECK(cudaGraphExecUpdate(exec, graph, &outcome));
    CHECK(cudaGraphLaunch(exec, stream));
    CHECK(cudaGraphExecDestroy(exec));

    add_kernel(graph, release, WORDS, bump, data);
    CHECK(cudaGraphInstantiate(&exec, graph));
    CHECK(cudaGraphLaunch(exec, stream));
    print_nodes(graph);
    print_checksum(data, 4 * WORDS);
}

static cudaGraph_t *add_conditional(cudaGraph_t graph, cudaGraphNode_t *node, cudaGraphConditionalHandle handle,
                                    cudaGraphConditionalNodeType type, unsigned bodies)
{
    cudaGraphNode_t after = *node;
    cudaGraphNodeParams parameters = {cudaGraphNodeTypeConditional};
    parameters.conditional.handle = handle;
    parameters.conditional.type = type;
    parameters.conditional.size = bodies;
#if CUDART_VERSION >= 13000
    CHECK(cudaGraphAddNode(node, graph, &after, nullptr, after != nullptr, &parameters));
#else
    CHECK(cudaGraphAddNode(node, graph, &after, after != nullptr, &parameters));
#endif
    return parameters.conditional.phGraph_out;
}

/* Each turn bumps the data, and moves it if its first word has become odd. The graph is launched twice, and ends with
 * a bump of other data. */
static void loop(unsigned turns)
{
    cudaStream_t stream = prepare();
    unsigned *data = words(4 * WORDS), *left = data + 3 * WORDS;
    cudaGraph_t graph = new_graph();
    cudaGraphConditionalHandle again, odd;
    cudaGraphNode_t outer = nullptr;
    cudaGraphExec_t exec;
    CHECK(cudaGraphConditionalHandleCreate(&again, graph, 1, cudaGraphCondAssignDefault));
    cudaGraph_t body = *add_conditional(graph, &outer, again, cudaGraphCondTypeWhile, 1);
    CHECK(cudaGraphConditionalHandleCreate(&odd, body, 0, 0));
    cudaGraphNode_t inner =
        add_kernel(body, add_kernel(body, nullptr, WORDS, bump, data), 1, choose, odd, (const unsigned *)data);
    add_kernel(*add_conditional(body, &inner, odd, cudaGraphCondTypeIf, 1), nullptr, WORDS, move, data + WORDS,
               (const unsigned *)data);
    add_kernel(body, inner, 1, count_down, again, left);
    add_kernel(graph, outer, WORDS, bump, data + 2 * WORDS);
    CHECK(cudaGraphInstantiate(&exec, graph));
    for (int launch = 0; launch < 2; launch++) {
        CHECK(cudaMemcpy(left, &turns, sizeof turns, cudaMemcpyHostToDevice));
        CHECK(cudaGraphLaunch(exec, stream));
    }
    bump<<<BLOCKS, THREADS, 0, stream>>>(data + WORDS);
    print_checksum(data, 4 * WORDS);
}

static void run_updatable()
{
    cudaStream_t stream = prepare();
    unsigned *data = words(WORDS);
    cudaGraph_t graph = new_graph();
    cudaGraphExec_t exec;
    cudaKernelNodeAttrValue updatable = {};
    updatable.deviceUpdatableKernelNode.deviceUpdatable = 1;
    CHECK(cudaGraphKernelNodeSetAttribute(add_kernel(graph, nullptr, WORDS, bump, data),
                                          cudaLaunchAttributeDeviceUpdatableKernelNode, &updatable));
    CHECK(cudaGraphInstantiate(&exec, graph));
    CHECK(cudaGraphLaunch(exec, stream));
    bump<<<BLOCKS, THREADS, 0, stream>>>(data);
    print_checksum(data, WORDS);
}

int main(int, char **argv)
{
    return run_cases({{"pooled", run_pooled},
                      {"built", run_built},
                      {"loop", [] { loop(10); }},
                      {"long-loop", [] { loop(5000); }},
                      {"updatable", run_updatable}},
                     argv + 1);
}
