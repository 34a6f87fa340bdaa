/* Fitting text to the reader's terminal. */
#pragma once

#include <stdio.h>

/* The columns of the terminal behind `out`, which COLUMNS overrides. 0 for a file or a pipe without COLUMNS. */
int terminal_width(FILE *out);

/* Prints `text` and a newline. The cursor is at column `indent`, and further lines start there too. Lines break only at
 * `separator`, to fit the terminal or else 120 columns. */
void terminal_print_wrapped(FILE *out, int indent, const char *text, const char *separator);
