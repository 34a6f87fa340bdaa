#include "cli/verbs.h"

#include <string.h>

#include "base/spelling.h"
#include "cli/profilers.h"

#define VERB(name) extern const struct verb name##_verb;
#include "cli/verbs.def"
#undef VERB

const struct verb *const verbs[] = {
#define VERB(name) &name##_verb,
#include "cli/verbs.def"
    NULL,
};

static const struct option_spec help_option[] = {{"help", 'h', NULL, "show this help"}, {0}};

const struct verb *verb_find(const char *name, struct error *err)
{
    struct spelling spelling = {name};
    for (const struct verb *const *verb = verbs; *verb; verb++) {
        if (strcmp((*verb)->name, name) == 0)
            return *verb;
        spelling_offer(&spelling, (*verb)->name);
    }
    g_autofree char *hint = spelling_hint(&spelling, "");
    g_autofree char *program = g_find_program_in_path(name);
    if (g_str_has_suffix(name, ".mlens"))
        error_format(err, "a verb comes first, as in `memlens report %s` or `memlens view %s`", name, name);
    else if (program && !*hint)
        error_format(err, "a verb comes first; to profile this program, run `memlens record -- %s`", name);
    else
        error_format(err, "unknown verb '%s'%s; see `memlens --help`", name, hint);
    return NULL;
}

static void add_table(GPtrArray *tables, const struct option_spec *table)
{
    if (table && !g_ptr_array_find(tables, table, NULL))
        g_ptr_array_add(tables, (void *)table);
}

GPtrArray *verb_own_tables(const struct verb *verb)
{
    GPtrArray *tables = g_ptr_array_new();
    add_table(tables, verb->options);
    add_table(tables, verb->shared_options);
    add_table(tables, help_option);
    return tables;
}

GPtrArray *verb_tables(const struct verb *verb, const struct profiler *only)
{
    GPtrArray *tables = verb_own_tables(verb);
    for (const struct profiler *const *profiler = profilers; verb->runs_program && *profiler; profiler++)
        for (size_t i = 0; i < G_N_ELEMENTS((*profiler)->options) && (!only || only == *profiler); i++)
            add_table(tables, (*profiler)->options[i]);
    return tables;
}
