/* Two threads each make histograms of the same 8 MiB array. */
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>

enum { THREADS = 2, VALUES = 2 << 20, BINS = 4096, PASSES = 96 };

static uint32_t values[VALUES];
static uint64_t histograms[THREADS][BINS];

static void *count(void *argument)
{
    uint64_t *histogram = argument;
    for (uint32_t pass = 0; pass < PASSES; pass++)
        for (uint32_t i = 0; i < VALUES; i++)
            histogram[(values[i] + pass) % BINS]++;
    return NULL;
}

int main(void)
{
    pthread_t threads[THREADS];
    for (uint32_t i = 0; i < VALUES; i++)
        values[i] = i * 2654435761U >> 12;
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, count, histograms[i]);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    printf("%llu\n", (unsigned long long)histograms[0][0] + histograms[1][1]);
    return 0;
}
