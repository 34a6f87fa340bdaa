/* Numbers as other tools print them, in any locale. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/*
 * Reads the number at the start of `text` and returns its end, or NULL if there is none. `decimal` is '.' or ','.
 * The other of the two, an apostrophe or any kind of space may group the digits, but only if the last group has three.
 */
const char *number_scan(const char *text, char decimal, double *value);

/* As number_scan, for a text that holds nothing else. */
bool number_parse(const char *text, char decimal, double *value);

/* The decimal sign that the number at the start of `text` proves: '.', ',' or 0 if it reads either way. */
char number_decimal_sign(const char *text);

/* A whole text as an unsigned integer, in hexadecimal if it starts with 0x or `base` is 16. */
bool number_parse_u64(const char *text, unsigned base, uint64_t *value);

/* A whole number with all its 64 bits, though perhaps grouped or with a fraction of zeros. `decimal` may be 0. */
bool number_parse_whole(const char *text, char decimal, uint64_t *value);

enum { NUMBER_TEXT_BYTES = 32 };

/* Writes the shortest text that reads back as `value`, with no zero after it, and returns its end. */
char *number_format(char *text, double value);
