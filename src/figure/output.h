/* What a scene can be turned into. */
#pragma once

#include "figure/scene.h"

struct output_format {
    const char *name; /* also the file extension */
    const char *media_type;
    enum scene_detail detail;
    /* `density` is pixels per unit, which matters to PNG alone. */
    bool (*write)(struct scene *scene, double density, GByteArray *out, struct error *err);
};

/* png, svg, pdf or csv, in any letter case. */
const struct output_format *output_format_find(const char *name, struct error *err);

/* A PNG that is compressed for speed rather than size, for the viewer. */
bool scene_write_quick_png(struct scene *scene, double density, GByteArray *out, struct error *err);
bool scene_write_csv(struct scene *scene, double density, GByteArray *out, struct error *err);

/* Where each panel was drawn and what its axes cover, for the page's gestures. Call it after drawing. */
json_t *scene_geometry(const struct scene *scene);

/* The values under the point (x, y) of the figure: for the panel there, and for all that share its x axis. */
json_t *scene_probe(struct scene *scene, double x, double y);
