/* The parts of the renderer, shared by layout.c, draw*.c and legend.c. */
#pragma once

#include "figure/scene.h"

/* Distances in the figure's units, and line heights as multiples of the font size. */
enum { FIGURE_PADDING = 12, TICK_LENGTH = 4, LABEL_GAP = 4 };
constexpr double LINE_HEIGHT = 1.35;
constexpr double PANEL_TITLE_HEIGHT = 1.6;
constexpr double LAUNCH_STRIP_HEIGHT = 1.5;

/* Places every panel. Margins that the description leaves open are made to fit the labels. */
void scene_layout(struct scene *scene, struct canvas *canvas);

/* Lays the scene out and draws it. */
void scene_draw(struct scene *scene, struct canvas *canvas);

/* Neighbours on the shared x axis have its labels once, below the last. */
bool panel_shows_x_labels(const struct scene *scene, size_t index);

/* Kernel names go above the first of the neighbours that show the same run. */
bool panel_shows_launch_names(const struct scene *scene, size_t index);

/* The y axis: values, or the names of rows. The width includes the ticks. */
const char *y_axis_title(const struct panel *panel);
double y_axis_labels_width(const struct figure *figure, const struct panel *panel, struct canvas *canvas);
void draw_grid_lines(const struct figure *figure, const struct panel *panel, struct canvas *canvas);
void draw_y_axis(const struct figure *figure, const struct panel *panel, struct canvas *canvas);
void draw_x_axis(const struct figure *figure, const struct panel *panel, bool with_labels, struct canvas *canvas);

/* The colour bar or the list of rows, to the right of the panel. */
double legend_width(const struct figure *figure, const struct panel *panel, struct canvas *canvas);
void draw_legend(const struct figure *figure, const struct panel *panel, struct canvas *canvas);
rgb panel_row_color(const struct figure *figure, const struct panel *panel, size_t row);

/* The data of one panel, clipped by the caller. */
void draw_lines(const struct figure *figure, const struct panel *panel, struct canvas *canvas);
void draw_bars(const struct figure *figure, const struct panel *panel, struct canvas *canvas);
void draw_scatter(const struct figure *figure, const struct panel *panel, struct canvas *canvas);
void draw_ranking(const struct figure *figure, const struct panel *panel, struct canvas *canvas);
void draw_heatmap(const struct figure *figure, const struct panel *panel, struct canvas *canvas);
void draw_spans(const struct figure *figure, const struct panel *panel, struct canvas *canvas);

/* One span with its name, in the horizontal band `top`..`top + height`. */
void draw_box(const struct figure *figure, const struct panel *panel, const struct box *box, double top, double height,
              struct canvas *canvas);
