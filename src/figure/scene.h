/* A scene is a figure description together with the data that it shows, binned to the figure's size.
 *
 *   description --scene_load--> scene --+--> layout, draw --> PNG, SVG, PDF
 *                                       +--> CSV
 *                                       +--> values under the pointer
 *
 * Loading (load*.c) reduces every plot to a grid of values or a list of
 * boxes whose size depends on the pixels, not on the run, so everything after it is quick. */
#pragma once

#include <glib.h>

#include "figure/canvas.h"
#include "figure/dataset.h"
#include "figure/description.h"

/* Rows by bins. NAN is unknown and is never drawn. */
struct grid {
    size_t rows, bins;
    double *begin, *end; /* each bin's extent in x */
    double *values;      /* [row * bins + bin] */
    double *low, *high;  /* the extremes within bins of several samples, indexed likewise; may be NULL */
    GPtrArray *labels;   /* of the rows */
};

/* A span, or several that fall on the same pixel. */
struct box {
    double begin, end;
    size_t lane;
    size_t count;
    rgb color;
    item_id item; /* of the first */
    const char *name;
    bool overlaps; /* another in its lane, so that it shows its start but no name */
};

struct panel {
    const struct subplot *subplot;
    struct dataset *dataset;
    const struct series *series; /* NULL unless it plots one */
    enum plot_type type;         /* never PLOT_AUTO */
    int derivative;              /* never DERIVATIVE_AUTO */
    const char *title, *x_label, *value_label, *row_label;
    const char *x_unit, *value_unit;
    const char *message; /* shown in place of the plot */
    bool missing;        /* the message is about a metric or file that the run lacks */

    bool shares_x;
    bool rows_on_y;     /* y counts rows downwards from the top; otherwise it measures values upwards */
    bool marks_ends;    /* a value holds at its bin's end, as a running total does, rather than over the bin */
    bool blank_zeros;   /* sparse data, where zero means that nothing happened */
    bool prefers_log_x; /* sizes, which span orders of magnitude */
    enum notation x_notation, value_notation;
    struct interval x_extent; /* all of the data, whatever the zoom */
    double row_extent;        /* all of the rows */
    struct interval row_span; /* the rows that the grid covers, evenly */
    struct scale x, y, color;

    struct grid grid;
    GArray *boxes;    /* of a span timeline, by lane and time */
    GArray *launches; /* kernel boundaries; NULL if there are none */

    struct rect area; /* set by scene_layout */
};

struct scene {
    struct figure *figure;
    size_t panel_count;
    struct panel *panels;
    GStringChunk *texts;
};

enum scene_detail {
    SCENE_PIXELS,  /* a bin for each pixel */
    SCENE_SAMPLES, /* every sample and row, for CSV */
};

/* A subplot whose metric the run lacks is no error: it carries a message, so that a favourite suits any run.
 * `runs` may have NULL holes, and must outlive the scene. */
struct scene *scene_load(json_t *description, struct dataset *const *runs, size_t run_count, enum scene_detail detail,
                         struct error *err);
void scene_free(struct scene *scene);

/* Formats text that lives as long as the scene. */
const char *scene_text(struct scene *scene, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Values start unknown. */
void grid_init(struct grid *grid, size_t rows, size_t bins);
void grid_clear(struct grid *grid);

static inline double *grid_row(const struct grid *grid, size_t row)
{
    return grid->values + row * grid->bins;
}

static inline const char *grid_label(const struct grid *grid, size_t row)
{
    return row < grid->labels->len ? g_ptr_array_index(grid->labels, row) : "";
}

/* Fixes each panel's y and colour scales from its data and the description. */
void scene_choose_scales(struct scene *scene);

/* The height that gives every panel its usual room. */
double scene_fitting_height(const struct scene *scene);

/* Positions in the figure. They are clamped to a little outside the panel, as cairo's coordinates are 24 bits wide. */
double panel_x(const struct panel *panel, double x);
double panel_y(const struct panel *panel, double y);

/* Where a bin's point is drawn. */
double panel_point_x(const struct panel *panel, size_t bin);

/* The y value, in rows, at which a row of the grid starts. */
double panel_row_start(const struct panel *panel, double row);
