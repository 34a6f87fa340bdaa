/* Where the verbs that print a run send it: standard output, or the file that -o names. */
#pragma once

#include "base/draft.h"
#include "base/options.h"

struct destination {
    FILE *stream;
    struct draft *draft; /* NULL for standard output */
};

/* The place in `names` of the format that --format names, else of the one that the name given to -o ends in, else 0. -1
 * for a format that is not among them. */
int destination_format(const json_t *options, const char *const *names, struct error *err);

/* A path of NULL or "-" is standard output. Refuses to replace a run file. */
bool destination_open(struct destination *to, const char *path, struct error *err);

/* Keeps the file if it was `written`. Returns whether it was, and is in place. */
bool destination_close(struct destination *to, bool written, struct error *err);
