/* What a shell can offer for the word being typed. completion.bash is bash's side of it. */
#pragma once

#include <stdio.h>

/*
 * `words` are those after "memlens", up to the one being typed, and end with NULL. Prints a candidate a line, and
 * then perhaps a line that leaves more to the shell: ":files", ":folders", ":runs" for folders and run files, or
 * ":command N" if a program's own command line starts at word N, counted from 0.
 */
void completion_print(FILE *out, char **words);
