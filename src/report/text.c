#include <glib.h>
#include <string.h>

#include "base/terminal.h"
#include "base/text.h"
#include "report/text_table.h"

#define MAX_FINDINGS 10
#define PLACE_WIDTH 48
#define MEMBER_GAP "   "

static void print_title(FILE *out, struct run *run)
{
    g_autofree char *profiler = run_fact(run, "profiler");
    g_autofree char *command = run_fact(run, "command");
    g_autofree char *title = g_strjoin(": ", profiler ? profiler : "run", command ? command : run_path(run), NULL);
    g_autofree char *printable = text_printable(title);
    fprintf(out, "%s%s\n", printable, run_complete(run) ? "" : "  (incomplete: see the end)");
}

/* A family, such as a size histogram, goes on one line. */
static size_t family_length(const char *name)
{
    const char *dot = strrchr(name, '.');
    bool member = dot && (g_ascii_isdigit(dot[1]) || strstr(name, "_sizes."));
    return member && !g_str_has_prefix(name, METRIC_COUNTER_PREFIX) ? (size_t)(dot - name) : 0;
}

/* The sizes in the names of a miss-ratio curve's points read better with a unit. */
static char *member_label(const char *name, size_t family)
{
    const char *member = name + family + 1;
    return g_str_has_prefix(name, "lru_miss_ratios.") ? text_bytes(g_ascii_strtod(member, NULL)) : g_strdup(member);
}

struct listing {
    GPtrArray *names, *values;
};

static void list_total(struct listing *listing, const struct metric *metric, struct value number, bool joins_family)
{
    g_autofree char *name = text_printable(metric->name);
    g_autofree char *value = value_text(number, metric);
    size_t family = joins_family ? family_length(name) : 0;
    g_autofree char *member = family ? member_label(name, family) : NULL;
    if (family)
        name[family] = '\0';
    guint at = listing->names->len;
    if (!family || !g_ptr_array_find_with_equal_func(listing->names, name, g_str_equal, &at)) {
        g_ptr_array_add(listing->names, g_strdup(name));
        g_ptr_array_add(listing->values, NULL);
    }
    g_autofree char *before = listing->values->pdata[at];
    listing->values->pdata[at] =
        family ? g_strconcat(before ?: "", before ? MEMBER_GAP : "", member, ": ", value, NULL) : g_strdup(value);
}

/* Where a total goes in the listing. Earlier fields decide first. */
struct rank {
    int group;  /* the first column of its memory space or cache level; 0 for the plain totals */
    int minor;  /* 0 for a headline */
    int family; /* the first column of its family, or its own */
    double member;
    int column;
};

static int by_rank(const void *left, const void *right)
{
    const struct rank *a = left, *b = right;
    return (a->group - b->group) ?: (a->minor - b->minor) ?: (a->family - b->family) ?:
           ((a->member > b->member) - (a->member < b->member));
}

static int first_with_prefix(const struct table *table, const char *name, size_t length)
{
    int column = 0;
    while (strncmp(table_column(table, column)->name, name, length) != 0)
        column++;
    return column;
}

static struct rank rank_of(const struct table *table, int column)
{
    const struct metric *metric = table_column(table, column);
    size_t family = family_length(metric->name);
    const char *member = metric->name + family + 1;
    return (struct rank){
        .group = first_with_prefix(table, metric->name, metric_group_length(metric->name)),
        .minor = !metric->headline,
        .family = family ? first_with_prefix(table, metric->name, family + 1) : column,
        .member = family && g_ascii_isdigit(*member) ? g_ascii_strtod(member, NULL) : INFINITY,
        .column = column,
    };
}

static void list_usual_totals(struct listing *listing, const struct table *table, const struct value *row, bool brief)
{
    g_autoptr(GArray) ranks = g_array_new(FALSE, FALSE, sizeof(struct rank));
    for (int i = 1; i < (int)table_width(table); i++) {
        const char *name = table_column(table, i)->name;
        struct rank rank = rank_of(table, i);
        if (row[i].type != VALUE_UNKNOWN && strcmp(name, "complete") != 0 && !(brief && rank.group && rank.minor) &&
            !report_total_is_redundant(table, row, name))
            g_array_append_val(ranks, rank);
    }
    g_array_sort(ranks, by_rank);
    for (guint i = 0; i < ranks->len; i++) {
        int column = g_array_index(ranks, struct rank, i).column;
        list_total(listing, table_column(table, column), row[column], true);
    }
}

