#include <fcntl.h>
#include <glib.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "cli/help.h"
#include "cli/papi.h"
#include "cli/profilers.h"
#include "memsys/command.h"

static int run_verb(const struct verb *verb, int argc, char **argv)
{
    struct error err = {""};
    int first;
    g_autoptr(GPtrArray) tables = verb_tables(verb, NULL);
    g_ptr_array_add(tables, NULL);
    json_auto_t *options =
        options_parse((const struct option_spec *const *)tables->pdata, argc, argv, verb->runs_program, &first, &err);
    if (!options) {
        text_message("%s; see `memlens %s --help`", err.text, verb->name);
        return EXIT_USAGE;
    }
    if (options_given(options, "help")) {
        help_print_verb(stdout, verb, profiler_find(options_text(options, "profiler", ""), &err));
        return EXIT_SUCCESS;
    }
    if (argc - first < verb->min_operands || (verb->max_operands >= 0 && argc - first > verb->max_operands)) {
        text_message("usage: memlens %s [options] %s; see `memlens %s --help`", verb->name, verb->operands, verb->name);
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
        help_print_overview(stderr);
        return EXIT_USAGE;
    }
    if (memsys_recognizes(argc, argv))
        return memsys_main(argc, argv);
    if (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0) {
        help_print_overview(stdout);
        return EXIT_SUCCESS;
    }
    if (strcmp(argv[1], "--version") == 0 || strcmp(argv[1], "-V") == 0) {
        puts("memlens " MEMLENS_VERSION);
        return EXIT_SUCCESS;
    }
    struct error err;
    const struct verb *verb = verb_find(argv[1], &err);
    if (verb)
        return run_verb(verb, argc - 1, argv + 1);
    text_message("%s", err.text);
    return EXIT_USAGE;
}

/* A file that took a closed stream's number would get its messages. The stream stays unusable, and closed to a program
 * that memlens starts. */
static void hold_closed_streams(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            open("/", O_PATH | O_CLOEXEC);
}

int main(int argc, char **argv)
{
    hold_closed_streams();
    g_autofree char *name = g_path_get_basename(argc ? argv[0] : "");
    int status = strcmp(name, PAPI_COMMAND) == 0 ? papi_main(argc, argv) : dispatch(argc, argv);
    if (fflush(stdout) != 0 || ferror(stdout)) {
        text_message("cannot write to standard output: %m");
        return status ? status : EXIT_FAILURE;
    }
    return status;
}
