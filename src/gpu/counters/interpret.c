/*
 * Each launch keeps its counters as measured. Kernels, ranges and the totals add them up, and average rates and shares:
 * by GPU time where that was measured too, else by launch.
 */
#include "gpu/counters/counters.h"

#include "gpu/interpret/columns.h"
#include "gpu/interpret/tally.h"

/* A tally row has these, then the columns. */
enum { LAUNCHES, WEIGHT, FIRST_COLUMN };

enum { LEVEL_FIGURES = 4, SECTOR_BYTES = 32 };

static const char *const level_metrics[LEVEL_FIGURES] = {"reads", "writes", "read_misses", "write_misses"};

static const struct level {
    const char *name;
    const char *counters[LEVEL_FIGURES];
} levels[] = {
    {"l1", {COUNTER_L1("ld"), COUNTER_L1("st"), COUNTER_L1("ld_lookup_miss"), COUNTER_L1("st_lookup_miss")}},
    {"l2", {COUNTER_L2("read"), COUNTER_L2("write"), COUNTER_L2("read_lookup_miss"), COUNTER_L2("write_lookup_miss")}},
    {"dram", {COUNTER_DRAM("read"), COUNTER_DRAM("write")}},
};

struct counters {
    struct columns columns;
    struct tally *tally;
    double *row;
};

static bool read_launch(struct counters *counters, struct gpu_stream *stream, const struct record *record)
{
    const struct columns *columns = &counters->columns;
    const struct gpu_launch_record *launch = record_fixed(record, sizeof *launch);
    struct gpu_kernel *kernel = launch ? gpu_stream_kernel(stream, launch->kernel) : NULL;
    double *values = counters->row + FIRST_COLUMN;
    if (!kernel || !columns_read(columns, launch->device, record, sizeof *launch, values))
        return false;

    item_id owner = gpu_kernel_item(stream->run, kernel);
    item_id item = gpu_stream_add_launch(stream, owner, launch);
    int time = columns_find(columns, COUNTER_TIME);
    double weight = time >= 0 && values[time] > 0 ? values[time] : 1;
    if (time >= 0)
        run_set_number(stream->run, item, "gpu_time_ns", values[time]);
    for (size_t i = 0; i < columns->count; i++) {
        run_set_number(stream->run, item, columns->all[i].metric, values[i]);
        if (!columns->all[i].adds_up)
            values[i] *= weight;
    }
    counters->row[LAUNCHES] = 1;
    counters->row[WEIGHT] = weight;
    tally_add(counters->tally, stream, owner, launch->origin.path, counters->row, FIRST_COLUMN + columns->limit);
    return true;
}

static bool read_record(struct gpu_stream *stream, const struct record *record, void *context)
{
    struct counters *counters = context;
    if (record->type == GPU_RECORD_METRIC)
        return columns_define(&counters->columns, stream->run, record, &(struct column_alias){0});
    return record->type == GPU_RECORD_LAUNCH && read_launch(counters, stream, record);
}

static void write_level(const struct counters *counters, struct run *run, const struct level *level)
{
    static const char *const byte_metrics[] = {"read_bytes", "write_bytes"};
    const double *totals = tally_row(counters->tally, RUN_TOTALS) + FIRST_COLUMN;
    item_id item = 0;
    for (size_t i = 0; i < LEVEL_FIGURES && level->counters[i]; i++) {
        int column = columns_find(&counters->columns, level->counters[i]);
        if (column < 0)
            continue;
        item = item ? item : run_add_item(run, "level", RUN_TOTALS, level->name);
        run_set_number(run, item, level_metrics[i], totals[column]);
        if (i < G_N_ELEMENTS(byte_metrics))
            run_set_number(run, item, byte_metrics[i], totals[column] * SECTOR_BYTES);
    }
}

static void write_sums(struct run *run, void *context)
{
    const struct counters *counters = context;
    const struct columns *columns = &counters->columns;
    int time = columns_find(columns, COUNTER_TIME);
    for (size_t index = 0; index < tally_count(counters->tally); index++) {
        item_id item = tally_item(counters->tally, index);
        const double *row = tally_row(counters->tally, item);
        run_set_number(run, item, "launches", row[LAUNCHES]);
        if (time >= 0)
            run_set_number(run, item, "gpu_time_ns", row[FIRST_COLUMN + time]);
        for (size_t i = 0; i < columns->count; i++)
            run_set_number(run, item, columns->all[i].metric,
                           row[FIRST_COLUMN + i] / (columns->all[i].adds_up ? 1 : row[WEIGHT]));
    }
    if (!tally_count(counters->tally))
        return;
    for (size_t i = 0; i < G_N_ELEMENTS(levels); i++)
        write_level(counters, run, &levels[i]);
    run_set_fact(run, "passes", "%u", columns->most_passes);
    if (columns->most_passes > 1)
        run_add_finding(run, RUN_TOTALS, 0,
                        "These counters take %u passes, so every launch was replayed. A set that fits one pass is "
                        "recorded many times faster.",
                        columns->most_passes);
}

bool gpu_counters_interpret(const struct recording *recording, struct run *run, struct error *err)
{
    struct counters counters;
    columns_init(&counters.columns, recording);
    counters.tally = tally_new(FIRST_COLUMN + counters.columns.limit);
    counters.row = g_new(double, FIRST_COLUMN + counters.columns.limit);
    bool ok = gpu_streams_read(recording, run, &(struct gpu_stream_visitor){.record = read_record, .end = write_sums},
                               &counters, err);
    g_free(counters.row);
    tally_free(counters.tally);
    columns_clear(&counters.columns);
    return ok;
}
