#include "figure/draw.h"

enum { DEFAULT_SPACING = 10, MIN_PANEL_SIDE = 8 };

/* A timeline or a ranking with few rows needs less than a plot's usual height. */
static const double ROWS_PER_USUAL_HEIGHT = 7;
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

static double weight_of(const struct panel *panel)
{
    if (!isnan(panel->subplot->weight))
        return panel->subplot->weight;
    if (panel->message)
        return MIN_WEIGHT;
    if (panel->type == PLOT_SPANS || panel->type == PLOT_RANKING)
        return CLAMP(panel->row_extent / ROWS_PER_USUAL_HEIGHT, MIN_WEIGHT, MAX_WEIGHT);
    return 1;
}

static double chosen(double margin, double fitting)
{
    return isnan(margin) ? fitting : margin;
}

static void place_vertically(struct scene *scene)
{
    const struct figure *figure = scene->figure;
    size_t last = scene->panel_count - 1;
    double heading = figure->title && *figure->title ? figure->font.title * PANEL_TITLE_HEIGHT : 0;
    double top = chosen(figure->margins.top, FIGURE_PADDING + heading + space_above(scene, 0));
    double bottom = chosen(figure->margins.bottom, FIGURE_PADDING / 2.0 + space_below(scene, last));
    double spacing = chosen(figure->margins.spacing, DEFAULT_SPACING);

    double free_height = figure->height - top - bottom;
    double total_weight = 0;
    for (size_t i = 0; i <= last; i++) {
        total_weight += weight_of(&scene->panels[i]);
        if (i < last)
            free_height -= space_below(scene, i) + spacing + space_above(scene, i + 1);
    }
    for (size_t i = 0; i <= last; i++) {
        struct panel *panel = &scene->panels[i];
        double height = fmax(free_height * weight_of(panel) / total_weight, MIN_PANEL_SIDE);
        panel->area.y = round(top);
        panel->area.height = round(height);
        if (i < last)
            top += height + space_below(scene, i) + spacing + space_above(scene, i + 1);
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
