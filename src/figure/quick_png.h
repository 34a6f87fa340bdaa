#pragma once

#include <cairo.h>
#include <glib.h>

/* Appends an RGB24 image as a PNG that is compressed for speed rather than size. */
void quick_png_write(cairo_surface_t *image, GByteArray *out);
