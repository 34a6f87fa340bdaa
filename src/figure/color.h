/* Themes, colour maps and the palette for categories. All stay distinct under the common forms of colour blindness. */
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef uint32_t rgb; /* 0xRRGGBB */

struct theme {
    rgb background, text, muted, frame, grid, boundary, accent;
};

extern const struct theme THEME_LIGHT, THEME_DARK;

struct colormap;

/* NULL-terminated, in the order of colormap_at(). The first is the default. */
const char *const *colormap_names(void);
const struct colormap *colormap_at(size_t index);

/* `fraction` is clamped to 0..1. */
rgb colormap_color(const struct colormap *map, double fraction);

/* The colour of category `index` out of `count`. */
rgb category_color(const struct theme *theme, size_t index, size_t count);

/* Light colours that carry a label, for spans. They repeat. */
rgb span_palette_color(size_t index);

/* Black or white, whichever reads better on `background`. */
rgb contrasting_color(rgb background);
