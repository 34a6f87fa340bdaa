#include "figure/draw.h"

/* The usual distance between ticks, in multiples of their font size. */
static const double X_TICK_DISTANCE = 9, Y_TICK_DISTANCE = 3.4, ROW_TICK_DISTANCE = 1.3;
/* The room that the numbers on a y axis take, likewise. */
static const double USUAL_LABELS_WIDTH = 5.5;
/* The share of the figure's width that the names of rows may take. */
static const double MAX_ROW_LABEL_SHARE = 0.17, MAX_RANKING_LABEL_SHARE = 0.34;

static struct text_style tick_style(const struct figure *figure, enum align align)
{
    return (struct text_style){.size = figure->font.tick, .color = figure->theme->muted, .align = align};
}

static struct text_style y_tick_style(const struct figure *figure, const struct panel *panel)
{
    struct text_style style = tick_style(figure, ALIGN_RIGHT);
    style.max_width = figure->width * (panel->type == PLOT_RANKING ? MAX_RANKING_LABEL_SHARE : MAX_ROW_LABEL_SHARE);
    return style;
}

static void x_ticks(const struct figure *figure, const struct panel *panel, struct ticks *ticks)
{
    scale_ticks(&panel->x, figure->x_tick_density * panel->area.width / (figure->font.tick * X_TICK_DISTANCE), ticks);
}

struct y_tick {
    double position;
    const char *label;
};

/* Every row is named if there is room, else every second, fourth, and so on: units come in powers of two. Rows with
 * names of their own, which no neighbour implies, go as close as they can. */
static void add_row_ticks(const struct figure *figure, const struct panel *panel, GArray *list)
{
    bool own_names = panel->type == PLOT_SPANS || panel->type == PLOT_RANKING;
    double distance = figure->font.tick * (own_names ? 1 : ROW_TICK_DISTANCE) / figure->y_tick_density;
    size_t stride = 1;
    while (!own_names && stride < panel->grid.rows &&
           (double)stride * panel->area.height / (double)panel->grid.rows < distance)
        stride *= 2;
    double last = -INFINITY;
    for (size_t row = 0; row < panel->grid.rows; row += stride) {
        struct y_tick tick = {panel_y(panel, panel_row_start(panel, (double)row + 0.5)), grid_label(&panel->grid, row)};
        if (*tick.label && (!own_names || tick.position - last >= distance)) {
            g_array_append_val(list, tick);
            last = tick.position;
        }
    }
}

/* The labels of values point into `storage`. */
static GArray *y_ticks(const struct figure *figure, const struct panel *panel, struct ticks *storage)
{
    GArray *list = g_array_new(FALSE, FALSE, sizeof(struct y_tick));
    if (panel->rows_on_y) {
        add_row_ticks(figure, panel, list);
        return list;
    }
    scale_ticks(&panel->y, figure->y_tick_density * panel->area.height / (figure->font.tick * Y_TICK_DISTANCE),
                storage);
    for (size_t i = 0; i < storage->count; i++) {
        struct y_tick tick = {panel_y(panel, storage->at[i].value), storage->at[i].label};
        g_array_append_val(list, tick);
    }
    return list;
}

const char *y_axis_title(const struct panel *panel)
{
    if (panel->subplot->y.label)
        return panel->subplot->y.label;
    return panel->rows_on_y ? panel->row_label : panel->value_label;
}

double y_axis_labels_width(const struct figure *figure, const struct panel *panel, struct canvas *canvas)
{
    struct ticks storage;
    g_autoptr(GArray) ticks = y_ticks(figure, panel, &storage);
    double width = 0;
    for (size_t i = 0; i < ticks->len; i++) {
        const char *label = g_array_index(ticks, struct y_tick, i).label;
        width = fmax(width, canvas_text_width(canvas, label, y_tick_style(figure, panel)));
    }
    return width + TICK_LENGTH + LABEL_GAP;
}

