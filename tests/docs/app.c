/* The reader's own program, which the manual calls ./app. */
#include <stdlib.h>

#ifdef HAVE_NVTX
#include <nvtx3/nvToolsExt.h>
#else
#define nvtxRangePushA(name)
#define nvtxRangePop()
#endif

enum { VALUES = 100000 };

int main(void)
{
    volatile int *values = calloc(VALUES, sizeof *values);
    nvtxRangePushA("solve");
    for (int i = 1; values && i < VALUES; i++)
        values[i] = values[i - 1] + 1;
    nvtxRangePop();
    free((void *)values);
    return EXIT_SUCCESS;
}
