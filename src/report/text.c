#include <glib.h>
#include <string.h>

#include "base/text.h"
#include "report/text_table.h"

#define MAX_FINDINGS 10
#define PLACE_WIDTH 48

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

/* The plain totals are global memory's already, and a space that was never used needs no lines. */
static bool says_nothing_new(const struct table *table, const struct value *row, const char *name)
{
    int group = metric_group_length(name);
    g_autofree char *requests = g_strdup_printf("%.*srequests", group, name);
    int column = table_find(table, requests);
    return group && ((g_str_has_prefix(name, "global.") && table_find(table, name + group) >= 0) ||
                     (column >= 0 && value_number(row[column]) == 0));
}

static void print_totals(FILE *out, struct run *run)
{
    struct table *table = table_open(run, "run");
    const struct value *row = table_next(table);
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) values = g_ptr_array_new_with_free_func(g_free);
    int width = 0;
    for (size_t i = 1; row && i < table_width(table); i++) {
        const struct metric *metric = table_column(table, i);
        if (row[i].type == VALUE_UNKNOWN || strcmp(metric->name, "complete") == 0 ||
            says_nothing_new(table, row, metric->name))
            continue;
        g_autofree char *name = text_printable(metric->name);
        g_autofree char *value = value_text(row[i], metric);
        size_t family = family_length(name);
        if (family)
            name[family] = '\0';
        guint at;
        if (!g_ptr_array_find_with_equal_func(names, name, g_str_equal, &at)) {
            at = names->len;
            width = MAX(width, (int)strlen(name));
            g_ptr_array_add(names, g_strdup(name));
            g_ptr_array_add(values, NULL);
        }
        g_autofree char *before = values->pdata[at];
        values->pdata[at] =
            family ? g_strdup_printf("%s%s%s: %s", before ? before : "", before ? "   " : "", name + family + 1, value)
                   : g_strdup(value);
    }
    for (guint i = 0; i < names->len; i++)
        fprintf(out, "%s  %-*s  %s\n", i ? "" : "\n", width, (char *)names->pdata[i], (char *)values->pdata[i]);
    table_close(table);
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
        fprintf(out, "%3zu. %s\n", index + 1, text);
    }
}

bool report_text(FILE *out, struct run *run, const struct report_request *request, struct error *err)
{
    print_title(out, run);
    if (!request->by)
        print_totals(out, run);
    g_auto(GStrv) kinds = table_kinds(run);
    for (const char *const *kind = request->by ? (const char *[]){request->by, NULL} : report_overview_kinds; *kind;
         kind++) {
        if (!request->by && !g_strv_contains((const char *const *)kinds, *kind))
            continue;
        fputc('\n', out);
        if (!text_table_print(out, run, *kind, request, err))
            return false;
    }
    print_notes(out, run);
    return run_ok(run, err);
}
