/* The program that `memlens doctor --verify` records. Its kernels make every kind of access that both engines can see,
 * in regular and in scrambled patterns, and no count depends on timing. It prints a checksum of each one's results. */
#include <cstdint>
#include <cstdio>
#include <vector>

#define KERNEL extern "C" __global__ void

constexpr unsigned BLOCK = 128, BLOCKS = 64, THREADS = BLOCK * BLOCKS, WORDS = 64 * THREADS;

enum pattern { CONTIGUOUS, SHIFTED, STRIDED, UNIFORM, SCRAMBLED, PATTERNS };

static __device__ unsigned thread_index()
{
    return blockIdx.x * blockDim.x + threadIdx.x;
}

static __device__ unsigned scramble(unsigned value)
{
    value *= 2654435761U;
    return (value ^ value >> 15) * 2246822519U >> 7;
}

/* An index below `count`, a power of two. */
static __device__ unsigned pick(pattern how, unsigned count)
{
    unsigned i = thread_index();
    unsigned index = how == CONTIGUOUS ? i
                     : how == SHIFTED  ? i + 3
                     : how == STRIDED  ? i * 6
                     : how == UNIFORM  ? blockIdx.x
                                       : scramble(i);
    return index & (count - 1);
}

template <class T> static __device__ unsigned sum_of(T value)
{
    unsigned words[(sizeof value + 3) / 4] = {}, sum = 0;
    memcpy(words, &value, sizeof value);
    for (unsigned word : words)
        sum += word;
    return sum;
}

template <class T> static __device__ unsigned read_global(const unsigned *from, pattern how)
{
    return sum_of(((const T *)from)[pick(how, 4 * WORDS / sizeof(T))]);
}

KERNEL global_reads(const unsigned *from, unsigned *to, pattern how)
{
    to[thread_index()] = read_global<uint8_t>(from, how) + read_global<uint16_t>(from, how) +
                         read_global<unsigned>(from, how) + read_global<uint2>(from, how) +
                         read_global<uint4>(from, how);
}

/* Threads that meet at an address write the same value. */
KERNEL global_writes(const unsigned *from, unsigned *to, pattern how)
{
    unsigned index = pick(how, THREADS), value = from[index];
    ((uint8_t *)to)[index] = value;
    ((uint16_t *)(to + THREADS))[index] = value;
    ((uint2 *)(to + 2 * THREADS))[index] = {value, index};
    ((uint4 *)(to + 4 * THREADS))[index] = {value, index, value, 1};
}

KERNEL atomics(const unsigned *from, unsigned *to, pattern how)
{
    unsigned index = pick(how, THREADS), own = thread_index();
    atomicXor(to + index, from[own]);
    atomicMax((unsigned long long *)(to + 2 * THREADS) + index, own);
    to[4 * THREADS + own] = atomicCAS(to + 5 * THREADS + own, 0, own);
}

KERNEL divergent_loops(const unsigned *from, unsigned *to, pattern how)
{
    unsigned sum = 0, rounds = pick(how, 16);
#pragma unroll 1
    for (unsigned round = 0; round < rounds; round++)
        sum += from[round * THREADS + thread_index()];
    __syncwarp();
    if (sum % 3)
        to[thread_index()] = sum;
}

template <class T> static __device__ unsigned read_shared(const unsigned *table, unsigned words, pattern how)
{
    return sum_of(((const T *)table)[pick(how, 4 * words / sizeof(T))]);
}

KERNEL shared_banks(const unsigned *from, unsigned *to, pattern how)
{
    constexpr unsigned TABLE_WORDS = 8 * BLOCK;
    __shared__ __align__(128) unsigned table[TABLE_WORDS];
    for (unsigned i = threadIdx.x; i < TABLE_WORDS; i += BLOCK)
        table[i] = from[i];
    __syncthreads();
    atomicXor(table + pick(how, TABLE_WORDS), threadIdx.x);
    __syncthreads();
    unsigned row = __cvta_generic_to_shared((uint4 *)table + pick(how, TABLE_WORDS / 4)), first, second;
    asm volatile("ldmatrix.sync.aligned.m8n8.x2.shared.b16 {%0, %1}, [%2];" : "=r"(first), "=r"(second) : "r"(row));
    to[thread_index()] = first + second + read_shared<uint8_t>(table, TABLE_WORDS, how) +
                         read_shared<unsigned>(table, TABLE_WORDS, how) + read_shared<uint2>(table, TABLE_WORDS, how) +
                         read_shared<uint4>(table, TABLE_WORDS, how);
}

