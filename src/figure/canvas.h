/* Drawing on cairo in the figure's own units (CSS pixels). */
#pragma once

#include <cairo.h>

#include "figure/color.h"

struct rect {
    double x, y, width, height;
};

struct canvas {
    cairo_t *cr;
    double density; /* pixels per unit, for images and for aligning thin lines */
};

enum align { ALIGN_LEFT, ALIGN_CENTER, ALIGN_RIGHT };

struct text_style {
    double size;
    rgb color;
    enum align align;
    bool bold;
    bool upright;     /* turned to read from the bottom up */
    double max_width; /* longer text is cut with an ellipsis; 0 for no limit */
};

struct canvas canvas_open(cairo_surface_t *surface, double units_to_surface, double density);
void canvas_close(struct canvas *canvas);

void canvas_color(struct canvas *canvas, rgb color, double alpha);
void canvas_fill(struct canvas *canvas, struct rect rect, rgb color);

/* Restricts drawing to `rect` until the matching cairo_restore(). */
void canvas_clip(struct canvas *canvas, struct rect rect);

/* A crisp horizontal or vertical hairline in the current colour. */
void canvas_rule(struct canvas *canvas, double x0, double y0, double x1, double y1);

/* Stretches an image over `rect` without smoothing. */
void canvas_image(struct canvas *canvas, cairo_surface_t *image, struct rect rect);

/* `y` is the middle of the text's line. Returns the width drawn. */
double canvas_text(struct canvas *canvas, double x, double y, const char *text, struct text_style style);
double canvas_text_width(struct canvas *canvas, const char *text, struct text_style style);
