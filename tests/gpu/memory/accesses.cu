/* One kernel for each kind of access. test_memory.py works out what each must count. */
#include <cuda.h>

#include "cases.cuh"

constexpr unsigned THREADS = 1 << 14, BLOCK = 256, BLOCKS = THREADS / BLOCK;

template <class T> __device__ void move(const char *from, char *to)
{
    ((T *)to)[thread_index()] = ((const T *)from)[thread_index()];
}

/* Each width has its own part of both arrays. */
KERNEL widths(const char *from, char *to)
{
    move<char>(from, to);
    move<short>(from + THREADS, to + THREADS);
    move<int>(from + 4 * THREADS, to + 4 * THREADS);
    move<double>(from + 8 * THREADS, to + 8 * THREADS);
    move<int4>(from + 16 * THREADS, to + 16 * THREADS);
}

KERNEL patterns(const unsigned *from, unsigned *to)
{
    unsigned i = thread_index();
    unsigned sum = load(from + 5);            /* one address for all */
    sum += load(from + THREADS + i * 8);      /* a sector each */
    sum += load(from + 10 * THREADS + i - 1); /* contiguous, but one word off */
    store(to + i, sum);
}

/* Threads from `count` on leave at once, and only odd ones store. */
KERNEL guarded(const unsigned *from, unsigned *to, unsigned count)
{
    unsigned i = thread_index();
    if (i >= count)
        return;
    unsigned value = *(const volatile unsigned *)(from + i);
    asm volatile("{ .reg .pred p; setp.ne.u32 p, %2, 0; @p st.global.u32 [%0], %1; }"
                 :
                 : "l"(to + i), "r"(value), "r"(i & 1));
}

/* Lane n goes round n times. */
KERNEL divergent(const unsigned *from, unsigned *to)
{
    unsigned sum = 0;
#pragma unroll 1
    for (unsigned round = 0; round < threadIdx.x % 32; round++)
        sum += load(from + round * THREADS + thread_index());
    __syncwarp();
    store(to + thread_index(), sum);
}

KERNEL atomics(unsigned *data)
{
    unsigned i = thread_index();
    atomicAdd(data + i, i);
    unsigned old = atomicCAS(data + THREADS + i, THREADS + i, 7);
    old += atomicExch((unsigned long long *)(data + 2 * THREADS) + i, old);
    atomicAdd((float *)(data + 4 * THREADS) + i, 1.0f);
    atomicAdd((double *)(data + 6 * THREADS) + i, 1.0);
    atomicAdd((float4 *)(data + 8 * THREADS) + i, {1, 2, 3, (float)old});
}

/* More accesses than 32 bits can count, and far more than an accumulator holds. */
KERNEL many(const unsigned *from, unsigned *to, unsigned rounds)
{
    unsigned sum = 0;
#pragma unroll 4
    for (unsigned round = 0; round < rounds; round++)
        sum += load(from + (round * 32 + threadIdx.x % 32) % 1024);
    store(to + thread_index(), sum);
}

/* Each lane reads the same offset of one of three mappings. */
KERNEL distant(const unsigned *first, const unsigned *second, const unsigned *third, unsigned *to)
{
    store(to + threadIdx.x, load(threadIdx.x % 3 == 0 ? first : threadIdx.x % 3 == 1 ? second : third));
}

/* With 1024 threads, it has every register that the SM has. */
KERNEL __launch_bounds__(1024, 1) crowded(const unsigned *from, unsigned *to)
{
    constexpr unsigned LIVE = 52;
    unsigned values[LIVE], sum = 0;
#pragma unroll
    for (unsigned j = 0; j < LIVE; j++)
        values[j] = load(from + j * THREADS + thread_index());
    __syncthreads();
#pragma unroll
    for (unsigned j = 0; j < LIVE; j++) {
        sum = sum * values[LIVE - 1 - j] + values[j];
        store(to + j * THREADS + thread_index(), sum);
    }
}

template <class T> __device__ void banks(unsigned *to, unsigned stride)
{
    __shared__ T table[32 * 33];
    table[threadIdx.x * stride] = T{threadIdx.x};
    __syncthreads();
    T value = table[(threadIdx.x ^ 1) * stride];
    unsigned sum = 0;
    for (unsigned i = 0; i < sizeof value / 4; i++)
        sum += ((unsigned *)&value)[i];
    store(to + threadIdx.x, sum);
}

KERNEL banks4(unsigned *to, unsigned stride)
{
    banks<uint1>(to, stride);
}

KERNEL banks16(unsigned *to, unsigned stride)
{
    banks<uint4>(to, stride);
}

/* Rows of 16 bytes, 128 bytes apart: each matrix has its eight rows in the same banks. */
KERNEL matrices(unsigned *to)
{
    __shared__ __align__(128) unsigned tile[32 * 32];
    unsigned row = __cvta_generic_to_shared(tile + threadIdx.x * 32), a = threadIdx.x, b = 2, c = 3, d = 4;
    asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%4], {%0, %1, %2, %3};"
                 :
                 : "r"(a), "r"(b), "r"(c), "r"(d), "r"(row));
    __syncwarp();
    asm volatile("ldmatrix.sync.aligned.m8n8.x2.trans.shared.b16 {%0, %1}, [%2];" : "=r"(a), "=r"(b) : "r"(row));
    store(to + threadIdx.x, a + b);
}

