/* Strings, and the few C library functions that the compiler, Zydis and zstd call. */
#include "cpu/translate/sys.h"

/* Below this size a loop beats the start-up of a string instruction. */
enum { SHORT_COPY_BYTES = 128 };

typedef uint64_t loose_word __attribute__((may_alias, aligned(1)));

void *memcpy(void *restrict dest, const void *restrict src, size_t n)
{
    return memmove(dest, src, n);
}

void *memmove(void *dest, const void *src, size_t n)
{
    unsigned char *out = dest;
    const unsigned char *in = src;
    if ((uintptr_t)out - (uintptr_t)in < n) {
        while (n--)
            out[n] = in[n];
    } else if (n >= SHORT_COPY_BYTES) {
        __asm__ volatile("rep movsb" : "+D"(out), "+S"(in), "+c"(n) : : "memory");
    } else {
        size_t i = 0;
        for (; i + sizeof(loose_word) <= n; i += sizeof(loose_word))
            *(loose_word *)(out + i) = *(const loose_word *)(in + i);
        for (; i < n; i++)
            out[i] = in[i];
    }
    return dest;
}

void *memset(void *s, int c, size_t n)
{
    unsigned char *out = s;
    typedef unsigned char loose_vector __attribute__((vector_size(16), may_alias, aligned(1)));
    if (n >= PAGE_BYTES) {
        __asm__ volatile("rep stosb" : "+D"(out), "+c"(n) : "a"(c) : "memory");
    } else if (n >= sizeof(loose_vector)) {
        loose_vector fill = (loose_vector){0} + (unsigned char)c;
        for (size_t i = 0; i + sizeof fill < n; i += sizeof fill)
            *(loose_vector *)(out + i) = fill;
        *(loose_vector *)(out + n - sizeof fill) = fill;
    } else {
        while (n--)
            out[n] = (unsigned char)c;
    }
    return s;
}

int memcmp(const void *s1, const void *s2, size_t n)
{
    const unsigned char *left = s1, *right = s2;
    for (size_t i = 0; i < n; i++)
        if (left[i] != right[i])
            return left[i] - right[i];
    return 0;
}

size_t strlen(const char *s)
{
    size_t length = 0;
    while (s[length])
        length++;
    return length;
}

int strcmp(const char *s1, const char *s2)
{
    while (*s1 && *s1 == *s2)
        s1++, s2++;
    return (unsigned char)*s1 - (unsigned char)*s2;
}

bool guest_read_string(char *to, uint64_t from, size_t capacity)
{
    for (size_t done = 0; done < capacity;) {
        size_t size = capacity - done < SHORT_COPY_BYTES ? capacity - done : SHORT_COPY_BYTES;
        size_t copied = guest_copy(to + done, (const char *)from + done, size);
        for (size_t end = done + copied; done < end; done++)
            if (!to[done])
                return true;
        if (copied < size)
            return false;
    }
    return false;
}

void text_add(struct text *text, const char *string)
{
    while (*string && text->length + 1 < text->capacity)
        text->data[text->length++] = *string++;
    text->data[text->length] = '\0';
}

void text_add_number(struct text *text, uint64_t number, unsigned base)
{
    char digits[sizeof "18446744073709551615"];
    char *first = digits + sizeof digits - 1;
    *first = '\0';
    do {
        *--first = "0123456789abcdef"[number % base];
        number /= base;
    } while (number);
    text_add(text, first);
}

uint64_t text_parse_number(const char **cursor, unsigned base)
{
    uint64_t number = 0;
    for (;; ++*cursor) {
        char c = **cursor;
        unsigned digit = c >= 'a' ? (unsigned)(c - 'a' + 10) : c <= '9' ? (unsigned)(c - '0') : base;
        if (digit >= base)
            return number;
        number = number * base + digit;
    }
}

const char *text_after(const char *string, const char *prefix)
{
    while (*prefix)
        if (*string++ != *prefix++)
            return NULL;
    return string;
}
