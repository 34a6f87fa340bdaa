#include "formats/perf/block.h"

#include <math.h>
#include <string.h>

#include "cpu/counters/levels.h"

constexpr double NS_PER_S = 1e9;
constexpr double MAX_SECONDS = 1e9;

enum { MAX_EVENTS = 8192, MAX_OCCURRENCES = 1024, MAX_CELLS = SERIES_MAX_ROWS };

/* One event on one CPU, thread or other place. */
struct cell {
    char *place;
    double total;
    uint64_t set_in_interval;
    uint32_t row;
};

struct event {
    char *name, *metric;
    struct event *again; /* the same event counted once more, as when it leads several groups */
    GPtrArray *cells;
    GHashTable *cells_by_place;
    double total, share_sum, share_count, variation;
    const char *missing;
    item_id item;
    struct series_writer *values, *shares;
};

struct perf_block *perf_block_new(struct import *import, int number, bool is_main)
{
    struct perf_block *block = g_new(struct perf_block, 1);
    *block = (struct perf_block){.import = import,
                                 .number = number,
                                 .is_main = is_main,
                                 .runs = NAN,
                                 .elapsed_s = NAN,
                                 .elapsed_error_s = NAN,
                                 .user_s = NAN,
                                 .system_s = NAN,
                                 .events = g_ptr_array_new(),
                                 .events_by_name = g_hash_table_new(g_str_hash, g_str_equal),
                                 .time_s = NAN,
                                 .interval = 1};
    return block;
}

bool perf_block_is_over(const struct perf_block *block, const struct perf_count *count, bool by_repeat)
{
    if (!isnan(count->time_s) || block->events->len == 0)
        return count->time_s < block->time_s;
    const struct event *first = block->events->pdata[0];
    return by_repeat && strcmp(first->name, count->event) == 0 &&
           g_hash_table_contains(first->cells_by_place, count->place);
}

static void free_cell(void *cell)
{
    g_free(((struct cell *)cell)->place);
    g_free(cell);
}

static struct event *add_event(struct perf_block *block, const struct perf_count *count, int occurrence)
{
    struct event *event = g_new(struct event, 1);
    *event = (struct event){.cells = g_ptr_array_new_with_free_func(free_cell),
                            .cells_by_place = g_hash_table_new(g_str_hash, g_str_equal),
                            .total = NAN,
                            .variation = NAN};
    event->name = occurrence == 1 ? g_strdup(count->event) : g_strdup_printf("%s#%d", count->event, occurrence);
    g_autofree char *metric = g_strconcat(METRIC_COUNTER_PREFIX, event->name, NULL);
    event->metric = g_utf8_make_valid(metric, -1);
    run_define_metric(block->import->run,
                      &(struct metric){event->metric, count->unit, METRIC_COUNT, COMBINE_SUM,
                                       "A count from perf stat, scaled up if it shared its counter."});
    if (block->is_main)
        event->item = run_add_item(block->import->run, "event", RUN_TOTALS, event->name);
    g_ptr_array_add(block->events, event);
    if (occurrence == 1)
        g_hash_table_insert(block->events_by_name, event->name, event);
    return event;
}

static void add_row(struct series_writer *writer, const struct cell *cell)
{
    if (writer && *cell->place)
        series_add_row(writer, &(struct series_row){.name = cell->place, .position = cell->row});
}

static struct cell *cell_of(struct perf_block *block, struct event *event, const char *place)
{
    struct cell *cell = g_hash_table_lookup(event->cells_by_place, place);
    if (cell)
        return cell;
    cell = g_new(struct cell, 1);
    *cell = (struct cell){.place = g_strdup(place), .total = NAN, .row = event->cells->len};
    g_ptr_array_add(event->cells, cell);
    g_hash_table_insert(event->cells_by_place, cell->place, cell);
    add_row(event->values, cell);
    add_row(event->shares, cell);
    block->cell_count++;
    return cell;
}

static struct series_writer *open_series(struct perf_block *block, const struct event *event, bool of_shares,
                                         struct error *err)
{
    bool has_places = *((const struct cell *)event->cells->pdata[0])->place;
    struct series_spec spec = {.metric = of_shares ? "counted_share" : event->metric,
                               .item = of_shares ? event->item : 0,
                               .kind = of_shares ? SERIES_LEVEL : SERIES_AMOUNT,
                               .layout = has_places ? SERIES_UNITS : SERIES_SCALAR,
                               .row_label = has_places ? "CPU" : NULL,
                               .x_start = block->x_begin};
    struct series_writer *writer = series_create(block->import->run, &spec, err);
    for (guint i = 0; i < event->cells->len; i++)
        add_row(writer, event->cells->pdata[i]);
    return writer;
}

