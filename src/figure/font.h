/* The font that is built into the program, and the machine's own for the characters that it lacks. */
#pragma once

#include <cairo.h>
#include <glib.h>

/* It lives as long as the program, as cairo's glyph cache refers to it. */
cairo_font_face_t *font_for(gunichar character, bool bold);
