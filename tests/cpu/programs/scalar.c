/* Plain scalar code with no C library, so that Valgrind and the processor run the very same instructions. */
#include <stdint.h>

enum { COUNT = 20000 };

static uint32_t keys[COUNT];
static uint16_t positions[COUNT];

__attribute__((noinline)) static int is_less(uint32_t a, uint32_t b)
{
    return a < b;
}

static int (*volatile compare)(uint32_t, uint32_t) = is_less;

__attribute__((noinline)) static void sort(long low, long high)
{
    if (low >= high)
        return;
    long split = low;
    for (long i = low; i <= high; i++) {
        if (i == high || compare(keys[positions[i]], keys[positions[high]])) {
            uint16_t moved = positions[i];
            positions[i] = positions[split];
            positions[split++] = moved;
        }
    }
    sort(low, split - 2);
    sort(split, high);
}

__attribute__((force_align_arg_pointer)) void _start(void)
{
    for (uint32_t i = 0; i < COUNT; i++) {
        keys[i] = i * 2654435761U;
        positions[i] = (uint16_t)i;
    }
    sort(0, COUNT - 1);
    __asm__ volatile("syscall" : : "a"(231), "D"(positions[0]));
}
