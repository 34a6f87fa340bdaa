/* The log of readings becomes totals (the mean over the runs), levels, ranges, and series of the first run. */
#include <math.h>
#include <string.h>

#include "cpu/counters/windows.h"
#include "run/series.h"

struct tally {
    const char *name, *problem;
    char *metric;
    unsigned runs;                     /* in which it was counted */
    double mean, squares, least, most; /* squares: of the distances from the mean, by Welford's method */
    double enabled_ns, running_ns;
    struct series_writer *series;
    struct counter_reading at_last_tick;
};

struct reader {
    const struct recording *recording;
    struct run *run;
    struct counter_windows *windows;
    size_t count;
    struct tally *tallies;
    unsigned runs;
    double time_ns; /* over all runs */
    int64_t last_x;
};

static void add_run(struct tally *tally, struct counter_reading reading)
{
    double value = counter_scaled(reading);
    tally->enabled_ns += (double)reading.enabled_ns;
    tally->running_ns += (double)reading.running_ns;
    if (tally->problem || isnan(value))
        return;
    double distance = value - tally->mean;
    tally->mean += distance / ++tally->runs;
    tally->squares += distance * (value - tally->mean);
    tally->least = tally->runs == 1 ? value : fmin(tally->least, value);
    tally->most = fmax(tally->most, value);
}

static void end_run(struct reader *reader)
{
    reader->runs++;
    reader->time_ns += (double)counter_windows_time_ns(reader->windows);
    for (size_t i = 0; i < reader->count; i++)
        add_run(&reader->tallies[i], counter_windows_gain(reader->windows, RUN_TOTALS, i));
}

static bool add_sample(struct reader *reader, const struct counter_entry *entry, struct error *err)
{
    uint64_t origin_ns = recording_number(reader->recording, "start_monotonic_ns");
    reader->last_x = MAX(reader->last_x, (int64_t)(entry->monotonic_ns - origin_ns));
    for (size_t i = 0; i < reader->count; i++) {
        struct tally *tally = &reader->tallies[i];
        struct series_spec spec = {tally->metric, .axis = SERIES_AXIS_NS, .x_start = reader->last_x};
        if (entry->type == COUNTER_ENTRY_START && !tally->problem && !tally->series &&
            !(tally->series = series_create(reader->run, &spec, err)))
            return false;
        if (entry->type == COUNTER_ENTRY_START || !tally->series)
            continue;
        struct counter_reading total = counter_windows_gain(reader->windows, RUN_TOTALS, i);
        series_set(tally->series, 0, counter_scaled(counter_difference(total, tally->at_last_tick)));
        tally->at_last_tick = total;
        if (!series_advance(tally->series, reader->last_x, err))
            return false;
    }
    return true;
}

static bool read_log(struct reader *reader, FILE *log, struct error *err)
{
    bool wants_series = options_given(reader->recording->options, "interval");
    bool running = false, has_readings = false;
    struct counter_entry entry;
    struct counter_reading readings[COUNTER_MAX_EVENTS];
    while (fread(&entry, sizeof entry, 1, log) == 1 &&
           fread(readings, sizeof *readings, reader->count, log) == reader->count &&
           running != (entry.type == COUNTER_ENTRY_START)) {
        counter_windows_apply(reader->windows, &entry, readings);
        if (entry.type == COUNTER_ENTRY_PATHS_LOST)
            run_add_gap(reader->run, RUN_TOTALS, 0,
                        "the program stopped reporting its NVTX ranges, so their counts are wrong");
        else if (wants_series && reader->runs == 0 && entry.type != COUNTER_ENTRY_PATH &&
                 !add_sample(reader, &entry, err))
            return false;
        running = entry.type != COUNTER_ENTRY_END;
        has_readings = entry.type != COUNTER_ENTRY_START;
        if (!running)
            end_run(reader);
    }
    if (running || reader->runs == 0)
        run_add_gap(reader->run, RUN_TOTALS, 0,
                    "the readings end before the program did: memlens was killed, or the disk was full");
    if (running && has_readings && reader->runs == 0)
        end_run(reader);
    return true;
}

static void write_event(struct reader *reader, const struct tally *tally)
{
    struct run *run = reader->run;
    if (tally->runs == 0) {
        run_add_gap(run, RUN_TOTALS, 0, "%s was not counted: %s", tally->name,
                    tally->problem ? tally->problem : "it never had a counter; ask for fewer events at a time");
        return;
    }
    run_set_int(run, RUN_TOTALS, tally->metric, llround(tally->mean));
    item_id item = run_add_item(run, "event", RUN_TOTALS, tally->name);
    run_set_int(run, item, "event_count", llround(tally->mean));
    run_set_real(run, item, "counted_share",
                 tally->enabled_ns ? fmin(100, 100 * tally->running_ns / tally->enabled_ns) : 100);
    if (tally->runs < 2)
        return;
    run_set_real(run, item, "spread", tally->mean ? 100 * sqrt(tally->squares / (tally->runs - 1)) / tally->mean : 0);
    run_set_int(run, item, "event_min", llround(tally->least));
    run_set_int(run, item, "event_max", llround(tally->most));
}

