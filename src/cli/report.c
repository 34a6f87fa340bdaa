#include <glib.h>
#include <stdlib.h>

#include "cli/destination.h"
#include "cli/verb.h"
#include "report/sweep.h"
#include "serve/report_html.h"

#define DEFAULT_ROWS 25

static const char *const formats[] = {"text", "json", "csv", "html", NULL};
static report_writer *const writers[] = {report_text, report_json, report_csv, report_html};

static bool write_report(FILE *out, int format, char **paths, const struct report_request *request, struct error *err)
{
    enum grid_format sweep_format;
    if (paths[1])
        return grid_format_find(formats[format], &sweep_format, err) &&
               report_sweep(out, (const char *const *)paths, sweep_format, request, err);
    struct run *run = run_open(paths[0], err);
    bool ok = run && report_has_kind(run, request->by, err) && writers[format](out, run, request, err);
    run_close(run);
    return ok;
}

static int run_report(json_t *options, char **operands, struct error *err)
{
    int format = destination_format(options, formats, err);
    uint64_t top = DEFAULT_ROWS;
    if (format < 0 || !options_number(options, "top", 0, G_MAXINT32, &top, err))
        return EXIT_USAGE;

    g_autofree const char **metrics = options_list(options, "metric");
    bool is_sweep = operands[1] != NULL;
    struct report_request request = {
        .by = options_text(options, "by", metrics && !is_sweep ? "run" : NULL),
        .metrics = metrics,
        .sort = options_text(options, "sort", NULL),
        .top = top ? top : G_MAXINT32,
    };
    if (request.sort && !is_sweep && !options_given(options, "by")) {
        error_format(err, "--sort applies to one table; name it with --by");
        return EXIT_USAGE;
    }
    struct destination to;
    bool ok = destination_open(&to, options_text(options, "output", NULL), err) &&
              destination_close(&to, write_report(to.stream, format, operands, &request, err), err);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}

const struct verb report_verb = {
    .name = "report",
    .operands = "RUN...",
    .summary = "print a run's numbers, or a row for each of several runs",
    .example = "memlens report app.mlens --by line --top 10",
    .options =
        (const struct option_spec[]){
            {"format", 0, "FORMAT", "text (the default), json, csv, or html for one file to send on",
             "text, json, csv, html"},
            {"output", 'o', "FILE", "in place of standard output; .json, .csv or .html chooses the format"},
            {"by", 0, "KIND",
             "one table: kernel, launch, function, line, instruction, object, range, thread, process, level, config or "
             "whatever else the run has"},
            {"metric", 'm', "METRIC", "show this total, or with --by this column; may hold * and ?, and be repeated"},
            {"sort", 0, "METRIC", "order the text report by this column"},
            {"top", 0, "N", "rows in a table of the text report: " G_STRINGIFY(DEFAULT_ROWS) " by default, 0 for all"},
            {0},
        },
    .min_operands = 1,
    .max_operands = -1,
    .run = run_report,
};
