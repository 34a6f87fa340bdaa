#include "figure/canvas.h"

#include <fribidi.h>
#include <math.h>

#include "base/text.h"
#include "figure/font.h"

/* Half the height of digits and capitals, as a share of the font size. */
static const double HALF_CAP_HEIGHT = 0.35;

/* No figure has room for more, and mangled kernel names run to many kilobytes. */
enum { MAX_TEXT_CHARACTERS = 400 };

struct canvas canvas_open(cairo_surface_t *surface, double units_to_surface, double density)
{
    cairo_t *cr = cairo_create(surface);
    cairo_scale(cr, units_to_surface, units_to_surface);

    /* On pixels, glyphs land on whole positions, and only hinted widths space them evenly. */
    bool on_pixels = cairo_surface_get_type(surface) == CAIRO_SURFACE_TYPE_IMAGE;
    cairo_font_options_t *options = cairo_font_options_create();
    cairo_font_options_set_hint_metrics(options, on_pixels ? CAIRO_HINT_METRICS_ON : CAIRO_HINT_METRICS_OFF);
    cairo_font_options_set_hint_style(options, CAIRO_HINT_STYLE_SLIGHT);
    cairo_font_options_set_antialias(options, CAIRO_ANTIALIAS_GRAY);
    cairo_set_font_options(cr, options);
    cairo_font_options_destroy(options);
    return (struct canvas){cr, density};
}

void canvas_close(struct canvas *canvas)
{
    cairo_destroy(canvas->cr);
}

void canvas_color(struct canvas *canvas, rgb color, double alpha)
{
    cairo_set_source_rgba(canvas->cr, (color >> 16 & 0xff) / 255.0, (color >> 8 & 0xff) / 255.0, (color & 0xff) / 255.0,
                          alpha);
}

void canvas_fill(struct canvas *canvas, struct rect rect, rgb color)
{
    canvas_color(canvas, color, 1);
    cairo_rectangle(canvas->cr, rect.x, rect.y, rect.width, rect.height);
    cairo_fill(canvas->cr);
}

void canvas_clip(struct canvas *canvas, struct rect rect)
{
    cairo_save(canvas->cr);
    cairo_rectangle(canvas->cr, rect.x, rect.y, rect.width, rect.height);
    cairo_clip(canvas->cr);
}

void canvas_rule(struct canvas *canvas, double x0, double y0, double x1, double y1)
{
    double density = canvas->density;
    double width = fmax(1, round(0.7 * density)) / density;
    if (x0 == x1)
        x0 = x1 = round((x0 - width / 2) * density) / density + width / 2;
    else
        y0 = y1 = round((y0 - width / 2) * density) / density + width / 2;
    cairo_set_line_width(canvas->cr, width);
    cairo_move_to(canvas->cr, x0, y0);
    cairo_line_to(canvas->cr, x1, y1);
    cairo_stroke(canvas->cr);
}

void canvas_image(struct canvas *canvas, cairo_surface_t *image, struct rect rect)
{
    cairo_t *cr = canvas->cr;
    cairo_surface_mark_dirty(image);
    canvas_clip(canvas, rect);
    cairo_translate(cr, rect.x, rect.y);
    cairo_scale(cr, rect.width / cairo_image_surface_get_width(image),
                rect.height / cairo_image_surface_get_height(image));
    cairo_set_source_surface(cr, image, 0, 0);
    cairo_pattern_set_filter(cairo_get_source(cr), CAIRO_FILTER_NEAREST);
    cairo_paint(cr);
    cairo_restore(cr);
}

/* From left to right, with Arabic letters in their joined forms, and without the characters that only steer that. */
static char *in_drawing_order(const char *text)
{
    glong length;
    g_autofree gunichar *logical = g_utf8_to_ucs4_fast(text, -1, &length);
    g_autofree gunichar *visual = g_new0(gunichar, length);
    fribidi_log2vis(logical, (FriBidiStrIndex)length, &(FriBidiParType){FRIBIDI_PAR_LTR}, visual, NULL, NULL, NULL);
    GString *drawn = g_string_new(NULL);
    for (glong i = 0; i < length; i++)
        if (g_unichar_type(visual[i]) != G_UNICODE_FORMAT)
            g_string_append_unichar(drawn, visual[i]);
    return g_string_free(drawn, FALSE);
}

/* Takes each run of characters that one font draws, and returns their width. */
static double set_text(cairo_t *cr, const char *written, bool bold, bool shows)
{
    g_autofree char *drawn = in_drawing_order(written);
    const char *text = drawn;
    double width = 0;
    for (const char *end = text; *text; text = end) {
        cairo_font_face_t *face = font_for(g_utf8_get_char(text), bold);
        while (*end && font_for(g_utf8_get_char(end), bold) == face)
            end = g_utf8_next_char(end);
        g_autofree char *run = g_strndup(text, (size_t)(end - text));
        cairo_text_extents_t extents;
        cairo_set_font_face(cr, face);
        cairo_text_extents(cr, run, &extents);
        width += extents.x_advance;
        if (shows)
            cairo_show_text(cr, run);
    }
    return width;
}

static double advance(cairo_t *cr, const char *text, struct text_style style)
{
    return set_text(cr, text, style.bold, false);
}

static char *first_characters(const char *text, glong count)
{
    g_autofree char *start = g_utf8_substring(text, 0, count);
    return g_strconcat(start, "…", NULL);
}

/* Selects the style's size and returns the text as it will be drawn. What cairo takes for invalid would spoil the whole
 * context. */
static char *prepare_text(cairo_t *cr, const char *raw, struct text_style style)
{
    cairo_set_font_size(cr, style.size);

    g_autofree char *text = text_printable(raw);
    glong length = g_utf8_strlen(text, -1);
    if (length <= MAX_TEXT_CHARACTERS && (style.max_width == 0 || advance(cr, text, style) <= style.max_width))
        return g_steal_pointer(&text);

    glong fits = 0;
    glong too_long = MIN(length, MAX_TEXT_CHARACTERS);
    while (too_long - fits > 1) {
        glong middle = (fits + too_long) / 2;
        g_autofree char *trial = first_characters(text, middle);
        if (style.max_width == 0 || advance(cr, trial, style) <= style.max_width)
            fits = middle;
        else
            too_long = middle;
    }
    return fits ? first_characters(text, fits) : g_strdup("");
}

double canvas_text_width(struct canvas *canvas, const char *text, struct text_style style)
{
    g_autofree char *shown = prepare_text(canvas->cr, text, style);
    return advance(canvas->cr, shown, style);
}

double canvas_text(struct canvas *canvas, double x, double y, const char *text, struct text_style style)
{
    cairo_t *cr = canvas->cr;
    cairo_save(cr);
    g_autofree char *shown = prepare_text(cr, text, style);
    double width = advance(cr, shown, style);
    cairo_translate(cr, x, y);
    if (style.upright)
        cairo_rotate(cr, -M_PI / 2);
    canvas_color(canvas, style.color, 1);
    cairo_move_to(cr, -width * style.align / 2, style.size * HALF_CAP_HEIGHT);
    set_text(cr, shown, style.bold, true);
    cairo_new_path(cr);
    cairo_restore(cr);
    return width;
}
