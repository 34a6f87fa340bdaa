/* The list of verbs, which the parser, the help, the manual page and completion all walk. */
#pragma once

#include <glib.h>

#include "cli/verb.h"
#include "record/profiler.h"

/* Ended by NULL. */
extern const struct verb *const verbs[];

const struct verb *verb_find(const char *name, struct error *err);

/* The verb's tables of options, without any profiler's. */
GPtrArray *verb_own_tables(const struct verb *verb);

/* Those and, if the verb runs a program, the tables of one profiler, or with NULL of all. */
GPtrArray *verb_tables(const struct verb *verb, const struct profiler *only);
