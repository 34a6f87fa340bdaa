/* Usage: ranges COUNT. Enters that many NVTX ranges, of 100 names, and touches a little memory in each. */
#include <nvtx3/nvToolsExt.h>
#include <stdio.h>
#include <stdlib.h>

enum { NAMES = 100, WORDS = 1 << 16, STRIDE = 17 };

int main(int argc, char **argv)
{
    static char names[NAMES][sizeof "layer 2147483647"];
    static volatile long words[WORDS];
    for (int i = 0; i < NAMES; i++)
        (void)snprintf(names[i], sizeof names[i], "layer %d", i);
    long count = argc > 1 ? strtol(argv[1], NULL, 10) : 0;
    for (long i = 0; i < count; i++) {
        nvtxRangePushA(names[i % NAMES]);
        words[i * STRIDE % WORDS] += i;
        nvtxRangePop();
    }
    return 0;
}
