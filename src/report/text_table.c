#include "report/text_table.h"

#include <glib.h>
#include <math.h>
#include <string.h>

#include "base/terminal.h"
#include "base/text.h"

#define NAME_WIDTH 56
#define MAX_DEFAULT_COLUMNS 10
#define COLUMN_GAP 2

struct line {
    double weight;
    size_t order;
    char **cells;
};

static bool places_a_site(const struct table *table, const char *name)
{
    return table_find(table, "position") >= 0 &&
           g_strv_contains((const char *[]){"owner", "position", "line", NULL}, name);
}

/* The name and the headline metrics; for a table that has none, its first numbers. */
static int *default_columns(const struct table *table)
{
    bool any_headline = false;
    for (size_t i = 1; i < table_width(table); i++)
        any_headline |= table_column(table, i)->headline;
    int *columns = g_new0(int, MAX_DEFAULT_COLUMNS + 2);
    size_t count = 1;
    for (size_t i = 1; i < table_width(table) && count <= MAX_DEFAULT_COLUMNS; i++) {
        const struct metric *metric = table_column(table, i);
        if (places_a_site(table, metric->name) || (any_headline ? metric->headline : metric->kind != METRIC_LABEL))
            columns[count++] = (int)i;
    }
    columns[count] = -1;
    return columns;
}

static double weight_of(const struct table *table, const struct value *row, int sort_column)
{
    double weight = 0;
    for (size_t i = 0; i < table_width(table); i++)
        if ((sort_column < 0 ? table_column(table, i)->ranks : (int)i == sort_column) && !isnan(value_number(row[i])))
            weight += value_number(row[i]);
    return weight;
}

static int compare_lines(const void *left, const void *right)
{
    const struct line *a = left, *b = right;
    if (a->weight != b->weight)
        return a->weight > b->weight ? -1 : 1;
    return a->order < b->order ? -1 : 1;
}

static void clear_line(void *line)
{
    g_strfreev(((struct line *)line)->cells);
}

/* A last column of sentences is printed whole and from the left. */
static bool ends_in_prose(const struct table *table, const int *columns, size_t width)
{
    return strcmp(table_column(table, columns[width - 1])->name, "meaning") == 0;
}

static char **cells_of(const struct table *table, const struct value *row, const int *columns, size_t width)
{
    int complete = table_find(table, "complete");
    char **cells = g_new0(char *, width + 1);
    for (size_t i = 0; i < width; i++) {
        g_autofree char *text = value_text(row[columns[i]], table_column(table, columns[i]));
        bool whole = i == width - 1 && ends_in_prose(table, columns, width);
        g_autofree char *fitted = whole ? g_strdup(text) : text_shorten(text, i == 0 ? NAME_WIDTH : NAME_WIDTH / 2);
        cells[i] = g_strconcat(fitted, i == 0 && complete >= 0 && !row[complete].integer ? " *" : "", NULL);
    }
    return cells;
}

static void keep_top(GArray *lines, size_t top)
{
    g_array_sort(lines, compare_lines);
    if (lines->len > top)
        g_array_set_size(lines, (guint)top);
}

/* The names, and the columns from `first` to before `end`. */
static void print_panel(FILE *out, const GArray *lines, const long *widths, size_t first, size_t end, bool prose)
{
    for (guint i = 0; i < lines->len; i++) {
        char **cells = g_array_index(lines, struct line, i).cells;
        fprintf(out, "%s%*s", cells[0], first < end ? (int)(widths[0] - g_utf8_strlen(cells[0], -1)) : 0, "");
        for (size_t c = first; c < end; c++) {
            int padding = prose && !cells[c + 1] ? 0 : (int)(widths[c] - g_utf8_strlen(cells[c], -1));
            fprintf(out, "%*s%s", COLUMN_GAP + padding, "", cells[c]);
        }
        fputc('\n', out);
    }
}

/* A table that is wider than the terminal goes on below, with the names repeated. */
static void print_aligned(FILE *out, const GArray *lines, size_t width, bool prose)
{
    g_autofree long *widths = g_new0(long, width);
    for (guint i = 0; i < lines->len; i++)
        for (size_t c = 0; c < width; c++)
            widths[c] = MAX(widths[c], g_utf8_strlen(g_array_index(lines, struct line, i).cells[c], -1));
    long room = terminal_width(out) ?: G_MAXLONG, used = widths[0];
    size_t first = 1;
    for (size_t c = 1; c < width; c++) {
        if (c > first && used + COLUMN_GAP + widths[c] > room) {
            print_panel(out, lines, widths, first, c, prose);
            fputc('\n', out);
            first = c;
            used = widths[0];
        }
        used += COLUMN_GAP + widths[c];
    }
    print_panel(out, lines, widths, first, width, prose);
}

/* Spans are in order of time, levels lead away from the core, and machines are as the user gave them. */
static bool has_own_order(const struct table *table, const char *kind)
{
    return table_find(table, "track") >= 0 || g_strv_contains((const char *[]){"level", "config", NULL}, kind);
}

static char **header_of(const struct table *table, const char *kind, const int *columns, size_t width)
{
    char **cells = g_new0(char *, width + 1);
    for (size_t i = 0; i < width; i++)
        cells[i] = text_printable(i == 0 ? kind : table_short_name(table_column(table, columns[i])->name));
    return cells;
}

static void print_rows(FILE *out, struct table *table, const char *kind, const int *columns, int sort_column,
                       size_t top)
{
    size_t width = 1, total = 0;
    while (columns[width] >= 0)
        width++;
    bool in_order = sort_column < 0 && has_own_order(table, kind);
    g_autoptr(GArray) lines = g_array_new(FALSE, FALSE, sizeof(struct line));
    g_array_set_clear_func(lines, clear_line);
    double cutoff = -INFINITY;
    for (const struct value *row; (!in_order || total < top) && (row = table_next(table)); total++) {
        struct line line = {in_order ? 0 : weight_of(table, row, sort_column), total};
        if (line.weight <= cutoff)
            continue;
        line.cells = cells_of(table, row, columns, width);
        g_array_append_val(lines, line);
        if (lines->len / 2 >= top) {
            keep_top(lines, top);
            cutoff = g_array_index(lines, struct line, top - 1).weight;
        }
    }
    total += table_skip_rest(table);
    keep_top(lines, top);
    struct line header = {.cells = header_of(table, kind, columns, width)};
    g_array_prepend_val(lines, header);
    print_aligned(out, lines, width, ends_in_prose(table, columns, width));
    if (total > top)
        fprintf(out, "(%zu more; `memlens report --by %s --top 0` lists all)\n", total - top, header.cells[0]);
}

bool text_table_print(FILE *out, struct run *run, const char *kind, const struct report_request *request,
                      struct error *err)
{
    struct table *table = table_open(run, kind);
    g_autofree int *columns = request->metrics ? report_columns(table, request, err) : default_columns(table);
    int sort_column = request->sort ? table_find(table, request->sort) : -1;
    bool ok = columns && (!request->sort || sort_column >= 0 ||
                          error_set(err, "no metric '%s' to sort by in this table", request->sort));
    if (ok)
        print_rows(out, table, kind, columns, sort_column, request->top);
    table_close(table);
    return ok;
}
