#include "report/comparison.h"

#include <math.h>
#include <string.h>

#include "base/text.h"
#include "report/report.h"

enum { NAME_WIDTH = 56 };

bool comparison_takes(const struct comparison *comparison, const struct diff_row *row)
{
    return !comparison->match || g_pattern_match_simple(comparison->match, row->name);
}

char *comparison_percent(double a, double b)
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
        g_autofree char *percent = comparison_percent(values[DIFF_A], values[DIFF_B]);
        grid_set_text(grid, "change", percent);
        return;
    }
    grid_set_number(grid, "change", values[DIFF_B] - values[DIFF_A], metric);
    grid_set_number(grid, "percent", diff_percent(values[DIFF_A], values[DIFF_B]), metric);
    grid_set(grid, "only_in", (struct value){only_in ? VALUE_TEXT : VALUE_UNKNOWN, .text = only_in}, NULL);
}

bool *comparison_columns(const struct diff *diff, const char *const *names)
{
    bool *named = g_new0(bool, diff->metrics->len + 1);
    for (; *names; names++) {
        int exact = diff_find(diff, *names);
        for (int i = 0; i < (int)diff->metrics->len; i++)
            named[i] |= exact >= 0 ? i == exact
                                   : report_name_covers(*names, ((const struct metric *)diff->metrics->pdata[i])->name);
    }
    return named;
}

/* Unless metrics are named, text leaves out those that repeat another, and with `is_brief` all but the headline ones.
 */
static bool *wanted_columns(const struct comparison *comparison, const struct diff *diff, bool is_brief)
{
    if (comparison->metrics)
        return comparison_columns(diff, comparison->metrics);
    bool *wanted = g_new0(bool, diff->metrics->len + 1);
    for (int i = 0; i < (int)diff->metrics->len; i++) {
        const struct metric *metric = diff->metrics->pdata[i];
        bool repeats =
            g_str_has_prefix(metric->name, "global.") && diff_find(diff, table_short_name(metric->name)) != i;
        wanted[i] = comparison->format != GRID_TEXT || (!repeats && (metric->headline || !is_brief));
    }
    return wanted;
}

/* Returns how many changed rows did not fit. */
static size_t add_rows(struct grid *grid, const struct comparison *comparison, const struct diff *diff,
                       const char *kind, bool is_brief)
{
    g_autofree bool *wanted = wanted_columns(comparison, diff, is_brief);
    bool is_text = comparison->format == GRID_TEXT;
    size_t rows = 0;
    for (guint at = 0; at < diff->rows->len; at++) {
        const struct diff_row *row = &g_array_index(diff->rows, struct diff_row, at);
        size_t changes = 0;
        for (int i = 0; i < (int)diff->metrics->len && comparison_takes(comparison, row); i++) {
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
    return is_text && rows > comparison->top ? rows - comparison->top : 0;
}

/* If a table's headline metrics are all as they were, its other changes are shown. */
static size_t add_table(struct grid *grid, const struct comparison *comparison, const char *kind)
{
    struct diff *diff = diff_new(comparison->runs, kind);
    size_t more = add_rows(grid, comparison, diff, kind, strcmp(kind, "run") != 0);
    if (grid_row_count(grid) == 0)
        more = add_rows(grid, comparison, diff, kind, false);
    diff_free(diff);
    return more;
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

static bool has_metric(const struct comparison *comparison, const char *name, struct error *err)
{
    g_autoptr(GPtrArray) kinds = kinds_to_compare(comparison);
    g_autofree char *lower = g_ascii_strdown(name, -1);
    for (guint i = kinds->len; i-- > 0;) {
        for (int side = DIFF_A; side < DIFF_SIDES; side++) {
            struct table *table = table_open(comparison->runs[side], kinds->pdata[i]);
            g_autofree int *columns =
                report_columns(table, &(struct report_request){.metrics = (const char *[]){name, NULL}}, err);
            bool is_found = columns || table_find(table, lower) >= 0;
            table_close(table);
            if (is_found)
                return true;
        }
    }
    return false;
}

bool comparison_check(const struct comparison *comparison, struct error *err)
{
    if (!report_has_kind(comparison->runs[DIFF_A], comparison->by, &(struct error){""}) &&
        !report_has_kind(comparison->runs[DIFF_B], comparison->by, err))
        return false;
    for (const char **name = comparison->metrics; name && *name; name++) {
        if (!has_metric(comparison, *name, err))
            return false;
    }
    *err = (struct error){""};
    return true;
}

static void print_text(FILE *out, const struct comparison *comparison, const GPtrArray *kinds)
{
    for (int side = DIFF_A; side < DIFF_SIDES; side++) {
        g_autofree char *path = text_printable(run_path(comparison->runs[side]));
        fprintf(out, "%c: %s%s\n", "ab"[side], path, run_complete(comparison->runs[side]) ? "" : "  (incomplete)");
    }
    bool is_same = true;
    for (guint i = 0; i < kinds->len; i++) {
        struct grid *grid = grid_new();
        size_t more = add_table(grid, comparison, kinds->pdata[i]);
        fputs(grid_row_count(grid) ? "\n" : "", out);
        grid_write(out, grid, GRID_TEXT);
        if (more)
            fprintf(out, "(%zu more changed; --top 0 lists all)\n", more);
        is_same &= grid_row_count(grid) == 0;
        grid_free(grid);
    }
    if (is_same)
        fputs("\nNo differences.\n", out);
}

void comparison_print(FILE *out, const struct comparison *comparison)
{
    g_autoptr(GPtrArray) kinds = kinds_to_compare(comparison);
    if (comparison->format == GRID_TEXT) {
        print_text(out, comparison, kinds);
        return;
    }
    struct grid *grid = grid_new();
    for (guint i = 0; i < kinds->len; i++)
        add_table(grid, comparison, kinds->pdata[i]);
    bool is_complete = run_complete(comparison->runs[DIFF_A]) && run_complete(comparison->runs[DIFF_B]);
    if (comparison->format == GRID_JSON)
        fprintf(out, "{\"complete\": %s, \"changes\": ", is_complete ? "true" : "false");
    grid_write(out, grid, comparison->format);
    fputs(comparison->format == GRID_JSON ? "}\n" : "", out);
    grid_free(grid);
}
