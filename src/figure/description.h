/* The figure description: what to draw and how. Its JSON form is the viewer's URL state, a saved favourite and the
 * input of `memlens plot`; docs/figures.md lists the keys. Every setting is independent of the others, and one that is
 * left out (NAN, NULL or *_AUTO here) takes a default that suits the data. */
#pragma once

#include <jansson.h>
#include <stddef.h>

#include "base/error.h"
#include "figure/color.h"
#include "figure/scale.h"
#include "run/metric.h"

enum plot_type {
    PLOT_AUTO,
    PLOT_LINE,
    PLOT_HEATMAP,
    PLOT_STACKED,
    PLOT_BAR,
    PLOT_HISTOGRAM,
    PLOT_SCATTER,
    PLOT_SPANS,
    PLOT_SOURCE,
    PLOT_RANKING,
};

/* What becomes of the rows of a series with many units. */
enum unit_mode { UNITS_EACH, UNITS_GROUP, UNITS_SUM, UNITS_MEAN };

enum { DERIVATIVE_AUTO = -1, DERIVATIVE_MAX = 4 };

struct axis_settings {
    const char *label;
    struct interval range;
    int log; /* 1, 0, or -1 to follow the data */
};

struct subplot {
    int run; /* index into the runs that the figure is drawn from */
    enum plot_type type;
    const char *metric;
    const char *title;
    double weight; /* share of the figure's height */
    int derivative;
    enum unit_mode units;
    const char *against; /* another series to use as x */
    int bins;            /* of a histogram */
    struct axis_settings x, y, color;
    const struct colormap *colormap;

    /* PLOT_SOURCE and PLOT_RANKING */
    const char *file;
    const char *by;
    const char *per; /* the denominator of a ratio */
    int top;
    enum metric_combine combine, per_combine; /* COMBINE_NONE leaves the choice to the metric */
    struct interval during;
};

struct font_sizes {
    double title, label, tick;
};

struct margins {
    double left, right, top, bottom, spacing;
};

struct figure {
    json_t *json; /* owns the strings */
    const char *title;
    double width, height; /* an open height is settled when the scene loads */
    const struct theme *theme;
    struct font_sizes font;
    struct margins margins;
    double x_tick_density, y_tick_density;
    struct axis_settings x;
    bool shared_scale;
    bool boundaries;
    bool grid;
    size_t subplot_count;
    struct subplot *subplots;
};

struct figure *figure_parse(json_t *json, struct error *err);
void figure_free(struct figure *figure);

const char *plot_type_name(enum plot_type type);