static void print_listing(FILE *out, const struct listing *listing)
{
    int width = 0;
    for (guint i = 0; i < listing->names->len; i++)
        width = MAX(width, (int)strlen(listing->names->pdata[i]));
    if (listing->names->len)
        fputc('\n', out);
    for (guint i = 0; i < listing->names->len; i++) {
        int indent = fprintf(out, "  %-*s  ", width, (char *)listing->names->pdata[i]);
        terminal_print_wrapped(out, indent, listing->values->pdata[i], MEMBER_GAP);
    }
}

static bool print_totals(FILE *out, struct run *run, const struct report_request *request, struct error *err)
{
    struct table *table = table_open(run, "run");
    g_autofree int *columns = report_columns(table, request, err);
    const struct value *row = columns ? table_next(table) : NULL;
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) values = g_ptr_array_new_with_free_func(g_free);
    struct listing listing = {names, values};
    if (row && !request->metrics)
        list_usual_totals(&listing, table, row, request->brief);
    for (size_t i = 1; row && request->metrics && columns[i] >= 0; i++)
        list_total(&listing, table_column(table, columns[i]), row[columns[i]], false);
    print_listing(out, &listing);
    table_close(table);
    return columns != NULL;
}

static void print_gap(FILE *out, const json_t *gap)
{
    g_autofree char *reason = text_printable(json_string_value(json_object_get(gap, "reason")));
    g_autofree char *count = text_count(json_integer_value(json_object_get(gap, "count")));
    fprintf(out, "  - %s", reason);
    if (json_object_get(gap, "count"))
        fprintf(out, ": %s", count);
    if (json_object_get(gap, "first")) {
        g_autofree char *first = text_printable(json_string_value(json_object_get(gap, "first")));
        g_autofree char *place = text_shorten(first, PLACE_WIDTH);
        fprintf(out, ", in %s%s", place, json_integer_value(json_object_get(gap, "places")) > 1 ? " and others" : "");
    }
    fputc('\n', out);
}

static void print_notes(FILE *out, struct run *run)
{
    size_t index;
    json_t *note;
    json_auto_t *gaps = report_gaps(run);
    if (json_array_size(gaps))
        fputs("\nMissing from the totals, and from rows marked *:\n", out);
    json_array_foreach (gaps, index, note)
        print_gap(out, note);

    json_auto_t *findings = report_findings(run);
    if (json_array_size(findings))
        fputs("\nFindings:\n", out);
    json_array_foreach (findings, index, note) {
        if (index == MAX_FINDINGS) {
            fprintf(out, "  (%zu more; --format json lists all)\n", json_array_size(findings) - index);
            break;
        }
        g_autofree char *text = text_printable(json_string_value(json_object_get(note, "text")));
        int indent = fprintf(out, "%3zu. ", index + 1);
        if (terminal_width(out))
            terminal_print_wrapped(out, indent, text, " ");
        else
            fprintf(out, "%s\n", text);
    }
}

static bool print_table(FILE *out, struct run *run, const char *kind, const struct report_request *request,
                        struct error *err)
{
    if (strcmp(kind, "run") == 0)
        return print_totals(out, run, request, err);
    fputc('\n', out);
    return text_table_print(out, run, kind, request, err);
}

/* The row of the only process would repeat the totals. */
static bool repeats_totals(struct run *run, const char *kind)
{
    if (strcmp(kind, "process") != 0)
        return false;
    struct table *table = table_open(run, kind);
    int rows = 0;
    while (rows < 2 && table_next(table))
        rows++;
    table_close(table);
    return rows < 2;
}

bool report_text(FILE *out, struct run *run, const struct report_request *request, struct error *err)
{
    print_title(out, run);
    bool ok = print_table(out, run, request->by ?: "run", request, err);
    g_auto(GStrv) kinds = table_kinds(run);
    for (const char *const *kind = report_overview_kinds; ok && !request->by && *kind; kind++)
        if (g_strv_contains((const char *const *)kinds, *kind) && !repeats_totals(run, *kind))
            ok = print_table(out, run, *kind, request, err);
    if (ok)
        print_notes(out, run);
    return ok && run_ok(run, err);
}
