/* Bulk and tensor copies. Each loading kernel also writes out what arrived, and every word of a tensor holds its own
 * index plus one, so the program itself can say which sectors the hardware read: an oracle that knows nothing of tensor
 * maps. */
#include <cuda.h>

#include <set>

#include "cases.cuh"

constexpr unsigned STAGE_WORDS = 4096;

struct stage {
    alignas(128) unsigned words[STAGE_WORDS];
    uint64_t barrier;
};

__device__ unsigned shared_address(const void *pointer)
{
    return __cvta_generic_to_shared(pointer);
}

__device__ void expect(stage &s, unsigned bytes)
{
    if (threadIdx.x == 0) {
        asm volatile("mbarrier.init.shared.b64 [%0], 1;" : : "r"(shared_address(&s.barrier)));
        asm volatile("fence.proxy.async;");
        asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;"
                     :
                     : "r"(shared_address(&s.barrier)), "r"(bytes));
    }
    __syncthreads();
}

__device__ void write_out(stage &s, unsigned bytes, unsigned *to)
{
    asm volatile("{ .reg .pred p; again: mbarrier.try_wait.parity.shared.b64 p, [%0], 0; @!p bra again; }"
                 :
                 : "r"(shared_address(&s.barrier))
                 : "memory");
    for (unsigned i = threadIdx.x; i < bytes / 4; i += blockDim.x)
        store(to + i, s.words[i]);
}

#define LOAD_TENSOR "cp.async.bulk.tensor."
#define TO_SHARED ".shared::cluster.global"
#define COMPLETING ".mbarrier::complete_tx::bytes"

KERNEL tile(const __grid_constant__ CUtensorMap map, int4 at, unsigned bytes, unsigned *to)
{
    __shared__ stage s;
    expect(s, bytes);
    if (threadIdx.x == 0)
        asm volatile(LOAD_TENSOR "4d" TO_SHARED COMPLETING " [%0], [%1, {%2, %3, %4, %5}], [%6];"
                     :
                     : "r"(shared_address(s.words)), "l"(&map), "r"(at.x), "r"(at.y), "r"(at.z), "r"(at.w),
                       "r"(shared_address(&s.barrier)));
    write_out(s, bytes, to);
}

KERNEL im2col(const __grid_constant__ CUtensorMap map, int4 at, ushort2 filter, unsigned bytes, unsigned *to)
{
    __shared__ stage s;
    expect(s, bytes);
    if (threadIdx.x == 0)
        asm volatile(LOAD_TENSOR "4d" TO_SHARED ".im2col" COMPLETING " [%0], [%1, {%2, %3, %4, %5}], [%6], {%7, %8};"
                     :
                     : "r"(shared_address(s.words)), "l"(&map), "r"(at.x), "r"(at.y), "r"(at.z), "r"(at.w),
                       "r"(shared_address(&s.barrier)), "h"(filter.x), "h"(filter.y));
    write_out(s, bytes, to);
}

/* One block loads for both of its cluster. */
KERNEL __cluster_dims__(2) multicast(const __grid_constant__ CUtensorMap map, unsigned bytes, unsigned *to)
{
    __shared__ stage s;
    expect(s, bytes);
    asm volatile("barrier.cluster.arrive; barrier.cluster.wait;");
    if (threadIdx.x == 0 && blockIdx.x == 0)
        asm volatile(LOAD_TENSOR "4d" TO_SHARED COMPLETING ".multicast::cluster [%0], [%1, {0, 0, 0, 0}], [%2], 3;"
                     :
                     : "r"(shared_address(s.words)), "l"(&map), "r"(shared_address(&s.barrier)));
    write_out(s, bytes, to + blockIdx.x * bytes / 4);
    asm volatile("barrier.cluster.arrive; barrier.cluster.wait;");
}

/* Every block loads the same 4 KiB, and stores them to a place of its own, and to the same clipped tile. */
KERNEL bulk(const __grid_constant__ CUtensorMap map, const unsigned *from, unsigned *to)
{
    __shared__ stage s;
    expect(s, 4096);
    if (threadIdx.x != 0)
        return;
    asm volatile("cp.async.bulk" TO_SHARED COMPLETING " [%0], [%1], 4096, [%2];"
                 :
                 : "r"(shared_address(s.words)), "l"(from), "r"(shared_address(&s.barrier)));
    write_out(s, 0, nullptr);
    asm volatile("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], 4096;"
                 :
                 : "l"(to + blockIdx.x * 1024), "r"(shared_address(s.words)));
    asm volatile(LOAD_TENSOR "4d.global.shared::cta.bulk_group [%0, {32, 18, 0, 0}], [%1];"
                 :
                 : "l"(&map), "r"(shared_address(s.words)));
    asm volatile("cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;");
}

/* Far more copies than the probes' journal holds. Each block stores its own 64 pieces of 32 bytes, over and over. */
KERNEL flood(unsigned *to, unsigned rounds)
{
    __shared__ stage s;
    for (unsigned i = 0; i < 8; i++)
        s.words[i] = blockIdx.x;
    asm volatile("fence.proxy.async;" : : : "memory");
    for (unsigned i = 0; i < 64 * rounds; i++)
        asm volatile("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], 32;"
                     :
                     : "l"(to + (blockIdx.x * 64 + i % 64) * 8), "r"(shared_address(s.words)));
    asm volatile("cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;");
}

