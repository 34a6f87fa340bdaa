#include "figure/grouping.h"

#include <string.h>

/* More rows than this, as lines or stacked, are folded. */
enum { MAX_LINES = 256 };

/* Numbers the groups in the order of the rows' positions, and returns the label of each. */
static GPtrArray *group_rows(struct scene *scene, const struct series *series, enum unit_mode units, int32_t *groups)
{
    GPtrArray *labels = g_ptr_array_new();
    g_autoptr(GHashTable) numbers = g_hash_table_new(NULL, NULL);
    g_autofree uint32_t *order = series_row_order(series);
    for (uint32_t i = 0; i < series->row_count; i++) {
        const char *name = series->rows[order[i]].name ? series->rows[order[i]].name : "";
        bool is_path = series->spec.row_label && strstr(series->spec.row_label, "line") && strrchr(name, '/');
        name = is_path ? strrchr(name, '/') + 1 : name;
        size_t length = units == UNITS_EACH ? strlen(name) : (units == UNITS_GROUP ? strcspn(name, ".") : 0);
        const char *label = scene_text(scene, "%.*s", (int)length, name);
        if (units == UNITS_EACH || !g_hash_table_contains(numbers, label)) {
            g_hash_table_insert(numbers, (char *)label, GUINT_TO_POINTER(labels->len));
            g_ptr_array_add(labels, (char *)label);
        }
        groups[order[i]] = GPOINTER_TO_INT(g_hash_table_lookup(numbers, label));
    }
    return labels;
}

static size_t most_rows(const struct loader *loader, const struct panel *panel)
{
    if (loader->detail == SCENE_SAMPLES || panel->type == PLOT_HISTOGRAM)
        return SERIES_MAX_ROWS;
    const struct figure *figure = loader->scene->figure;
    return panel->rows_on_y ? (size_t)fmax(figure->height / (double)figure->subplot_count, MAX_LINES) : MAX_LINES;
}

struct grouping grouping_for_panel(struct loader *loader, struct panel *panel)
{
    const struct series *series = panel->series;
    enum unit_mode units = panel->subplot->units;
    struct grouping grouping = {g_new(int32_t, series->row_count + 1), g_array_new(FALSE, TRUE, sizeof(guint)),
                                g_ptr_array_new()};
    g_autoptr(GPtrArray) labels = group_rows(loader->scene, series, units, grouping.groups);

    size_t first = 0, count = labels->len;
    bool dots_by_row = panel->type == PLOT_SCATTER && !panel->subplot->against && labels->len > 1 &&
                       (series->spec.layout == SERIES_POINTS || series->spec.absent_is_zero);
    if (panel->type == PLOT_HEATMAP || dots_by_row) {
        set_rows(panel, count);
        first = (size_t)panel->row_span.min;
        count = MIN((size_t)panel->row_span.max, count) - first;
    }
    size_t limit = most_rows(loader, panel);
    grouping.fold = MAX((count + limit - 1) / limit, 1);
    bool stacks = panel->type == PLOT_STACKED || panel->type == PLOT_BAR;
    grouping.sums = units == UNITS_GROUP || units == UNITS_SUM || (units == UNITS_EACH && stacks);
    for (size_t row = 0; row < count; row += grouping.fold)
        g_ptr_array_add(grouping.labels, g_ptr_array_index(labels, first + row));
    g_array_set_size(grouping.members, grouping.labels->len);
    for (uint32_t row = 0; row < series->row_count; row++) {
        size_t place = (size_t)grouping.groups[row] - first;
        grouping.groups[row] = place < count ? (int32_t)(place / grouping.fold) : SERIES_SKIP_ROW;
        if (place < count)
            g_array_index(grouping.members, guint, grouping.groups[row])++;
    }
    return grouping;
}

struct grouping grouping_sum_of_all(const struct series *series)
{
    struct grouping all = {g_new0(int32_t, series->row_count + 1), g_array_new(FALSE, FALSE, sizeof(guint)),
                           g_ptr_array_new(), true, 1};
    g_array_append_val(all.members, series->row_count);
    g_ptr_array_add(all.labels, "");
    return all;
}

void grouping_clear(struct grouping *grouping)
{
    g_free(grouping->groups);
    g_array_unref(grouping->members);
    g_ptr_array_unref(grouping->labels);
}