static bool close_interval(struct perf_block *block, struct error *err)
{
    if (isnan(block->time_s))
        return true;
    block->x_begin = llround(block->time_s * NS_PER_S);
    block->interval++;
    for (guint i = 0; i < block->events->len; i++) {
        const struct event *event = block->events->pdata[i];
        if ((event->values && !series_advance(event->values, block->x_begin, err)) ||
            (event->shares && !series_advance(event->shares, block->x_begin, err)))
            return false;
    }
    return true;
}

static bool add_to_series(struct perf_block *block, struct event *event, const struct cell *cell,
                          const struct perf_count *count, struct error *err)
{
    if (!event->values && !isnan(count->value) && !(event->values = open_series(block, event, false, err)))
        return false;
    if (!event->shares && count->share < 100 && !(event->shares = open_series(block, event, true, err)))
        return false;
    if (event->values)
        series_set(event->values, cell->row, count->value);
    if (event->shares)
        series_set(event->shares, cell->row, count->share);
    return true;
}

static void accumulate(double *total, double value)
{
    if (!isnan(value))
        *total = isnan(*total) ? value : *total + value;
}

/* A series has rows for places or has none, so a count of the other sort goes to another occurrence of its event. */
static bool takes(const struct perf_block *block, const struct event *event, const char *place)
{
    const struct cell *cell = g_hash_table_lookup(event->cells_by_place, place);
    if (cell)
        return cell->set_in_interval != block->interval;
    return event->cells->len == 0 || (*place && *((const struct cell *)event->cells->pdata[0])->place);
}

bool perf_block_add(struct perf_block *block, const struct perf_count *count, struct error *err)
{
    bool is_timed = !isnan(count->time_s);
    if (count->is_summary || (!is_timed && !isnan(block->time_s)))
        return true; /* --summary repeats what the intervals add up to */
    if (block->events->len >= MAX_EVENTS || block->cell_count == MAX_CELLS || count->time_s > MAX_SECONDS)
        return error_set(err, "more than %d events, %d of their counts by place, or %.0f seconds", MAX_EVENTS,
                         MAX_CELLS, MAX_SECONDS);
    if (is_timed && count->time_s != block->time_s && !close_interval(block, err))
        return false;
    block->time_s = count->time_s;
    if (import_is_too_sparse(block->interval * block->events->len, ++block->count_count))
        return error_set(err, "the intervals have few of the %u events in common", block->events->len);

    struct event *event = g_hash_table_lookup(block->events_by_name, count->event);
    if (!event)
        event = add_event(block, count, 1);
    for (int occurrence = 2; !takes(block, event, count->place); occurrence++, event = event->again) {
        if (occurrence > MAX_OCCURRENCES)
            return error_set(err, "%s is counted more than %d times at once", count->event, MAX_OCCURRENCES);
        if (!event->again)
            event->again = add_event(block, count, occurrence);
    }
    struct cell *cell = cell_of(block, event, count->place);
    cell->set_in_interval = block->interval;
    accumulate(&cell->total, count->value);
    accumulate(&event->total, count->value);
    event->variation = fmax(event->variation, count->variation);
    if (!count->missing) {
        event->share_sum += isnan(count->share) ? 100 : count->share;
        event->share_count++;
    }
    /* "not counted" with a full share only says that the program did not run there or then. */
    if (count->missing && (!event->missing || count->share < 100))
        event->missing = count->missing;
    if (count->missing && count->share < 100 && !isnan(event->total))
        event->share_count++;
    return !is_timed || !block->is_main || add_to_series(block, event, cell, count, err);
}

/* Whether `name` is `wanted` under modifiers or a hybrid processor's prefix: "cycles:u", "cpu_atom/cycles/u". */
static bool is_variant(const char *name, const char *wanted, bool *is_hybrid)
{
    *is_hybrid = g_str_has_prefix(name, "cpu_core/") || g_str_has_prefix(name, "cpu_atom/");
    name += *is_hybrid ? strlen("cpu_core/") : 0;
    size_t length = strlen(wanted);
    return g_ascii_strncasecmp(name, wanted, length) == 0 && strchr(":/", name[length]) && !strchr(name, '#');
}

