/* From a series to a grid: how many bins, and what value each cell shows. */
#include <string.h>

#include "figure/grouping.h"
#include "figure/log_bins.h"

enum {
    MAX_CELLS = 1 << 21, /* bounds the memory and the time of one panel */
    MAX_POINTS = 20000,  /* of one metric against another */
    MAX_LINE_POINTS = 40000,
    MAX_LAUNCH_BARS = 200,
    PIXELS_PER_BAR = 3,
    MARGINS_ESTIMATE = 140, /* the plot's width is known only after loading */
};

static const double NS_PER_SECOND = 1e9;

/* Counts by size, such as reuses by distance: a bin holds the sum of its classes. */
static bool is_distribution(const struct series *series)
{
    return series->spec.axis == SERIES_AXIS_BYTES && series->spec.kind == SERIES_AMOUNT;
}

static enum plot_type default_type(const struct series *series, enum unit_mode units)
{
    static const enum plot_type TYPES[] = {[SERIES_SCALAR] = PLOT_LINE,
                                           [SERIES_UNITS] = PLOT_HEATMAP,
                                           [SERIES_STACKED] = PLOT_STACKED,
                                           [SERIES_POINTS] = PLOT_SCATTER};
    /* Nothing lies between one launch and the next for a line to pass through. */
    bool few_launches = series->spec.axis == SERIES_AXIS_LAUNCHES && series->samples <= MAX_LAUNCH_BARS;
    if ((is_distribution(series) || few_launches) && series->spec.layout == SERIES_SCALAR)
        return PLOT_BAR;
    bool one_row =
        units == UNITS_SUM || units == UNITS_MEAN || (series->spec.layout == SERIES_UNITS && series->row_count == 1);
    return one_row ? PLOT_LINE : TYPES[series->spec.layout];
}

static const char *axis_singular(enum series_axis axis)
{
    static const char *const WORDS[] = {[SERIES_AXIS_NS] = "s",
                                        [SERIES_AXIS_CYCLES] = "cycle",
                                        [SERIES_AXIS_INSTRUCTIONS] = "instruction",
                                        [SERIES_AXIS_ACCESSES] = "access",
                                        [SERIES_AXIS_LAUNCHES] = "launch",
                                        [SERIES_AXIS_BYTES] = "byte"};
    G_STATIC_ASSERT(G_N_ELEMENTS(WORDS) == SERIES_AXIS_COUNT);
    return WORDS[axis];
}

static void name_values(struct scene *scene, struct panel *panel)
{
    const struct series_spec *spec = &panel->series->spec;
    const char *unit = scene_text(scene, "%s", dataset_series_metric(panel->dataset, panel->series)->unit);
    for (int i = 0; i < panel->derivative; i++)
        unit = scene_text(scene, "%s/%s", *unit ? unit : "1", axis_singular(spec->axis));
    panel->value_unit = panel->value_label = unit;
    panel->value_notation = notation_for_unit(unit);
    if (panel->value_notation == NOTATION_TIME)
        panel->value_label = "time";

    static const char *const UNIT_NOTES[] = {
        [UNITS_EACH] = "", [UNITS_GROUP] = "", [UNITS_SUM] = ", sum", [UNITS_MEAN] = ", mean"};
    const char *order = panel->derivative > 1 ? scene_text(scene, ", derivative %d", panel->derivative) : ", dy/dx";
    panel->title = scene_text(scene, "%s%s%s", dataset_series_name(panel->dataset, panel->series),
                              UNIT_NOTES[panel->subplot->units], panel->derivative ? order : "");
    const char *rows = spec->row_label ? spec->row_label : "";
    int length = (int)(panel->subplot->units == UNITS_GROUP ? strcspn(rows, ".") : strlen(rows));
    panel->row_label = scene_text(scene, "%.*s", length, rows);
}

static bool note_first_sample(void *first, int64_t x_begin, int64_t x_end, const double *values)
{
    *(struct interval *)first = (struct interval){(double)x_begin, (double)x_end};
    return x_end <= x_begin;
}

