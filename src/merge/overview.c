#include <inttypes.h>
#include <math.h>

#include "merge/merger.h"

enum { GRID_STEPS = 512, BINS_PER_STEP = 2 };

/* The ranks' own series of one metric. */
struct group {
    GPtrArray *series;
    GArray *ranks; /* the index of each one's rank */
    int64_t x_start, x_end, steps;
};

static void free_group(void *pointer)
{
    struct group *group = pointer;
    g_ptr_array_unref(group->series);
    g_array_unref(group->ranks);
    g_free(group);
}

static int64_t step_end(const struct group *group, int64_t step)
{
    return group->x_start + (int64_t)((__int128)(group->x_end - group->x_start) * (step + 1) / group->steps);
}

/* An amount is shared among the steps by how much of its bin lies in each, and a level is averaged likewise. */
static void spread_bins(const struct group *group, const struct series *series, const struct series_bins *bins,
                        double *steps)
{
    bool is_level = series->spec.kind == SERIES_LEVEL;
    double covered[GRID_STEPS] = {0};
    double sums[GRID_STEPS] = {0};
    int64_t first = 0;
    for (uint32_t i = 0; i < bins->bin_count; i++) {
        const struct series_bin *bin = &bins->bins[i];
        const struct series_cell *cell = &bins->cells[i];
        double level = cell->sum / (series->spec.layout == SERIES_STACKED ? (double)bin->samples : cell->count);
        while (first + 1 < group->steps && step_end(group, first) <= bin->x_begin)
            first++;
        for (int64_t step = first; cell->count > 0 && step < group->steps; step++) {
            double overlap =
                (double)(MIN(bin->x_end, step_end(group, step)) - MAX(bin->x_begin, step_end(group, step - 1)));
            double share = bin->x_end > bin->x_begin ? overlap / (double)(bin->x_end - bin->x_begin) : 1;
            sums[step] += is_level ? level * overlap : cell->sum * share;
            covered[step] += is_level ? overlap : share;
            if (step_end(group, step) >= bin->x_end)
                break;
        }
    }
    for (int64_t step = 0; step < group->steps; step++)
        steps[step] = covered[step] == 0 ? NAN : is_level ? sums[step] / covered[step] : sums[step];
}

static bool resample(struct run *out, const struct group *group, const struct series *series, double *steps,
                     struct error *err)
{
    g_autofree int32_t *all_in_one = g_new0(int32_t, series->row_count + 1);
    struct series_query query = {INT64_MIN, INT64_MAX, GRID_STEPS * BINS_PER_STEP, all_in_one, 1};
    struct series_bins *bins = series_read_bins(out, series, &query, err);
    if (!bins)
        return false;
    spread_bins(group, series, bins, steps);
    series_bins_free(bins);
    return true;
}

static struct series_writer *create_overview(struct run *out, const struct group *group, struct error *err)
{
    const struct series_spec *own = &((const struct series *)group->series->pdata[0])->spec;
    const struct metric *metric = run_metric(out, own->metric);
    bool is_level = own->kind == SERIES_LEVEL;
    g_autofree char *name = g_strconcat("by_rank.", own->metric, NULL);
    g_autofree char *description =
        g_strconcat(metric ? metric->description : "", " For each rank, in even steps.", NULL);
    run_define_metric(out, &(struct metric){name, metric ? metric->unit : "", is_level ? METRIC_GAUGE : METRIC_COUNT,
                                            is_level ? COMBINE_MEAN : COMBINE_SUM, description});
    struct series_spec spec = {
        name, 0, own->axis, is_level ? SERIES_LEVEL : SERIES_AMOUNT, SERIES_UNITS, "rank", .x_start = group->x_start};
    return series_create(out, &spec, err);
}

static bool add_overview(struct run *out, const struct group *group, const GArray *ranks, struct error *err)
{
    guint rows = group->series->len;
    g_autofree double *values = g_new(double, (size_t)rows *GRID_STEPS);
    struct series_writer *writer = create_overview(out, group, err);
    bool ok = writer;
    for (guint row = 0; ok && row < rows; row++) {
        const struct merge_rank *rank =
            &g_array_index(ranks, struct merge_rank, g_array_index(group->ranks, guint, row));
        g_autofree char *name = g_strdup_printf("%" PRId64, rank->number);
        series_add_row(writer, &(struct series_row){name, rank->number, rank->item});
        ok = resample(out, group, group->series->pdata[row], values + (size_t)row * GRID_STEPS, err);
    }
    for (int64_t step = 0; ok && step < group->steps; step++) {
        for (guint row = 0; row < rows; row++)
            series_set(writer, row, values[(size_t)row * GRID_STEPS + step]);
        ok = series_advance(writer, step_end(group, step), err);
    }
    struct error later;
    return series_finish(writer, ok ? err : &later) && ok;
}

static void add_to_group(GPtrArray *groups, GHashTable *by_metric, struct series *series, guint rank)
{
    struct group *group = g_hash_table_lookup(by_metric, series->spec.metric);
    if (!group) {
        group = g_new(struct group, 1);
        *group = (struct group){g_ptr_array_new(), g_array_new(false, false, sizeof(guint)), INT64_MAX, INT64_MIN};
        g_ptr_array_add(groups, group);
        g_hash_table_insert(by_metric, (char *)series->spec.metric, group);
    } else if (((struct series *)group->series->pdata[0])->spec.axis != series->spec.axis ||
               g_array_index(group->ranks, guint, group->ranks->len - 1) == rank) {
        return;
    }
    g_ptr_array_add(group->series, series);
    g_array_append_val(group->ranks, rank);
    group->x_start = MIN(group->x_start, series->spec.x_start);
    group->x_end = MAX(group->x_end, series->x_end);
    group->steps = MIN(MIN(MAX(group->steps, series->samples), GRID_STEPS), group->x_end - group->x_start);
}

bool merge_add_overviews(struct run *out, const GArray *ranks, struct error *err)
{
    g_autoptr(GHashTable) rank_of_item = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < ranks->len; i++)
        g_hash_table_insert(rank_of_item, GSIZE_TO_POINTER(g_array_index(ranks, struct merge_rank, i).item),
                            GUINT_TO_POINTER(i + 1));
    g_autoptr(GPtrArray) list = series_list(out, err);
    g_autoptr(GPtrArray) groups = g_ptr_array_new_with_free_func(free_group);
    g_autoptr(GHashTable) by_metric = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; list && i < list->len; i++) {
        struct series *series = list->pdata[i];
        guint rank = GPOINTER_TO_UINT(g_hash_table_lookup(rank_of_item, GSIZE_TO_POINTER(series->spec.item)));
        if (rank && series->spec.axis != SERIES_AXIS_BYTES && series->spec.layout != SERIES_POINTS &&
            series->x_end > series->spec.x_start)
            add_to_group(groups, by_metric, series, rank - 1);
    }
    bool ok = list;
    for (guint i = 0; ok && i < groups->len; i++)
        ok = add_overview(out, groups->pdata[i], ranks, err);
    return ok;
}
