#include "gpu/timeline/allocations.h"
#include "gpu/timeline/timeline.h"

static const struct column_alias aliases[] = {
    {TIMELINE_DRAM_READ, "dram_read_bytes"},
    {TIMELINE_DRAM_WRITE, "dram_write_bytes"},
    {TIMELINE_INSTRUCTIONS, "warp_instructions"},
    {TIMELINE_CYCLES, "active_cycles"},
    {0},
};

/* SQLite keeps and sorts the work in a temporary file. */
struct reading {
    struct timeline timeline;
    struct allocations allocations;
    sqlite3 *scratch;
    sqlite3_stmt *insert, *sorted;
    struct run *run;
    bool used_devices[GPU_MAX_DEVICES];
    int64_t last_ns;
};

static int step(const struct reading *reading, sqlite3_stmt *statement)
{
    int result = sqlite3_step(statement);
    if (result != SQLITE_ROW && result != SQLITE_DONE)
        run_fail(reading->run, "cannot sort the timeline in a temporary file: %s; set TMPDIR to a folder with room",
                 sqlite3_errmsg(reading->scratch));
    if (result != SQLITE_ROW)
        sqlite3_reset(statement);
    return result;
}

static bool read_work(struct reading *reading, struct gpu_stream *stream, const struct gpu_work_record *work)
{
    if (!work || work->kind >= GPU_WORK_KIND_COUNT || work->device >= GPU_MAX_DEVICES ||
        (work->kind == GPU_WORK_KERNEL && !gpu_stream_kernel(stream, work->kernel)) ||
        gpu_stream_time(stream, work->end_ns) < gpu_stream_time(stream, work->start_ns))
        return false;
    reading->used_devices[work->device] = true;
    reading->timeline.selective |= !work->origin.selected;
    reading->last_ns = MAX(reading->last_ns, gpu_stream_time(stream, work->end_ns));
    sqlite3_bind_int64(reading->insert, 1, work->device);
    sqlite3_bind_int64(reading->insert, 2, gpu_stream_time(stream, work->start_ns));
    sqlite3_bind_blob(reading->insert, 3, work, sizeof *work, SQLITE_STATIC);
    step(reading, reading->insert);
    return true;
}

static bool read_record(struct gpu_stream *stream, const struct record *record, void *context)
{
    struct reading *reading = context;
    const struct gpu_sample_record *sample = record_fixed(record, sizeof *sample);
    switch (record->type) {
    case GPU_RECORD_WORK:
        return read_work(reading, stream, record_fixed(record, sizeof(struct gpu_work_record)));
    case GPU_RECORD_MEMORY:
        return allocations_read(&reading->allocations, stream, record);
    case GPU_RECORD_METRIC:
        return columns_define(&reading->timeline.columns, stream->run, record, aliases);
    case GPU_RECORD_SAMPLE:
        if (!sample || sample->device >= GPU_MAX_DEVICES)
            return false;
        reading->used_devices[sample->device] = true;
        reading->last_ns = MAX(reading->last_ns, gpu_stream_time(stream, sample->end_ns));
        return true;
    default:
        return false;
    }
}

static bool next_work(void *context, struct gpu_work_record *work)
{
    struct reading *reading = context;
    const void *row = step(reading, reading->sorted) == SQLITE_ROW ? sqlite3_column_blob(reading->sorted, 0) : NULL;
    if (row)
        memcpy(work, row, sizeof *work);
    return row != NULL;
}

static void end_stream(struct gpu_stream *stream, void *context)
{
    struct reading *reading = context;
    for (uint32_t device = 0; device < GPU_MAX_DEVICES; device++) {
        sqlite3_bind_int64(reading->sorted, 1, device);
        if (reading->used_devices[device])
            timeline_sweep(&reading->timeline, stream, device, next_work, reading);
        reading->used_devices[device] = false;
    }
    allocations_end_stream(&reading->allocations, stream, reading->last_ns);
    sqlite3_exec(reading->scratch, "DELETE FROM work", NULL, NULL, NULL);
    g_hash_table_remove_all(reading->timeline.columns.by_device);
    reading->last_ns = 0;
}

static void write_sums(struct run *run, void *context)
{
    const struct reading *reading = context;
    const struct timeline *timeline = &reading->timeline;
    for (size_t index = 0; index < tally_count(timeline->tally); index++) {
        item_id item = tally_item(timeline->tally, index);
        const double *figures = tally_row(timeline->tally, item);
        if (figures[FIGURE_LAUNCHES])
            run_set_number(run, item, "launches", figures[FIGURE_LAUNCHES]);
        timeline_store_figures(timeline, run, item, figures);
        if (figures[FIGURE_UNSAMPLED] && timeline->columns.count)
            run_add_gap(run, item, item == RUN_TOTALS ? (int64_t)figures[FIGURE_UNSAMPLED] : 0,
                        "launches and copies ran while the counters were not being sampled");
    }
    if (timeline->columns.count && !timeline->selective)
        run_set_number(run, RUN_TOTALS, "dram_bytes_between_work", timeline->between_work_bytes);
    if (reading->allocations.peak_bytes)
        run_set_int(run, RUN_TOTALS, "peak_allocated_bytes", (int64_t)reading->allocations.peak_bytes);
}

static bool open_scratch(struct reading *reading, struct error *err)
{
    if (sqlite3_open("", &reading->scratch) == SQLITE_OK &&
        sqlite3_exec(reading->scratch, "PRAGMA journal_mode = OFF; BEGIN; CREATE TABLE work (device, start, record)",
                     NULL, NULL, NULL) == SQLITE_OK &&
        sqlite3_prepare_v2(reading->scratch, "INSERT INTO work VALUES (?, ?, ?)", -1, &reading->insert, NULL) ==
            SQLITE_OK &&
        sqlite3_prepare_v2(reading->scratch, "SELECT record FROM work WHERE device = ? ORDER BY start", -1,
                           &reading->sorted, NULL) == SQLITE_OK)
        return true;
    return error_set(err, "cannot open a temporary database: %s", sqlite3_errmsg(reading->scratch));
}

bool gpu_timeline_interpret(const struct recording *recording, struct run *run, struct error *err)
{
    static const struct gpu_stream_visitor visitor = {read_record, end_stream, write_sums};
    struct reading reading = {.run = run};
    struct timeline *timeline = &reading.timeline;
    columns_init(&timeline->columns, recording);
    allocations_init(&reading.allocations);
    timeline->tally = tally_new(timeline_width(timeline));

    bool ok = open_scratch(&reading, err) && gpu_streams_read(recording, run, &visitor, &reading, err);

    sqlite3_finalize(reading.insert);
    sqlite3_finalize(reading.sorted);
    sqlite3_close(reading.scratch);
    tally_free(timeline->tally);
    allocations_clear(&reading.allocations);
    columns_clear(&timeline->columns);
    return ok;
}
