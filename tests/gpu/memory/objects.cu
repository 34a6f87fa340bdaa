/* Allocations with known uses. test_memory_objects.py finds each by the name in the comment on its line. */
#include <csignal>
#include <cuda.h>
#include <thread>
#include <unistd.h>

#include "cases.cuh"

constexpr size_t MIB = 1 << 20, BLOCK = 256;

__device__ unsigned table[1024], spare[MIB / 4];
__constant__ unsigned factor;

KERNEL move(unsigned *to, const unsigned *from, unsigned stride)
{
    store(to + thread_index(), load(from + (size_t)thread_index() * stride));
}

KERNEL fill(unsigned *to)
{
    store(to + thread_index(), thread_index());
}

KERNEL look_up(unsigned *to, bool use_spare)
{
    to[thread_index()] = factor * (use_spare ? spare : table)[thread_index()];
}

static void fill_bytes(unsigned *to, size_t bytes, cudaStream_t stream = nullptr)
{
    fill<<<bytes / 4 / BLOCK, BLOCK, 0, stream>>>(to);
}

static void uses()
{
    unsigned *input, *output, *unused, *left, *right;
    CHECK(cudaMalloc(&input, 16 * MIB));          // input
    CHECK(cudaMalloc(&output, 2 * MIB));          // output
    CHECK(cudaMalloc((void **)&unused, 3 * MIB)); // unused
    CHECK(cudaMalloc(&left, 1030));               // left
    CHECK(cudaMalloc(&right, 1024));              // right
    move<<<MIB / 4 / BLOCK, BLOCK>>>(output, input, 16);
    fill_bytes(right, 1024);
    move<<<1, 1>>>(right, left + 256, 1);
    CHECK(cudaFree(input));
}

static void lives()
{
    for (size_t i = 0; i < 3; i++) {
        unsigned *buffer;
        CHECK(cudaMalloc(&buffer, 4 * MIB)); // life
        if (i == 0)
            fill_bytes(buffer, 4 * MIB);
        if (i == 2)
            move<<<MIB / 4 / BLOCK, BLOCK>>>(buffer, buffer + MIB / 4, 1);
        CHECK(cudaFree(buffer));
    }
}

static void copies()
{
    char *pinned, *device, *pitched, *set;
    size_t pitch;
    std::vector<char> host(MIB);
    CHECK(cudaMallocHost(&pinned, MIB));                  // pinned
    CHECK(cudaMalloc(&device, MIB));                      // copied
    CHECK(cudaMalloc(&set, 300 * MIB));                   // set
    CHECK(cudaMallocPitch(&pitched, &pitch, 1000, 100));  // pitched
    CHECK(cudaHostRegister(host.data(), host.size(), 0)); // registered
    CHECK(pitch != 1024);
    for (int i = 0; i < 3; i++)
        CHECK(cudaMemcpyAsync(device, pinned, MIB / 2, cudaMemcpyHostToDevice));
    CHECK(cudaMemcpy(set, device + MIB / 4, MIB / 2, cudaMemcpyDeviceToDevice));
    CHECK(cudaMemset(set + 10 * MIB, 0, 280 * MIB));
    CHECK(cudaMemset2D(pitched, pitch, 0, 64, 100));
    CHECK(cudaMemcpy2D(pinned, 128, pitched + 512, pitch, 128, 10, cudaMemcpyDeviceToHost));
    CHECK(cudaHostUnregister(host.data()));
}

static void volume()
{
    cudaPitchedPtr block;
    CHECK(cudaMalloc3D(&block, make_cudaExtent(512, 8, 4))); // volume
    std::vector<char> host(64 * 3 * 2);
    cudaMemcpy3DParms copy = {};
    copy.srcPtr = make_cudaPitchedPtr(host.data(), 64, 64, 3);
    copy.dstPtr = block;
    copy.dstPos = make_cudaPos(32, 1, 1);
    copy.extent = make_cudaExtent(64, 3, 2);
    copy.kind = cudaMemcpyHostToDevice;
    CHECK(cudaMemcpy3D(&copy));
}

