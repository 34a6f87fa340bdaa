#include "figure/draw.h"

/* Boundaries closer than this would hide the plot; the strip of kernel names still shows them. */
enum { MIN_BOUNDARY_DISTANCE = 14 };

typedef void plotter(const struct figure *figure, const struct panel *panel, struct canvas *canvas);

static plotter *const PLOTTERS[] = {
    [PLOT_LINE] = draw_lines,  [PLOT_HEATMAP] = draw_heatmap, [PLOT_STACKED] = draw_bars,
    [PLOT_BAR] = draw_bars,    [PLOT_HISTOGRAM] = draw_bars,  [PLOT_SCATTER] = draw_scatter,
    [PLOT_SPANS] = draw_spans, [PLOT_SOURCE] = draw_bars,     [PLOT_RANKING] = draw_ranking,
};

static void draw_boundaries(const struct figure *figure, const struct panel *panel, struct canvas *canvas)
{
    const struct rect *area = &panel->area;
    if (panel->type == PLOT_SPANS || panel->launches->len > area->width / MIN_BOUNDARY_DISTANCE)
        return;
    static const double DASHES[] = {4, 3};
    bool on_color = panel->type == PLOT_HEATMAP && !panel->blank_zeros;
    canvas_color(canvas, on_color ? 0xffffff : figure->theme->boundary, 0.9);
    cairo_set_dash(canvas->cr, DASHES, G_N_ELEMENTS(DASHES), 0);
    for (size_t i = 0; i < panel->launches->len; i++) {
        double x = panel_x(panel, g_array_index(panel->launches, struct box, i).begin);
        if (x > area->x + 1)
            canvas_rule(canvas, x, area->y, x, area->y + area->height);
    }
    cairo_set_dash(canvas->cr, NULL, 0, 0);
}

/* The kernel names and the title, stacked above the plot. */
static void draw_header(const struct scene *scene, size_t index, struct canvas *canvas)
{
    const struct figure *figure = scene->figure;
    const struct panel *panel = &scene->panels[index];
    double top = panel->area.y;
    if (panel_shows_launch_names(scene, index)) {
        double height = round(figure->font.tick * LAUNCH_STRIP_HEIGHT);
        top -= height + 2;
        for (size_t i = 0; i < panel->launches->len; i++)
            draw_box(figure, panel, &g_array_index(panel->launches, struct box, i), top, height, canvas);
    }
    struct text_style style = {
        .size = figure->font.label, .color = figure->theme->text, .bold = true, .max_width = panel->area.width};
    canvas_text(canvas, panel->area.x, top - figure->font.label * PANEL_TITLE_HEIGHT / 2, panel->title, style);
}

static void draw_message(const struct figure *figure, const struct panel *panel, struct canvas *canvas)
{
    const struct rect *area = &panel->area;
    canvas_fill(canvas, *area, figure->theme->grid);
    struct text_style style = {
        .size = figure->font.label, .color = figure->theme->muted, .align = ALIGN_CENTER, .max_width = area->width};
    canvas_text(canvas, area->x + area->width / 2, area->y + area->height / 2, panel->message, style);
}

static void draw_panel(const struct scene *scene, size_t index, struct canvas *canvas)
{
    const struct figure *figure = scene->figure;
    const struct panel *panel = &scene->panels[index];
    draw_header(scene, index, canvas);
    if (panel->message) {
        draw_message(figure, panel, canvas);
        if (panel->shares_x)
            draw_x_axis(figure, panel, panel_shows_x_labels(scene, index), canvas);
        return;
    }

    /* A line or a dot at zero lies on the axis, and would lose its lower half. */
    struct rect clip = panel->area;
    if (!panel->rows_on_y && (panel->type == PLOT_LINE || panel->type == PLOT_SCATTER) && panel->y.range.min == 0)
        clip.height += TICK_LENGTH - 1;
    canvas_clip(canvas, clip);
    if (figure->grid)
        draw_grid_lines(figure, panel, canvas);
    PLOTTERS[panel->type](figure, panel, canvas);
    if (panel->launches)
        draw_boundaries(figure, panel, canvas);
    cairo_restore(canvas->cr);

    draw_x_axis(figure, panel, panel_shows_x_labels(scene, index), canvas);
    draw_y_axis(figure, panel, canvas);
    draw_legend(figure, panel, canvas);
}

void scene_draw(struct scene *scene, struct canvas *canvas)
{
    const struct figure *figure = scene->figure;
    scene_layout(scene, canvas);
    canvas_color(canvas, figure->theme->background, 1);
    cairo_paint(canvas->cr);
    if (figure->title) {
        struct text_style style = {.size = figure->font.title,
                                   .color = figure->theme->text,
                                   .align = ALIGN_CENTER,
                                   .bold = true,
                                   .max_width = figure->width - 2 * FIGURE_PADDING};
        canvas_text(canvas, figure->width / 2, FIGURE_PADDING + figure->font.title / 2, figure->title, style);
    }
    for (size_t i = 0; i < scene->panel_count; i++)
        draw_panel(scene, i, canvas);
}