static void write_ranges(struct reader *reader)
{
    const GArray *ranges = counter_windows_ranges(reader->windows);
    for (size_t i = 0; i < ranges->len * reader->count && reader->runs; i++) {
        item_id range = g_array_index(ranges, item_id, i / reader->count);
        const struct tally *tally = &reader->tallies[i % reader->count];
        double value = counter_scaled(counter_windows_gain(reader->windows, range, i % reader->count));
        if (tally->runs && !isnan(value))
            run_set_int(reader->run, range, tally->metric, llround(value / reader->runs));
    }
}

static double look_up(void *context, const char *event)
{
    const struct reader *reader = context;
    size_t length = strlen(event);
    for (const struct tally *tally = reader->tallies; tally < reader->tallies + reader->count; tally++)
        if (tally->runs && g_ascii_strncasecmp(tally->name, event, length) == 0 &&
            (!tally->name[length] || strcmp(tally->name + length, ":u") == 0))
            return tally->mean;
    return NAN;
}

static void write_results(struct reader *reader, unsigned family)
{
    static const char *const totals[] = {"instructions", "cycles"};
    int64_t time_ns = reader->runs ? llround(reader->time_ns / reader->runs) : 0;
    uint64_t wanted = 1;
    struct error ignored;
    options_number(reader->recording->options, "repeat", 1, UINT_MAX, &wanted, &ignored);
    if (reader->runs && reader->runs < wanted)
        run_add_gap(reader->run, RUN_TOTALS, (int64_t)(wanted - reader->runs),
                    "repetitions not made, as the program or the recording failed");
    run_set_fact(reader->run, "runs", "%u", reader->runs);
    if (time_ns)
        run_set_int(reader->run, RUN_TOTALS, "native_time_ns", time_ns);
    for (size_t i = 0; i < G_N_ELEMENTS(totals); i++)
        if (!isnan(look_up(reader, totals[i])))
            run_set_int(reader->run, RUN_TOTALS, totals[i], llround(look_up(reader, totals[i])));
    for (size_t i = 0; i < reader->count; i++)
        write_event(reader, &reader->tallies[i]);
    counters_add_levels(reader->run, family, look_up, reader, time_ns);
    write_ranges(reader);
}

static bool read_events(struct reader *reader, json_t *events)
{
    if (json_array_size(events) == 0 || json_array_size(events) > COUNTER_MAX_EVENTS)
        return false;
    reader->count = json_array_size(events);
    reader->tallies = g_new0(struct tally, reader->count);
    for (size_t i = 0; i < reader->count; i++) {
        struct tally *tally = &reader->tallies[i];
        if (json_unpack(json_array_get(events, i), "{ss s?s}", "name", &tally->name, "problem", &tally->problem) != 0)
            return false;
        tally->metric = g_strconcat(METRIC_COUNTER_PREFIX, tally->name, NULL);
    }
    return true;
}

static bool read_records(struct reader *reader, json_t *description, struct error *err)
{
    const char *folder = reader->recording->folder;
    if (!read_events(reader, json_object_get(description, "events")))
        return error_set(err, "%s: %s is missing or damaged", folder, COUNTER_EVENTS_FILE);
    g_autofree char *path = g_build_filename(folder, COUNTER_LOG_FILE, NULL);
    FILE *log = fopen(path, "rbe");
    if (!log)
        return error_set(err, "%s: %m", path);
    reader->windows = counter_windows_new(reader->recording, reader->count);
    bool ok = read_log(reader, log, err);
    if (ok)
        write_results(reader, (unsigned)json_integer_value(json_object_get(description, "family")));
    counter_windows_free(reader->windows);
    fclose(log);
    return ok;
}

bool counters_interpret(const struct recording *recording, struct run *run, struct error *err)
{
    g_autofree char *path = g_build_filename(recording->folder, COUNTER_EVENTS_FILE, NULL);
    json_auto_t *description = json_load_file(path, 0, NULL);
    struct reader reader = {recording, run};
    bool ok = read_records(&reader, description, err);
    for (size_t i = 0; i < reader.count; i++) {
        if (ok)
            ok = series_finish(reader.tallies[i].series, err);
        else
            series_abandon(reader.tallies[i].series);
        g_free(reader.tallies[i].metric);
    }
    g_free(reader.tallies);
    return ok;
}
