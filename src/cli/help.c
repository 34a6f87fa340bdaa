#include "cli/help.h"

#include <stdlib.h>

#include "base/install.h"
#include "base/terminal.h"
#include "cli/completion.h"
#include "cli/manual.h"
#include "cli/profilers.h"

static void clear_section(void *data)
{
    struct help_section *section = data;
    g_free(section->title);
    g_ptr_array_unref(section->tables);
}

static GPtrArray *add_section(GArray *sections, char *title, const char *summary, GPtrArray *tables)
{
    g_array_append_val(sections, ((struct help_section){title, summary, tables}));
    return tables;
}

static GPtrArray *profilers_with(const struct option_spec *table)
{
    GPtrArray *names = g_ptr_array_new();
    for (const struct profiler *const *profiler = profilers; *profiler; profiler++)
        for (size_t i = 0; i < G_N_ELEMENTS((*profiler)->options); i++)
            if ((*profiler)->options[i] == table)
                g_ptr_array_add(names, (void *)(*profiler)->name);
    return names;
}

static void add_profiler(GArray *sections, const struct profiler *profiler, bool with_shared)
{
    GPtrArray *tables =
        add_section(sections, g_strconcat("-p ", profiler->name, NULL), profiler->summary, g_ptr_array_new());
    for (size_t i = 0; i < G_N_ELEMENTS(profiler->options) && profiler->options[i]; i++) {
        g_autoptr(GPtrArray) users = profilers_with(profiler->options[i]);
        if (with_shared || users->len == 1)
            g_ptr_array_add(tables, (void *)profiler->options[i]);
    }
}

static void add_shared_tables(GArray *sections, const struct verb *verb)
{
    g_autoptr(GPtrArray) tables = verb_tables(verb, NULL);
    for (guint i = 0; i < tables->len; i++) {
        g_autoptr(GPtrArray) users = profilers_with(tables->pdata[i]);
        if (users->len < 2)
            continue;
        g_ptr_array_add(users, NULL);
        g_autofree char *names = g_strjoinv(", ", (char **)users->pdata);
        g_ptr_array_add(add_section(sections, g_strconcat("With any of ", names, NULL), NULL, g_ptr_array_new()),
                        tables->pdata[i]);
    }
}

GArray *help_sections(const struct verb *verb, const struct profiler *only)
{
    GArray *sections = g_array_new(FALSE, FALSE, sizeof(struct help_section));
    g_array_set_clear_func(sections, clear_section);
    add_section(sections, NULL, NULL, verb_own_tables(verb));
    for (const struct profiler *const *profiler = profilers; verb->runs_program && *profiler; profiler++)
        if (!only || only == *profiler)
            add_profiler(sections, *profiler, only != NULL);
    if (!only)
        add_shared_tables(sections, verb);
    return sections;
}

char *help_description(const struct verb *verb)
{
    return g_strdup_printf("%c%s.%s%s", g_ascii_toupper(*verb->summary), verb->summary + 1, verb->details ? " " : "",
                           verb->details ?: "");
}

void help_print_overview(FILE *out)
{
    fputs("memlens " HELP_PURPOSE ".\n\nUsage: memlens VERB [options] ...\n\n", out);
    const char *example = verbs[0]->example;
    for (const struct verb *const *verb = verbs; *verb; verb++)
        terminal_print_wrapped(out, fprintf(out, "  %-9s ", (*verb)->name), (*verb)->summary, " ");
    g_autofree char *readme = install_path("share/doc/memlens/README.md");
    fprintf(out, "\nExample:\n  %s\n\n`memlens VERB --help` says more, and `memlens --version` gives the version.\n",
            example);
    if (g_file_test(readme, G_FILE_TEST_EXISTS))
        fprintf(out, "The tutorials and the reference start at %s\n", readme);
}

void help_print_verb(FILE *out, const struct verb *verb, const struct profiler *only)
{
    fprintf(out, "Usage: memlens %s [options] %s\n\n", verb->name, verb->operands);
    g_autofree char *description = help_description(verb);
    terminal_print_wrapped(out, 0, description, " ");
    g_autoptr(GArray) sections = help_sections(verb, only);
    for (guint i = 0; i < sections->len; i++) {
        const struct help_section *section = &g_array_index(sections, struct help_section, i);
        fputc('\n', out);
        if (section->summary)
            terminal_print_wrapped(out, fprintf(out, "%s: ", section->title), section->summary, " ");
        else if (section->title)
            fprintf(out, "%s:\n", section->title);
        for (guint table = 0; table < section->tables->len; table++)
            options_print(out, section->tables->pdata[table]);
    }
    fprintf(out, "\nExample:\n  %s\n", verb->example);
}

/* A profiler's name stands for `record` with that profiler. */
static int print_topic(const char *topic, struct error *err)
{
    struct error no_profiler;
    const struct profiler *profiler = profiler_find(topic, &no_profiler);
    const struct verb *verb = verb_find(profiler ? "record" : topic, err);
    if (verb)
        help_print_verb(stdout, verb, profiler);
    return verb ? EXIT_SUCCESS : EXIT_USAGE;
}

static int run_help(json_t *options, char **operands, struct error *err)
{
    if (options_given(options, "complete"))
        completion_print(stdout, operands);
    else if (options_given(options, "man"))
        manual_print(stdout);
    else if (operands[0])
        return print_topic(operands[0], err);
    else
        help_print_overview(stdout);
    return EXIT_SUCCESS;
}

const struct verb help_verb = {
    .name = "help",
    .operands = "[VERB|PROFILER]",
    .summary = "describe a verb, or one profiler's options",
    .example = "memlens help cpu-sim",
    .options =
        (const struct option_spec[]){
            {"man", 0, NULL, "write the manual page, in roff"},
            {"complete", 0, NULL, "for a shell: list the ways to end the last of the words that follow --"},
            {0},
        },
    .max_operands = -1,
    .run = run_help,
};
