/* What needs the whole log. It is worked out from a few stored scalars, and again whenever the log has grown. */
#include <math.h>
#include <string.h>

#include "formats/gpgpusim/gpgpusim.h"
#include "formats/gpgpusim/tags.h"

/* Counts of single intervals do not rise so often without ever falling. */
enum { RISES_THAT_PROVE_A_TOTAL = 12 };

enum { READ_HITS, WRITE_HITS, READ_MISSES, WRITE_MISSES, L2_COUNT };

static const char *const l2_metrics[L2_COUNT] = {"L2ReadHit", "L2WriteHit", "L2ReadMiss", "L2WriteMiss"};

/* A scalar's samples, lined up with those of the cycle count, which every sample has. */
struct deriver {
    struct import *import;
    GPtrArray *stored;
    int64_t count;
    int64_t *x; /* where each sample ends */
};

struct loader {
    const struct deriver *deriver;
    double *values;
    int64_t next;
};

static bool load_x(void *context, int64_t x_begin, int64_t x_end, const double *values)
{
    struct deriver *deriver = context;
    deriver->x[deriver->count++] = x_end;
    return true;
}

static bool load_value(void *context, int64_t x_begin, int64_t x_end, const double *values)
{
    struct loader *loader = context;
    while (loader->next < loader->deriver->count && loader->deriver->x[loader->next] < x_end)
        loader->next++;
    if (loader->next < loader->deriver->count)
        loader->values[loader->next++] = values[0];
    return true;
}

/* All NAN for a metric that the log lacks. A failure is kept in the run. */
static double *load(const struct deriver *deriver, const char *metric)
{
    struct loader loader = {deriver, g_new0(double, deriver->count + 1)};
    for (int64_t i = 0; i < deriver->count; i++)
        loader.values[i] = NAN;
    const struct series *series = series_find(deriver->stored, metric);
    struct error err;
    if (series && !series_scan(deriver->import->run, series, INT64_MIN, INT64_MAX, load_value, &loader, &err))
        run_fail(deriver->import->run, "%s", err.text);
    return loader.values;
}

static bool replace(const struct deriver *deriver, const char *metric, enum series_kind kind, const double *values,
                    struct error *err)
{
    struct run *run = deriver->import->run;
    const struct series *old = series_find(deriver->stored, metric);
    if (old)
        series_delete(run, old->id);
    struct series_spec spec = {.metric = metric, .axis = SERIES_AXIS_CYCLES, .kind = kind};
    struct series_writer *writer = series_create(run, &spec, err);
    bool ok = writer;
    for (int64_t i = 0; ok && i < deriver->count; i++) {
        series_set(writer, 0, values[i]);
        ok = series_advance(writer, deriver->x[i], err);
    }
    return series_finish(writer, err) && ok;
}

static bool add_ipc(const struct deriver *deriver, struct error *err)
{
    if (!series_find(deriver->stored, "globalInsn"))
        return true;
    g_autofree double *values = load(deriver, "globalInsn");
    for (int64_t i = deriver->count; i-- > 0;)
        values[i] = i ? (values[i] - values[i - 1]) / (double)(deriver->x[i] - deriver->x[i - 1])
                      : values[i] / (double)deriver->x[i];
    return replace(deriver, "IPC", SERIES_LEVEL, values, err);
}

/* GPGPU-Sim 4.x prints L2's counts for each interval; older versions and some forks of 4.x print running totals. */
static bool l2_counts_are_totals(const struct deriver *deriver, double *const *counts)
{
    int64_t rises = 0;
    for (int metric = 0; metric < L2_COUNT; metric++) {
        for (int64_t i = 1; i < deriver->count; i++) {
            double step = counts[metric][i] - counts[metric][i - 1];
            if (step < 0 && step > -GPGPUSIM_COUNTER_RANGE / 2)
                return false;
            rises += step > 0;
        }
    }
    return rises >= RISES_THAT_PROVE_A_TOTAL || !series_find(deriver->stored, "ctas_completed");
}

