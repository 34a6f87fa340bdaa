/*
 * MemSysExplorer's time series: each thread's accesses in windows of equal length, as protobuf or as the CSV and JSON
 * that its tools print. Its clock ran under instrumentation, so the series run over accesses rather than time.
 */
#include <math.h>
#include <string.h>

#include "formats/memsys/memsys.h"
#include "formats/memsys/protobuf.h"
#include "formats/number.h"
#include "timeseries.pb-c.h"

#define SECONDS_FROM_1601_TO_1970 INT64_C(11644473600)
#define MAX_COUNT 1e15

enum field { THREAD, READS, WRITES, LINES, TIME, FIELD_COUNT };

static const char *const field_names[FIELD_COUNT + 1] = {"thread_id", "read_count", "write_count",
                                                         "wss_exact", "timestamp",  NULL};

struct window {
    uint64_t time_us; /* too large for a double to hold exactly */
    uint32_t thread;
    double reads, writes, lines;
};

struct windows {
    struct import *import;
    GArray *all;
    double sizes[2][MEMSYS_SIZE_COUNT];
};

static int compare_times(const void *a, const void *b)
{
    uint64_t first = ((const struct window *)a)->time_us;
    uint64_t second = ((const struct window *)b)->time_us;
    return (first > second) - (first < second);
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
        accesses += (int64_t)(fmin(window->reads, MAX_COUNT) + fmin(window->writes, MAX_COUNT));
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
        g_date_time_new_from_unix_utc((int64_t)(start_us / G_USEC_PER_SEC) - SECONDS_FROM_1601_TO_1970);
    g_autofree char *text = start ? g_date_time_format(start, "%Y-%m-%dT%H:%M:%S") : NULL;
    if (text && start_us > 0)
        run_set_fact(import->run, "first_window_utc", "%s.%06d", text, (int)(start_us % G_USEC_PER_SEC));
}

/* Frees the windows. */
static bool store_windows(struct windows *windows, const struct input *in, bool ok, struct error *err)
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
    g_array_sort(all, compare_times);
    struct series_writer *writers[SERIES_COUNT] = {0};
    ok = ok && series_create_all(windows->import->run, specs, writers, SERIES_COUNT, err) &&
         write_samples(windows, threads, writers, err);
    if (ok)
        write_totals(windows, threads);
    return series_finish_all(writers, SERIES_COUNT, ok, err);
}

static struct windows windows_new(struct import *import)
{
    return (struct windows){import, g_array_new(false, false, sizeof(struct window))};
}

static void set_metadata(struct run *run, const char *command, double pid, double window_accesses, double line_bytes)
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

/* ---- Protobuf */

static bool has_metadata(const ProtobufCMessage *message)
{
    const Memsys__Timeseries__RunMetadata *metadata = ((const Memsys__Timeseries__TimeSeriesData *)message)->metadata;
    return metadata && metadata->base.n_unknown_fields == 0 && *metadata->profiler;
}

static bool recognizes_protobuf(const char *head, size_t size)
{
    return memsys_protobuf_recognizes(head, size, &memsys__timeseries__time_series_data__descriptor, has_metadata);
}

static bool add_message(void *context, const ProtobufCMessage *message, struct error *err)
{
    struct windows *windows = context;
    const Memsys__Timeseries__TimeSeriesData *data = (const void *)message;
    if (data->metadata && windows->all->len == 0)
        set_metadata(windows->import->run, data->metadata->command, data->metadata->pid,
                     data->metadata->sample_window_refs, data->metadata->cache_line_size);
    for (size_t i = 0; i < data->n_samples; i++) {
        const Memsys__Timeseries__SampleWindow *s = data->samples[i];
        struct window window = {s->timestamp, s->thread_id, (double)s->read_count, (double)s->write_count,
                                (double)s->wss_exact};
        g_array_append_val(windows->all, window);
        const uint64_t sizes[2][MEMSYS_SIZE_COUNT] = {
            {s->read_size_1, s->read_size_2, s->read_size_4, s->read_size_8, s->read_size_16, s->read_size_32,
             s->read_size_64, s->read_size_other},
            {s->write_size_1, s->write_size_2, s->write_size_4, s->write_size_8, s->write_size_16, s->write_size_32,
             s->write_size_64, s->write_size_other}};
        for (int size = 0; size < MEMSYS_SIZE_COUNT; size++) {
            windows->sizes[0][size] += (double)sizes[0][size];
            windows->sizes[1][size] += (double)sizes[1][size];
        }
    }
    return true;
}

