/* A miss-ratio curve has a sample for each size at which it changes. With even bins the first would hold all that a
 * logarithmic axis spreads over half its width, so each bin is read by itself. */
#include "figure/log_bins.h"

#include <math.h>
#include <string.h>

enum { MAX_BINS = 256 };

static void append_bin(struct series_bins *all, const struct series_bins *one)
{
    size_t at = (size_t)all->bin_count * all->row_count;
    all->bins[all->bin_count++] = one->bins[0];
    memcpy(all->cells + at, one->cells, all->row_count * sizeof *all->cells);
    if (one->totals)
        memcpy(all->totals + at, one->totals, all->row_count * sizeof *all->totals);
}

static bool note_begin(void *begin, int64_t x_begin, int64_t x_end, const double *values)
{
    *(int64_t *)begin = x_begin;
    return false;
}

/* Samples may be far apart. The bin stops short of one that reaches past it, unless that is its only one. */
static struct series_bins *read_one_bin(struct run *run, const struct series *series, struct series_query step,
                                        struct error *err)
{
    int64_t crossing = step.x_to;
    if (!series_scan(run, series, step.x_to, step.x_to + 1, note_begin, &crossing, err))
        return NULL;
    if (crossing > step.x_from && crossing < step.x_to)
        step.x_to = crossing;
    return series_read_bins(run, series, &step, err);
}

struct series_bins *read_log_bins(struct run *run, const struct series *series, const struct series_query *query,
                                  struct error *err)
{
    uint32_t count = MIN(query->max_bins, MAX_BINS);
    size_t cells = (size_t)count * query->group_count;
    struct series_bins *all = g_new(struct series_bins, 1);
    *all = (struct series_bins){0, query->group_count, g_new(struct series_bin, count),
                                g_new(struct series_cell, cells), g_new0(double, cells)};
    double first = fmax((double)query->x_from, 1), ratio = (double)query->x_to / first;
    struct series_query step = *query;
    step.max_bins = 1;
    for (uint32_t bin = 1; bin <= count; bin++) {
        step.x_to = bin == count ? query->x_to : (int64_t)(first * pow(ratio, (double)bin / count));
        if (step.x_to <= step.x_from)
            continue;
        struct series_bins *one =
            bin == count ? series_read_bins(run, series, &step, err) : read_one_bin(run, series, step, err);
        if (!one) {
            series_bins_free(all);
            return NULL;
        }
        if (one->bin_count) {
            append_bin(all, one);
            step.x_from = one->bins[0].x_end;
        }
        series_bins_free(one);
    }
    return all;
}
