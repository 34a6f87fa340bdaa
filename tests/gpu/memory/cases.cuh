/* Each program here is a list of cases, and runs those named on its command line. A case prints a checksum of what its
 * kernels computed, which must be the same under probes. Accesses are written in PTX, so the compiler keeps them as
 * they are. */
#pragma once

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

#define KERNEL extern "C" __global__ void
#define CHECK(call) check((int)(call), #call)

inline void check(int result, const char *call)
{
    if (result) {
        fprintf(stderr, "%s failed with %d\n", call, result);
        exit(1);
    }
}

__device__ inline unsigned thread_index()
{
    return blockIdx.x * blockDim.x + threadIdx.x;
}

__device__ inline unsigned load(const unsigned *address)
{
    unsigned value;
    asm volatile("ld.global.u32 %0, [%1];" : "=r"(value) : "l"(address) : "memory");
    return value;
}

__device__ inline void store(unsigned *address, unsigned value)
{
    asm volatile("st.global.u32 [%0], %1;" : : "l"(address), "r"(value) : "memory");
}

/* Device memory whose word i holds i. */
inline unsigned *words(size_t count)
{
    std::vector<unsigned> host(count);
    for (size_t i = 0; i < count; i++)
        host[i] = i;
    unsigned *device;
    CHECK(cudaMalloc(&device, count * sizeof *device));
    CHECK(cudaMemcpy(device, host.data(), count * sizeof *device, cudaMemcpyHostToDevice));
    CHECK(cudaDeviceSynchronize());
    return device;
}

inline uint64_t checksum(const unsigned *device, size_t count)
{
    std::vector<unsigned> host(count);
    CHECK(cudaGetLastError());
    CHECK(cudaDeviceSynchronize());
    CHECK(cudaMemcpy(host.data(), device, count * sizeof *device, cudaMemcpyDefault));
    uint64_t sum = 0;
    for (unsigned word : host)
        sum = sum * 1000003 + word;
    return sum;
}

inline void print_checksum(const unsigned *device, size_t count)
{
    printf("%llx\n", (unsigned long long)checksum(device, count));
}

struct test_case {
    const char *name;
    void (*run)();
};

template <size_t N> int run_cases(const test_case (&cases)[N], char **names)
{
    for (; *names; names++) {
        size_t i = 0;
        while (i < N && strcmp(cases[i].name, *names) != 0)
            i++;
        check(i == N, *names);
        cases[i].run();
    }
    return 0;
}
