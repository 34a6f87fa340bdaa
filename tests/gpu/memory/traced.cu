/* Kernels whose every address is known: see tests/support/traces.py. Each case prints the address of its memory on
 * stderr. */
#include <unistd.h>

#include <csignal>

#include "cases.cuh"

constexpr unsigned WORDS = 1 << 12, FLOOD_WORDS = 1 << 22, FLOOD_ROUNDS = 24;

KERNEL shapes(unsigned *memory)
{
    __shared__ unsigned staged[64];
    unsigned block = blockIdx.x + gridDim.x * (blockIdx.y + gridDim.y * blockIdx.z), lane = threadIdx.x % 32;
    unsigned i = block * blockDim.x + threadIdx.x;
    unsigned sum = load(memory + i);
    sum += load(memory + WORDS - 1 - 3 * i);
    sum += load(memory + block);
    sum += load(memory + i * i % WORDS);
    if (lane % 2)
        sum += load(memory + 2 * i);
    if (lane >= 5 && lane < 12)
        sum += load(memory + 5 * i);
    asm volatile("st.shared.u32 [%0], %1;"
                 :
                 : "r"((unsigned)__cvta_generic_to_shared(staged + (threadIdx.x ^ 1))), "r"(sum));
    atomicAdd(memory + WORDS + i, sum);
}

/* The warp's lanes leave one by one. */
KERNEL dwindling(unsigned *memory)
{
    unsigned sum = 0;
#pragma unroll 1
    for (unsigned round = 0; round <= threadIdx.x; round++)
        sum += load(memory + round + threadIdx.x * threadIdx.x);
    __syncwarp();
    store(memory + WORDS + threadIdx.x, sum);
}

/* Every fifth warp is scattered within its 128 bytes, so records of both sizes meet the ring's end. */
KERNEL flood(const unsigned *from, unsigned *to)
{
    unsigned i = thread_index(), value = load(from + (i / 32 % 5 ? i : i ^ 5));
    if (value == UINT32_MAX || i == 77)
        store(to, value);
}

static unsigned *announce(unsigned *memory)
{
    fprintf(stderr, "memory at %p\n", (void *)memory);
    return memory;
}

static void run_shapes()
{
    unsigned *memory = announce(words(2 * WORDS));
    shapes<<<dim3(2, 3, 2), 64>>>(memory);
    dwindling<<<1, 32>>>(memory);
    print_checksum(memory, 2 * WORDS);
}

static void launch_floods(unsigned *memory)
{
    for (unsigned round = 0; round < FLOOD_ROUNDS; round++)
        flood<<<FLOOD_WORDS / 256, 256>>>(memory, memory + FLOOD_WORDS);
}

static void run_flood()
{
    unsigned *memory = announce(words(FLOOD_WORDS + 1));
    launch_floods(memory);
    print_checksum(memory + FLOOD_WORDS, 1);
}

/* The whole process stands still for that long, with far more queued than the ring holds. */
template <unsigned SECONDS> static void run_stopped()
{
    unsigned *memory = announce(words(FLOOD_WORDS + 1));
    pid_t self = getpid();
    int ready[2];
    char byte = 0;
    CHECK(pipe(ready));
    if (fork() == 0) {
        close(ready[1]);
        if (read(ready[0], &byte, 1) == 1)
            sleep(SECONDS);
        _exit(kill(self, SIGCONT));
    }
    for (unsigned i = 0; i < 4; i++)
        launch_floods(memory);
    CHECK(write(ready[1], &byte, 1) != 1);
    raise(SIGSTOP);
    print_checksum(memory + FLOOD_WORDS, 1);
}

int main(int, char **argv)
{
    return run_cases(
        {{"shapes", run_shapes}, {"flood", run_flood}, {"paused", run_stopped<1>}, {"gone", run_stopped<17>}},
        argv + 1);
}
