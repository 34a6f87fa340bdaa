/* Errors travel up as text and the command prints them once. A message names the file, the place and the cause. */
#pragma once

struct error {
    char text[1024];
};

void error_format(struct error *err, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Puts the formatted text and ": " in front of the message that `err` holds. */
void error_prepend(struct error *err, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* The same as expressions that are false, for `return error_set(err, ...)`. %m gives errno's text. */
#define error_set(err, ...) (error_format(err, __VA_ARGS__), false)
#define error_wrap(err, ...) (error_prepend(err, __VA_ARGS__), false)
