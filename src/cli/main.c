#include <glib.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "cli/papi.h"
#include "cli/profilers.h"
#include "cli/verb.h"
#include "memsys/command.h"

#define VERB(name) extern const struct verb name##_verb;
#include "cli/verbs.def"
#undef VERB

static const struct verb *const verbs[] = {
#define VERB(name) &name##_verb,
#include "cli/verbs.def"
};

static const struct option_spec help_option[] = {{"help", 'h', NULL, "show this help"}, {0}};

static void print_overview(FILE *out)
{
    fputs("memlens shows what memory a CPU or GPU program touches, when, and from which line.\n\n"
          "Usage: memlens VERB [options] ...\n\n",
          out);
    for (size_t i = 0; i < G_N_ELEMENTS(verbs); i++)
        fprintf(out, "  %-8s %s\n", verbs[i]->name, verbs[i]->summary);
    fprintf(out, "\nExample:\n  %s\n\n`memlens VERB --help` says more, and `memlens --version` gives the version.\n",
            verbs[0]->example);
}

static void print_help(const struct verb *verb)
{
    printf("Usage: memlens %s [options] %s\n\n%c%s.\n\n", verb->name, verb->operands, g_ascii_toupper(*verb->summary),
           verb->summary + 1);
    options_print(stdout, verb->options);
    options_print(stdout, verb->shared_options);
    options_print(stdout, help_option);
    for (const struct profiler *const *profiler = profilers; verb->runs_program && *profiler; profiler++) {
        printf("\n-p %s: %s\n", (*profiler)->name, (*profiler)->summary);
        for (size_t i = 0; i < G_N_ELEMENTS((*profiler)->options); i++)
            options_print(stdout, (*profiler)->options[i]);
    }
    printf("\nExample:\n  %s\n", verb->example);
}

static json_t *parse_options(const struct verb *verb, int argc, char **argv, int *first_operand, struct error *err)
{
    g_autoptr(GPtrArray) tables = g_ptr_array_new();
    g_ptr_array_add(tables, (void *)help_option);
    if (verb->options)
        g_ptr_array_add(tables, (void *)verb->options);
    if (verb->shared_options)
        g_ptr_array_add(tables, (void *)verb->shared_options);
    for (const struct profiler *const *profiler = profilers; verb->runs_program && *profiler; profiler++)
        for (size_t i = 0; i < G_N_ELEMENTS((*profiler)->options) && (*profiler)->options[i]; i++)
            g_ptr_array_add(tables, (void *)(*profiler)->options[i]);
    g_ptr_array_add(tables, NULL);
    return options_parse((const struct option_spec *const *)tables->pdata, argc, argv, verb->runs_program,
                         first_operand, err);
}

static int run_verb(const struct verb *verb, int argc, char **argv)
{
    struct error err = {""};
    int first;
    json_auto_t *options = parse_options(verb, argc, argv, &first, &err);
    if (!options) {
        text_message("%s; see `memlens %s --help`", err.text, verb->name);
        return EXIT_USAGE;
    }
    if (options_given(options, "help")) {
        print_help(verb);
        return EXIT_SUCCESS;
    }
    if (argc - first < verb->min_operands || (verb->max_operands >= 0 && argc - first > verb->max_operands)) {
        text_message("usage: memlens %s [options] %s", verb->name, verb->operands);
        return EXIT_USAGE;
    }
    int status = verb->run(options, argv + first, &err);
    if (status != EXIT_SUCCESS && *err.text)
        text_message("%s", err.text);
    return status;
}

static int dispatch(int argc, char **argv)
{
    if (argc < 2) {
        print_overview(stderr);
        return EXIT_USAGE;
    }
    if (memsys_recognizes(argc, argv))
        return memsys_main(argc, argv);
    if (g_strv_contains((const char *[]){"--help", "-h", "help", NULL}, argv[1])) {
        print_overview(stdout);
        return EXIT_SUCCESS;
    }
    if (strcmp(argv[1], "--version") == 0) {
        puts("memlens " MEMLENS_VERSION);
        return EXIT_SUCCESS;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(verbs); i++)
        if (strcmp(argv[1], verbs[i]->name) == 0)
            return run_verb(verbs[i], argc - 1, argv + 1);
    text_message("unknown verb '%s'; see `memlens --help`", argv[1]);
    return EXIT_USAGE;
}

int main(int argc, char **argv)
{
    g_autofree char *name = g_path_get_basename(argc ? argv[0] : "");
    int status = strcmp(name, PAPI_COMMAND) == 0 ? papi_main(argc, argv) : dispatch(argc, argv);
    if (fflush(stdout) != 0 || ferror(stdout)) {
        text_message("cannot write to standard output: %m");
        return status ? status : EXIT_FAILURE;
    }
    return status;
}
