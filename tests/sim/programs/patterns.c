/* Scalar access patterns whose misses can be worked out. The argument names one. */
#include <pthread.h>
#include <stdint.h>
#include <string.h>

enum { LINE = 64, LINES = 16384, PASSES = 8, SIDE = 128, STEPS = 400000, THREADS = 4, ROUNDS = 50 };

static volatile alignas(4096) uint64_t data[LINES][LINE / sizeof(uint64_t)];
static pthread_barrier_t barrier;

#define PATTERN static __attribute__((noinline)) void

PATTERN scan(void)
{
    for (int pass = 0; pass < PASSES; pass++)
        for (int line = 0; line < LINES; line++)
            (void)data[line][0]; /* the scan's load */
}

PATTERN fill(void)
{
    for (int pass = 0; pass < PASSES; pass++)
        for (int line = 0; line < LINES; line++)
            data[line][0] = 1;
}

PATTERN scatter(void)
{
    for (uint64_t step = 0, random = 1; step < STEPS; step++) {
        random = random * 6364136223846793005U + 1;
        data[(random >> 40) % (step % 2 ? LINES : LINES / 16)][step % 8] = data[(random >> 20) % LINES][0];
    }
}

PATTERN multiply(void)
{
    volatile uint64_t *a = data[0], *b = data[LINES / 4], *c = data[LINES / 2];
    for (int i = 0; i < SIDE * SIDE; i++) {
        uint64_t sum = 0;
        for (int k = 0; k < SIDE; k++)
            sum += a[i / SIDE * SIDE + k] * b[k * SIDE + i % SIDE];
        c[i] = sum;
    }
}

static void *count(void *counter)
{
    for (int round = 0; round < ROUNDS; round++) {
        for (int step = 0; step < STEPS / ROUNDS; step++)
            ++*(volatile uint64_t *)counter;
        pthread_barrier_wait(&barrier);
    }
    return NULL;
}

static void *spin(void *unused)
{
    for (;;)
        data[0][0]++;
    return NULL;
}

static void run_threads(int words_apart)
{
    pthread_t threads[THREADS];
    pthread_barrier_init(&barrier, NULL, THREADS);
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, count, (uint64_t *)data + i * words_apart);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } patterns[] = {{"scan", scan}, {"fill", fill}, {"scatter", scatter}, {"multiply", multiply}};
    for (size_t i = 0; i < sizeof patterns / sizeof *patterns; i++)
        if (strcmp(argv[1], patterns[i].name) == 0)
            patterns[i].run();
    if (strcmp(argv[1], "together") == 0 || strcmp(argv[1], "apart") == 0)
        run_threads(*argv[1] == 't' ? 1 : LINE);
    if (strcmp(argv[1], "abandon") == 0) {
        pthread_t thread;
        for (int i = 0; i < THREADS; i++)
            pthread_create(&thread, NULL, spin, NULL);
        scan();
    }
    return 0;
}
