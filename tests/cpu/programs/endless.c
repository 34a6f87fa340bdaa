/* Runs new code COUNT times, as a long-lived JIT compiler might: `endless rewritten|mapped COUNT` */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { PAGE = 4096, LOADS = 30, RET = 0xc3 };

typedef int function(void);

static void rewritten(long count)
{
    static const uint8_t load[] = {0x8b, 0x0c, 0x24}; /* mov ecx, [rsp] */
    uint8_t *code = mmap(NULL, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    uint8_t *end = code;
    for (int i = 0; i < LOADS; i++)
        end = mempcpy(end, load, sizeof load);
    end[0] = 0xb8; /* mov eax, i */
    end[5] = RET;
    for (int32_t i = 0; i < count; i++) {
        memcpy(end + 1, &i, sizeof i);
        if (((function *)code)() != i)
            abort();
    }
}

static void mapped(long count)
{
    int file = memfd_create("code", 0);
    uint8_t *place = mmap(NULL, count * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (write(file, &(uint8_t){RET}, 1) != 1)
        abort();
    for (; count--; place += PAGE) {
        ((function *)mmap(place, PAGE, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_FIXED, file, 0))();
        munmap(place, PAGE);
    }
}

int main(int count, char **arguments)
{
    if (count != 3)
        return 2;
    (strcmp(arguments[1], "mapped") == 0 ? mapped : rewritten)(strtol(arguments[2], NULL, 0));
    puts("finished");
    return 0;
}
