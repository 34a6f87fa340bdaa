/*
 * A database join in small, for docs/tutorial-cache.md. `probe` reads a 6 MiB table at random, so a cache that holds
 * the table helps it. `spill` then writes 32 MiB once, which no cache helps, and which a slow-writing memory hinders.
 */
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

enum { MIB = 1 << 20, ROWS = 6 * MIB / sizeof(uint64_t), PROBES = 2000000, RESULTS = 32 * MIB / sizeof(uint64_t) };

/* The next of a sequence of evenly spread row numbers: Knuth's MMIX generator, whose high bits are the good ones. */
static size_t random_row(uint64_t *state)
{
    *state = *state * 6364136223846793005u + 1442695040888963407u;
    return (*state >> 32) * ROWS >> 32;
}

__attribute__((noinline)) static void build(uint64_t *table)
{
    for (size_t row = 0; row < ROWS; row++)
        table[row] = row % 100;
}

__attribute__((noinline)) static uint64_t probe(const uint64_t *table)
{
    uint64_t state = 1, sum = 0;
    for (size_t i = 0; i < PROBES; i++)
        sum += table[random_row(&state)];
    return sum;
}

__attribute__((noinline)) static void spill(uint64_t *results, uint64_t sum)
{
    for (size_t i = 0; i < RESULTS; i++)
        results[i] = sum + i;
}

int main(void)
{
    uint64_t *table = malloc(ROWS * sizeof *table);
    uint64_t *results = malloc(RESULTS * sizeof *results);
    bool allocated = table && results;
    if (allocated) {
        build(table);
        spill(results, probe(table));
        printf("%" PRIu64 "\n", results[RESULTS - 1]);
    }
    free(results);
    free(table);
    return allocated ? EXIT_SUCCESS : EXIT_FAILURE;
}
