#include "figure/color.h"

#include <glib.h>
#include <math.h>

enum { MAX_STOPS = 14 };

struct colormap {
    size_t count;
    rgb stops[MAX_STOPS];
};

const struct theme THEME_LIGHT = {.background = 0xffffff,
                                  .text = 0x1b1f24,
                                  .muted = 0x57606a,
                                  .frame = 0x8c959f,
                                  .grid = 0xe9ecef,
                                  .boundary = 0x6e7781,
                                  .accent = 0x0072b2};
const struct theme THEME_DARK = {.background = 0x15181d,
                                 .text = 0xe6e9ed,
                                 .muted = 0xa0a9b4,
                                 .frame = 0x5b6470,
                                 .grid = 0x262b33,
                                 .boundary = 0x9aa4b0,
                                 .accent = 0x56b4e9};

static const char *const NAMES[] = {"viridis", "cividis", "magma", "inferno",   "plasma",
                                    "blues",   "heat",    "gray",  "diverging", NULL};

/* Evenly spaced stops of Matplotlib's perceptually uniform maps and of ColorBrewer's Blues, YlOrBr and RdBu. */
static const struct colormap MAPS[] = {
    {10, {0x440154, 0x482878, 0x3e4989, 0x31688e, 0x26828e, 0x1f9e89, 0x35b779, 0x6ece58, 0xb5de2b, 0xfde725}},
    {10, {0x00224e, 0x123570, 0x3b496c, 0x575d6d, 0x707173, 0x8a8678, 0xa59c74, 0xc3b369, 0xe1cc55, 0xfee838}},
    {10, {0x000004, 0x180f3d, 0x440f76, 0x721f81, 0x9e2f7f, 0xcd4071, 0xf1605d, 0xfd9668, 0xfeca8d, 0xfcfdbf}},
    {10, {0x000004, 0x1b0c41, 0x4a0c6b, 0x781c6d, 0xa52c60, 0xcf4446, 0xed6925, 0xfb9b06, 0xf7d13d, 0xfcffa4}},
    {10, {0x0d0887, 0x46039f, 0x7201a8, 0x9c179e, 0xbd3786, 0xd8576b, 0xed7953, 0xfb9f3a, 0xfdca26, 0xf0f921}},
    {9, {0xf7fbff, 0xdeebf7, 0xc6dbef, 0x9ecae1, 0x6baed6, 0x4292c6, 0x2171b5, 0x08519c, 0x08306b}},
    {9, {0xffffe5, 0xfff7bc, 0xfee391, 0xfec44f, 0xfe9929, 0xec7014, 0xcc4c02, 0x993404, 0x662506}},
    {2, {0xf5f5f5, 0x000000}},
    {9, {0x2166ac, 0x4393c3, 0x92c5de, 0xd1e5f0, 0xf7f7f7, 0xfddbc7, 0xf4a582, 0xd6604d, 0xb2182b}},
};
G_STATIC_ASSERT(G_N_ELEMENTS(MAPS) + 1 == G_N_ELEMENTS(NAMES));

/* Okabe and Ito's palette, whose blue comes from the theme, and Paul Tol's rainbow for more categories than it has. */
static const rgb FEW_CATEGORIES[] = {0, 0xe69f00, 0x009e73, 0xcc79a7, 0xd55e00, 0x999999, 0xf0e442};
static const struct colormap MANY_CATEGORIES = {14,
                                                {0xd1bbd7, 0xae76a3, 0x882e72, 0x1965b0, 0x5289c7, 0x7bafde, 0x4eb265,
                                                 0x90c987, 0xcae0ab, 0xf7f056, 0xf6c141, 0xf1932d, 0xe8601c, 0xdc050c}};

/* Paul Tol's light scheme, made to carry black labels. */
static const rgb LABELLED[] = {0x77aadd, 0xee8866, 0xeedd88, 0xffaabb, 0x99ddff, 0x44bb99, 0xbbcc33, 0xaaaa00};

const char *const *colormap_names(void)
{
    return NAMES;
}

const struct colormap *colormap_at(size_t index)
{
    return &MAPS[index];
}

static double channel(rgb color, unsigned shift)
{
    return color >> shift & 0xff;
}

rgb colormap_color(const struct colormap *map, double fraction)
{
    double position = fmin(fmax(fraction, 0), 1) * (double)(map->count - 1);
    size_t below = MIN((size_t)position, map->count - 2);
    double weight = position - (double)below;
    rgb mixed = 0;
    for (unsigned shift = 0; shift < 24; shift += 8) {
        double level =
            channel(map->stops[below], shift) * (1 - weight) + channel(map->stops[below + 1], shift) * weight;
        mixed |= (rgb)lround(level) << shift;
    }
    return mixed;
}

rgb category_color(const struct theme *theme, size_t index, size_t count)
{
    if (count > G_N_ELEMENTS(FEW_CATEGORIES) && count <= MANY_CATEGORIES.count)
        return MANY_CATEGORIES.stops[(index * (MANY_CATEGORIES.count - 1) + (count - 1) / 2) / (count - 1)];
    if (count > G_N_ELEMENTS(FEW_CATEGORIES))
        return colormap_color(&MANY_CATEGORIES, (double)index / (double)(count - 1));
    return index == 0 ? theme->accent : FEW_CATEGORIES[index];
}

rgb span_palette_color(size_t index)
{
    return LABELLED[index % G_N_ELEMENTS(LABELLED)];
}

rgb contrasting_color(rgb background)
{
    double luma = 0.299 * channel(background, 16) + 0.587 * channel(background, 8) + 0.114 * channel(background, 0);
    return luma > 135 ? THEME_LIGHT.text : 0xffffff;
}
