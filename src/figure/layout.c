#include "figure/draw.h"

enum { DEFAULT_SPACING = 10, MIN_PANEL_SIDE = 8 };

/* A timeline or a ranking with few rows needs less than a plot's usual height. */
static const double ROWS_PER_USUAL_HEIGHT = 7;
/* In multiples of the ticks' font size. */
static const double MAX_ROW_HEIGHT = 2.6;
static const double USUAL_HEIGHT = 150;
static const double MIN_WEIGHT = 0.3, MAX_WEIGHT = 2;

bool panel_shows_x_labels(const struct scene *scene, size_t index)
{
    const struct panel *panel = &scene->panels[index];
    return index + 1 == scene->panel_count || !panel->shares_x || !panel[1].shares_x;
}

static bool names_launches_itself(const struct panel *panel)
{
    return panel->type == PLOT_SPANS;
}

bool panel_shows_launch_names(const struct scene *scene, size_t index)
{
    const struct panel *panel = &scene->panels[index];
    if (!panel->launches || names_launches_itself(panel))
        return false;
    if (index == 0 || !panel->shares_x)
        return true;
    const struct panel *above = panel - 1;
    return !above->shares_x || above->subplot->run != panel->subplot->run;
}

static double space_above(const struct scene *scene, size_t index)
{
    const struct font_sizes *font = &scene->figure->font;
    double title = *scene->panels[index].title ? font->label * PANEL_TITLE_HEIGHT : 0;
    return title + (panel_shows_launch_names(scene, index) ? font->tick * LAUNCH_STRIP_HEIGHT + 2 : 0);
}

static double space_below(const struct scene *scene, size_t index)
{
    const struct font_sizes *font = &scene->figure->font;
    if (!panel_shows_x_labels(scene, index))
        return TICK_LENGTH;
    double title = *scene->panels[index].x_label ? font->label * LINE_HEIGHT : 0;
    return TICK_LENGTH + LABEL_GAP + font->tick * LINE_HEIGHT + title;
}

static bool lists_rows(const struct panel *panel)
{
    return !panel->message && (panel->type == PLOT_SPANS || panel->type == PLOT_RANKING);
}

static double weight_of(const struct panel *panel)
{
    if (!isnan(panel->subplot->weight))
        return panel->subplot->weight;
    if (panel->message)
        return MIN_WEIGHT;
    if (lists_rows(panel))
        return CLAMP(panel->row_extent / ROWS_PER_USUAL_HEIGHT, MIN_WEIGHT, MAX_WEIGHT);
    return 1;
}

/* More height than this would only spread a list's rows apart. */
static double useful_height(const struct figure *figure, const struct panel *panel)
{
    bool limited = lists_rows(panel) && isnan(panel->subplot->weight);
    return limited ? panel->row_extent * figure->font.tick * MAX_ROW_HEIGHT : INFINITY;
}

static double chosen(double margin, double fitting)
{
    return isnan(margin) ? fitting : margin;
}

static double gap_after(const struct scene *scene, size_t index)
{
    const struct margins *margins = &scene->figure->margins;
    if (index + 1 == scene->panel_count)
        return chosen(margins->bottom, FIGURE_PADDING / 2.0 + space_below(scene, index));
    return space_below(scene, index) + chosen(margins->spacing, DEFAULT_SPACING) + space_above(scene, index + 1);
}

static double top_margin(const struct scene *scene)
{
    const struct figure *figure = scene->figure;
    double heading = figure->title && *figure->title ? figure->font.title * PANEL_TITLE_HEIGHT : 0;
    return chosen(figure->margins.top, FIGURE_PADDING + heading + space_above(scene, 0));
}

double scene_fitting_height(const struct scene *scene)
{
    double height = top_margin(scene);
    for (size_t i = 0; i < scene->panel_count; i++) {
        const struct panel *panel = &scene->panels[i];
        height += fmin(USUAL_HEIGHT * weight_of(panel), useful_height(scene->figure, panel)) + gap_after(scene, i);
    }
    return ceil(height);
}

/* Panels share the height by weight, and what a short list cannot use goes to the others. */
static void place_vertically(struct scene *scene)
{
    const struct figure *figure = scene->figure;
    double top = top_margin(scene);
    double free_height = figure->height - top;
    double total_weight = 0;
    for (size_t i = 0; i < scene->panel_count; i++) {
        total_weight += weight_of(&scene->panels[i]);
        free_height -= gap_after(scene, i);
    }
    double per_weight = free_height / total_weight;
    for (const struct panel *panel = scene->panels; panel < scene->panels + scene->panel_count; panel++) {
        if (useful_height(figure, panel) < per_weight * weight_of(panel)) {
            free_height -= useful_height(figure, panel);
            total_weight -= weight_of(panel);
        }
    }
    per_weight = total_weight > MIN_WEIGHT / 10 ? free_height / total_weight : per_weight;
    for (size_t i = 0; i < scene->panel_count; i++) {
        struct panel *panel = &scene->panels[i];
        double height = fmax(fmin(per_weight * weight_of(panel), useful_height(figure, panel)), MIN_PANEL_SIDE);
        panel->area.y = round(top);
        panel->area.height = round(height);
        top += height + gap_after(scene, i);
    }
}

/* All panels get the same left and right edges, so that a shared x axis lines up. */
static void place_horizontally(struct scene *scene, struct canvas *canvas)
{
    const struct figure *figure = scene->figure;
    double left = 0;
    double right = figure->font.tick * 1.5; /* half of the last x label */
    for (size_t i = 0; i < scene->panel_count; i++) {
        const struct panel *panel = &scene->panels[i];
        if (panel->message)
            continue;
        double title = *y_axis_title(panel) ? figure->font.label * LINE_HEIGHT + LABEL_GAP : 0;
        left = fmax(left, title + y_axis_labels_width(figure, panel, canvas));
        right = fmax(right, legend_width(figure, panel, canvas));
    }
    /* Rounding up keeps the plot from shifting under the pointer each time a zoom changes a label's length. */
    const double grain = 12;
    left = chosen(figure->margins.left, ceil((FIGURE_PADDING + left) / grain) * grain);
    right = chosen(figure->margins.right, ceil((FIGURE_PADDING / 2.0 + right) / grain) * grain);
    for (size_t i = 0; i < scene->panel_count; i++) {
        scene->panels[i].area.x = round(left);
        scene->panels[i].area.width = round(fmax(figure->width - left - right, MIN_PANEL_SIDE));
    }
}

void scene_layout(struct scene *scene, struct canvas *canvas)
{
    place_vertically(scene);
    place_horizontally(scene, canvas);
}
