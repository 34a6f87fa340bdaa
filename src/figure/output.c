#include "figure/output.h"

#include <cairo-pdf.h>
#include <cairo-svg.h>

#include "figure/draw.h"
#include "figure/quick_png.h"

static const double POINTS_PER_UNIT = 0.75;
/* Heat maps inside SVG and PDF are images of about 300 dots per inch. */
static const double VECTOR_DENSITY = 3;
static const double MAX_PIXELS = 1 << 27, MAX_IMAGE_SIDE = 32767;

static cairo_status_t append_from_cairo(void *out, const unsigned char *data, unsigned int length)
{
    g_byte_array_append(out, data, length);
    return CAIRO_STATUS_SUCCESS;
}

static bool draw_on(struct scene *scene, cairo_surface_t *surface, double scale, double density, struct error *err)
{
    struct canvas canvas = canvas_open(surface, scale, density);
    scene_draw(scene, &canvas);
    cairo_status_t status = cairo_status(canvas.cr);
    canvas_close(&canvas);
    cairo_surface_flush(surface);
    return status == CAIRO_STATUS_SUCCESS || error_set(err, "cannot draw: %s", cairo_status_to_string(status));
}

static bool write_image(struct scene *scene, double density, bool quickly, GByteArray *out, struct error *err)
{
    double width = round(scene->figure->width * density);
    double height = round(scene->figure->height * density);
    if (!(fmin(width, height) >= 1 && fmax(width, height) <= MAX_IMAGE_SIDE && width * height <= MAX_PIXELS))
        return error_set(err, "cannot make an image of %.0f x %.0f pixels; change its size or scale", width, height);
    cairo_surface_t *image = cairo_image_surface_create(CAIRO_FORMAT_RGB24, (int)width, (int)height);
    bool ok = draw_on(scene, image, density, density, err);
    if (ok && quickly)
        quick_png_write(image, out);
    else if (ok && cairo_surface_write_to_png_stream(image, append_from_cairo, out) != CAIRO_STATUS_SUCCESS)
        ok = error_set(err, "cannot encode the PNG image");
    cairo_surface_destroy(image);
    return ok;
}

bool scene_write_quick_png(struct scene *scene, double density, GByteArray *out, struct error *err)
{
    return write_image(scene, density, true, out, err);
}

static bool write_png(struct scene *scene, double density, GByteArray *out, struct error *err)
{
    return write_image(scene, density, false, out, err);
}

typedef cairo_surface_t *vector_surface_maker(cairo_write_func_t write, void *out, double width, double height);

static bool write_vector(struct scene *scene, vector_surface_maker *make, GByteArray *out, struct error *err)
{
    const struct figure *figure = scene->figure;
    cairo_surface_t *surface =
        make(append_from_cairo, out, figure->width * POINTS_PER_UNIT, figure->height * POINTS_PER_UNIT);
    bool ok = draw_on(scene, surface, POINTS_PER_UNIT, VECTOR_DENSITY, err);
    cairo_surface_finish(surface);
    cairo_surface_destroy(surface);
    return ok;
}

static bool write_svg(struct scene *scene, double density, GByteArray *out, struct error *err)
{
    (void)density;
    return write_vector(scene, cairo_svg_surface_create_for_stream, out, err);
}

static bool write_pdf(struct scene *scene, double density, GByteArray *out, struct error *err)
{
    (void)density;
    return write_vector(scene, cairo_pdf_surface_create_for_stream, out, err);
}

static const struct output_format FORMATS[] = {
    {"png", "image/png", SCENE_PIXELS, write_png},
    {"svg", "image/svg+xml", SCENE_PIXELS, write_svg},
    {"pdf", "application/pdf", SCENE_PIXELS, write_pdf},
    {"csv", "text/csv; charset=utf-8", SCENE_SAMPLES, scene_write_csv},
};

const struct output_format *output_format_find(const char *name, struct error *err)
{
    for (size_t i = 0; i < G_N_ELEMENTS(FORMATS); i++)
        if (g_ascii_strcasecmp(name, FORMATS[i].name) == 0)
            return &FORMATS[i];
    error_format(err, "\"%s\" is not a figure format; use png, svg, pdf or csv", name);
    return NULL;
}
