/* Usage: series_speed RUN. Writes 132 rows of 2M noisy samples to a new run file, then times reads of ever less of it.
 */
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>

#include "run/series.h"

enum { ROWS = 132, SAMPLES = 2000000, CYCLES_PER_SAMPLE = 500, PIXELS = 1600 };

static double now_ms(void)
{
    return (double)g_get_monotonic_time() / 1000;
}

static bool write_series(struct run *run, struct error *err)
{
    struct series_spec spec = {
        .metric = "instructions", .axis = SERIES_AXIS_CYCLES, .layout = SERIES_UNITS, .row_label = "core"};
    struct series_writer *writer = series_create(run, &spec, err);
    for (int row = 0; writer && row < ROWS; row++) {
        g_autofree char *name = g_strdup_printf("%d", row);
        series_add_row(writer, &(struct series_row){.name = name, .position = row});
    }
    uint32_t noise = 1;
    bool ok = writer;
    for (int64_t sample = 1; ok && sample <= SAMPLES; sample++) {
        for (uint32_t row = 0; row < ROWS; row++) {
            noise = noise * 1664525 + 1013904223;
            int64_t phase = (sample / 50000 + row / 12) % 8;
            series_set(writer, row, (double)(phase * 2000 + (noise >> 22)));
        }
        ok = series_advance(writer, sample * CYCLES_PER_SAMPLE, err);
    }
    return series_finish(writer, err) && ok && run_commit(run, err);
}

static bool time_reads(struct run *run, struct error *err)
{
    struct series *series = series_open(run, 1, err);
    bool ok = series;
    for (int64_t samples = SAMPLES; ok && samples > 100; samples = samples * 3 / 5) {
        int64_t from = (SAMPLES - samples) / 3 * CYCLES_PER_SAMPLE;
        double start = now_ms();
        struct series_query query = {from, from + samples * CYCLES_PER_SAMPLE, PIXELS};
        struct series_bins *bins = series_read_bins(run, series, &query, err);
        printf("read %8lld samples: %5.1f ms\n", (long long)samples, now_ms() - start);
        ok = bins;
        series_bins_free(bins);
    }
    series_free(series);
    return ok;
}

int main(int argc, char **argv)
{
    struct error err = {"usage: series_speed RUN"};
    double start = now_ms();
    struct run *run = argc == 2 ? run_create(argv[1], false, &err) : NULL;
    bool ok = run && write_series(run, &err);
    if (ok) {
        struct rusage usage;
        getrusage(RUSAGE_SELF, &usage);
        printf("write: %.1f s, %ld MB of memory\n", (now_ms() - start) / 1000, usage.ru_maxrss / 1000);
    }
    ok = ok && time_reads(run, &err);
    run_close(run);
    if (!ok)
        fprintf(stderr, "%s\n", err.text);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
