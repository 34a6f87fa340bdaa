/* What the translator has in place of a C library. System calls return a negative errno, as the kernel does. */
#pragma once

#include <errno.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { PAGE_BYTES = 4096, PAGE_BITS = 12, PATH_BYTES = 4096, USER_ADDRESS_BITS = 47, CODE_CACHE_BYTES = 1 << 30 };

#define SYS_ARGUMENTS(number, a, b, c, d, e, f, ...) \
    (long)(number), (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f)
#define SYS(...) syscall(SYS_ARGUMENTS(__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0))

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define ALIGN_DOWN(value, to) ((uint64_t)(value) & ~((uint64_t)(to) - 1))
#define ALIGN_UP(value, to) ALIGN_DOWN((uint64_t)(value) + (to) - 1, to)

static inline bool sys_failed(long result)
{
    enum { MAX_ERRNO = 4095 };
    return result < 0 && result >= -MAX_ERRNO;
}

/* Zeroed address space that takes memory only where it is touched, far from the program's own mappings. */
void *memory_reserve(size_t size, int protection);
/* How much address space the translator has taken. */
uint64_t memory_reserved(bool only_writable);
/* Keeps that out of the program's limits. */
void limit_make_room(void);
/* Gives the pages back; they read as zero afterwards. */
void memory_clear(void *start, size_t size);
/* Bracket a fork, so that the child inherits a consistent heap. */
void memory_lock(void);
void memory_unlock(void);

/* Copies to or from memory that may not be there. Returns how many bytes it copied. */
size_t guest_copy(void *to, const void *from, size_t size);

static inline bool guest_read(void *to, uint64_t from, size_t size)
{
    return guest_copy(to, (const void *)from, size) == size;
}

static inline bool guest_write(uint64_t to, const void *from, size_t size)
{
    return guest_copy((void *)to, from, size) == size;
}

/* False if the string is unreadable or does not fit. */
bool guest_read_string(char *to, uint64_t from, size_t capacity);

/* A string being built in the caller's buffer. What does not fit is cut off. */
struct text {
    char *data;
    size_t length, capacity;
};

#define TEXT_IN(buffer) ((struct text){.data = (buffer), .capacity = sizeof(buffer)})
void text_add(struct text *text, const char *string);
void text_add_number(struct text *text, uint64_t number, unsigned base);
/* Reads lower-case digits and moves past them. */
uint64_t text_parse_number(const char **cursor, unsigned base);
/* What follows `prefix` in `string`, or NULL if it does not start so. */
const char *text_after(const char *string, const char *prefix);

/* Ends the program because the translator cannot go on. The reason, with `detail` if given, goes into the records. */
[[noreturn]] void engine_fail(const char *reason, const char *detail);
