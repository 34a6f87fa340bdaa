#include <glib.h>
#include <stdlib.h>
#include <string.h>

#include "cli/verb.h"
#include "report/report.h"

#define DEFAULT_ROWS 25

static const struct format {
    const char *name;
    report_writer *write;
} formats[] = {
    {"text", report_text},
    {"json", report_json},
    {"csv", report_csv},
};

static const struct format *find_format(const char *name, struct error *err)
{
    for (size_t i = 0; i < G_N_ELEMENTS(formats); i++)
        if (g_ascii_strcasecmp(formats[i].name, name) == 0)
            return &formats[i];
    error_format(err, "unknown format '%s'; see `memlens report --help`", name);
    return NULL;
}

static bool has_kind(struct run *run, const char *kind, struct error *err)
{
    g_auto(GStrv) kinds = table_kinds(run);
    if (!kind || strcmp(kind, "run") == 0 || g_strv_contains((const char *const *)kinds, kind))
        return true;
    g_autofree char *list = g_strjoinv(", ", kinds);
    return run_ok(run, err) && error_set(err, "%s has nothing by %s%s; --by takes run%s%s", run_path(run), kind,
                                         strcmp(kind, "line") == 0 ? " (build the program with -g or -lineinfo)" : "",
                                         *list ? ", " : "", list);
}

static int run_report(json_t *options, char **operands, struct error *err)
{
    const struct format *format = find_format(options_text(options, "format", "text"), err);
    uint64_t top = DEFAULT_ROWS;
    if (!format || !options_number(options, "top", 0, G_MAXINT32, &top, err))
        return EXIT_USAGE;

    size_t metric_count = options_given(options, "metric");
    g_autofree const char **metrics = g_new0(const char *, metric_count + 1);
    for (size_t i = 0; i < metric_count; i++)
        metrics[i] = options_at(options, "metric", i);
    struct report_request request = {
        .by = options_text(options, "by", NULL),
        .metrics = metric_count ? metrics : NULL,
        .sort = options_text(options, "sort", NULL),
        .top = top ? top : G_MAXINT32,
    };
    if (!request.by && (request.metrics || request.sort)) {
        error_format(err, "--metric and --sort apply to one table; name it with --by");
        return EXIT_USAGE;
    }

    struct run *run = run_open(operands[0], err);
    bool ok = run && has_kind(run, request.by, err) && format->write(stdout, run, &request, err);
    run_close(run);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}

const struct verb report_verb = {
    .name = "report",
    .operands = "RUN",
    .summary = "print a run's numbers",
    .example = "memlens report app.mlens --by line --top 10",
    .options =
        (const struct option_spec[]){
            {"format", 0, "FORMAT", "text (the default), json or csv"},
            {"by", 0, "KIND", "kernel, launch, function, line, instruction, object, range, thread, process or run"},
            {"metric", 'm', "NAME", "show this column; may be repeated"},
            {"sort", 0, "NAME", "order the text report by this metric"},
            {"top", 0, "N", "rows in a table of the text report: " G_STRINGIFY(DEFAULT_ROWS) " by default, 0 for all"},
            {0},
        },
    .min_operands = 1,
    .max_operands = 1,
    .run = run_report,
};
