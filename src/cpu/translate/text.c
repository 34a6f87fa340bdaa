/* Strings, and the few C library functions that the compiler, Zydis and zstd call. */
#include "cpu/translate/sys.h"

/* Below this size a loop beats the start-up of a string instruction. */
enum { SHORT_COPY_BYTES = 128 };

typedef uint64_t loose_word __attribute__((may_alias, aligned(1)));

void *memcpy(void *restrict to, const void *restrict from, size_t size)
{
    return memmove(to, from, size);
}

void *memmove(void *to, const void *from, size_t size)
{
    unsigned char *out = to;
    const unsigned char *in = from;
    if ((uintptr_t)out - (uintptr_t)in < size) {
        while (size--)
            out[size] = in[size];
    } else if (size >= SHORT_COPY_BYTES) {
        __asm__ volatile("rep movsb" : "+D"(out), "+S"(in), "+c"(size) : : "memory");
    } else {
        size_t i = 0;
        for (; i + sizeof(loose_word) <= size; i += sizeof(loose_word))
            *(loose_word *)(out + i) = *(const loose_word *)(in + i);
        for (; i < size; i++)
            out[i] = in[i];
    }
    return to;
}

void *memset(void *to, int value, size_t size)
{
    unsigned char *out = to;
    typedef unsigned char loose_vector __attribute__((vector_size(16), may_alias, aligned(1)));
    if (size >= PAGE_BYTES) {
        __asm__ volatile("rep stosb" : "+D"(out), "+c"(size) : "a"(value) : "memory");
    } else if (size >= sizeof(loose_vector)) {
        loose_vector fill = (loose_vector){0} + (unsigned char)value;
        for (size_t i = 0; i + sizeof fill < size; i += sizeof fill)
            *(loose_vector *)(out + i) = fill;
        *(loose_vector *)(out + size - sizeof fill) = fill;
    } else {
        while (size--)
            out[size] = (unsigned char)value;
    }
    return to;
}

int memcmp(const void *a, const void *b, size_t size)
{
    const unsigned char *left = a, *right = b;
    for (size_t i = 0; i < size; i++)
        if (left[i] != right[i])
            return left[i] - right[i];
    return 0;
}

size_t strlen(const char *string)
{
    size_t length = 0;
    while (string[length])
        length++;
    return length;
}

int strcmp(const char *a, const char *b)
{
    while (*a && *a == *b)
        a++, b++;
    return (unsigned char)*a - (unsigned char)*b;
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