/* Of 32 lanes, 16 copy 16 bytes, then 16 copy `partial` bytes and fill the rest. */
KERNEL staged(const uint4 *from, unsigned *to, unsigned partial)
{
    __shared__ uint4 stage[64];
    unsigned place = __cvta_generic_to_shared(stage + threadIdx.x);
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;"
                 :
                 : "r"(place), "l"(from + threadIdx.x), "r"(threadIdx.x < 16 ? 16 : 0));
    asm volatile("cp.async.cg.shared.global [%0 + 512], [%1 + 1024], 16, %2;"
                 :
                 : "r"(place), "l"(from + threadIdx.x), "r"(threadIdx.x < 16 ? partial : 0));
    asm volatile("cp.async.wait_all;" : : : "memory");
    store(to + threadIdx.x, stage[threadIdx.x].x + stage[32 + threadIdx.x].y);
}

/* Lanes 0 to 15 go to global memory, 16 to 23 to shared, and the rest to local. */
KERNEL generic(unsigned *data, unsigned *to)
{
    __shared__ unsigned common[32];
    unsigned own[4], lane = threadIdx.x, value;
    unsigned *address = lane < 16 ? data + lane : lane < 24 ? common + lane : own;
    asm volatile("st.volatile.u32 [%0], %1;" : : "l"(address), "r"(lane * 3) : "memory");
    asm volatile("ld.volatile.u32 %0, [%1];" : "=r"(value) : "l"(address) : "memory");
    store(to + lane, value);
}

KERNEL textured(cudaTextureObject_t texture, unsigned *to)
{
    store(to + threadIdx.x, tex1Dfetch<unsigned>(texture, threadIdx.x));
}

static void run_global()
{
    unsigned *from = words(64 * THREADS), *to = words(64 * THREADS);
    widths<<<BLOCKS, BLOCK>>>((char *)from, (char *)to);
    print_checksum(to, 8 * THREADS);
    patterns<<<BLOCKS, BLOCK>>>(from, to);
    print_checksum(to, THREADS);
    guarded<<<BLOCKS, BLOCK>>>(from, to, 1000);
    print_checksum(to, THREADS);
    divergent<<<BLOCKS, BLOCK>>>(from, to);
    print_checksum(to, THREADS);
    atomics<<<BLOCKS, BLOCK>>>(to);
    print_checksum(to, 12 * THREADS);
    crowded<<<THREADS / 1024, 1024>>>(from, to);
    print_checksum(to, 64 * THREADS);
}

static void run_many()
{
    unsigned *from = words(1024), *to = words(1 << 18);
    many<<<1024, BLOCK>>>(from, to, 20000);
    print_checksum(to, 1 << 18);
}

/* The mappings are 128 GiB and 4 TiB apart, where 32-bit sector and word numbers wrap. */
static void run_distant()
{
    constexpr size_t BYTES = 2 << 20, DISTANCES[] = {0, 1ULL << 37, 1ULL << 42};
    unsigned *to = words(32);
    CUdeviceptr base;
    CUmemLocation gpu = {CU_MEM_LOCATION_TYPE_DEVICE, 0};
    CUmemAllocationProp properties = {CU_MEM_ALLOCATION_TYPE_PINNED, CU_MEM_HANDLE_TYPE_NONE, gpu};
    CUmemAccessDesc access = {gpu, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    CHECK(cuMemAddressReserve(&base, DISTANCES[2] + BYTES, 0, 0, 0));
    for (size_t distance : DISTANCES) {
        CUmemGenericAllocationHandle memory;
        CHECK(cuMemCreate(&memory, BYTES, &properties, 0));
        CHECK(cuMemMap(base + distance, BYTES, 0, memory, 0));
        CHECK(cuMemSetAccess(base + distance, BYTES, &access, 1));
        CHECK(cuMemsetD32(base + distance, distance >> 37, 1));
    }
    for (int again = 0; again < 2; again++)
        distant<<<1, 32>>>((unsigned *)base, (unsigned *)(base + DISTANCES[1]), (unsigned *)(base + DISTANCES[2]), to);
    print_checksum(to, 32);
}

static void run_spaces()
{
    unsigned *from = words(1024), *to = words(1024);
    for (unsigned stride : {1, 2, 32, 33}) {
        banks4<<<1, 32>>>(to, stride);
        print_checksum(to, 32);
    }
    for (unsigned stride : {1, 2, 8}) {
        banks16<<<1, 32>>>(to, stride);
        print_checksum(to, 32);
    }
    matrices<<<1, 32>>>(to);
    print_checksum(to, 32);
    staged<<<1, 32>>>((uint4 *)from, to, 12);
    print_checksum(to, 32);
    generic<<<1, 32>>>(from, to);
    print_checksum(to, 32);
}

static void run_texture()
{
    unsigned *to = words(32);
    cudaResourceDesc resource = {cudaResourceTypeLinear};
    resource.res.linear = {words(1024), cudaCreateChannelDesc<unsigned>(), 4096};
    cudaTextureDesc description = {};
    cudaTextureObject_t texture;
    CHECK(cudaCreateTextureObject(&texture, &resource, &description, nullptr));
    textured<<<1, 32>>>(texture, to);
    print_checksum(to, 32);
}

int main(int, char **argv)
{
    return run_cases({{"global", run_global},
                      {"many", run_many},
                      {"distant", run_distant},
                      {"spaces", run_spaces},
                      {"texture", run_texture}},
                     argv + 1);
}