static void undo_wraps(double *values, int64_t count)
{
    for (int64_t i = 1; i < count; i++) {
        if (values[i] < values[i - 1])
            values[i] += GPGPUSIM_COUNTER_RANGE * ceil((values[i - 1] - values[i]) / GPGPUSIM_COUNTER_RANGE);
    }
}

static bool add_l2(const struct deriver *deriver, struct error *err)
{
    if (!series_find(deriver->stored, l2_metrics[READ_HITS]))
        return true;
    double *counts[L2_COUNT];
    for (int metric = 0; metric < L2_COUNT; metric++)
        counts[metric] = load(deriver, l2_metrics[metric]);
    bool are_totals = l2_counts_are_totals(deriver, counts);
    enum series_kind kind = are_totals ? SERIES_TOTAL : SERIES_AMOUNT;
    bool ok = true;
    for (int metric = 0; metric < L2_COUNT; metric++) {
        const struct series *series = series_find(deriver->stored, l2_metrics[metric]);
        if (are_totals)
            undo_wraps(counts[metric], deriver->count);
        if (series && series->spec.kind != kind)
            ok = ok && replace(deriver, l2_metrics[metric], kind, counts[metric], err);
        for (int64_t i = deriver->count - 1; are_totals && i > 0; i--)
            counts[metric][i] -= counts[metric][i - 1];
    }

    double *rates = counts[READ_HITS];
    double all_hits = 0;
    double all_accesses = 0;
    for (int64_t i = 0; i < deriver->count; i++) {
        double hits = counts[READ_HITS][i] + counts[WRITE_HITS][i];
        double accesses = hits + counts[READ_MISSES][i] + counts[WRITE_MISSES][i];
        rates[i] = 100 * hits / accesses;
        all_hits += isnan(accesses) ? 0 : hits;
        all_accesses += isnan(accesses) ? 0 : accesses;
    }
    ok = ok && replace(deriver, "L2HitRate", SERIES_LEVEL, rates, err);
    run_set_real(deriver->import->run, RUN_TOTALS, "L2HitRate", 100 * all_hits / all_accesses);
    for (int metric = 0; metric < L2_COUNT; metric++)
        g_free(counts[metric]);
    return ok;
}

/* Launches that stdout did not give are children of the run itself. */
static int64_t forget_unnamed_launches(struct run *run)
{
#define UNNAMED "(SELECT id FROM items WHERE kind = 'launch' AND parent = 1)"
    run_step(run, run_statement(run, "DELETE FROM spans WHERE item IN " UNNAMED));
    run_step(run, run_statement(run, "DELETE FROM value_rows WHERE item IN " UNNAMED));
    run_step(run, run_statement(run, "DELETE FROM items WHERE id IN " UNNAMED));
    sqlite3_stmt *query = run_statement(run, "SELECT id FROM tracks");
    int64_t track = run_step(run, query) ? sqlite3_column_int64(query, 0) : 0;
    sqlite3_reset(query);
    return track ? track : run_add_track(run, GPGPUSIM_TRACK, "cycles");
}

