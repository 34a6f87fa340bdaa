/* Plots made of shapes: lines, bars, dots and spans. */
#include "figure/draw.h"

static const double LINE_WIDTH = 1.5, THIN_LINE_WIDTH = 1, MARKER_RADIUS = 2.2, ENVELOPE_ALPHA = 0.22,
                    OVERLAP_EDGE_ALPHA = 0.5;
/* Samples get markers, and bars get gaps, once they are this far apart. */
static const double MARKER_DISTANCE = 12, BAR_GAP_DISTANCE = 7;
static const double MIN_NAMED_BOX_WIDTH = 22, ROW_FILL = 0.76, MAX_BAR_HEIGHT = 22;

static double snap(const struct canvas *canvas, double position)
{
    return round(position * canvas->density) / canvas->density;
}

static double bin_distance(const struct panel *panel)
{
    return panel->area.width / (double)MAX(panel->grid.bins, 1);
}

static void draw_dot(struct canvas *canvas, double x, double y, double radius)
{
    cairo_new_sub_path(canvas->cr);
    cairo_arc(canvas->cr, x, y, radius, 0, 2 * M_PI);
    cairo_fill(canvas->cr);
}

/* The band between each bin's extremes keeps a one-sample spike visible among millions. */
static void draw_envelope(const struct panel *panel, size_t row, struct canvas *canvas)
{
    const struct grid *grid = &panel->grid;
    for (size_t bin = 0; bin < grid->bins; bin++) {
        double low = grid->low[row * grid->bins + bin];
        double high = grid->high[row * grid->bins + bin];
        if (!(high > low))
            continue;
        double left = snap(canvas, panel_x(panel, grid->begin[bin]));
        double right = fmax(snap(canvas, panel_x(panel, grid->end[bin])), left + 1 / canvas->density);
        double top = snap(canvas, panel_y(panel, high));
        cairo_rectangle(canvas->cr, left, top, right - left, snap(canvas, panel_y(panel, low)) - top);
    }
    cairo_fill(canvas->cr);
}

/* Cairo's time to stroke a path grows with the square of its crossings, so a long line goes in pieces. */
static void draw_line(const struct panel *panel, size_t row, bool with_markers, struct canvas *canvas)
{
    enum { PIECE_POINTS = 32 };
    const struct grid *grid = &panel->grid;
    const double *values = grid_row(grid, row);
    for (size_t bin = 0; bin < grid->bins; bin++) {
        if (!isfinite(values[bin]))
            continue;
        double x = panel_point_x(panel, bin);
        double y = panel_y(panel, values[bin]);
        bool continues = bin > 0 && isfinite(values[bin - 1]);
        bool alone = !continues && (bin + 1 == grid->bins || !isfinite(values[bin + 1]));
        if (continues)
            cairo_line_to(canvas->cr, x, y);
        if (with_markers || alone || bin % PIECE_POINTS == 0)
            cairo_stroke(canvas->cr);
        if (with_markers || alone)
            draw_dot(canvas, x, y, MARKER_RADIUS);
        if (!continues || !cairo_has_current_point(canvas->cr))
            cairo_move_to(canvas->cr, x, y);
    }
    cairo_stroke(canvas->cr);
}

void draw_lines(const struct figure *figure, const struct panel *panel, struct canvas *canvas)
{
    const struct grid *grid = &panel->grid;
    bool dense = bin_distance(panel) < 2;
    cairo_set_line_width(canvas->cr, dense || grid->rows > 4 ? THIN_LINE_WIDTH : LINE_WIDTH);
    cairo_set_line_join(canvas->cr, dense ? CAIRO_LINE_JOIN_BEVEL : CAIRO_LINE_JOIN_ROUND);
    for (size_t row = 0; row < grid->rows; row++) {
        rgb color = panel_row_color(figure, panel, row);
        if (grid->low) {
            canvas_color(canvas, color, ENVELOPE_ALPHA);
            draw_envelope(panel, row, canvas);
        }
        canvas_color(canvas, color, 1);
        draw_line(panel, row, grid->rows <= 4 && bin_distance(panel) >= MARKER_DISTANCE, canvas);
    }
}

/* Bars, stacked if there are several rows. Edges fall on whole pixels, so neighbours meet without seams. */
void draw_bars(const struct figure *figure, const struct panel *panel, struct canvas *canvas)
{
    const struct grid *grid = &panel->grid;
    double gap = bin_distance(panel) >= BAR_GAP_DISTANCE ? 1 : 0;
    g_autofree double *above = g_new0(double, grid->bins + 1);
    g_autofree double *below = g_new0(double, grid->bins + 1);
    for (size_t row = 0; row < grid->rows; row++) {
        for (size_t bin = 0; bin < grid->bins; bin++) {
            double value = grid_row(grid, row)[bin];
            if (!isfinite(value) || value == 0)
                continue;
            double *stack = value > 0 ? &above[bin] : &below[bin];
            double base = snap(canvas, panel_y(panel, *stack));
            *stack += value;
            double left = snap(canvas, panel_x(panel, grid->begin[bin]));
            double width = snap(canvas, panel_x(panel, grid->end[bin])) - left;
            width = fmax(width - gap, 1 / canvas->density);
            cairo_rectangle(canvas->cr, left, base, width, snap(canvas, panel_y(panel, *stack)) - base);
        }
        canvas_color(canvas, panel_row_color(figure, panel, row), 1);
        cairo_fill(canvas->cr);
    }
}

