#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/diff.h"
#include "base/text.h"
#include "cli/verb.h"
#include "report/grid.h"
#include "report/text_table.h"

#define DEFAULT_ROWS 10

enum { NAME_WIDTH = 56, EXIT_LIMIT_BROKEN = 1, EXIT_TROUBLE = 2 };

struct comparison {
    struct run *runs[DIFF_SIDES];
    enum grid_format format;
    const char *by, *match;
    const char **metrics;
    uint64_t top;
};

static bool is_matched(const struct comparison *comparison, const struct diff_row *row)
{
    return !comparison->match || g_pattern_match_simple(comparison->match, row->name);
}

static char *percent_text(double a, double b)
{
    double percent = diff_percent(a, b);
    return isfinite(percent) ? g_strdup_printf("%+.1f%%", percent) : g_strdup(isnan(percent) ? "" : "from 0");
}

static void add_change(struct grid *grid, const struct comparison *comparison, const char *kind,
                       const struct diff_row *row, const struct metric *metric, const double *values, bool is_first)
{
    grid_add_row(grid);
    const char *only_in = !row->values[DIFF_A] ? "B" : !row->values[DIFF_B] ? "A" : NULL;
    if (comparison->format != GRID_TEXT) {
        grid_set_text(grid, "kind", kind);
        grid_set_text(grid, "name", row->name);
    } else if (strcmp(kind, "run") != 0) {
        g_autofree char *shortened = text_shorten(row->name, NAME_WIDTH);
        g_autofree char *name = only_in ? g_strdup_printf("%s (only in %s)", shortened, only_in) : g_strdup(shortened);
        grid_set_text(grid, kind, is_first ? name : "");
    }
    grid_set_text(grid, "metric", metric->name);
    grid_set_number(grid, "a", values[DIFF_A], metric);
    grid_set_number(grid, "b", values[DIFF_B], metric);
    if (comparison->format == GRID_TEXT) {
        g_autofree char *percent = percent_text(values[DIFF_A], values[DIFF_B]);
        grid_set_text(grid, "change", percent);
        return;
    }
    grid_set_number(grid, "change", values[DIFF_B] - values[DIFF_A], metric);
    grid_set_number(grid, "percent", diff_percent(values[DIFF_A], values[DIFF_B]), metric);
    grid_set(grid, "only_in", (struct value){only_in ? VALUE_TEXT : VALUE_UNKNOWN, .text = only_in}, NULL);
}

/* Text shows only what changed, and of a table's rows only the headline metrics unless others are named. */
static bool *wanted_columns(const struct comparison *comparison, const struct diff *diff, const char *kind)
{
    bool *wanted = g_new0(bool, diff->metrics->len + 1);
    bool has_headline = false;
    for (guint i = 0; i < diff->metrics->len; i++)
        has_headline |= ((const struct metric *)diff->metrics->pdata[i])->headline;
    bool wants_all = comparison->format != GRID_TEXT || strcmp(kind, "run") == 0 || !has_headline;
    for (guint i = 0; i < diff->metrics->len && !comparison->metrics; i++)
        wanted[i] = wants_all || ((const struct metric *)diff->metrics->pdata[i])->headline;
    for (const char **name = comparison->metrics; name && *name; name++) {
        if (diff_find(diff, *name) >= 0)
            wanted[diff_find(diff, *name)] = true;
    }
    return wanted;
}

/* Returns how many changed rows did not fit. */
static size_t add_table(struct grid *grid, const struct comparison *comparison, const char *kind)
{
    struct diff *diff = diff_new(comparison->runs, kind);
    g_autofree bool *wanted = wanted_columns(comparison, diff, kind);
    bool is_text = comparison->format == GRID_TEXT;
    size_t rows = 0;
    for (guint at = 0; at < diff->rows->len; at++) {
        const struct diff_row *row = &g_array_index(diff->rows, struct diff_row, at);
        size_t changes = 0;
        for (int i = 0; i < (int)diff->metrics->len && is_matched(comparison, row); i++) {
            double values[DIFF_SIDES] = {diff_value(diff, row, DIFF_A, i), diff_value(diff, row, DIFF_B, i)};
            if (!wanted[i] || (isnan(values[DIFF_A]) && isnan(values[DIFF_B])) ||
                (is_text && values[DIFF_A] == values[DIFF_B]))
                continue;
            if (!is_text || rows < comparison->top)
                add_change(grid, comparison, kind, row, diff->metrics->pdata[i], values, changes == 0);
            changes++;
        }
        rows += changes > 0;
    }
    diff_free(diff);
    return is_text && rows > comparison->top ? rows - comparison->top : 0;
}

