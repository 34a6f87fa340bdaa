/* Usage: fuzz FIRST COUNT. Runs the inputs that those seeds give, and names each beforehand. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "fuzz.h"

enum { INPUT_WORDS = 64, SECONDS_FOR_AN_INPUT = 120 };

int main(int argc, char **argv)
{
    if (argc != 3)
        return EXIT_FAILURE;
    uint32_t first = g_ascii_strtoull(argv[1], NULL, 10), count = g_ascii_strtoull(argv[2], NULL, 10);
    for (uint32_t seed = first; seed - first < count; seed++) {
        g_autoptr(GRand) chance = g_rand_new_with_seed(seed);
        uint32_t input[INPUT_WORDS];
        for (size_t i = 0; i < INPUT_WORDS; i++)
            input[i] = g_rand_int(chance);
        fprintf(stderr, "seed %u\n", seed);
        alarm(SECONDS_FOR_AN_INPUT);
        LLVMFuzzerTestOneInput((const uint8_t *)input, sizeof input);
    }
    return EXIT_SUCCESS;
}
