/*
 * The Trace Event format (JSON), which ui.perfetto.dev opens: spans become slices and series counters. A trace has one
 * clock, so a run's other axes are left out, and one cycle or instruction is shown as a nanosecond.
 */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/text.h"
#include "export/export.h"
#include "formats/number.h"

enum {
    MAX_UNNAMED_ROWS = 16, /* a series with more becomes one counter, unless the user asked for it */
    MAX_LANES = 1024,
    NS_PER_US = 1000,
    RUN_PROCESS = 1,
    FIRST_RANK_PROCESS = 2,
};

struct trace {
    FILE *out;
    struct run *run;
    const char *axis;
    int64_t origin;        /* Perfetto drops events before time zero */
    GHashTable *processes; /* those already named */
    int64_t last_thread;
};

static void write_time(FILE *out, const char *key, uint64_t ns)
{
    fprintf(out, ",\"%s\":%" PRIu64 ".%03u", key, ns / NS_PER_US, (unsigned)(ns % NS_PER_US));
}

static void write_name(struct trace *trace, const char *what, int64_t process, int64_t thread, const char *name)
{
    g_autofree char *valid = g_utf8_make_valid(name ? name : "", -1);
    fputs(",\n", trace->out);
    report_write_json(trace->out, json_pack("{ss ss sI sI s{ss}}", "ph", "M", "name", what, "pid", (json_int_t)process,
                                            "tid", (json_int_t)thread, "args", "name", valid));
}

/* In a merged run each rank is a process of the trace; otherwise the whole run is one. */
static int64_t process_of(struct trace *trace, item_id item)
{
    sqlite3_stmt *query =
        run_statement(trace->run, "SELECT value & 0x3fffffff, 'rank ' || value FROM item_values WHERE item = ? "
                                  "AND metric = (SELECT id FROM metrics WHERE name = 'rank')");
    sqlite3_bind_int64(query, 1, item);
    bool has_rank = run_step(trace->run, query);
    int64_t process = has_rank ? FIRST_RANK_PROCESS + sqlite3_column_int64(query, 0) : RUN_PROCESS;
    if (has_rank && g_hash_table_add(trace->processes, GSIZE_TO_POINTER(process)))
        write_name(trace, "process_name", process, 0, (const char *)sqlite3_column_text(query, 1));
    sqlite3_reset(query);
    return process;
}

struct arguments {
    struct run *run;
    json_t *values;
};

static void add_argument(void *context, int64_t id, sqlite3_value *value)
{
    const struct arguments *arguments = context;
    const struct metric *metric = run_metric_by_id(arguments->run, id);
    int type = sqlite3_value_type(value);
    if (metric)
        json_object_set_new_nocheck(arguments->values, metric->name,
                                    type == SQLITE_INTEGER ? json_integer(sqlite3_value_int64(value))
                                    : type == SQLITE_FLOAT ? json_real(sqlite3_value_double(value))
                                                           : json_string((const char *)sqlite3_value_text(value)));
}

static json_t *values_of(struct run *run, item_id item)
{
    struct arguments arguments = {run, json_object()};
    run_visit_values(run, item, add_argument, &arguments);
    return arguments.values;
}

/* Slices of one thread have to nest, so a span that overlaps another in part goes to a further lane. */
struct lane {
    int64_t thread;
    GArray *open_stops;
};

static void clear_lane(void *lane)
{
    g_array_unref(((struct lane *)lane)->open_stops);
}

static bool fits(const struct lane *lane, int64_t start, int64_t stop)
{
    GArray *stops = lane->open_stops;
    while (stops->len > 0 && g_array_index(stops, int64_t, stops->len - 1) <= start)
        g_array_set_size(stops, stops->len - 1);
    return stops->len == 0 || stop <= g_array_index(stops, int64_t, stops->len - 1);
}

static int64_t thread_for(struct trace *trace, GArray *lanes, int64_t process, const char *track, int64_t start,
                          int64_t stop)
{
    guint number = 0;
    while (number < MIN(lanes->len, MAX_LANES) && !fits(&g_array_index(lanes, struct lane, number), start, stop))
        number++;
    if (number == lanes->len) {
        struct lane lane = {++trace->last_thread, g_array_new(false, false, sizeof(int64_t))};
        g_array_append_val(lanes, lane);
        write_name(trace, "thread_name", process, lane.thread, track);
    }
    struct lane *lane = &g_array_index(lanes, struct lane, number);
    g_array_append_val(lane->open_stops, stop);
    return lane->thread;
}

static void write_spans(struct trace *trace)
{
    sqlite3_stmt *query = run_statement(
        trace->run,
        "SELECT s.item, s.track, t.name, s.start, max(s.start, s.stop), coalesce(i.name, p.name, i.kind), i.kind "
        "FROM spans s JOIN tracks t ON t.id = s.track JOIN items i ON i.id = s.item "
        "LEFT JOIN items p ON p.id = i.parent WHERE t.axis = ? ORDER BY s.track, s.start, s.stop DESC");
    sqlite3_bind_text(query, 1, trace->axis, -1, SQLITE_STATIC);
    g_autoptr(GArray) lanes = g_array_new(false, false, sizeof(struct lane));
    g_array_set_clear_func(lanes, clear_lane);
    int64_t process = RUN_PROCESS;
    for (int64_t track = 0; run_step(trace->run, query); track = sqlite3_column_int64(query, 1)) {
        item_id item = sqlite3_column_int64(query, 0);
        int64_t start = sqlite3_column_int64(query, 3);
        int64_t stop = sqlite3_column_int64(query, 4);
        if (sqlite3_column_int64(query, 1) != track) {
            g_array_set_size(lanes, 0);
            process = process_of(trace, item);
        }
        int64_t thread = thread_for(trace, lanes, process, (const char *)sqlite3_column_text(query, 2), start, stop);
        fprintf(trace->out, ",\n{\"ph\":\"X\",\"pid\":%" PRId64 ",\"tid\":%" PRId64, process, thread);
        write_time(trace->out, "ts", (uint64_t)start - (uint64_t)trace->origin);
        write_time(trace->out, "dur", (uint64_t)stop - (uint64_t)start);
        fputs(",\"name\":", trace->out);
        report_write_json(trace->out, json_string((const char *)sqlite3_column_text(query, 5)));
        fputs(",\"cat\":", trace->out);
        report_write_json(trace->out, json_string((const char *)sqlite3_column_text(query, 6)));
        fputs(",\"args\":", trace->out);
        report_write_json(trace->out, values_of(trace->run, item));
        fputc('}', trace->out);
    }
}

