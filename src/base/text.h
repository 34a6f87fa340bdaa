/* Text for people and for spreadsheets. Returned strings are the caller's, to g_free. */
#pragma once

#include <stdint.h>
#include <stdio.h>

/* Prints "memlens: ..." and a newline on stderr. */
void text_message(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Valid UTF-8 with no control characters, which drive terminals, and no noncharacters, which cairo and XML refuse. */
char *text_printable(const char *text);

/* The text as one word of a shell's command, quoted if it has to be. Whatever is not printable is escaped. */
char *text_shell_word(const char *text);

/* "1.50 MiB" */
char *text_bytes(double bytes);

/* "1.50 ms" */
char *text_duration(double nanoseconds);

/* "1,234,567" */
char *text_count(long long count);

/* The C++ name behind a symbol, or a copy of a symbol that is not mangled. */
char *text_demangle(const char *symbol);

/* A name cut to `width` characters where it tells least: in a C++ name, the arguments go first. The caller frees it. */
char *text_shorten(const char *name, long width);

/* Writes one CSV field. Text that a spreadsheet would run as a formula gets a leading apostrophe. */
void text_write_csv(FILE *out, const char *text);

/* Writes digits, with no NUL, and returns their end. For long listings, where printf would take most of the time. */
static inline char *text_put_number(char *at, uint64_t number, unsigned base)
{
    char digits[20], *digit = digits;
    do
        *digit++ = "0123456789abcdef"[number % base];
    while (number /= base);
    while (digit > digits)
        *at++ = *--digit;
    return at;
}
