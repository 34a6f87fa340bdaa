#include <glib.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "cli/profilers.h"
#include "cli/verb.h"
#include "formats/import.h"
#include "formats/importer.h"
#include "report/gaps.h"

enum {
    QUIET_US = 500000, /* a quick import shows no progress */
    TERMINAL_PROGRESS_US = 100000,
    LOG_PROGRESS_US = 5000000,
    FOLLOW_US = 1000000,
};

static volatile sig_atomic_t interrupted;

struct progress {
    int64_t next_us;
    bool is_terminal, is_shown;
};

static void note_interrupt(int number)
{
    interrupted = 1;
}

static bool show_progress(void *context, int64_t done, int64_t total)
{
    struct progress *progress = context;
    int64_t now = g_get_monotonic_time();
    if (now >= progress->next_us) {
        g_autofree char *size = text_bytes((double)total);
        fprintf(stderr, "memlens: importing, %2d%% of %s%c", (int)(100 * done / MAX(total, 1)), size,
                progress->is_terminal ? '\r' : '\n');
        progress->next_us = now + (progress->is_terminal ? TERMINAL_PROGRESS_US : LOG_PROGRESS_US);
        progress->is_shown = true;
    }
    return !interrupted;
}

static bool summarize(const char *path, struct error *err)
{
    struct run *run = run_open(path, err);
    if (!run)
        return false;
    g_autofree char *profiler = run_fact(run, "profiler");
    sqlite3_stmt *query = run_statement(run, "SELECT count(*), max(samples) FROM series");
    run_step(run, query);
    if (sqlite3_column_int64(query, 0) > 0)
        text_message("wrote %s (%s): %lld series of up to %lld samples", path, profiler, sqlite3_column_int64(query, 0),
                     sqlite3_column_int64(query, 1));
    else
        text_message("wrote %s (%s)", path, profiler);
    gaps_print(run);
    run_close(run);
    return true;
}

static bool import_once(struct import_request request, struct error *err)
{
    struct progress progress = {.next_us = g_get_monotonic_time() + QUIET_US, .is_terminal = isatty(STDERR_FILENO)};
    request.progress = show_progress;
    request.context = &progress;
    bool changed;
    bool ok = import_run(&request, &changed, err);
    if (progress.is_shown && progress.is_terminal)
        fputs("\033[K", stderr);
    return ok && (!changed || summarize(request.output, err));
}

/* A simulator may not have written its first sample yet, or be rewriting a file, so a failure is not the end. */
static bool follow(const struct import_request *request, struct error *err)
{
    struct error last = {""};
    bool has_run = false;
    while (!interrupted) {
        bool ok = import_once(*request, err);
        if (!ok && !interrupted && strcmp(err->text, last.text) != 0)
            text_message("%s; still following", err->text);
        last = ok ? (struct error){""} : *err;
        has_run |= ok;
        usleep(FOLLOW_US);
    }
    return has_run;
}

static char *default_output(const char *path)
{
    g_autofree char *absolute = g_canonicalize_filename(path, NULL);
    g_autofree char *name = g_path_get_basename(absolute);
    g_autoptr(GRegex) endings =
        g_regex_new("(?<=.)(\\.mlens)?(\\.[A-Za-z][A-Za-z0-9-]*)?(\\.gz)?$", G_REGEX_RAW, 0, NULL);
    g_autofree char *stem = g_regex_replace_literal(endings, name, -1, 0, "", 0, NULL);
    return g_strconcat(stem, ".mlens", NULL);
}

static int run_import(json_t *options, char **operands, struct error *err)
{
    if (options_given(options, "list")) {
        for (const struct importer *const *importer = importers; *importer; importer++)
            printf("%-20s %s\n", (*importer)->name, (*importer)->summary);
        return EXIT_SUCCESS;
    }
    if (!operands[0]) {
        error_format(err, "usage: memlens import [options] FILE|DIR...");
        return EXIT_USAGE;
    }
    g_autofree char *output = default_output(operands[0]);
    struct import_request request = {
        .paths = (const char *const *)operands,
        .output = options_text(options, "output", output),
        .overwrite = options_given(options, "force"),
        .update = options_given(options, "update") || options_given(options, "follow"),
        .format = options_text(options, "format", NULL),
        .options = options,
        .profilers = profilers,
    };
    /* The first signal stops the import tidily, and a second one at once. */
    struct sigaction action = {.sa_handler = note_interrupt, .sa_flags = SA_RESETHAND};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    bool ok = options_given(options, "follow") ? follow(&request, err) : import_once(request, err);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}

const struct verb import_verb = {
    .name = "import",
    .operands = "FILE|DIR...",
    .summary = "make a run file from other tools' output, or from records left by a crash",
    .example = "memlens import -o sim.mlens simulation/",
    .options =
        (const struct option_spec[]){
            {"output", 'o', "RUN", "the run file; by default named after the first input"},
            {"force", 'f', NULL, "replace the run file if it exists"},
            {"update", 0, NULL, "bring a run imported from the same paths up to date"},
            {"follow", 0, NULL, "keep updating it every second, until interrupted"},
            {"format", 0, "FORMAT", "read the files as this format rather than detect it"},
            {"list", 0, NULL, "list the formats"},
            {0},
        },
    .shared_options = import_options,
    .min_operands = 0,
    .max_operands = -1,
    .run = run_import,
};
