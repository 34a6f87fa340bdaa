#include "figure/scene.h"

#include <stdarg.h>

/* Free space above the highest value, as a share of the range. */
static const double HEADROOM = 0.05;
static const double MAX_POSITION = 1e6;

const char *scene_text(struct scene *scene, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *raw = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *text = g_utf8_make_valid(raw, -1);
    return g_string_chunk_insert_const(scene->texts, text);
}

void grid_init(struct grid *grid, size_t rows, size_t bins)
{
    *grid = (struct grid){.rows = rows, .bins = bins, .labels = g_ptr_array_new()};
    grid->begin = g_new0(double, bins + 1);
    grid->end = g_new0(double, bins + 1);
    grid->values = g_new(double, rows *bins + 1);
    for (size_t i = 0; i < rows * bins; i++)
        grid->values[i] = NAN;
}

void grid_clear(struct grid *grid)
{
    g_free(grid->begin);
    g_free(grid->end);
    g_free(grid->values);
    g_free(grid->low);
    g_free(grid->high);
    if (grid->labels)
        g_ptr_array_unref(grid->labels);
    *grid = (struct grid){0};
}

void scene_free(struct scene *scene)
{
    if (!scene)
        return;
    for (size_t i = 0; i < scene->panel_count; i++) {
        struct panel *panel = &scene->panels[i];
        grid_clear(&panel->grid);
        g_clear_pointer(&panel->boxes, g_array_unref);
        g_clear_pointer(&panel->launches, g_array_unref);
    }
    g_free(scene->panels);
    g_string_chunk_free(scene->texts);
    figure_free(scene->figure);
    g_free(scene);
}

double panel_x(const struct panel *panel, double x)
{
    double position = panel->area.x + scale_fraction(&panel->x, x) * panel->area.width;
    return fmin(fmax(position, -MAX_POSITION), MAX_POSITION);
}

double panel_y(const struct panel *panel, double y)
{
    double fraction = scale_fraction(&panel->y, y);
    double position = panel->area.y + (panel->rows_on_y ? fraction : 1 - fraction) * panel->area.height;
    return fmin(fmax(position, -MAX_POSITION), MAX_POSITION);
}

double panel_point_x(const struct panel *panel, size_t bin)
{
    const struct grid *grid = &panel->grid;
    return panel_x(panel, panel->marks_ends ? grid->end[bin] : (grid->begin[bin] + grid->end[bin]) / 2);
}

double panel_row_start(const struct panel *panel, double row)
{
    return panel->row_span.min + row * (panel->row_span.max - panel->row_span.min) / (double)panel->grid.rows;
}

/* The settings of the axis that shows the values: colour in a heat map, x in a ranking, else y. */
static const struct axis_settings *value_settings(const struct panel *panel)
{
    if (panel->type == PLOT_RANKING)
        return &panel->subplot->x;
    return panel->rows_on_y ? &panel->subplot->color : &panel->subplot->y;
}

static void include_value(struct interval *range, double value, bool log)
{
    if (!log || value > 0)
        interval_include(range, value);
}

static struct interval stacked_range(const struct grid *grid, bool log)
{
    struct interval range = INTERVAL_EMPTY;
    for (size_t bin = 0; bin < grid->bins; bin++) {
        double above = 0;
        double below = 0;
        for (size_t row = 0; row < grid->rows; row++) {
            above += fmax(grid_row(grid, row)[bin], 0);
            below += fmin(grid_row(grid, row)[bin], 0);
        }
        include_value(&range, above, log);
        include_value(&range, below, log);
    }
    return range;
}

static struct interval value_range(const struct panel *panel)
{
    const struct grid *grid = &panel->grid;
    bool log = value_settings(panel)->log == 1;
    if (panel->type == PLOT_STACKED || panel->type == PLOT_BAR)
        return stacked_range(grid, log);

    struct interval range = INTERVAL_EMPTY;
    for (size_t i = 0; i < grid->rows * grid->bins; i++) {
        include_value(&range, grid->values[i], log);
        if (grid->low) {
            include_value(&range, grid->low[i], log);
            include_value(&range, grid->high[i], log);
        }
    }
    return range;
}

static struct scale value_scale(const struct panel *panel, struct interval range)
{
    const struct axis_settings *settings = value_settings(panel);
    bool log = settings->log == 1;
    bool is_color = settings == &panel->subplot->color;
    if (!log)
        interval_include(&range, 0);
    if (!is_color && log) {
        range = (struct interval){range.min / 2, range.max * (1 + 4 * HEADROOM)};
    } else if (!is_color) {
        double headroom = (range.max - range.min) * HEADROOM;
        range = (struct interval){range.min < 0 ? range.min - headroom : 0, range.max + headroom};
    }
    return scale_make(interval_or(settings->range, range), log, panel->value_notation);
}

/* With one scale across subplots, colours are compared with colours and heights with heights. */
static bool scales_comparable(const struct panel *a, const struct panel *b)
{
    return a->rows_on_y == b->rows_on_y && (a->type == PLOT_RANKING) == (b->type == PLOT_RANKING) &&
           (a->type == PLOT_HISTOGRAM) == (b->type == PLOT_HISTOGRAM);
}

void scene_choose_scales(struct scene *scene)
{
    g_autofree struct interval *ranges = g_new(struct interval, scene->panel_count);
    for (size_t i = 0; i < scene->panel_count; i++)
        ranges[i] = value_range(&scene->panels[i]);

    for (size_t i = 0; i < scene->panel_count; i++) {
        struct panel *panel = &scene->panels[i];
        struct interval range = ranges[i];
        for (size_t other = 0; scene->figure->shared_scale && other < scene->panel_count; other++) {
            if (scales_comparable(panel, &scene->panels[other])) {
                interval_include(&range, ranges[other].min);
                interval_include(&range, ranges[other].max);
            }
        }
        struct scale values = value_scale(panel, range);
        panel->color = values;
        panel->y = panel->rows_on_y ? scale_make(panel->row_span, false, NOTATION_WHOLE) : values;
        if (panel->type == PLOT_RANKING)
            panel->x = values;
    }
}
