/* Code that comes and goes: generated, rewritten, mapped twice, loaded and unloaded. `code LIBRARY LIBRARY` */
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { PAGE = 4096, ALL = PROT_READ | PROT_WRITE | PROT_EXEC, ROUNDS = 200 };

typedef int function(void);

static void write_function(uint8_t *at, int32_t result)
{
    at[0] = 0xb8; /* mov eax, result; ret */
    memcpy(at + 1, &result, sizeof result);
    at[5] = 0xc3;
}

static int call(void *code)
{
    return ((function *)code)();
}

static uint8_t *map(void *at, size_t size, int protection)
{
    return mmap(at, size, protection, MAP_PRIVATE | MAP_ANONYMOUS | (at ? MAP_FIXED : 0), -1, 0);
}

static void rewritten(void)
{
    /* mov byte [rip + 1], 9; mov eax, 1; ret: the store changes the very next instruction. */
    static const uint8_t changes_itself[] = {0xc6, 0x05, 1, 0, 0, 0, 9, 0xb8, 1, 0, 0, 0, 0xc3};
    uint8_t *code = map(NULL, PAGE, ALL);
    int sum = 0;
    for (int i = 0; i < ROUNDS; i++) {
        write_function(code, i / 2);
        sum += call(code);
    }
    memcpy(code, changes_itself, sizeof changes_itself);
    printf("rewritten %d %d\n", sum, call(code));
}

static void flipped_and_replaced(void)
{
    uint8_t *code = map(NULL, 2 * PAGE, PROT_NONE), *across = code + PAGE - 2;
    int sum = 0;
    for (int i = 0; i < ROUNDS; i++) {
        if (i % 3 == 0)
            map(code, 2 * PAGE, PROT_READ | PROT_WRITE);
        mprotect(code, 2 * PAGE, PROT_READ | PROT_WRITE);
        write_function(across, i / 2 << 16);
        mprotect(code, PAGE, PROT_READ | PROT_EXEC);
        mprotect(code + PAGE, PAGE, i % 5 ? PROT_READ | PROT_EXEC : ALL);
        sum += call(across) >> 16;
    }
    printf("flipped %d\n", sum);
}

static void mapped_twice(void)
{
    int fd = memfd_create("code", 0), sum = ftruncate(fd, PAGE);
    uint8_t *writable = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    uint8_t *executable = mmap(NULL, PAGE, PROT_READ | PROT_EXEC, MAP_SHARED, fd, 0);
    for (int i = 0; i < ROUNDS; i++) {
        write_function(writable, i);
        sum += call(executable);
    }
    printf("mapped twice %d\n", sum);
}

int main(int count, char **arguments)
{
    rewritten();
    flipped_and_replaced();
    mapped_twice();
    for (int i = 0; count == 3 && i < 4; i++) {
        void *library = dlopen(arguments[1 + i % 2], RTLD_NOW);
        printf("library %d\n", call(dlsym(library, "answer")));
        dlclose(library);
    }
    return 0;
}
