/* Follows one random cycle through 256 MiB, a cache line at a time. */
#include <stdint.h>
#include <stdio.h>

enum { LINES = 4 << 20 };

static struct {
    alignas(64) uint32_t next;
} lines[LINES];

int main(void)
{
    uint64_t random = 1;
    for (uint32_t i = 0; i < LINES; i++)
        lines[i].next = i;
    for (uint32_t i = LINES - 1; i > 0; i--) { /* Sattolo's shuffle */
        random = random * 6364136223846793005U + 1442695040888963407U;
        uint32_t j = (uint32_t)((random >> 32) * i >> 32), next = lines[i].next;
        lines[i].next = lines[j].next;
        lines[j].next = next;
    }
    uint32_t at = 0;
    for (uint32_t step = 1; step < LINES; step++)
        at = lines[at].next;
    printf("%u\n", at);
    return 0;
}
