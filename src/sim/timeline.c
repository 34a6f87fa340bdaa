#include "sim/timeline.h"

#include <string.h>

#include "run/series.h"

static const struct level_metric {
    const char *name;
    size_t offset;
    bool at_dram, at_l1i;
} LEVEL_METRICS[] = {
    {"reads", offsetof(struct sim_level_counts, accesses[SIM_READ]), true, true},
    {"writes", offsetof(struct sim_level_counts, accesses[SIM_WRITE]), true},
    {"read_misses", offsetof(struct sim_level_counts, misses[SIM_READ]), false, true},
    {"write_misses", offsetof(struct sim_level_counts, misses[SIM_WRITE])},
    {"writebacks", offsetof(struct sim_level_counts, writebacks)},
    {"accumulated_working_set_bytes", offsetof(struct sim_level_counts, lines), true, true},
};

struct column {
    struct series_writer *writer;
    size_t offset;       /* in a struct sim_sample */
    unsigned line_shift; /* not 0 for a working set, which is a level rather than an amount */
};

struct sim_timeline {
    struct run *run;
    const struct sim_parameters *parameters;
    bool timed;
    GArray *columns;
    unsigned rows;
    int64_t x; /* where the last address space ended */
};

static void add_column(struct sim_timeline *timeline, const char *metric, item_id item, struct column column)
{
    struct error err;
    struct series_spec spec = {
        .metric = metric,
        .item = item,
        .axis = timeline->timed ? SERIES_AXIS_CYCLES : SERIES_AXIS_INSTRUCTIONS,
        .kind = column.line_shift ? SERIES_LEVEL : SERIES_AMOUNT,
        .layout = SERIES_UNITS,
        .row_label = "core",
        .absent_is_zero = true,
    };
    if ((column.writer = series_create(timeline->run, &spec, &err)))
        g_array_append_val(timeline->columns, column);
    else
        run_fail(timeline->run, "%s", err.text);
}

struct sim_timeline *sim_timeline_new(struct run *run, const struct sim_config *config, item_id item, bool timed)
{
    struct sim_timeline *timeline = g_new(struct sim_timeline, 1);
    *timeline = (struct sim_timeline){run, config->parameters, timed, g_array_new(false, false, sizeof(struct column))};
    add_column(timeline, "instructions", item, (struct column){.offset = offsetof(struct sim_sample, instructions)});
    for (size_t i = 0; i < SIM_LEVEL_COUNT * G_N_ELEMENTS(LEVEL_METRICS); i++) {
        enum sim_level level = i / G_N_ELEMENTS(LEVEL_METRICS);
        const struct level_metric *metric = &LEVEL_METRICS[i % G_N_ELEMENTS(LEVEL_METRICS)];
        if (!sim_has_level(config->parameters, level) || (level == SIM_DRAM && !metric->at_dram) ||
            (level == SIM_L1I && !metric->at_l1i))
            continue;
        g_autofree char *name = g_strconcat(sim_level_name(level), ".", metric->name, NULL);
        struct column column = {
            .offset = offsetof(struct sim_sample, levels) + level * sizeof(struct sim_level_counts) + metric->offset,
            .line_shift =
                metric->offset == offsetof(struct sim_level_counts, lines) ? config->parameters->line_shift : 0,
        };
        add_column(timeline, name, item, column);
    }
    return timeline;
}

/* Sample `index`; past the last, the core's final counts. */
static uint64_t value_at(const struct sim_saved *saved, const struct sim_saved_core *core, uint64_t index,
                         size_t offset)
{
    const void *field = &core->counts->instructions;
    if (index < saved->counts->sample_count)
        field = (const char *)&core->samples[index] + offset;
    else if (offset >= offsetof(struct sim_sample, levels))
        field = (const char *)core->counts->levels + offset - offsetof(struct sim_sample, levels);
    return *(const uint64_t *)field;
}

static uint64_t x_at(const struct sim_timeline *timeline, const struct sim_saved *saved, uint64_t index)
{
    bool last = index == saved->counts->sample_count;
    if (timeline->timed)
        return (last ? sim_saved_time_fs(saved) : saved->sample_x[index] * SIM_FS_PER_NS) /
               timeline->parameters->cores[0].cycle_fs;
    uint64_t instructions = 0;
    for (uint64_t i = 0; i < saved->counts->core_count; i++)
        instructions += value_at(saved, &saved->cores[i], index, offsetof(struct sim_sample, instructions));
    return instructions;
}

static void add_rows(struct sim_timeline *timeline, uint64_t last_core)
{
    for (; timeline->rows <= last_core; timeline->rows++) {
        g_autofree char *name = g_strdup_printf("core %u", timeline->rows);
        for (unsigned i = 0; i < timeline->columns->len; i++)
            series_add_row(g_array_index(timeline->columns, struct column, i).writer,
                           &(struct series_row){name, timeline->rows});
    }
}

static void add_sample(struct sim_timeline *timeline, const struct column *column, const struct sim_saved *saved,
                       uint64_t index)
{
    for (const struct sim_saved_core *core = saved->cores; core < saved->cores + saved->counts->core_count; core++) {
        uint64_t value = value_at(saved, core, index, column->offset) << column->line_shift;
        if (index > 0 && !column->line_shift)
            value -= value_at(saved, core, index - 1, column->offset);
        series_set(column->writer, (uint32_t)core->counts->core, (double)value);
    }
    struct error err;
    if (!series_advance(column->writer, (int64_t)(timeline->x + x_at(timeline, saved, index)), &err))
        run_fail(timeline->run, "%s", err.text);
}

void sim_timeline_add(struct sim_timeline *timeline, const struct sim_saved *saved)
{
    for (uint64_t i = 0; i < saved->counts->core_count; i++)
        add_rows(timeline, saved->cores[i].counts->core);
    for (unsigned i = 0; i < timeline->columns->len && saved->counts->core_count; i++)
        for (uint64_t index = 0; index <= saved->counts->sample_count; index++)
            add_sample(timeline, &g_array_index(timeline->columns, struct column, i), saved, index);
    timeline->x = (int64_t)(timeline->x + x_at(timeline, saved, saved->counts->sample_count));
}

void sim_timeline_finish(struct sim_timeline *timeline)
{
    struct error err;
    for (unsigned i = 0; i < timeline->columns->len; i++)
        if (!series_finish(g_array_index(timeline->columns, struct column, i).writer, &err))
            run_fail(timeline->run, "%s", err.text);
    g_array_unref(timeline->columns);
    g_free(timeline);
}