static bool read_protobuf(struct import *import, struct input *in, struct error *err)
{
    struct windows windows = windows_new(import);
    bool ok =
        memsys_protobuf_read(import, in, &memsys__timeseries__time_series_data__descriptor, add_message, &windows, err);
    return store_windows(&windows, in, ok, err);
}

/* ---- CSV and JSON */

static bool add_fields(struct windows *windows, const double *fields, uint64_t time_us)
{
    if (!(fields[THREAD] >= 0 && fields[THREAD] <= UINT32_MAX && fields[READS] >= 0 && fields[WRITES] >= 0))
        return false;
    struct window window = {time_us, (uint32_t)fields[THREAD], fields[READS], fields[WRITES], fields[LINES]};
    g_array_append_val(windows->all, window);
    return true;
}

static uint64_t whole_time(double time_us)
{
    return time_us >= 0 && time_us < 0x1p64 ? (uint64_t)time_us : 0;
}

static bool recognizes_csv(const char *head, size_t size)
{
    return csv_has_header(head, field_names);
}

static bool read_row(struct windows *windows, const struct csv_reader *csv, const int *columns, struct error *err)
{
    double fields[FIELD_COUNT];
    uint64_t time_us;
    bool is_exact = number_parse_whole(csv_field(csv, columns[TIME]), csv->decimal, &time_us);
    for (int i = 0; i < (is_exact ? TIME : FIELD_COUNT); i++) {
        if (!csv_number(csv, columns[i], &fields[i], err))
            return false;
    }
    return add_fields(windows, fields, is_exact ? time_us : whole_time(fields[TIME])) ||
           input_error(csv->in, err, "a window needs its thread and its counts of reads and writes");
}

static bool read_csv(struct import *import, struct input *in, struct error *err)
{
    struct windows windows = windows_new(import);
    struct csv_reader csv = {0};
    bool ok = csv_reader_start(&csv, in, field_names, err);
    int columns[FIELD_COUNT];
    for (int i = 0; i < FIELD_COUNT; i++)
        columns[i] = csv_column(&csv, field_names[i]);
    while (ok && csv_next_row(&csv))
        ok = read_row(&windows, &csv, columns, err);
    import_note_cut_row(import, &csv);
    csv_reader_clear(&csv);
    return store_windows(&windows, in, ok, err);
}

static bool recognizes_json(const char *head, size_t size)
{
    return import_head_matches(head, "\\A\\s*\\{") && strstr(head, "\"samples\"") && strstr(head, "\"wss_exact\"");
}

static bool read_json(struct import *import, struct input *in, struct error *err)
{
    json_auto_t *json = memsys_load_json(in, err);
    const json_t *metadata = json_object_get(json, "metadata");
    set_metadata(import->run, json_string_value(json_object_get(metadata, "command")), memsys_number(metadata, "pid"),
                 memsys_number(metadata, "sample_window_refs"), memsys_number(metadata, "cache_line_size"));
    struct windows windows = windows_new(import);
    const json_t *samples = json_object_get(json, "samples");
    bool ok = json;
    for (size_t i = 0; ok && i < json_array_size(samples); i++) {
        const json_t *sample = json_array_get(samples, i);
        double fields[FIELD_COUNT];
        for (int field = 0; field < FIELD_COUNT; field++)
            fields[field] = memsys_number(sample, field_names[field]);
        const json_t *time = json_object_get(sample, field_names[TIME]);
        uint64_t exact = (uint64_t)MAX(json_integer_value(time), 0);
        if (json_is_string(time))
            number_parse_whole(json_string_value(time), '.', &exact);
        ok = add_fields(&windows, fields, exact > 0 ? exact : whole_time(fields[TIME])) ||
             error_set(err, "%s: sample %zu needs its thread and its counts of reads and writes", input_path(in), i);
    }
    return store_windows(&windows, in, ok, err);
}

/* One importer for the three forms, so that a folder that holds a run in several of them gives it once. */
static bool recognizes(const char *head, size_t size)
{
    return recognizes_protobuf(head, size) || recognizes_json(head, size) || recognizes_csv(head, size);
}

static bool read_windows(struct import *import, struct input *in, struct error *err)
{
    size_t size;
    const char *head = input_peek(in, &size);
    return (recognizes_protobuf(head, size) ? read_protobuf
            : recognizes_json(head, size)   ? read_json
                                            : read_csv)(import, in, err);
}

const struct importer memsys_windows_importer = {
    .name = "memsys-timeseries",
    .tool = MEMSYS_TOOL,
    .summary = "MemSysExplorer's timeseries_*.pb, or the CSV or JSON made from it",
    .role = IMPORT_NEWEST,
    .columns = field_names,
    .recognizes = recognizes,
    .read = read_windows,
};
