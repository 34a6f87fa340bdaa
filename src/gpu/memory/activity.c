/* Kernels last from microseconds to minutes, so no one width of sample suits them. Requests are counted by *burst*, a
 * stretch in which some launch is running. It has a fixed number of bins, which merge in pairs when it outlasts them,
 * and become samples when it ends. */
#include "gpu/memory/activity.h"

#include <string.h>

#include "base/text.h"
#include "gpu/ring/codec.h"
#include "run/series.h"

enum {
    MIN_BINS = 4,
    MAX_BINS = 512,
    WANTED_SAMPLES = 1 << 15, /* over all launches */

    LANES_PER_CLASS = 4,
    CLASS_OF_FULL_WARP = WARP_LANES / LANES_PER_CLASS,
    CLASS_OF_COPY,
    LANE_CLASSES,
};

enum view { BY_SM, BY_LINE, BY_LANES, VIEWS };

struct row {
    enum view view;
    uint32_t number; /* in its series */
    bool in_burst;
    uint64_t bins[];
};

struct activity {
    struct run *run;
    const GPtrArray *codes;
    struct series_writer *writers[VIEWS];
    struct row *sms[GPU_TRACE_MAX_SMS], *lane_classes[LANE_CLASSES];
    struct row ***slots; /* [code][slot] */
    GHashTable *lines;   /* by full name */
    GHashTable *files;   /* path -> its number, which keeps a file's lines together */
    GPtrArray *rows, *burst_rows;
    GHashTable *running; /* launches */
    const struct gpu_trace_launch *last_launch;

    uint64_t unseen; /* accesses that the burst's launches have yet to make */
    int64_t start_ns, end_ns, stored_ns;
    unsigned bin_count, bins_used, bin_shift;
};

static struct row *add_row(struct activity *activity, enum view view, const struct series_row *description)
{
    struct row *row = g_malloc0(sizeof *row + activity->bin_count * sizeof *row->bins);
    row->view = view;
    row->number = series_add_row(activity->writers[view], description);
    g_ptr_array_add(activity->rows, row);
    return row;
}

static struct row *add_sm(struct activity *activity, uint32_t sm)
{
    g_autofree char *name = g_strdup_printf("%u", sm);
    return activity->sms[sm] = add_row(activity, BY_SM, &(struct series_row){name, sm});
}

static struct row *add_lane_class(struct activity *activity, unsigned class)
{
    g_autofree char *span =
        g_strdup_printf("%u-%u", class * LANES_PER_CLASS + 1, MIN((class + 1) * LANES_PER_CLASS, WARP_LANES - 1U));
    const char *name = class == CLASS_OF_COPY ? "copy" : class == CLASS_OF_FULL_WARP ? "32" : span;
    return activity->lane_classes[class] = add_row(activity, BY_LANES, &(struct series_row){name, class});
}

/* Code without line information has one row for each kernel. */
static struct row *find_line(struct activity *activity, const struct code *code, uint32_t slot)
{
    const struct source_place *place =
        listing_user_place(code->listings->pdata[code->slots[slot].function], code->slots[slot].offset);
    const char *file = place ? place->file : code->kernel->symbol;
    int line = place ? (int)place->line : 0;
    g_autofree char *key = g_strdup_printf("%s:%d", file, line);
    struct row *row = g_hash_table_lookup(activity->lines, key);
    if (row)
        return row;
    if (!g_hash_table_contains(activity->files, file))
        g_hash_table_insert(activity->files, (char *)file, GUINT_TO_POINTER(g_hash_table_size(activity->files)));
    int64_t position = (int64_t)GPOINTER_TO_UINT(g_hash_table_lookup(activity->files, file)) << 32 | (uint32_t)line;
    g_autofree char *name = place ? g_path_get_basename(key) : text_demangle(file);
    item_id item = place ? code->sites[slot] : gpu_kernel_item(activity->run, code->kernel);
    row = add_row(activity, BY_LINE, &(struct series_row){name, position, item});
    g_hash_table_insert(activity->lines, g_steal_pointer(&key), row);
    return row;
}

struct activity *activity_new(struct run *run, item_id item, const GPtrArray *codes, const struct gpu_trace *trace,
                              const struct gpu_trace_access *first)
{
    struct error err;
    int64_t start = MAX(first->time_ns, 0);
    const struct series_spec specs[VIEWS] = {
        {"requests_by_sm", item, SERIES_AXIS_NS, SERIES_AMOUNT, SERIES_UNITS, "SM", true, start},
        {"requests_by_line", item, SERIES_AXIS_NS, SERIES_AMOUNT, SERIES_UNITS, "source line", true, start},
        {"requests_by_lanes", item, SERIES_AXIS_NS, SERIES_AMOUNT, SERIES_STACKED, "active lanes", true, start},
    };
    struct series_writer *writers[VIEWS] = {0};
    if (!series_create_all(run, specs, writers, VIEWS, &err)) {
        series_finish_all(writers, VIEWS, false, &err);
        run_fail(run, "%s", err.text);
        return NULL;
    }
    struct activity *activity = g_new(struct activity, 1);
    *activity = (struct activity){
        .run = run,
        .codes = codes,
        .slots = g_new0(struct row **, codes->len),
        .lines = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .files = g_hash_table_new(g_str_hash, g_str_equal),
        .rows = g_ptr_array_new_with_free_func(g_free),
        .burst_rows = g_ptr_array_new(),
        .running = g_hash_table_new(NULL, NULL),
        .stored_ns = start,
        .bin_count = CLAMP(WANTED_SAMPLES / gpu_trace_launch_count(trace), MIN_BINS, MAX_BINS) / 2 * 2,
    };
    memcpy(activity->writers, writers, sizeof writers);
    /* An SM that never works is worth seeing too. */
    for (uint32_t sm = 0; sm < MIN(first->launch->multiprocessors, GPU_TRACE_MAX_SMS); sm++)
        add_sm(activity, sm);
    return activity;
}