/* With rows on y, a dot marks each cell that is not zero and its colour gives the value. */
void draw_scatter(const struct figure *figure, const struct panel *panel, struct canvas *canvas)
{
    const struct grid *grid = &panel->grid;
    const size_t many_dots = 5000;
    size_t dots = 0;
    for (size_t i = 0; i < grid->rows * grid->bins; i++)
        dots += isfinite(grid->values[i]) && (!panel->rows_on_y || grid->values[i] != 0);

    for (size_t row = 0; row < grid->rows; row++) {
        canvas_color(canvas, panel_row_color(figure, panel, row), 0.7);
        for (size_t bin = 0; bin < grid->bins; bin++) {
            double value = grid_row(grid, row)[bin];
            if (!isfinite(value) || !isfinite(grid->end[bin]) || (panel->rows_on_y && value == 0))
                continue;
            if (panel->rows_on_y)
                canvas_color(canvas, colormap_color(panel->subplot->colormap, scale_fraction(&panel->color, value)), 1);
            double x = panel_point_x(panel, bin);
            double y = panel_y(panel, panel->rows_on_y ? panel_row_start(panel, (double)row + 0.5) : value);
            if (dots < many_dots) {
                draw_dot(canvas, x, y, MARKER_RADIUS + 0.4);
            } else {
                cairo_rectangle(canvas->cr, snap(canvas, x) - 1, snap(canvas, y) - 1, 2, 2);
                cairo_fill(canvas->cr);
            }
        }
    }
}

void draw_ranking(const struct figure *figure, const struct panel *panel, struct canvas *canvas)
{
    const struct grid *grid = &panel->grid;
    double row_height = panel->area.height / (double)MAX(grid->rows, 1);
    double height = fmax(snap(canvas, fmin(row_height * ROW_FILL, MAX_BAR_HEIGHT)), 1 / canvas->density);
    double zero = snap(canvas, panel_x(panel, 0));
    for (size_t row = 0; row < grid->rows; row++) {
        double value = grid->values[row];
        if (!isfinite(value))
            continue;
        double middle = panel_y(panel, panel_row_start(panel, (double)row + 0.5));
        double end = snap(canvas, panel_x(panel, value));
        rgb color = figure->theme->accent;
        canvas_fill(canvas, (struct rect){zero, snap(canvas, middle - height / 2), end - zero, height}, color);
        if (row_height < figure->font.tick)
            continue;

        char label[TICK_LABEL_SIZE];
        notation_format(panel->value_notation, value, label);
        struct text_style style = {.size = figure->font.tick, .color = figure->theme->muted};
        double x = fmax(end, zero) + LABEL_GAP;
        if (x + canvas_text_width(canvas, label, style) > panel->area.x + panel->area.width) {
            style.align = ALIGN_RIGHT;
            style.color = contrasting_color(color);
            x = fmin(end, panel->area.x + panel->area.width) - LABEL_GAP;
        }
        canvas_text(canvas, x, middle, label, style);
    }
}

void draw_box(const struct figure *figure, const struct panel *panel, const struct box *box, double top, double height,
              struct canvas *canvas)
{
    const struct rect *area = &panel->area;
    double left = snap(canvas, fmax(panel_x(panel, box->begin), area->x));
    double right = snap(canvas, fmin(panel_x(panel, box->end), area->x + area->width));
    if (right < left)
        return;
    if (box->begin == box->end) {
        /* A mark has no length: a diamond on a stem. */
        double radius = fmin(height / 2, 5);
        canvas_color(canvas, box->color, 1);
        canvas_rule(canvas, left, top, left, top + height);
        cairo_move_to(canvas->cr, left - radius, top + height / 2);
        cairo_rel_line_to(canvas->cr, radius, -radius);
        cairo_rel_line_to(canvas->cr, radius, radius);
        cairo_rel_line_to(canvas->cr, -radius, radius);
        cairo_fill(canvas->cr);
        return;
    }
    double width = right - left >= BAR_GAP_DISTANCE ? right - left - 1 : fmax(right - left, 1);
    canvas_fill(canvas, (struct rect){left, top, width, height}, box->color);
    if (box->overlaps) {
        canvas_color(canvas, contrasting_color(box->color), OVERLAP_EDGE_ALPHA);
        canvas_rule(canvas, left, top, left, top + height);
    } else if (box->count == 1 && width >= MIN_NAMED_BOX_WIDTH && height >= figure->font.tick) {
        struct text_style style = {
            .size = figure->font.tick, .color = contrasting_color(box->color), .max_width = width - 2 * LABEL_GAP};
        canvas_text(canvas, left + LABEL_GAP, top + height / 2, box->name, style);
    }
}

void draw_spans(const struct figure *figure, const struct panel *panel, struct canvas *canvas)
{
    double lane_height = panel->area.height / (double)MAX(panel->grid.rows, 1);
    double height = fmax(snap(canvas, fmin(lane_height - 2, MAX_BAR_HEIGHT)), 1);
    for (size_t i = 0; i < panel->boxes->len; i++) {
        const struct box *box = &g_array_index(panel->boxes, struct box, i);
        double middle = panel_y(panel, panel_row_start(panel, (double)box->lane + 0.5));
        draw_box(figure, panel, box, snap(canvas, middle - height / 2), height, canvas);

        /* A mark's name stands beside it, if the lane is free there. */
        bool is_last = i + 1 == panel->boxes->len || box[1].lane != box->lane;
        double left = panel_x(panel, box->end) + 2 * LABEL_GAP;
        double room =
            (is_last ? panel->area.x + panel->area.width : panel_x(panel, box[1].begin)) - left - 2 * LABEL_GAP;
        if (box->begin == box->end && box->count == 1 && room >= MIN_NAMED_BOX_WIDTH && height >= figure->font.tick)
            canvas_text(
                canvas, left, middle, box->name,
                (struct text_style){.size = figure->font.tick, .color = figure->theme->text, .max_width = room});
    }
}