struct counter {
    char *head; /* the event up to its time */
    double shown;
};

static struct counter counter_new(int64_t process, const char *name, const char *row)
{
    g_autofree char *full = row ? g_strdup_printf("%s[%s]", name, row) : g_strdup(name);
    json_auto_t *text = json_string(full);
    g_autofree char *quoted = json_dumps(text, JSON_ENCODE_ANY);
    return (struct counter){g_strdup_printf(",\n{\"ph\":\"C\",\"pid\":%" PRId64 ",\"name\":%s", process, quoted), NAN};
}

/* A counter holds its value until the next event, and has no way to show an unknown one. */
static void set_counter(struct trace *trace, struct counter *counter, int64_t x, double value)
{
    if (!isfinite(value) || value == counter->shown)
        return;
    char text[NUMBER_TEXT_BYTES];
    fputs(counter->head, trace->out);
    write_time(trace->out, "ts", (uint64_t)x - (uint64_t)trace->origin);
    fprintf(trace->out, ",\"args\":{\"value\":%.*s}}", (int)(number_format(text, value) - text), text);
    counter->shown = value;
}

static double pool_rows(const struct series *series, const double *values)
{
    double sum = 0;
    double count = 0;
    for (uint32_t row = 0; row < series->row_count; row++) {
        sum += isnan(values[row]) ? 0 : values[row];
        count += !isnan(values[row]);
    }
    return count == 0 ? NAN : series->spec.kind == SERIES_LEVEL ? sum / count : sum;
}

static void write_counters(struct trace *trace, const struct series *series, bool is_pooled)
{
    int64_t process = process_of(trace, series->spec.item);
    g_autofree char *name = export_series_name(trace->run, series);
    uint32_t count = is_pooled ? 1 : series->row_count;
    g_autofree struct counter *counters = g_new(struct counter, count + 1);
    for (uint32_t row = 0; row < count; row++) {
        const char *pooled = series->spec.kind == SERIES_LEVEL ? "mean" : "sum";
        counters[row] = counter_new(process, name,
                                    is_pooled                              ? pooled
                                    : series->spec.layout == SERIES_SCALAR ? NULL
                                                                           : series->rows[row].name);
    }
    struct series_reader *reader = series_reader_new(trace->run, series);
    while (series_reader_next(reader)) {
        int64_t x = series->spec.kind == SERIES_TOTAL ? reader->x_end : reader->x_begin;
        for (uint32_t row = 0; row < count; row++)
            set_counter(trace, &counters[row], x, is_pooled ? pool_rows(series, reader->values) : reader->values[row]);
    }
    series_reader_free(reader);
    for (uint32_t row = 0; row < count; row++)
        g_free(counters[row].head);
}

bool export_perfetto(FILE *out, struct run *run, const struct export_request *request, struct error *err)
{
    sqlite3_stmt *query = run_statement(
        run, "SELECT axis, min(min(start), 0) FROM (SELECT axis, start FROM spans JOIN tracks ON id = track UNION ALL "
             "SELECT axis, x_start + x_shift FROM series WHERE axis != 'bytes') GROUP BY axis "
             "ORDER BY axis != 'ns', axis != 'cycles', count(*) DESC");
    if (!run_step(run, query))
        return run_ok(run, err) && error_set(err, "%s has no spans and no series over time", run_path(run));
    g_autofree char *axis = g_strdup((const char *)sqlite3_column_text(query, 0));
    g_autoptr(GHashTable) processes = g_hash_table_new(NULL, NULL);
    struct trace trace = {out, run, axis ? axis : "", sqlite3_column_int64(query, 1), processes};
    if (run_step(run, query))
        text_message("a trace has one clock, so what the run has over other axes than %s is left out", trace.axis);
    sqlite3_reset(query);

    g_autofree char *command = run_fact(run, "command");
    g_autofree char *title = g_strdup_printf("%s (%s)", command ? command : run_path(run), trace.axis);
    fprintf(out,
            "{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n"
            "{\"ph\":\"M\",\"name\":\"process_sort_index\",\"pid\":%d,\"tid\":0,\"args\":{\"sort_index\":0}}",
            RUN_PROCESS);
    write_name(&trace, "process_name", RUN_PROCESS, 0, title);
    write_spans(&trace);
    for (guint i = 0; i < request->series->len; i++) {
        const struct series *series = request->series->pdata[i];
        if (strcmp(series_axis_name(series->spec.axis), trace.axis) == 0)
            write_counters(&trace, series, series->row_count > MAX_UNNAMED_ROWS && !request->table.metrics);
    }
    fputs("\n]}\n", out);
    return run_ok(run, err);
}
