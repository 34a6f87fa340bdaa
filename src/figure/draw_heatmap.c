/* A heat map is painted pixel by pixel into an image of the panel's size: far quicker than a rectangle for each cell,
 * and in SVG and PDF it leaves no seams between cells. */
#include <string.h>

#include "figure/draw.h"

enum { SHADES = 256, MAX_IMAGE_SIDE = 16384, NO_BIN = -1 };

static const uint32_t OPAQUE = 0xff000000;

/* For each column of pixels, the bin that covers it. A bin narrower than a pixel still gets one. */
static int *bins_by_column(const struct panel *panel, int width)
{
    const struct grid *grid = &panel->grid;
    int *columns = g_new(int, width);
    for (int column = 0; column < width; column++)
        columns[column] = NO_BIN;
    for (size_t bin = 0; bin < grid->bins; bin++) {
        double left = round(scale_fraction(&panel->x, grid->begin[bin]) * width);
        double right = fmax(round(scale_fraction(&panel->x, grid->end[bin]) * width), left + 1);
        int end = (int)CLAMP(right, 0, width);
        for (int column = (int)CLAMP(left, 0, width); column < end; column++)
            columns[column] = (int)bin;
    }
    return columns;
}

static void paint_row(const struct panel *panel, size_t row, const uint32_t *shades, const int *columns, int width,
                      uint32_t *pixels)
{
    const double *values = grid_row(&panel->grid, row);
    for (int column = 0; column < width; column++) {
        if (columns[column] == NO_BIN)
            continue;
        double value = values[columns[column]];
        if (!isfinite(value) || (panel->blank_zeros && value == 0))
            continue;
        double fraction = scale_fraction(&panel->color, value);
        pixels[column] = shades[(int)(CLAMP(fraction, 0, 1) * (SHADES - 1) + 0.5)];
    }
}

void draw_heatmap(const struct figure *figure, const struct panel *panel, struct canvas *canvas)
{
    (void)figure;
    size_t rows = panel->grid.rows;
    int width = (int)CLAMP(round(panel->area.width * canvas->density), 1, MAX_IMAGE_SIDE);
    int height = (int)CLAMP(round(panel->area.height * canvas->density), 1, MAX_IMAGE_SIDE);
    cairo_surface_t *image = cairo_image_surface_create(CAIRO_FORMAT_ARGB32, width, height);
    uint32_t *pixels = (uint32_t *)cairo_image_surface_get_data(image);

    uint32_t shades[SHADES];
    for (int shade = 0; shade < SHADES; shade++)
        shades[shade] = OPAQUE | colormap_color(panel->subplot->colormap, shade / (SHADES - 1.0));
    g_autofree int *columns = bins_by_column(panel, width);

    /* Where several rows fall on one line of pixels they are painted over each other, so none that is alone is lost. */
    for (size_t row = 0; pixels && row < rows; row++) {
        size_t top = row * (size_t)height / rows;
        size_t bottom = (row + 1) * (size_t)height / rows;
        uint32_t *first = pixels + top * (size_t)width;
        paint_row(panel, row, shades, columns, width, first);
        for (size_t line = top + 1; line < bottom; line++)
            memcpy(pixels + line * (size_t)width, first, (size_t)width * sizeof *pixels);
    }
    canvas_image(canvas, image, panel->area);
    cairo_surface_destroy(image);
}
