#include <math.h>
#include <stdlib.h>

#include "base/text.h"
#include "cli/verb.h"
#include "report/comparison.h"
#include "report/report.h"

#define DEFAULT_ROWS 10

enum { EXIT_LIMIT_BROKEN = 1, EXIT_TROUBLE = 2 };

static void explain_broken(const char *text, const struct diff_row *row, const struct metric *metric, double a,
                           double b)
{
    g_autofree char *percent = comparison_percent(a, b);
    text_message("%s fails the limit '%s': %s went from %.15g to %.15g%s%s%s%s%s", row->name, text, metric->name, a, b,
                 *metric->unit ? " " : "", metric->unit, *percent ? " (" : "", percent, *percent ? ")" : "");
}

/* Adds the rows that could be checked to `*checked`. */
static int check_column(const struct comparison *comparison, const struct diff *diff, int column, const char *text,
                        const struct diff_limit *limit, size_t *checked, struct error *err)
{
    const struct metric *metric = diff->metrics->pdata[column];
    int status = EXIT_SUCCESS;
    for (guint at = 0; at < diff->rows->len; at++) {
        const struct diff_row *row = &g_array_index(diff->rows, struct diff_row, at);
        double a = diff_value(diff, row, DIFF_A, column);
        double b = diff_value(diff, row, DIFF_B, column);
        double measure = diff_limit_measure(limit, metric, a, b);
        if (!comparison_takes(comparison, row) ||
            (isnan(measure) && (!row->values[DIFF_A] || !row->values[DIFF_B] || isnan(a) == isnan(b))))
            continue;
        if (isnan(measure)) {
            error_format(err, "cannot check %s: only one of the runs has %s, in the same unit, for %s", text,
                         metric->name, row->name);
            return EXIT_TROUBLE;
        }
        ++*checked;
        if (diff_limit_is_broken(limit, measure)) {
            explain_broken(text, row, metric, a, b);
            status = EXIT_LIMIT_BROKEN;
        }
    }
    return status;
}

/* A limit that cannot be checked must not pass. */
static int check_limit(const struct comparison *comparison, const struct diff *diff, const char *text,
                       struct error *err)
{
    struct diff_limit limit;
    diff_limit_parse(&limit, text, err);
    g_autofree char *name = limit.metric;
    g_autofree bool *named = comparison_columns(diff, (const char *[]){name, NULL});
    int status = EXIT_SUCCESS;
    size_t checked = 0;
    for (int column = 0; column < (int)diff->metrics->len && status != EXIT_TROUBLE; column++) {
        int result = named[column] ? check_column(comparison, diff, column, text, &limit, &checked, err) : EXIT_SUCCESS;
        status = MAX(status, result);
    }
    if (checked > 0 || status == EXIT_TROUBLE)
        return status;
    error_format(err, "cannot check %s: %s '%s'; --by names the table, and --format csv shows its metrics", text,
                 comparison->by ? "no row has" : "the totals have no", name);
    return EXIT_TROUBLE;
}

static int check_limits(const struct comparison *comparison, const json_t *options, struct error *err)
{
    if (!options_given(options, "fail-if"))
        return EXIT_SUCCESS;
    fflush(stdout);
    struct diff *diff = diff_new(comparison->runs, comparison->by ? comparison->by : "run");
    int status = EXIT_SUCCESS;
    for (size_t i = 0; i < options_given(options, "fail-if") && status != EXIT_TROUBLE; i++) {
        int result = check_limit(comparison, diff, options_at(options, "fail-if", i), err);
        status = MAX(status, result);
    }
    diff_free(diff);
    for (int side = DIFF_A; side < DIFF_SIDES && status == EXIT_SUCCESS; side++) {
        if (!run_complete(comparison->runs[side]) && !options_given(options, "allow-incomplete")) {
            error_format(
                err,
                "the limits hold, but %s is incomplete (`memlens report` says why); --allow-incomplete accepts that",
                run_path(comparison->runs[side]));
            status = EXIT_TROUBLE;
        }
    }
    return status;
}

static bool check_request(const struct comparison *comparison, const json_t *options, struct error *err)
{
    for (size_t i = 0; i < options_given(options, "fail-if"); i++) {
        struct diff_limit limit;
        bool ok = diff_limit_parse(&limit, options_at(options, "fail-if", i), err);
        g_free(limit.metric);
        if (!ok)
            return false;
    }
    return comparison_check(comparison, err);
}

static int run_diff(json_t *options, char **operands, struct error *err)
{
    g_autofree const char **metrics = options_list(options, "metric");
    struct comparison comparison = {.by = options_text(options, "by", NULL),
                                    .match = options_text(options, "match", NULL),
                                    .metrics = metrics,
                                    .top = DEFAULT_ROWS};
    int status = EXIT_TROUBLE;
    if (grid_format_find(options_text(options, "format", "text"), &comparison.format, err) &&
        options_number(options, "top", 0, G_MAXINT32, &comparison.top, err) &&
        (comparison.runs[DIFF_A] = run_open(operands[DIFF_A], err)) &&
        (comparison.runs[DIFF_B] = run_open(operands[DIFF_B], err)) && check_request(&comparison, options, err)) {
        comparison.top = comparison.top ? comparison.top : G_MAXINT32;
        comparison_print(stdout, &comparison);
        status = check_limits(&comparison, options, err);
    }
    for (int side = DIFF_A; side < DIFF_SIDES; side++) {
        if (comparison.runs[side] && !run_ok(comparison.runs[side], err))
            status = EXIT_TROUBLE;
        run_close(comparison.runs[side]);
    }
    return status;
}

const struct verb diff_verb = {
    .name = "diff",
    .operands = "RUN_A RUN_B",
    .summary = "show what changed between two runs",
    .details = "With --fail-if, the exit status is 0 if every limit holds, 1 if one does not, and 2 if they could not "
               "be checked.",
    .example = "memlens diff old.mlens new.mlens --by kernel --fail-if 'global.sectors>+5%'",
    .options =
        (const struct option_spec[]){
            {"by", 0, "KIND", "only this table: kernel, function, line, range, level and so on"},
            {"match", 0, "PATTERN", "only the rows of this name, which may hold * and ?"},
            {"metric", 'm', "METRIC", "only this metric; may be repeated"},
            {"format", 0, "FORMAT", "text (the default), json or csv", "text, json, csv"},
            {"top", 0, "N", "rows in a table of the text: " G_STRINGIFY(DEFAULT_ROWS) " by default, 0 for all"},
            {"fail-if", 0, "LIMIT",
             "exit with 1 if the totals, or any row of --by, do this: 'reads>+5%'; may be repeated"},
            {"allow-incomplete", 0, NULL, "let the limits pass although a run is incomplete"},
            {0},
        },
    .min_operands = 2,
    .max_operands = 2,
    .run = run_diff,
};