static void graph()
{
    unsigned *first, *second, *never;
    cudaStream_t stream;
    cudaGraph_t captured[2];
    cudaGraphExec_t exec;
    CHECK(cudaMalloc(&first, MIB));  // graph source
    CHECK(cudaMalloc(&second, MIB)); // graph target
    CHECK(cudaMalloc(&never, MIB));  // only captured
    CHECK(cudaStreamCreate(&stream));
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    CHECK(cudaMemsetAsync(first, 0, MIB / 2, stream));
    fill_bytes(first + MIB / 8, MIB / 4, stream);
    usleep(600 * 1000); /* so that a census falls inside the capture */
    CHECK(cudaMemcpyAsync(second, first, MIB / 4, cudaMemcpyDeviceToDevice, stream));
    CHECK(cudaStreamEndCapture(stream, &captured[0]));
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    CHECK(cudaMemsetAsync(never, 0, MIB, stream));
    CHECK(cudaStreamEndCapture(stream, &captured[1]));
    CHECK(cudaGraphInstantiate(&exec, captured[0]));
    for (int i = 0; i < 5; i++)
        CHECK(cudaGraphLaunch(exec, stream));
    CHECK(cudaStreamSynchronize(stream));
}

static void kinds()
{
    unsigned *managed, three = 3;
    CHECK(cudaMallocManaged(&managed, MIB)); // managed
    CHECK(cudaMemcpyToSymbol(factor, &three, sizeof three));
    CHECK(cudaMemcpyToSymbol(table, &three, sizeof three));
    look_up<<<1, BLOCK>>>(managed, false);

    CUdeviceptr range;
    CUmemGenericAllocationHandle handle;
    CUmemAllocationProp properties = {
        CU_MEM_ALLOCATION_TYPE_PINNED, CU_MEM_HANDLE_TYPE_NONE, {CU_MEM_LOCATION_TYPE_DEVICE}};
    CUmemAccessDesc access = {properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    CHECK(cuMemAddressReserve(&range, 4 * MIB, 0, 0, 0));
    for (size_t i = 0; i < 2; i++) {
        CHECK(cuMemCreate(&handle, 2 * MIB, &properties, 0));
        CHECK(cuMemMap(range + i * 2 * MIB, 2 * MIB, 0, handle, 0)); // mapped
    }
    CHECK(cuMemSetAccess(range, 4 * MIB, &access, 1));
    CHECK(cuMemsetD32(range + MIB, 0, 3 * MIB / 4));
    CHECK(cudaDeviceSynchronize());
    CHECK(cuMemUnmap(range, 4 * MIB));
}

static void pool()
{
    for (int i = 0; i < 10; i++) {
        unsigned *buffer;
        CHECK(cudaMallocAsync(&buffer, 64 * MIB, nullptr));
        fill_bytes(buffer, MIB);
        CHECK(cudaFreeAsync(buffer, nullptr));
    }
    CHECK(cudaDeviceSynchronize());
}

static void many()
{
    std::vector<std::thread> threads;
    for (int t = 0; t < 4; t++)
        threads.emplace_back([] {
            std::vector<unsigned *> buffers(300);
            for (int round = 0; round < 2; round++) {
                for (unsigned *&buffer : buffers) {
                    CHECK(cudaMalloc(&buffer, 2048)); // many
                    fill_bytes(buffer + round * 256, 1024, cudaStreamPerThread);
                }
                for (unsigned *buffer : buffers)
                    CHECK(cudaFree(buffer));
            }
        });
    for (std::thread &thread : threads)
        thread.join();
}

static void too_many()
{
    unsigned *first, *other;
    CHECK(cudaMalloc(&first, 2048)); // first of too many
    for (int i = 0; i < 1 << 17; i++)
        CHECK(cudaMalloc(&other, 2048));
    fill_bytes(first, 1024);
    fill_bytes(other, 2048);
    CHECK(cudaDeviceSynchronize());
}

/* Launch i writes the i-th eighth. */
static void sweep()
{
    unsigned *buffer;
    CHECK(cudaMalloc(&buffer, 64 * MIB)); // swept
    for (size_t i = 0; i < 8; i++)
        fill_bytes(buffer + i * 2 * MIB, 8 * MIB);
    CHECK(cudaDeviceSynchronize());
}

static void reset()
{
    CHECK(cudaDeviceReset());
}

static void killed()
{
    sleep(1);
    raise(SIGKILL);
}

int main(int, char **argv)
{
    const test_case cases[] = {{"uses", uses},         {"lives", lives}, {"copies", copies}, {"volume", volume},
                               {"graph", graph},       {"kinds", kinds}, {"pool", pool},     {"many", many},
                               {"too-many", too_many}, {"sweep", sweep}, {"reset", reset},   {"killed", killed}};
    return run_cases(cases, argv + 1);
}
