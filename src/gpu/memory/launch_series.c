#include "gpu/memory/launch_series.h"

#include <glib.h>

#include "run/series.h"

enum { WORKING_SET = TRAFFIC_FIELDS, ACCUMULATED };

static const struct curve {
    const char *metric;
    enum memory_space space;
    unsigned field;
} curves[] = {
    {"working_set_bytes", SPACE_GLOBAL, WORKING_SET},
    {"accumulated_working_set_bytes", SPACE_GLOBAL, ACCUMULATED},
    {"read_bytes", SPACE_GLOBAL, TRAFFIC_READ_BYTES},
    {"write_bytes", SPACE_GLOBAL, TRAFFIC_WRITE_BYTES},
    {"reads", SPACE_GLOBAL, TRAFFIC_READS},
    {"writes", SPACE_GLOBAL, TRAFFIC_WRITES},
    {"sectors", SPACE_GLOBAL, TRAFFIC_COST},
    {"shared.read_bytes", SPACE_SHARED, TRAFFIC_READ_BYTES},
    {"shared.write_bytes", SPACE_SHARED, TRAFFIC_WRITE_BYTES},
    {"local.read_bytes", SPACE_LOCAL, TRAFFIC_READ_BYTES},
    {"local.write_bytes", SPACE_LOCAL, TRAFFIC_WRITE_BYTES},
};

struct launch_series {
    struct run *run;
    unsigned spaces;
    int64_t launches;
    struct series_writer *writers[G_N_ELEMENTS(curves)];
};

struct launch_series *launch_series_new(struct run *run, unsigned spaces)
{
    struct launch_series *series = g_new(struct launch_series, 1);
    *series = (struct launch_series){run, spaces};
    return series;
}

void launch_series_add(struct launch_series *series, const struct traffic *traffic, uint64_t sectors,
                       uint64_t accumulated_sectors)
{
    struct error err;
    series->launches++;
    for (size_t i = 0; i < G_N_ELEMENTS(curves) && run_ok(series->run, &err); i++) {
        const struct curve *curve = &curves[i];
        if (!(series->spaces >> curve->space & 1))
            continue;
        struct series_spec spec = {.metric = curve->metric,
                                   .axis = SERIES_AXIS_LAUNCHES,
                                   .kind = curve->field < TRAFFIC_FIELDS ? SERIES_AMOUNT : SERIES_LEVEL};
        uint64_t value = curve->field < TRAFFIC_FIELDS
                             ? traffic->of[curve->space][curve->field]
                             : SECTOR_BYTES * (curve->field == WORKING_SET ? sectors : accumulated_sectors);
        if (series->writers[i] || (series->writers[i] = series_create(series->run, &spec, &err)))
            series_set(series->writers[i], 0, (double)value);
        if (!series->writers[i] || !series_advance(series->writers[i], series->launches, &err))
            run_fail(series->run, "%s", err.text);
    }
}

void launch_series_finish(struct launch_series *series)
{
    struct error err;
    for (size_t i = 0; i < G_N_ELEMENTS(curves); i++)
        if (!series_finish(series->writers[i], &err))
            run_fail(series->run, "%s", err.text);
    g_free(series);
}
