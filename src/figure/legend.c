/* The key to a panel's colours, at its right: a colour bar for values, or a list of rows. */
#include "figure/draw.h"

enum { LEGEND_GAP = 12, BAR_WIDTH = 11, BAR_STEPS = 256, MAX_COLUMNS = 2, MAX_LISTED_ROWS = 32 };

static const double BAR_TICK_DISTANCE = 3.4, ENTRY_HEIGHT = 1.15, SWATCH_SIZE = 0.8, MAX_LABEL_SHARE = 0.13;

static struct text_style entry_style(const struct figure *figure)
{
    return (struct text_style){
        .size = figure->font.tick, .color = figure->theme->muted, .max_width = figure->width * MAX_LABEL_SHARE};
}

rgb panel_row_color(const struct figure *figure, const struct panel *panel, size_t row)
{
    return category_color(figure->theme, row, panel->grid.rows);
}

static bool colors_show_values(const struct panel *panel)
{
    return panel->rows_on_y && (panel->type == PLOT_HEATMAP || panel->type == PLOT_SCATTER);
}

static bool colors_show_rows(const struct panel *panel)
{
    return !panel->rows_on_y && panel->grid.rows > 1;
}

static const char *bar_title(const struct panel *panel)
{
    return panel->subplot->color.label ? panel->subplot->color.label : panel->value_label;
}

static double bar_ticks(const struct figure *figure, const struct panel *panel, struct canvas *canvas,
                        struct ticks *ticks)
{
    scale_ticks(&panel->color, figure->y_tick_density * panel->area.height / (figure->font.tick * BAR_TICK_DISTANCE),
                ticks);
    double width = 0;
    for (size_t i = 0; i < ticks->count; i++)
        width = fmax(width, canvas_text_width(canvas, ticks->at[i].label, entry_style(figure)));
    return width;
}

static void draw_color_bar(const struct figure *figure, const struct panel *panel, struct canvas *canvas)
{
    struct rect bar = {panel->area.x + panel->area.width + LEGEND_GAP, panel->area.y, BAR_WIDTH, panel->area.height};
    cairo_surface_t *image = cairo_image_surface_create(CAIRO_FORMAT_RGB24, 1, BAR_STEPS);
    uint32_t *pixels = (uint32_t *)cairo_image_surface_get_data(image);
    for (int step = 0; step < BAR_STEPS; step++)
        pixels[step] = colormap_color(panel->subplot->colormap, 1 - step / (BAR_STEPS - 1.0));
    canvas_image(canvas, image, bar);
    cairo_surface_destroy(image);

    struct ticks ticks;
    double labels_width = bar_ticks(figure, panel, canvas, &ticks);
    double right = bar.x + bar.width;
    for (size_t i = 0; i < ticks.count; i++) {
        double y = bar.y + bar.height * (1 - scale_fraction(&panel->color, ticks.at[i].value));
        canvas_color(canvas, figure->theme->frame, 1);
        canvas_rule(canvas, right, y, right + TICK_LENGTH - 1, y);
        canvas_text(canvas, right + TICK_LENGTH + 2, y, ticks.at[i].label, entry_style(figure));
    }
    struct text_style style = {.size = figure->font.tick,
                               .color = figure->theme->text,
                               .align = ALIGN_CENTER,
                               .upright = true,
                               .max_width = bar.height + 2 * figure->font.label};
    canvas_text(canvas, right + TICK_LENGTH + LABEL_GAP + labels_width + figure->font.tick * 0.8,
                bar.y + bar.height / 2, bar_title(panel), style);
}

struct entry_list {
    size_t count, per_column;
    size_t rows[MAX_LISTED_ROWS];
    double column_width;
};

static bool row_has_data(const struct grid *grid, size_t row)
{
    for (size_t bin = 0; bin < grid->bins; bin++)
        if (fabs(grid_row(grid, row)[bin]) > 0)
            return true;
    return false;
}

/* Rows that draw nothing are left out. If the rest do not fit, an even choice of them stands for the gradient. */
static struct entry_list list_entries(const struct figure *figure, const struct panel *panel, struct canvas *canvas)
{
    g_autofree size_t *drawn = g_new(size_t, panel->grid.rows);
    size_t drawn_count = 0;
    for (size_t row = 0; row < panel->grid.rows; row++)
        if (row_has_data(&panel->grid, row))
            drawn[drawn_count++] = row;

    /* The list may start level with the title. */
    double height = panel->area.height + figure->font.label * PANEL_TITLE_HEIGHT;
    size_t room = MAX(2, (size_t)(height / (figure->font.tick * ENTRY_HEIGHT)));
    struct entry_list list = {.count = drawn_count};
    if (drawn_count > MIN(room * MAX_COLUMNS, MAX_LISTED_ROWS))
        list.count = MIN(room, MAX_LISTED_ROWS);
    list.per_column = list.count > room ? (list.count + 1) / MAX_COLUMNS : MAX(list.count, 1);
    for (size_t i = 0; i < list.count; i++) {
        list.rows[i] = drawn[list.count > 1 ? i * (drawn_count - 1) / (list.count - 1) : 0];
        double width = canvas_text_width(canvas, grid_label(&panel->grid, list.rows[i]), entry_style(figure));
        list.column_width = fmax(list.column_width, width + figure->font.tick * SWATCH_SIZE + 3 * LABEL_GAP);
    }
    return list;
}

static void draw_entries(const struct figure *figure, const struct panel *panel, struct canvas *canvas)
{
    struct entry_list list = list_entries(figure, panel, canvas);
    double swatch = round(figure->font.tick * SWATCH_SIZE);
    double step = figure->font.tick * ENTRY_HEIGHT;
    double top = panel->area.y + fmin(0, panel->area.height - step * (double)list.per_column);
    bool stacked = panel->type == PLOT_STACKED || panel->type == PLOT_BAR;
    for (size_t i = 0; i < list.count; i++) {
        /* A stack grows upwards, and its legend reads in the same order. */
        size_t row = list.rows[stacked ? list.count - 1 - i : i];
        size_t column = i / list.per_column;
        double x = round(panel->area.x + panel->area.width + LEGEND_GAP + (double)column * list.column_width);
        double y = top + ((double)(i % list.per_column) + 0.5) * step;
        canvas_fill(canvas, (struct rect){x, round(y - swatch / 2), swatch, swatch},
                    panel_row_color(figure, panel, row));
        canvas_text(canvas, x + swatch + LABEL_GAP, y, grid_label(&panel->grid, row), entry_style(figure));
    }
}

double legend_width(const struct figure *figure, const struct panel *panel, struct canvas *canvas)
{
    if (colors_show_values(panel)) {
        struct ticks ticks;
        return LEGEND_GAP + BAR_WIDTH + TICK_LENGTH + LABEL_GAP + bar_ticks(figure, panel, canvas, &ticks) +
               figure->font.tick * LINE_HEIGHT;
    }
    if (!colors_show_rows(panel))
        return 0;
    struct entry_list list = list_entries(figure, panel, canvas);
    return LEGEND_GAP + list.column_width * (list.count > list.per_column ? MAX_COLUMNS : 1) - 2 * LABEL_GAP;
}

void draw_legend(const struct figure *figure, const struct panel *panel, struct canvas *canvas)
{
    if (colors_show_values(panel))
        draw_color_bar(figure, panel, canvas);
    else if (colors_show_rows(panel))
        draw_entries(figure, panel, canvas);
}
