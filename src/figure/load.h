/* The loaders behind scene_load. A panel loads in two steps, because the shared x axis needs every panel's extent
 * before any data is binned: open_*() finds what it plots and names its axes, and load_*() reads it for panel->x. */
#pragma once

#include "figure/scene.h"

struct loader {
    struct scene *scene;
    enum scene_detail detail;
    const char *shared_unit; /* what the shared x axis counts; NULL until a panel says */
    struct error *err;
};

bool open_series(struct loader *loader, struct panel *panel);
bool load_series(struct loader *loader, struct panel *panel);
void open_spans(struct loader *loader, struct panel *panel);
void load_spans(struct loader *loader, struct panel *panel);
void load_launches(struct loader *loader, struct panel *panel);

/* These have axes of their own, and load at once. */
void load_source_graph(struct loader *loader, struct panel *panel);
void load_ranking(struct loader *loader, struct panel *panel);

/* Replaces the panel's grid with the histogram of its values. */
void make_histogram(struct loader *loader, struct panel *panel);

/* Puts the panel on the time-like axis that counts `unit`, which is the shared one if that counts the same. */
void set_time_axis(struct loader *loader, struct panel *panel, const char *unit, struct interval extent);

/* Gives the panel an x axis of its own, zoomed as its description says. */
void set_own_axis(struct panel *panel, struct interval extent);

/* Sets row_extent, and row_span to the whole rows that the description's y range asks for. */
void set_rows(struct panel *panel, size_t count);

/* Marks the panel as asking for something that the run lacks. */
void set_missing(struct panel *panel, const char *message);

enum notation notation_for_unit(const char *unit);
