/* Calls through pointers. Built with -rdc=true, each function is compiled on its own. */
#include <new>

#include "cases.cuh"

using reader = unsigned (*)(const unsigned *);

template <unsigned STRIDE> __device__ __noinline__ unsigned strided(const unsigned *data)
{
    return load(data + threadIdx.x * STRIDE) + STRIDE;
}

__device__ reader readers[2] = {strided<1>, strided<2>};
__constant__ reader constant_reader = strided<4>;

struct shape {
    __device__ virtual unsigned measure(const unsigned *data) const
    {
        return load(data + threadIdx.x);
    }
};

struct nested : shape {
    __device__ unsigned measure(const unsigned *data) const override
    {
        return constant_reader(data) + 1;
    }
};

/* Odd and even lanes call different functions. */
KERNEL from_table(unsigned *results, const unsigned *data)
{
    store(results + threadIdx.x, readers[threadIdx.x % 2](data));
}

KERNEL construct(shape *shapes)
{
    new (shapes) shape;
    new (shapes + 1) nested;
}

KERNEL measure(unsigned *results, const shape *chosen, const unsigned *data)
{
    store(results + threadIdx.x, chosen->measure(data));
}

KERNEL compare(unsigned *results)
{
    store(results, (readers[0] == strided<1>)+2 * (readers[0] == strided<2>));
}

KERNEL replace()
{
    readers[1] = strided<8>;
}

static void run_table()
{
    unsigned *data = words(1024);
    from_table<<<1, 32>>>(data + 512, data);
    compare<<<1, 1>>>(data + 600);
    print_checksum(data, 1024);
}

/* The host swaps the table's entries before any kernel has run. */
static void run_swapped()
{
    reader table[2];
    CHECK(cudaMemcpyFromSymbol(table, readers, sizeof table));
    std::swap(table[0], table[1]);
    CHECK(cudaMemcpyToSymbol(readers, table, sizeof table));
    run_table();
}

static void run_virtual()
{
    unsigned *data = words(1024);
    shape *shapes = (shape *)words(8);
    construct<<<1, 1>>>(shapes);
    measure<<<1, 32>>>(data + 512, shapes, data);
    measure<<<1, 32>>>(data + 544, shapes + 1, data);
    print_checksum(data, 1024);
}

static void run_replaced()
{
    replace<<<1, 1>>>();
    run_table();
}

int main(int, char **argv)
{
    return run_cases(
        {{"table", run_table}, {"swapped", run_swapped}, {"virtual", run_virtual}, {"replaced", run_replaced}},
        argv + 1);
}
