#include "figure/load.h"
#include "figure/timeline.h"

/* Spans narrower than this many pixels merge with neighbours as close. */
static const double MERGE_PIXELS = 1.5;
static const double END_ROOM = 0.006;
/* With more lanes, as in a job of a thousand ranks, spans merge over more pixels, which bounds the boxes to draw. */
static const double LANES_IN_FULL_DETAIL = 64;

static const struct timeline_axis *axis_of(const struct panel *panel, const char *unit)
{
    return timeline_find_axis(dataset_timeline(panel->dataset), unit);
}

/* So that a mark at the very end is not cut in half. */
static struct interval with_end_room(struct interval extent)
{
    return (struct interval){extent.min, extent.max + (extent.max - extent.min) * END_ROOM};
}

void open_spans(struct loader *loader, struct panel *panel)
{
    const struct timeline_axis *axis = axis_of(panel, loader->shared_unit);
    axis = axis ? axis : axis_of(panel, NULL);
    if (axis)
        set_time_axis(loader, panel, axis->unit, with_end_room(axis->extent));
    else
        set_missing(panel,
                    scene_text(loader->scene, "%s has no kernels, copies or ranges in time", panel->dataset->name));
}

static void add_boxes(const struct loader *loader, const struct panel *panel, const GArray *spans, size_t lane,
                      GArray *boxes)
{
    struct interval range = panel->x.range;
    double coarseness = panel->boxes == boxes ? fmax((double)panel->grid.rows / LANES_IN_FULL_DETAIL, 1) : 1;
    double grain = (range.max - range.min) / loader->scene->figure->width * MERGE_PIXELS * coarseness;
    bool merges = loader->detail == SCENE_PIXELS;
    struct box *last = NULL;
    for (guint i = 0; i < spans->len; i++) {
        const struct timeline_span *span = &g_array_index(spans, struct timeline_span, i);
        struct box box = {(double)span->start, (double)span->stop, lane, 1, span->color, span->item, span->name};
        if (box.begin > range.max)
            break;
        if (box.end < range.min || (box.end == range.min && box.begin < box.end))
            continue;
        /* In a lane that had to take overlapping spans, each is drawn over those before it. */
        if (last && box.begin < last->end && last->end - last->begin >= grain)
            last->overlaps = box.overlaps = true;
        /* A merged box stays as narrow as the grain, so the colours of a dense stretch still show its pattern. */
        if (merges && last && box.begin - last->begin < grain && (box.end - last->end < grain || box.overlaps)) {
            last->end = fmax(last->end, box.end);
            last->count++;
        } else {
            g_array_append_val(boxes, box);
            last = &g_array_index(boxes, struct box, boxes->len - 1);
        }
    }
}

void load_spans(struct loader *loader, struct panel *panel)
{
    const GArray *lanes = axis_of(panel, panel->x_unit)->lanes;
    set_rows(panel, lanes->len);
    size_t first = (size_t)panel->row_span.min;
    grid_init(&panel->grid, (size_t)panel->row_span.max - first, 0);
    panel->boxes = g_array_new(FALSE, FALSE, sizeof(struct box));
    for (size_t row = 0; row < panel->grid.rows; row++) {
        const struct lane *lane = &g_array_index(lanes, struct lane, first + row);
        g_ptr_array_add(panel->grid.labels, (char *)lane->track);
        add_boxes(loader, panel, lane->spans, row, panel->boxes);
    }
}

void load_launches(struct loader *loader, struct panel *panel)
{
    const struct timeline_axis *axis = axis_of(panel, panel->x_unit);
    if (!axis || axis->launches->len == 0)
        return;
    panel->launches = g_array_new(FALSE, FALSE, sizeof(struct box));
    add_boxes(loader, panel, axis->launches, 0, panel->launches);
}
