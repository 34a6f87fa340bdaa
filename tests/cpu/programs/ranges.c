/* Known writes inside and outside NVTX ranges, one of them by a thread that has no range of its own. */
#include <nvtx3/nvToolsExt.h>
#include <pthread.h>
#include <stddef.h>

enum { LINE = 64, LINES = 10000 };

static alignas(LINE) volatile char memory[4][LINES * LINE];

__attribute__((noinline)) static void *fill(void *part)
{
    for (int i = 0; i < LINES; i++)
        memory[(size_t)part][i * LINE] = 1;
    return NULL;
}

int main(void)
{
    pthread_t thread;
    fill((void *)0);
    nvtxRangePushA("outer");
    fill((void *)1);
    for (int i = 0; i < 2; i++) {
        nvtxRangePushA("inner");
        fill((void *)2);
        nvtxRangePop();
    }
    pthread_create(&thread, NULL, fill, (void *)3);
    pthread_join(thread, NULL);
    nvtxRangePop();
    nvtxRangePushA("empty");
    nvtxRangePop();
    fill((void *)0);
    return 0;
}