static void advance(struct activity *activity, int64_t time_ns)
{
    struct error err;
    for (unsigned view = 0; view < VIEWS && run_ok(activity->run, &err); view++)
        if (!series_advance(activity->writers[view], time_ns, &err))
            run_fail(activity->run, "%s", err.text);
    activity->stored_ns = time_ns;
}

/* The last sample ends with the last request, so that the next burst can start on time. */
static void end_burst(struct activity *activity)
{
    if (activity->bins_used && activity->start_ns > activity->stored_ns)
        advance(activity, activity->start_ns);
    for (unsigned bin = 0; bin < activity->bins_used; bin++) {
        for (guint i = 0; i < activity->burst_rows->len; i++) {
            struct row *row = activity->burst_rows->pdata[i];
            if (row->bins[bin])
                series_set(activity->writers[row->view], row->number, (double)row->bins[bin]);
            row->bins[bin] = 0;
            row->in_burst = false;
        }
        advance(activity, MIN(activity->start_ns + ((bin + INT64_C(1)) << activity->bin_shift), activity->end_ns));
    }
    activity->bins_used = 0;
    activity->last_launch = NULL;
    g_ptr_array_set_size(activity->burst_rows, 0);
    g_hash_table_remove_all(activity->running);
}

static void widen_bins(struct activity *activity)
{
    size_t half = activity->bin_count / 2;
    for (guint i = 0; i < activity->burst_rows->len; i++) {
        uint64_t *bins = ((struct row *)activity->burst_rows->pdata[i])->bins;
        for (size_t bin = 0; bin < half; bin++)
            bins[bin] = bins[2 * bin] + bins[2 * bin + 1];
        memset(bins + half, 0, half * sizeof *bins);
    }
    activity->bins_used = (activity->bins_used + 1) / 2;
    activity->bin_shift++;
}

static unsigned find_bin(struct activity *activity, int64_t time_ns)
{
    if (!activity->bins_used) {
        activity->start_ns = MAX(time_ns, activity->stored_ns);
        activity->bin_shift = TRACE_TICK_SHIFT;
    }
    time_ns = MAX(time_ns, activity->start_ns);
    activity->end_ns = MAX(activity->end_ns, time_ns + (1 << TRACE_TICK_SHIFT));
    while ((time_ns - activity->start_ns) >> activity->bin_shift >= activity->bin_count)
        widen_bins(activity);
    unsigned bin = (unsigned)((time_ns - activity->start_ns) >> activity->bin_shift);
    activity->bins_used = MAX(activity->bins_used, bin + 1);
    return bin;
}

static inline void count_in(struct activity *activity, struct row *row, unsigned bin)
{
    if (!row->in_burst)
        g_ptr_array_add(activity->burst_rows, row);
    row->in_burst = true;
    row->bins[bin]++;
}

static void follow_launch(struct activity *activity, const struct gpu_trace_launch *launch)
{
    const struct code *code = activity->codes->pdata[launch->code];
    if (g_hash_table_add(activity->running, (void *)launch))
        activity->unseen += launch->accesses;
    if (!activity->slots[launch->code])
        activity->slots[launch->code] = g_new0(struct row *, code->slot_count);
    activity->last_launch = launch;
}

void activity_add(struct activity *activity, const struct gpu_trace_access *access)
{
    if (access->launch != activity->last_launch)
        follow_launch(activity, access->launch);
    struct row **line = &activity->slots[access->launch->code][access->slot_number];
    if (!*line)
        *line = find_line(activity, activity->codes->pdata[access->launch->code], access->slot_number);
    unsigned class = !access->slot->bytes         ? CLASS_OF_COPY
                     : access->mask == UINT32_MAX ? CLASS_OF_FULL_WARP
                                                  : ((unsigned)__builtin_popcount(access->mask) - 1) / LANES_PER_CLASS;
    struct row *sm = activity->sms[access->sm], *lanes = activity->lane_classes[class];
    unsigned bin = find_bin(activity, access->time_ns);
    count_in(activity, *line, bin);
    count_in(activity, sm ? sm : add_sm(activity, access->sm), bin);
    count_in(activity, lanes ? lanes : add_lane_class(activity, class), bin);
    if (--activity->unseen == 0)
        end_burst(activity);
}

void activity_finish(struct activity *activity)
{
    if (!activity)
        return;
    struct error err;
    end_burst(activity);
    if (!series_finish_all(activity->writers, VIEWS, true, &err))
        run_fail(activity->run, "%s", err.text);
    for (guint i = 0; i < activity->codes->len; i++)
        g_free(activity->slots[i]);
    g_free(activity->slots);
    g_hash_table_unref(activity->lines);
    g_hash_table_unref(activity->files);
    g_hash_table_unref(activity->running);
    g_ptr_array_unref(activity->rows);
    g_ptr_array_unref(activity->burst_rows);
    g_free(activity);
}