static GPtrArray *kinds_to_compare(const struct comparison *comparison)
{
    GPtrArray *kinds = g_ptr_array_new();
    g_ptr_array_add(kinds, (char *)(comparison->by ? comparison->by : "run"));
    for (const char *const *kind = report_overview_kinds; *kind && !comparison->by; kind++) {
        /* Processes are named by their ids, and events are among the totals. */
        if (strcmp(*kind, "process") != 0 && strcmp(*kind, "event") != 0)
            g_ptr_array_add(kinds, (char *)*kind);
    }
    return kinds;
}

static void print_text(const struct comparison *comparison, const GPtrArray *kinds)
{
    for (int side = DIFF_A; side < DIFF_SIDES; side++) {
        g_autofree char *path = text_printable(run_path(comparison->runs[side]));
        printf("%c: %s%s\n", "ab"[side], path, run_complete(comparison->runs[side]) ? "" : "  (incomplete)");
    }
    bool is_same = true;
    for (guint i = 0; i < kinds->len; i++) {
        struct grid *grid = grid_new();
        size_t more = add_table(grid, comparison, kinds->pdata[i]);
        fputs(grid_row_count(grid) ? "\n" : "", stdout);
        grid_write(stdout, grid, GRID_TEXT);
        if (more)
            printf("(%zu more changed; --top 0 lists all)\n", more);
        is_same &= grid_row_count(grid) == 0;
        grid_free(grid);
    }
    if (is_same)
        puts("\nNo differences.");
}

static void print_comparison(const struct comparison *comparison)
{
    g_autoptr(GPtrArray) kinds = kinds_to_compare(comparison);
    if (comparison->format == GRID_TEXT) {
        print_text(comparison, kinds);
        return;
    }
    struct grid *grid = grid_new();
    for (guint i = 0; i < kinds->len; i++)
        add_table(grid, comparison, kinds->pdata[i]);
    bool is_complete = run_complete(comparison->runs[DIFF_A]) && run_complete(comparison->runs[DIFF_B]);
    if (comparison->format == GRID_JSON)
        printf("{\"complete\": %s, \"changes\": ", is_complete ? "true" : "false");
    grid_write(stdout, grid, comparison->format);
    fputs(comparison->format == GRID_JSON ? "}\n" : "", stdout);
    grid_free(grid);
}

static void explain_broken(const char *text, const struct diff_row *row, const struct metric *metric, double a,
                           double b)
{
    g_autofree char *name = text_printable(row->name);
    g_autofree char *percent = percent_text(a, b);
    text_message("%s holds for %s: %.15g became %.15g %s (%s)", text, name, a, b, metric->unit, percent);
}

/* A limit that cannot be checked must not pass. */
static int check_limit(const struct comparison *comparison, const struct diff *diff, const char *text,
                       struct error *err)
{
    struct diff_limit limit;
    diff_limit_parse(&limit, text, err);
    g_autofree char *name = limit.metric;
    int column = diff_find(diff, name);
    int status = EXIT_SUCCESS;
    size_t checked = 0;
    for (guint at = 0; column >= 0 && at < diff->rows->len; at++) {
        const struct diff_row *row = &g_array_index(diff->rows, struct diff_row, at);
        double a = diff_value(diff, row, DIFF_A, column);
        double b = diff_value(diff, row, DIFF_B, column);
        double measure = diff_limit_measure(&limit, diff->metrics->pdata[column], a, b);
        if (!is_matched(comparison, row) ||
            (isnan(measure) && (!row->values[DIFF_A] || !row->values[DIFF_B] || isnan(a) == isnan(b))))
            continue;
        if (isnan(measure)) {
            error_format(err, "cannot check %s: only one of the runs has %s, in the same unit, for %s", text, name,
                         row->name);
            return EXIT_TROUBLE;
        }
        checked++;
        if (diff_limit_is_broken(&limit, measure)) {
            explain_broken(text, row, diff->metrics->pdata[column], a, b);
            status = EXIT_LIMIT_BROKEN;
        }
    }
    if (checked == 0)
        error_format(err, "cannot check %s: %s '%s'; --by names the table, and --format csv shows its metrics", text,
                     comparison->by ? "no row has" : "the totals have no", name);
    return checked ? status : EXIT_TROUBLE;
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
    for (const char **name = comparison->metrics; name && *name; name++) {
        g_autofree char *counter = g_strconcat(METRIC_COUNTER_PREFIX, *name, NULL);
        bool is_known = metric_find(*name);
        for (int side = DIFF_A; side < DIFF_SIDES; side++)
            is_known |= run_metric(comparison->runs[side], *name) || run_metric(comparison->runs[side], counter);
        if (!is_known)
            return error_set(err, "neither run has the metric '%s'; --format csv shows those they have", *name);
    }
    struct error unused;
    return report_has_kind(comparison->runs[DIFF_A], comparison->by, &unused) ||
           report_has_kind(comparison->runs[DIFF_B], comparison->by, err);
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
        print_comparison(&comparison);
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
