#include "figure/load.h"

static bool all_whole(const struct grid *grid)
{
    for (size_t i = 0; i < grid->rows * grid->bins; i++)
        if (isfinite(grid->values[i]) && grid->values[i] != floor(grid->values[i]))
            return false;
    return true;
}

void make_histogram(struct loader *loader, struct panel *panel)
{
    struct grid samples = panel->grid;
    struct interval extent = INTERVAL_EMPTY;
    for (size_t i = 0; i < samples.rows * samples.bins; i++)
        interval_include(&extent, samples.values[i]);

    /* Whole numbers get classes of a whole width, centred on them; any other width would comb the bars. */
    bool whole = all_whole(&samples);
    panel->x_notation = whole && panel->value_notation == NOTATION_PLAIN ? NOTATION_WHOLE : panel->value_notation;
    panel->prefers_log_x = false;
    set_own_axis(panel, whole ? (struct interval){extent.min - 0.5, extent.max + 0.5} : extent);
    struct interval range = panel->x.range;
    double width = (range.max - range.min) / panel->subplot->bins;
    if (whole) {
        width = ceil(width);
        range.min = floor(range.min + 0.5) - 0.5;
    }
    size_t count = (size_t)CLAMP(ceil((range.max - range.min) / width), 1, panel->subplot->bins + !!whole);

    struct grid *classes = &panel->grid;
    grid_init(classes, 1, count);
    for (size_t bin = 0; bin < count; bin++) {
        classes->begin[bin] = range.min + (double)bin * width;
        classes->end[bin] = classes->begin[bin] + width;
        classes->values[bin] = 0;
    }
    for (size_t i = 0; i < samples.rows * samples.bins; i++)
        if (samples.values[i] >= range.min && samples.values[i] <= range.max)
            classes->values[MIN((size_t)((samples.values[i] - range.min) / width), count - 1)]++;
    grid_clear(&samples);

    if (whole)
        set_own_axis(panel, (struct interval){extent.min - 0.5, fmax(extent.max + 0.5, classes->end[count - 1])});
    panel->x_label = panel->value_label;
    panel->value_label = "samples";
    panel->value_unit = "";
    panel->value_notation = NOTATION_WHOLE;
}