static void add_launches(const struct deriver *deriver)
{
    struct import *import = deriver->import;
    int64_t track = forget_unnamed_launches(import->run);
    g_autoptr(GArray) named = gpgpusim_launches(import->run);
    g_autofree double *cycles = load(deriver, GPGPUSIM_CYCLE_TAG);
    g_autofree double *instructions = load(deriver, "globalInsn");
    g_autofree double *earlier = load(deriver, "globalTotInsn");
    const struct gpgpusim_launch *running =
        named->len ? &g_array_index(named, struct gpgpusim_launch, named->len - 1) : NULL;
    int64_t named_end = running ? running->start_cycle : 0;
    guint number = MAX(named->len, 1);
    int64_t first = 0;
    for (int64_t last = 0; last < deriver->count; last++) {
        bool is_last = last + 1 == deriver->count;
        if (!is_last && cycles[last + 1] > cycles[last])
            continue;
        int64_t start = deriver->x[last] - (int64_t)fmin(fmax(cycles[last], 0), (double)deriver->x[last]);
        if (start >= named_end) {
            g_autofree char *name = g_strdup_printf("kernel %u", number++);
            item_id launch = run_add_item(import->run, "launch", RUN_TOTALS, name);
            run_set_span(import->run, launch, track, start, deriver->x[last]);
            import_set(import, launch, "instructions",
                       (is_last ? instructions[last] : earlier[last + 1]) - earlier[first]);
            import_set(import, launch, "cycles", cycles[last]);
        }
        first = last + 1;
    }
    if (deriver->x[deriver->count - 1] > named_end) {
        import_set(import, RUN_TOTALS, "instructions", instructions[deriver->count - 1]);
        import_set(import, RUN_TOTALS, "cycles", (double)deriver->x[deriver->count - 1]);
    }
}

/* So that runs can be compared: a count's sum and a level's mean, over all units, and each site's CFLOG weight. */
static bool add_total(const struct deriver *deriver, struct series *series, struct error *err)
{
    struct import *import = deriver->import;
    const char *metric = series->spec.metric;
    struct series_query whole = {INT64_MIN, INT64_MAX, 1};
    struct series_bins *bins =
        series_load_rows(import->run, series, err) ? series_read_bins(import->run, series, &whole, err) : NULL;
    if (!bins)
        return false;
    struct series_cell all = {0};
    for (uint32_t row = 0; bins->bin_count > 0 && row < bins->row_count; row++) {
        const struct series_cell *cell = &bins->cells[row];
        all.sum += cell->count > 0 ? cell->sum : 0;
        all.count += cell->count;
        if (series->rows[row].item)
            import_set(import, series->rows[row].item, metric, cell->sum);
    }
    if (all.count > 0)
        import_set(import, RUN_TOTALS, metric, series->spec.kind == SERIES_LEVEL ? all.sum / all.count : all.sum);
    series_bins_free(bins);
    return true;
}

static bool has_total(const struct series *series)
{
    static const char *const without[] = {"IPC",         "L2HitRate",  "CFLOG_core",    "CFLOG_source",
                                          "globalCycle", "globalInsn", "globalTotInsn", NULL};
    const struct gpgpusim_meaning *meaning = gpgpusim_tag_meaning(series->spec.metric);
    bool is_as_printed =
        (meaning && meaning->kind == GPGPUSIM_KERNEL_TOTAL) || g_str_has_suffix(series->spec.metric, "_printed");
    return series->spec.layout <= SERIES_UNITS && !is_as_printed && !g_strv_contains(without, series->spec.metric);
}

bool gpgpusim_derive(struct import *import, struct error *err)
{
    g_autoptr(GPtrArray) stored = series_list(import->run, err);
    if (!stored)
        return false;
    const struct series *cycles = series_find(stored, GPGPUSIM_CYCLE_TAG);
    if (!cycles || cycles->samples == 0)
        return error_set(err, "%s has lost its cycle counts; import the log anew with --force", run_path(import->run));
    g_autofree int64_t *x = g_new(int64_t, cycles->samples);
    struct deriver deriver = {import, stored, 0, x};
    if (!series_scan(import->run, cycles, INT64_MIN, INT64_MAX, load_x, &deriver, err))
        return false;
    add_launches(&deriver);
    if (!add_ipc(&deriver, err) || !add_l2(&deriver, err))
        return false;

    g_autoptr(GPtrArray) all = series_list(import->run, err);
    bool ok = all;
    for (guint i = 0; ok && i < all->len; i++)
        ok = !has_total(all->pdata[i]) || add_total(&deriver, all->pdata[i], err);
    return ok;
}
