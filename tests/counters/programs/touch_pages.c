/* For each argument N, takes exactly N page faults on a thread of its own, in an NVTX range named N, then rests. */
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#ifdef HAVE_NVTX
#include <nvtx3/nvToolsExt.h>
#else
#define nvtxRangePushA(name)
#define nvtxRangePop()
#endif

enum { PAGE_BYTES = 4096, REST_US = 30000 };

static void *touch(void *count)
{
    size_t bytes = strtoul(count, NULL, 10) * PAGE_BYTES;
    char *pages = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(pages, bytes, MADV_NOHUGEPAGE);
    for (size_t at = 0; at < bytes; at += PAGE_BYTES)
        pages[at] = 1;
    return NULL;
}

int main(int argc, char **argv)
{
    nvtxRangePushA("all");
    for (int i = 1; i < argc; i++) {
        pthread_t thread;
        nvtxRangePushA(argv[i]);
        pthread_create(&thread, NULL, touch, argv[i]);
        pthread_join(thread, NULL);
        nvtxRangePop();
        usleep(REST_US);
    }
    nvtxRangePop();
    return 0;
}