/* Counts are shown as rates, except where a count for each sample means as much: over launches, over sizes, and over a
 * simulator's even intervals. The growth of a working set is of less interest than its size. */
static int default_derivative(struct dataset *dataset, const struct series *series, struct interval first_sample)
{
    const struct series_spec *spec = &series->spec;
    if (spec->kind == SERIES_LEVEL || dataset_series_metric(dataset, series)->combine == COMBINE_NONE)
        return 0;
    if (spec->kind == SERIES_TOTAL)
        return 1;
    double length = (double)series->x_end - (double)spec->x_start;
    bool even = (first_sample.max - first_sample.min) * (double)series->samples == length;
    return !(spec->axis == SERIES_AXIS_LAUNCHES || spec->axis == SERIES_AXIS_BYTES ||
             (spec->axis == SERIES_AXIS_CYCLES && even));
}

bool open_series(struct loader *loader, struct panel *panel)
{
    const struct subplot *subplot = panel->subplot;
    struct dataset *dataset = panel->dataset;
    struct series *series = dataset_find_series(dataset, subplot->metric);
    if (!series) {
        set_missing(panel, scene_text(loader->scene, "%s has no series \"%s\"", dataset->name, subplot->metric));
        return true;
    }
    const struct series *other = subplot->against ? dataset_find_series(dataset, subplot->against) : series;
    if (!other || other->spec.axis != series->spec.axis) {
        set_missing(panel, scene_text(loader->scene, "%s has no series \"%s\" over %s", dataset->name, subplot->against,
                                      series_axis_name(series->spec.axis)));
        return true;
    }
    if (!series->rows && !series_load_rows(dataset->run, series, loader->err))
        return false;
    panel->series = series;
    panel->type = subplot->type == PLOT_AUTO ? default_type(series, subplot->units) : subplot->type;
    struct interval first_sample = {0};
    if (!series_scan(dataset->run, series, INT64_MIN, INT64_MAX, note_first_sample, &first_sample, loader->err))
        return false;
    panel->derivative = subplot->derivative == DERIVATIVE_AUTO ? default_derivative(dataset, series, first_sample)
                                                               : subplot->derivative;
    panel->blank_zeros = series->spec.absent_is_zero;
    name_values(loader->scene, panel);

    struct interval extent = {(double)series->spec.x_start, (double)series->x_end};
    panel->prefers_log_x = series->spec.axis == SERIES_AXIS_BYTES;
    panel->marks_ends = panel->prefers_log_x || (series->spec.kind == SERIES_TOTAL && panel->derivative == 0);
    if (panel->prefers_log_x)
        extent.min = is_distribution(series) ? first_sample.max / 2 : first_sample.max;
    bool has_own_axis = panel->type == PLOT_HISTOGRAM ||
                        (subplot->against && (panel->type == PLOT_LINE || panel->type == PLOT_SCATTER));
    if (!has_own_axis)
        set_time_axis(loader, panel, series_axis_name(series->spec.axis), extent);
    return true;
}

static uint32_t most_bins(const struct loader *loader, const struct panel *panel, size_t rows)
{
    rows = MAX(rows, 1);
    double bins = fmax(loader->scene->figure->width - MARGINS_ESTIMATE, MARGINS_ESTIMATE);
    if (loader->detail == SCENE_SAMPLES || panel->type == PLOT_HISTOGRAM)
        bins = MAX_CELLS;
    else if (!*panel->x_unit)
        bins = (double)MAX_POINTS / (double)rows;
    else if (panel->type == PLOT_STACKED || panel->type == PLOT_BAR)
        bins = fmin(bins / PIXELS_PER_BAR, (double)MAX_LINE_POINTS / (double)rows);
    else if (!panel->rows_on_y)
        bins = fmin(bins, (double)MAX_LINE_POINTS / (double)rows);
    return (uint32_t)fmax(fmin(bins, (double)MAX_CELLS / (double)rows), 1);
}

