/* A verb is a value: its parsing, help, manual page and completion all come from this. */
#pragma once

#include "base/options.h"

struct verb {
    const char *name;
    const char *operands; /* as the usage line shows them */
    const char *summary;
    const char *details; /* sentences that follow the summary on the verb's own page; may be NULL */
    const char *example;
    const struct option_spec *options;
    const struct option_spec *shared_options; /* a second table, such as a profiler's */
    int min_operands, max_operands;           /* -1 for any number */
    bool runs_program;                        /* takes every profiler's options, and then a command line of its own */

    /* Returns the exit status. If it leaves text in `err`, main prints it. `operands` ends with NULL. */
    int (*run)(json_t *options, char **operands, struct error *err);
};