/* Stores at the same coordinates through the same address, with another map there the second time. */
KERNEL remapped(CUtensorMap *maps)
{
    __shared__ stage s;
    for (unsigned i = 0; i < 256; i++)
        s.words[i] = 7;
#pragma unroll 1
    for (int round = 0; round < 2; round++) {
        asm volatile("fence.proxy.async; fence.proxy.tensormap::generic.acquire.gpu [%0], 128;"
                     :
                     : "l"(maps)
                     : "memory");
        asm volatile(LOAD_TENSOR "4d.global.shared::cta.bulk_group [%0, {0, 0, 0, 0}], [%1];"
                     :
                     : "l"(maps), "r"(shared_address(s.words))
                     : "memory");
        asm volatile("cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;" : : : "memory");
        maps[0] = maps[1];
        asm volatile("fence.proxy.tensormap::generic.release.gpu;" : : : "memory");
    }
}

/* 40 channels of 20 x 10 pixels in 3 images, with each dimension padded. */
static const cuuint64_t SIZES[] = {40, 20, 10, 3}, STRIDES[] = {192, 192 * 24, 192 * 24 * 12};
constexpr size_t TENSOR_WORDS = 192 * 24 * 12 * 3 / 4;

static unsigned *tensor()
{
    std::vector<unsigned> host(TENSOR_WORDS);
    for (size_t i = 0; i < TENSOR_WORDS; i++)
        host[i] = i + 1;
    unsigned *device = words(TENSOR_WORDS);
    CHECK(cudaMemcpy(device, host.data(), TENSOR_WORDS * 4, cudaMemcpyHostToDevice));
    return device;
}

static CUtensorMap tiled_map(unsigned *base, const cuuint32_t (&box)[4], const cuuint32_t (&steps)[4])
{
    CUtensorMap map;
    CHECK(cuTensorMapEncodeTiled(&map, CU_TENSOR_MAP_DATA_TYPE_UINT32, 4, base, SIZES, STRIDES, box, steps,
                                 CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_NONE,
                                 CU_TENSOR_MAP_L2_PROMOTION_NONE, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE));
    return map;
}

/* Prints the bytes and the distinct sectors that a load took from the tensor. */
static void print_what_arrived(const unsigned *to, unsigned bytes)
{
    std::vector<unsigned> host(bytes / 4);
    CHECK(cudaDeviceSynchronize());
    CHECK(cudaMemcpy(host.data(), to, bytes, cudaMemcpyDeviceToHost));
    std::set<unsigned> sectors;
    unsigned in_bounds = 0;
    for (unsigned word : host) {
        in_bounds += word != 0;
        if (word)
            sectors.insert((word - 1) / 8);
    }
    printf("%u %zu\n", in_bounds * 4, sectors.size());
}

static void run_loads()
{
    unsigned *from = tensor(), *to = words(2 * STAGE_WORDS);
    CUtensorMap plain = tiled_map(from, {16, 4, 2, 2}, {1, 1, 1, 1}),
                stepping = tiled_map(from, {16, 7, 4, 1}, {1, 2, 3, 1});
    for (int4 at : {int4{0, 0, 0, 0}, {4, 3, 2, 1}, {32, 18, 9, 2}, {-4, -1, -1, -1}, {48, 0, 0, 0}}) {
        tile<<<1, 32>>>(plain, at, 16 * 4 * 2 * 2 * 4, to);
        print_what_arrived(to, 16 * 4 * 2 * 2 * 4);
        tile<<<1, 32>>>(stepping, at, 16 * 4 * 2 * 4, to);
        print_what_arrived(to, 16 * 4 * 2 * 4);
    }
    multicast<<<2, 32>>>(plain, 16 * 4 * 2 * 2 * 4, to);
    print_what_arrived(to + 16 * 4 * 2 * 2, 16 * 4 * 2 * 2 * 4);

    for (cuuint32_t step : {1, 2}) {
        const int lower[] = {-1, -1}, upper[] = {-1, -1};
        const cuuint32_t steps[] = {1, step, step, 1};
        CUtensorMap map;
        CHECK(cuTensorMapEncodeIm2col(&map, CU_TENSOR_MAP_DATA_TYPE_UINT32, 4, from, SIZES, STRIDES, lower, upper, 16,
                                      128, steps, CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_NONE,
                                      CU_TENSOR_MAP_L2_PROMOTION_NONE, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE));
        for (int4 at : {int4{0, -1, -1, 0}, {32, 5, 7, 0}, {8, 17, 7, 2}}) {
            for (ushort2 filter : {ushort2{0, 0}, {2, 1}}) {
                im2col<<<1, 32>>>(map, at, filter, 16 * 128 * 4, to);
                print_what_arrived(to, 16 * 128 * 4);
            }
        }
    }
}

static void run_bulk()
{
    unsigned *from = words(1024), *to = words(300 * 1024), *clipped = tensor();
    bulk<<<300, 32>>>(tiled_map(clipped, {16, 4, 2, 2}, {1, 1, 1, 1}), from, to);
    print_checksum(to, 300 * 1024);
    print_checksum(clipped, TENSOR_WORDS);
}

static void run_hard()
{
    unsigned *to = words(1000 * 64 * 8), *tensors[] = {tensor(), tensor()};
    for (int again = 0; again < 2; again++)
        flood<<<1000, 1>>>(to, 12);
    print_checksum(to, 1000 * 64 * 8);

    CUtensorMap maps[] = {tiled_map(tensors[0], {16, 4, 2, 2}, {1, 1, 1, 1}),
                          tiled_map(tensors[1], {8, 4, 2, 2}, {1, 1, 1, 1})};
    CUtensorMap *on_device = (CUtensorMap *)words(sizeof maps / 4);
    CHECK(cudaMemcpy(on_device, maps, sizeof maps, cudaMemcpyHostToDevice));
    remapped<<<1, 1>>>(on_device);
    for (unsigned *written : tensors)
        print_checksum(written, TENSOR_WORDS);
}

int main(int, char **argv)
{
    return run_cases({{"loads", run_loads}, {"bulk", run_bulk}, {"hard", run_hard}}, argv + 1);
}