KERNEL local_arrays(const unsigned *from, unsigned *to, pattern how)
{
    constexpr unsigned OWN_WORDS = 128; /* too many for the compiler to keep in registers */
    unsigned own[OWN_WORDS];
#pragma unroll 1
    for (unsigned i = 0; i < OWN_WORDS; i++)
        own[i] = from[i] + threadIdx.x;
    own[pick(how, OWN_WORDS)]++;
    to[thread_index()] = own[from[pick(how, THREADS)] % OWN_WORDS];
}

static __device__ __noinline__ unsigned through_pointer(volatile unsigned *address, unsigned value)
{
    *address = value;
    return *address;
}

KERNEL generic_addresses(const unsigned *from, unsigned *to, pattern how)
{
    __shared__ unsigned common[2 * BLOCK];
    unsigned own[4], space = pick(how, THREADS) % 3, index = thread_index();
    unsigned *address = space == 0 ? to + THREADS + index : space == 1 ? common + 2 * threadIdx.x : own + index % 4;
    unsigned value = through_pointer(address, from[index]);
    __syncwarp();
    to[index] = value;
}

KERNEL asynchronous_copies(const unsigned *from, unsigned *to, pattern how)
{
    __shared__ uint4 stage[BLOCK];
    const uint4 *source = (const uint4 *)from + pick(how, WORDS / 4);
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16; cp.async.wait_all;"
                 :
                 : "r"((unsigned)__cvta_generic_to_shared(stage + threadIdx.x)), "l"(source)
                 : "memory");
#else
    stage[threadIdx.x] = *source;
#endif
    __syncthreads();
    to[thread_index()] = sum_of(stage[threadIdx.x ^ 1]);
}

/* Probes must keep every one of these values alive. */
KERNEL many_registers(const unsigned *from, unsigned *to, pattern how)
{
    constexpr unsigned LIVE = 48;
    unsigned values[LIVE], sum = 0;
#pragma unroll
    for (unsigned i = 0; i < LIVE; i++)
        values[i] = ((const volatile unsigned *)from)[i * THREADS + pick(how, THREADS)];
#pragma unroll
    for (unsigned i = 0; i < LIVE; i++)
        ((volatile unsigned *)to)[i * THREADS + thread_index()] = sum = sum * values[LIVE - 1 - i] + values[i];
}

int main()
{
    std::vector<unsigned> host(WORDS);
    for (unsigned i = 0; i < WORDS; i++)
        host[i] = i * 2654435761U >> 5;
    unsigned *from = nullptr, *to = nullptr;
    cudaMalloc(&from, 4 * WORDS);
    cudaMalloc(&to, 4 * WORDS);
    cudaMemcpy(from, host.data(), 4 * WORDS, cudaMemcpyHostToDevice);
    for (auto kernel : {global_reads, global_writes, atomics, divergent_loops, shared_banks, local_arrays,
                        generic_addresses, asynchronous_copies, many_registers}) {
        for (int how = 0; how < PATTERNS; how++) {
            cudaMemset(to, 0, 4 * WORDS);
            kernel<<<BLOCKS, BLOCK>>>(from, to, (pattern)how);
            cudaMemcpy(host.data(), to, 4 * WORDS, cudaMemcpyDeviceToHost);
            if (cudaError_t failure = cudaGetLastError()) {
                fprintf(stderr, "%s\n", cudaGetErrorString(failure));
                return 1;
            }
            uint64_t sum = 0;
            for (unsigned word : host)
                sum = sum * 1000003 + word;
            printf("%llx\n", (unsigned long long)sum);
        }
    }
}
