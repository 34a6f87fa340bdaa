/* A run's spans in memory, dealt into lanes so that none hides another. */
#pragma once

#include <glib.h>

#include "figure/color.h"
#include "figure/scale.h"
#include "run/run.h"

struct timeline_span {
    int64_t start, stop;
    item_id item;
    const char *name;
    rgb color;
    enum { SPAN_OF_OTHER, SPAN_OF_LAUNCH, SPAN_OF_OBJECT } kind;
};

struct lane {
    const char *track; /* "" for the further lanes of the track above */
    GArray *spans;     /* struct timeline_span, by start */
};

/* The spans whose positions count the same thing. */
struct timeline_axis {
    const char *unit;
    struct interval extent;
    GArray *lanes;    /* struct lane */
    GArray *launches; /* struct timeline_span of every track, by start */
    size_t span_count;
};

struct timeline {
    GArray *axes; /* struct timeline_axis */
    GStringChunk *texts;
};

/* A failure to read is kept in the run. */
struct timeline *timeline_load(struct run *run);
void timeline_free(struct timeline *timeline);

/* The axis with that unit, or for NULL the one with the most spans. NULL if there is none. */
const struct timeline_axis *timeline_find_axis(const struct timeline *timeline, const char *unit);
