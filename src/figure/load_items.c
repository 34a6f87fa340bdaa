/* Plots of totals rather than of time: a value for each line of a file, and items ranked by a metric. */
#include <string.h>

#include "analysis/table.h"
#include "figure/code_page.h"
#include "figure/load.h"
#include "figure/overview.h"

enum { DEFAULT_TOP = 12, DEFAULT_TOP_IN_ORDER = 1024, PIXELS_PER_LINE_BAR = 2 };

/* Keeps the bar of a long file's last line clear of the edge. */
static const double END_ROOM = 0.003;

static void name_values(struct scene *scene, struct panel *panel, const char *unit)
{
    panel->value_unit = scene_text(scene, "%s", unit);
    panel->value_notation = notation_for_unit(unit);
    panel->value_label = panel->value_notation == NOTATION_TIME ? "time" : panel->value_unit;
}

static size_t count_lines(struct run *run, const char *path)
{
    struct error unused;
    g_autofree char *text = path ? code_file_text(run, path, &unused) : NULL;
    size_t count = 0;
    for (const char *at = text; at && (at = strchr(at, '\n')); at++)
        count++;
    return count;
}

/* Where lines outnumber pixels a bar shows the highest of its lines: the graph is for finding hot spots. */
static void bin_lines(const struct loader *loader, struct panel *panel, const struct line_values *lines)
{
    size_t first = (size_t)CLAMP(round(panel->x.range.min), 1, (double)lines->count);
    size_t last = (size_t)CLAMP(round(panel->x.range.max), (double)first, (double)lines->count);
    size_t room =
        loader->detail == SCENE_PIXELS ? (size_t)loader->scene->figure->width / PIXELS_PER_LINE_BAR : SIZE_MAX;
    size_t per_bin = (last - first) / room + 1;
    struct grid *grid = &panel->grid;
    grid_init(grid, 1, (last - first) / per_bin + 1);
    for (size_t line = first; line <= last; line++) {
        size_t bin = (line - first) / per_bin;
        grid->begin[bin] = (double)(first + bin * per_bin) - 0.5;
        grid->end[bin] = (double)line + 0.5;
        grid->values[bin] = fmax(grid->values[bin], lines->at[line - 1]);
    }
}

void load_source_graph(struct loader *loader, struct panel *panel)
{
    const struct subplot *subplot = panel->subplot;
    struct scene *scene = loader->scene;
    struct error problem;
    struct code_page *page = code_page_load(panel->dataset, subplot, &problem);
    if (!page) {
        set_missing(panel, scene_text(scene, "%s", problem.text));
        return;
    }
    bool of_assembly = !page->has_source || (page->has_assembly && g_strcmp0(subplot->by, "assembly") == 0);
    const struct line_values *lines = of_assembly ? &page->assembly : &page->source;
    const char *file = of_assembly ? page->listing : page->name;
    g_autofree char *name = g_path_get_basename(file ? file : page->name);

    panel->title =
        scene_text(scene, "%s%s%s", subplot->metric, subplot->per ? " / " : "", subplot->per ? subplot->per : "");
    panel->x_label = scene_text(scene, file ? "line of %s" : "line of the disassembly of %s", name);
    panel->x_notation = NOTATION_WHOLE;
    name_values(scene, panel, page->unit);
    double length = (double)MAX(count_lines(panel->dataset->run, file), lines->count);
    set_own_axis(panel, (struct interval){0.5, length * (1 + END_ROOM) + 0.5});
    if (lines->count)
        bin_lines(loader, panel, lines);
    code_page_free(page);
}

struct ranked {
    const char *name;
    double value;
};

static int by_falling_value(const void *a, const void *b)
{
    double first = ((const struct ranked *)a)->value, second = ((const struct ranked *)b)->value;
    return (first < second) - (first > second);
}

static GArray *read_ranked(struct scene *scene, struct table *table, int column, bool names_are_paths)
{
    GArray *items = g_array_new(FALSE, FALSE, sizeof(struct ranked));
    for (const struct value *row; (row = table_next(table));) {
        const char *name = row[0].type == VALUE_TEXT ? row[0].text : "";
        if (names_are_paths && strrchr(name, '/'))
            name = strrchr(name, '/') + 1;
        struct ranked item = {scene_text(scene, "%s", name), value_number(row[column])};
        if (!isnan(item.value))
            g_array_append_val(items, item);
    }
    return items;
}

static void fill_ranking(struct scene *scene, struct panel *panel, GArray *items, const char *kind)
{
    size_t top = panel->subplot->top ? (size_t)panel->subplot->top
                                     : (overview_keeps_order(kind) ? DEFAULT_TOP_IN_ORDER : DEFAULT_TOP);
    if (!overview_keeps_order(kind) || items->len > top)
        g_array_sort(items, by_falling_value);
    if (items->len > top)
        panel->title = scene_text(scene, "%s, top %zu of %u", panel->title, top, items->len);
    set_rows(panel, MIN(items->len, top));
    size_t first = (size_t)panel->row_span.min;
    grid_init(&panel->grid, (size_t)panel->row_span.max - first, 1);
    for (size_t row = 0; row < panel->grid.rows; row++) {
        const struct ranked *item = &g_array_index(items, struct ranked, first + row);
        panel->grid.values[row] = item->value;
        g_ptr_array_add(panel->grid.labels, (char *)item->name);
    }
}

void load_ranking(struct loader *loader, struct panel *panel)
{
    const struct subplot *subplot = panel->subplot;
    struct scene *scene = loader->scene;
    const char *kind = subplot->by ? subplot->by : "kernel";
    struct table *table = table_open(panel->dataset->run, kind);
    int column = table_find(table, subplot->metric);
    g_autoptr(GArray) items = column < 0 ? NULL : read_ranked(scene, table, column, strcmp(kind, "line") == 0);
    panel->title = scene_text(scene, "%s by %s", subplot->metric, kind);
    if (items && items->len) {
        name_values(scene, panel, table_column(table, (size_t)column)->unit);
        panel->x_label = panel->value_label;
        fill_ranking(scene, panel, items, kind);
    } else {
        set_missing(panel, scene_text(scene, "%s has no \"%s\" by %s", panel->dataset->name, subplot->metric, kind));
    }
    table_close(table);
}