/* Time is stored in nanoseconds, and rates are wanted per second. */
static double x_units_per_rate(const struct series *series)
{
    return series->spec.axis == SERIES_AXIS_NS ? NS_PER_SECOND : 1;
}

/* A bin of many samples shows their mean, so that the scale stays the same through every zoom. */
static void fill_grid(struct grid *grid, const struct series *series, const struct series_bins *bins,
                      const struct grouping *grouping, bool as_rate)
{
    bool as_total = series->spec.kind == SERIES_TOTAL && !as_rate;
    for (size_t bin = 0; bin < grid->bins; bin++) {
        grid->begin[bin] = (double)bins->bins[bin].x_begin;
        grid->end[bin] = (double)bins->bins[bin].x_end;
        double per_x = x_units_per_rate(series) / (grid->end[bin] - grid->begin[bin]);
        for (size_t row = 0; row < grid->rows; row++) {
            const struct series_cell *cell = &bins->cells[bin * grid->rows + row];
            if (!(cell->count > 0))
                continue;
            double members = g_array_index(grouping->members, guint, row);
            /* A running total rises through its unknown samples too; an amount's rate is that of its known ones. */
            double known = series->spec.kind == SERIES_TOTAL ? members : cell->count / (double)bins->bins[bin].samples;
            double mean = as_rate ? cell->sum * per_x / known : cell->sum / cell->count;
            if (is_distribution(series) && !as_rate)
                mean = cell->sum / members;
            if (as_total)
                mean = bins->totals[bin * grid->rows + row] / members;
            size_t at = row * grid->bins + bin;
            grid->values[at] = grouping->sums ? mean * members : mean;
            if (grid->low) {
                double factor = as_rate ? per_x * (double)bins->bins[bin].samples : 1;
                grid->low[at] = cell->min * factor;
                grid->high[at] = cell->max * factor;
            }
        }
    }
}

/* The first bin has nothing before it, so its slope is unknown. */
static void differentiate(struct grid *grid, double x_units)
{
    for (size_t row = 0; row < grid->rows; row++) {
        double *values = grid_row(grid, row);
        for (size_t bin = grid->bins; bin-- > 0;)
            values[bin] = bin ? (values[bin] - values[bin - 1]) * x_units / (grid->end[bin] - grid->end[bin - 1]) : NAN;
    }
}

static int64_t count_samples(const struct series_bins *bins)
{
    int64_t samples = 0;
    for (uint32_t bin = 0; bin < bins->bin_count; bin++)
        samples += bins->bins[bin].samples;
    return samples;
}

/* Returns how many samples went into the grid, or -1. */
static int64_t read_grid(struct loader *loader, struct panel *panel, const struct series *series,
                         const struct grouping *grouping, struct series_query query, int derivative, struct grid *grid)
{
    query.groups = grouping->groups;
    query.group_count = grouping->labels->len;
    bool on_log_axis = *panel->x_unit && panel->x.log && loader->detail == SCENE_PIXELS;
    struct series_bins *bins =
        (on_log_axis ? read_log_bins : series_read_bins)(panel->dataset->run, series, &query, loader->err);
    if (!bins)
        return -1;
    int64_t samples = count_samples(bins);
    grid_init(grid, grouping->labels->len, bins->bin_count);
    g_ptr_array_extend(grid->labels, grouping->labels, NULL, NULL);

    /* A count's first derivative is its rate, whether it was recorded as a running total or interval by interval. */
    bool as_rate = series->spec.kind != SERIES_LEVEL && derivative > 0;
    bool extremes_apply = grid->rows == series->row_count && derivative == as_rate &&
                          (as_rate || series->spec.kind != SERIES_TOTAL) && !is_distribution(series);
    if (extremes_apply && samples > bins->bin_count && panel->type == PLOT_LINE && *panel->x_unit) {
        grid->low = g_memdup2(grid->values, grid->rows * grid->bins * sizeof(double));
        grid->high = g_memdup2(grid->values, grid->rows * grid->bins * sizeof(double));
    }
    fill_grid(grid, series, bins, grouping, as_rate);
    for (int order = as_rate; order < derivative; order++)
        differentiate(grid, x_units_per_rate(series));
    series_bins_free(bins);
    return samples;
}

