#pragma once

#include <stdio.h>

/* memlens(1) in roff, from the tables of verbs and options. */
void manual_print(FILE *out);
