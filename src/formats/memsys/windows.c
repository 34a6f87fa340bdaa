#include "formats/memsys/windows.h"

#include <math.h>

constexpr double MAX_COUNT = 1e15;

const char *const window_field_names[WINDOW_FIELDS + 1] = {"thread_id", "read_count", "write_count",
                                                           "wss_exact", "timestamp",  NULL};

struct window {
    uint64_t time_us;
    uint32_t thread;
    double reads, writes, lines;
};

static int compare_times(const void *a, const void *b)
{
    uint64_t first = ((const struct window *)a)->time_us;
    uint64_t second = ((const struct window *)b)->time_us;
    return (first > second) - (first < second);
}

static bool is_sorted(const GArray *windows)
{
    for (guint i = 1; i < windows->len; i++) {
        if (g_array_index(windows, struct window, i).time_us < g_array_index(windows, struct window, i - 1).time_us)
            return false;
    }
    return true;
}

enum { READ_SERIES, WRITE_SERIES, WORKING_SET_SERIES, TIME_SERIES, SERIES_COUNT };

struct thread {
    uint32_t row;
    item_id item;
    double reads, writes;
};

static struct thread *thread_of(struct import *import, GHashTable *threads, struct series_writer **writers, uint32_t id)
{
    struct thread *thread = g_hash_table_lookup(threads, GUINT_TO_POINTER(id));
    if (thread)
        return thread;
    g_autofree char *name = g_strdup_printf("thread %u", id);
    thread = g_new0(struct thread, 1);
    thread->item = run_add_item(import->run, "thread", RUN_TOTALS, name);
    for (int i = 0; i < TIME_SERIES; i++)
        thread->row = series_add_row(writers[i], &(struct series_row){name, id, thread->item});
    g_hash_table_insert(threads, GUINT_TO_POINTER(id), thread);
    return thread;
}

static bool write_samples(struct windows *windows, GHashTable *threads, struct series_writer **writers,
                          struct error *err)
{
    double line_bytes = memsys_line_bytes(windows->import->run);
    const struct window *first = &g_array_index(windows->all, struct window, 0);
    int64_t accesses = 0;
    for (const struct window *window = first; window < first + windows->all->len; window++) {
        struct thread *thread = thread_of(windows->import, threads, writers, window->thread);
        thread->reads += window->reads;
        thread->writes += window->writes;
        series_set(writers[READ_SERIES], thread->row, window->reads);
        series_set(writers[WRITE_SERIES], thread->row, window->writes);
        /* A window of no lines is one whose lines were not tracked. */
        series_set(writers[WORKING_SET_SERIES], thread->row, window->lines > 0 ? window->lines * line_bytes : NAN);
        series_set(writers[TIME_SERIES], 0, (double)(window->time_us - first->time_us) * 1e3);
        accesses += (int64_t)(MIN(window->reads, MAX_COUNT) + MIN(window->writes, MAX_COUNT));
        for (int i = 0; i < SERIES_COUNT; i++) {
            if (!series_advance(writers[i], accesses, err))
                return false;
        }
    }
    return true;
}

static void write_totals(struct windows *windows, GHashTable *threads)
{
    struct import *import = windows->import;
    GHashTableIter each;
    g_hash_table_iter_init(&each, threads);
    for (struct thread *thread; g_hash_table_iter_next(&each, NULL, (void **)&thread);) {
        import_set(import, thread->item, "reads", thread->reads);
        import_set(import, thread->item, "writes", thread->writes);
        import_add(import, RUN_TOTALS, "reads", thread->reads);
        import_add(import, RUN_TOTALS, "writes", thread->writes);
    }
    for (int is_write = 0; is_write < 2; is_write++) {
        const double *sizes = windows->sizes[is_write];
        double sum = 0;
        for (int i = 0; i < MEMSYS_SIZE_COUNT; i++)
            sum += sizes[i];
        for (int i = 0; sum > 0 && i < MEMSYS_SIZE_COUNT; i++)
            memsys_set_size(import, RUN_TOTALS, is_write ? "write_sizes" : "read_sizes", memsys_sizes[i], sizes[i]);
    }
    uint64_t start_us = g_array_index(windows->all, struct window, 0).time_us;
    g_autoptr(GDateTime) start =
        g_date_time_new_from_unix_utc((int64_t)(start_us / G_USEC_PER_SEC) - MEMSYS_SECONDS_FROM_1601_TO_1970);
    g_autofree char *text = start ? g_date_time_format(start, "%Y-%m-%dT%H:%M:%S") : NULL;
    if (text && start_us > 0)
        run_set_fact(import->run, "first_window_utc", "%s.%06d", text, (int)(start_us % G_USEC_PER_SEC));
}

bool windows_store(struct windows *windows, const struct input *in, bool ok, struct error *err)
{
    static const struct series_spec specs[SERIES_COUNT] = {
        {"reads", 0, SERIES_AXIS_ACCESSES, SERIES_AMOUNT, SERIES_UNITS, "thread", true},
        {"writes", 0, SERIES_AXIS_ACCESSES, SERIES_AMOUNT, SERIES_UNITS, "thread", true},
        {"working_set_bytes", 0, SERIES_AXIS_ACCESSES, SERIES_LEVEL, SERIES_UNITS, "thread"},
        {"instrumented_time_ns", 0, SERIES_AXIS_ACCESSES, SERIES_TOTAL, SERIES_SCALAR},
    };
    g_autoptr(GArray) all = windows->all;
    g_autoptr(GHashTable) threads = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    ok = ok && memsys_set_profiler(windows->import, in, "dynamorio", err) &&
         (all->len > 0 || error_set(err, "%s holds no windows", input_path(in)));
    if (!is_sorted(all))
        g_array_sort(all, compare_times);
    struct series_writer *writers[SERIES_COUNT] = {0};
    ok = ok && series_create_all(windows->import->run, specs, writers, SERIES_COUNT, err) &&
         write_samples(windows, threads, writers, err);
    if (ok)
        write_totals(windows, threads);
    return series_finish_all(writers, SERIES_COUNT, ok, err);
}

struct windows windows_new(struct import *import)
{
    return (struct windows){import, g_array_new(false, false, sizeof(struct window))};
}

void windows_set_metadata(struct run *run, const char *command, double pid, double window_accesses, double line_bytes)
{
    if (command && *command)
        run_set_fact(run, "command", "%s", command);
    if (pid > 0)
        run_set_fact(run, "pid", "%.0f", pid);
    if (window_accesses > 0)
        run_set_fact(run, "window_accesses", "%.0f", window_accesses);
    if (line_bytes > 0)
        run_set_fact(run, "line_bytes", "%.0f", line_bytes);
}

bool windows_add(struct windows *windows, const double *fields, uint64_t exact_us)
{
    double thread = fields[WINDOW_THREAD], time_us = fields[WINDOW_TIME];
    if (!(thread >= 0 && thread <= UINT32_MAX && fields[WINDOW_READS] >= 0 && fields[WINDOW_WRITES] >= 0))
        return false;
    if (!exact_us && time_us >= 0 && time_us < 0x1p64)
        exact_us = (uint64_t)time_us;
    struct window window = {exact_us, (uint32_t)thread, fields[WINDOW_READS], fields[WINDOW_WRITES],
                            fields[WINDOW_LINES]};
    g_array_append_val(windows->all, window);
    return true;
}