/* Replaces each bin's x by the value that another series, summed over its rows, has there. */
static bool plot_against(struct loader *loader, struct panel *panel, struct series_query query)
{
    struct series *other = dataset_find_series(panel->dataset, panel->subplot->against);
    struct grouping all = grouping_sum_of_all(other);
    struct grid xs = {0};
    bool ok = read_grid(loader, panel, other, &all, query, 0, &xs) >= 0;

    struct grid *grid = &panel->grid;
    struct interval extent = INTERVAL_EMPTY;
    for (size_t bin = 0, at = 0; ok && bin < grid->bins; bin++) {
        while (at < xs.bins && xs.end[at] < grid->end[bin])
            at++;
        grid->begin[bin] = grid->end[bin] = at < xs.bins ? xs.values[at] : NAN;
        interval_include(&extent, grid->end[bin]);
        for (size_t row = 0; isnan(grid->end[bin]) && row < grid->rows; row++)
            grid_row(grid, row)[bin] = NAN;
    }
    const double padding = 0.03;
    double room = (extent.max - extent.min) * padding;
    panel->x_label = dataset_series_name(panel->dataset, other);
    panel->x_notation = notation_for_unit(dataset_series_metric(panel->dataset, other)->unit);
    panel->prefers_log_x = false;
    set_own_axis(panel, (struct interval){extent.min - room, extent.max + room});
    grid_clear(&xs);
    grouping_clear(&all);
    return ok;
}

/* Plots with an axis of their own show the samples in the figure's range of time. A line takes a sample more at each
 * side, to run off the edges. */
static struct interval range_to_read(const struct loader *loader, const struct panel *panel)
{
    const struct series *series = panel->series;
    if (!*panel->x_unit) {
        bool applies = !loader->shared_unit || strcmp(loader->shared_unit, series_axis_name(series->spec.axis)) == 0;
        return applies ? loader->scene->figure->x.range : (struct interval){NAN, NAN};
    }
    struct interval range = panel->x.range;
    double sample_width = ((double)series->x_end - (double)series->spec.x_start) / (double)MAX(series->samples, 1);
    if (panel->prefers_log_x)
        range.min--;
    else if (panel->type == PLOT_LINE && loader->detail == SCENE_PIXELS)
        range = (struct interval){range.min - sample_width, range.max + sample_width};
    return range;
}

bool load_series(struct loader *loader, struct panel *panel)
{
    struct grouping grouping = grouping_for_panel(loader, panel);
    struct series_query query =
        series_query_for(range_to_read(loader, panel), most_bins(loader, panel, grouping.labels->len));
    int64_t samples = 0;
    if (grouping.labels->len)
        samples = read_grid(loader, panel, panel->series, &grouping, query, panel->derivative, &panel->grid);
    grouping_clear(&grouping);
    if (samples <= 0) {
        panel->message = "no samples in this range";
        return samples == 0;
    }

    bool binned = samples > (int64_t)panel->grid.bins;
    if (panel->type == PLOT_HISTOGRAM) {
        double per_bin = (double)samples / (double)panel->grid.bins;
        make_histogram(loader, panel);
        if (binned)
            panel->value_label = scene_text(loader->scene, "means of %.0f samples", per_bin);
        return true;
    }
    if (binned && loader->detail == SCENE_SAMPLES)
        return error_set(loader->err, "%s has more than %d values in this range; zoom in, or use `memlens export`",
                         panel->title, MAX_CELLS);
    return *panel->x_unit || plot_against(loader, panel, query);
}
