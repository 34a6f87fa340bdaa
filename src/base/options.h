/* Command-line options as tables, which drive both parsing and --help.
 *
 * Parsed options are a JSON object that maps each option given to the list of its values, so that `record` can save
 * them beside the raw records. */
#pragma once

#include <jansson.h>
#include <stdint.h>
#include <stdio.h>

#include "base/error.h"

/* The exit status for a command line that makes no sense. */
enum { EXIT_USAGE = 2 };

/* A table of these ends with {0}. */
struct option_spec {
    const char *name;     /* without the dashes */
    char letter;          /* 0 if it has no short form */
    const char *argument; /* its name in the help; NULL for a flag */
    const char *help;
    const char *choices; /* for completion: the usual values, with ", " between them; may be NULL */
};

/* Parses argv[1...] against a NULL-ended list of tables. Operands end up at argv[*first_operand...]. With
 * `stop_at_operand`, all that follows the first operand is left alone. */
json_t *options_parse(const struct option_spec *const *tables, int argc, char **argv, bool stop_at_operand,
                      int *first_operand, struct error *err);

const struct option_spec *options_find(const struct option_spec *table, const char *name);
void options_print(FILE *out, const struct option_spec *table);

/* How often the option was given: for a flag, whether. */
size_t options_given(const json_t *options, const char *name);
const char *options_at(const json_t *options, const char *name, size_t index);

/* Every value given, ended by NULL; NULL if there is none. The caller frees the array alone. */
const char **options_list(const json_t *options, const char *name);

/* The last value given, else `otherwise`. */
const char *options_text(const json_t *options, const char *name, const char *otherwise);

/* Reads a whole number, such as 1000 or 1e3, from `min` to `max`. Leaves `*value` alone if the option was not given. */
bool options_number(const json_t *options, const char *name, uint64_t min, uint64_t max, uint64_t *value,
                    struct error *err);
