/* Heap objects and threads whose traffic is known. The tests find lines by the comments at their ends. */
#include <pthread.h>
#include <stdlib.h>

enum { LINE = 64, SHARED_LINES = 4096, OWN_LINES = 1024, NODES = 100, NODE_BYTES = 24, THREADS = 2 };

static volatile char *shared;

static void *work(void *argument)
{
    volatile char *own = aligned_alloc(LINE, (size_t)OWN_LINES * LINE); /* own */
    for (int i = 0; i < OWN_LINES; i++)
        own[i * LINE] = 1; /* fill own */
    for (int i = 0; i < SHARED_LINES; i++)
        (void)shared[i * LINE]; /* scan shared */
    return (void *)own;
}

int main(void)
{
    void *block;
    if (posix_memalign(&block, LINE, (size_t)SHARED_LINES * LINE) != 0) /* shared */
        return 1;
    shared = block;
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, work, NULL);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], &block);

    /* These two sites take turns at one address. */
    for (int i = 0; i < NODES; i++) {
        volatile long *first = malloc(NODE_BYTES); /* first */
        first[2] = 1;
        free((void *)first);
        volatile int *second = malloc(NODE_BYTES); /* second */
        second[0] = 1;
        second[1] = second[0];
        free((void *)second);
    }
    return 0;
}