void draw_grid_lines(const struct figure *figure, const struct panel *panel, struct canvas *canvas)
{
    const struct rect *area = &panel->area;
    struct ticks storage;
    canvas_color(canvas, figure->theme->grid, 1);
    if (panel->rows_on_y) {
        x_ticks(figure, panel, &storage);
        for (size_t i = 0; i < storage.count; i++) {
            double x = panel_x(panel, storage.at[i].value);
            canvas_rule(canvas, x, area->y, x, area->y + area->height);
        }
        return;
    }
    g_autoptr(GArray) ticks = y_ticks(figure, panel, &storage);
    for (size_t i = 0; i < ticks->len; i++) {
        double y = g_array_index(ticks, struct y_tick, i).position;
        canvas_rule(canvas, area->x, y, area->x + area->width, y);
    }
}

void draw_y_axis(const struct figure *figure, const struct panel *panel, struct canvas *canvas)
{
    const struct rect *area = &panel->area;
    canvas_color(canvas, figure->theme->frame, 1);
    canvas_rule(canvas, area->x, area->y, area->x, area->y + area->height);

    struct ticks storage;
    g_autoptr(GArray) ticks = y_ticks(figure, panel, &storage);
    for (size_t i = 0; i < ticks->len; i++) {
        const struct y_tick *tick = &g_array_index(ticks, struct y_tick, i);
        canvas_color(canvas, figure->theme->frame, 1);
        canvas_rule(canvas, area->x - TICK_LENGTH, tick->position, area->x, tick->position);
        canvas_text(canvas, area->x - TICK_LENGTH - LABEL_GAP, tick->position, tick->label,
                    y_tick_style(figure, panel));
    }

    struct text_style style = {.size = figure->font.label,
                               .color = figure->theme->text,
                               .align = ALIGN_CENTER,
                               .upright = true,
                               .max_width = area->height + 2 * figure->font.label};
    /* Titles line up, unless a neighbour's long names have made the margin wide. */
    double beside_labels = area->x - y_axis_labels_width(figure, panel, canvas) - LABEL_GAP - figure->font.label / 2;
    double in_line = area->x - figure->font.tick * USUAL_LABELS_WIDTH - figure->font.label / 2;
    double x = fmin(beside_labels, fmax(in_line, FIGURE_PADDING + figure->font.label / 2));
    canvas_text(canvas, x, area->y + area->height / 2, y_axis_title(panel), style);
}

void draw_x_axis(const struct figure *figure, const struct panel *panel, bool with_labels, struct canvas *canvas)
{
    const struct rect *area = &panel->area;
    double bottom = area->y + area->height;
    double labels_top = bottom + TICK_LENGTH + LABEL_GAP;
    canvas_color(canvas, figure->theme->frame, 1);
    canvas_rule(canvas, area->x, bottom, area->x + area->width, bottom);

    struct ticks ticks;
    x_ticks(figure, panel, &ticks);
    struct text_style style = tick_style(figure, ALIGN_CENTER);
    double taken = -INFINITY;
    for (size_t i = 0; i < ticks.count; i++) {
        double x = panel_x(panel, ticks.at[i].value);
        canvas_color(canvas, figure->theme->frame, 1);
        canvas_rule(canvas, x, bottom, x, bottom + TICK_LENGTH);
        double half = canvas_text_width(canvas, ticks.at[i].label, style) / 2;
        if (with_labels && x - half >= taken && x + half <= figure->width) {
            canvas_text(canvas, x, labels_top + figure->font.tick / 2, ticks.at[i].label, style);
            taken = x + half + LABEL_GAP;
        }
    }
    if (with_labels) {
        style = (struct text_style){.size = figure->font.label, .color = figure->theme->text, .align = ALIGN_CENTER};
        canvas_text(canvas, area->x + area->width / 2,
                    labels_top + figure->font.tick * LINE_HEIGHT + figure->font.label / 2, panel->x_label, style);
    }
}