/*
 * For a program on a hybrid processor, perf scales each kind of core's count as if the program had run only there, so
 * the two are averaged by their shares of the time. Counts of the whole system add up.
 */
static double look_up(void *context, const char *wanted)
{
    const struct perf_block *block = context;
    double plain = NAN;
    double sum = NAN;
    double weighted = 0;
    double shares = 0;
    for (guint i = 0; i < block->events->len; i++) {
        const struct event *event = block->events->pdata[i];
        bool is_hybrid;
        if (isnan(event->total) || !is_variant(event->name, wanted, &is_hybrid))
            continue;
        if (is_hybrid) {
            accumulate(&sum, event->total);
            weighted += event->total * event->share_sum / event->share_count;
            shares += event->share_sum / event->share_count;
        } else if (isnan(plain) || g_ascii_strcasecmp(event->name, wanted) == 0) {
            plain = event->total;
        }
    }
    bool is_whole_system = g_strcmp0(block->command, "system wide") == 0 || shares > 101 || shares == 0;
    return !isnan(plain) ? plain : is_whole_system ? sum : round(weighted / shares);
}

static void store_values(const struct perf_block *block, item_id item)
{
    struct import *import = block->import;
    for (guint i = 0; i < block->events->len; i++) {
        const struct event *event = block->events->pdata[i];
        import_set(import, item, event->metric, event->total);
    }
    import_set(import, item, "native_time_ns",
               round((isnan(block->elapsed_s) ? block->time_s : block->elapsed_s) * NS_PER_S));
    import_set(import, item, "native_time_error_ns", round(block->elapsed_error_s * NS_PER_S));
    import_set(import, item, "user_time_ns", round(block->user_s * NS_PER_S));
    import_set(import, item, "system_time_ns", round(block->system_s * NS_PER_S));
}

static void store_event(struct import *import, const struct event *event)
{
    if (isnan(event->total)) {
        run_set_text(import->run, event->item, "status", event->missing);
        run_add_gap(import->run, event->item, 0, "%s was %s", event->name, event->missing);
        return;
    }
    import_set(import, event->item, "event_count", event->total);
    import_set(import, event->item, "counted_share", event->share_sum / event->share_count);
    import_set(import, event->item, "spread", event->variation);
    for (guint i = 0; i < event->cells->len; i++) {
        const struct cell *cell = event->cells->pdata[i];
        if (*cell->place)
            import_set(import, import_item(import, "cpu", RUN_TOTALS, cell->place), event->metric, cell->total);
    }
}

static void store_main(struct perf_block *block)
{
    struct import *import = block->import;
    if (block->command)
        run_set_fact(import->run, "command", "%s", block->command);
    if (!isnan(block->runs))
        run_set_fact(import->run, "runs", "%.0f", block->runs);
    store_values(block, RUN_TOTALS);
    for (guint i = 0; i < block->events->len; i++)
        store_event(import, block->events->pdata[i]);
    import_set(import, RUN_TOTALS, "instructions", look_up(block, "instructions"));
    import_set(import, RUN_TOTALS, "cycles", look_up(block, "cycles"));
    double seconds = isnan(block->elapsed_s) ? block->time_s : block->elapsed_s;
    counters_add_levels(import->run, COUNTER_ANY_FAMILY, look_up, block,
                        seconds < MAX_SECONDS ? llround(seconds * NS_PER_S) : 0);
}

bool perf_block_finish(struct perf_block *block, bool as_item, struct error *err)
{
    bool ok = close_interval(block, err);
    if (block->is_main)
        store_main(block);
    if (as_item) {
        g_autofree char *name =
            g_strdup_printf("%d%s%s", block->number, block->command ? ": " : "", block->command ? block->command : "");
        store_values(block, run_add_item(block->import->run, "block", RUN_TOTALS, name));
    }
    for (guint i = 0; i < block->events->len; i++) {
        struct event *event = block->events->pdata[i];
        ok = series_finish(event->values, err) && ok;
        ok = series_finish(event->shares, err) && ok;
        g_hash_table_unref(event->cells_by_place);
        g_ptr_array_unref(event->cells);
        g_free(event->name);
        g_free(event->metric);
        g_free(event);
    }
    g_hash_table_unref(block->events_by_name);
    g_ptr_array_unref(block->events);
    g_free(block->command);
    g_free(block);
    return ok;
}
