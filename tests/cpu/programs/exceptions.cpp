// Unwinding reads return addresses from the stack, so they must be the program's own.
#include <cstdio>
#include <new>
#include <stdexcept>
#include <vector>

struct Noisy {
    ~Noisy()
    {
        std::puts("unwound");
    }
};

static int descend(int depth)
{
    Noisy noisy;
    return depth ? descend(depth - 1) + 1 : std::vector<int>().at(1);
}

int main(int count, char **)
{
    try {
        descend(3);
    } catch (const std::out_of_range &) {
        std::puts("caught");
    }
    try {
        std::printf("%p\n", operator new(static_cast<size_t>(count) << 60));
    } catch (const std::bad_alloc &) {
        std::puts("no memory");
    }
    volatile long *numbers = new long[50]; // numbers
    for (int i = 0; i < 50; i++)
        numbers[i] = i;
    delete[] numbers;
}
