/* MemSysExplorer's CSV tables: its benchmark scripts' results, and the memsys_stats.out that it makes from ncu. */
#include <math.h>

#include "formats/memsys/memsys.h"
#include "formats/ncu/launches.h"

constexpr double TOTALS_TOLERANCE = 1e-6;

static const char *const workload_columns[] = {"workload", "total_reads", "total_writes", NULL};

static bool recognizes_workloads(const char *head, size_t size)
{
    return csv_has_header(head, workload_columns);
}

/* The file does not say which profiler it is from, so a read may be a warp's, a thread's or a request. */
static bool read_workload(struct import *import, const struct csv_reader *csv, struct error *err)
{
    static const char *const keys[] = {"total_reads", "total_writes", "read_freq", "write_freq", "workingset_size"};
    if (!*csv_field(csv, csv_column(csv, "workload")))
        return true; /* a row of totals */
    const char *flags = csv_field(csv, csv_column(csv, "opt_flags"));
    item_id item = run_add_item(import->run, "workload", RUN_TOTALS, csv_field(csv, csv_column(csv, "workload")));
    if (*flags)
        run_set_text(import->run, item, "opt_flags", flags);
    double values[G_N_ELEMENTS(keys)];
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++) {
        if (!csv_number(csv, csv_column(csv, keys[i]), &values[i], err))
            return false;
        memsys_keep(import, item, keys[i], values[i]);
    }
    import_set(import, item, "reads", values[0]);
    import_set(import, item, "writes", values[1]);
    return true;
}

static bool read_workloads(struct import *import, struct input *in, struct error *err)
{
    struct csv_reader csv = {0};
    bool ok = csv_reader_start(&csv, in, workload_columns, err);
    while (ok && csv_next_row(&csv))
        ok = read_workload(import, &csv, err);
    import_note_cut_row(import, &csv);
    csv_reader_clear(&csv);
    return ok;
}

const struct importer memsys_workloads_importer = {
    .name = "memsys-workloads",
    .tool = "memsysexplorer-benchmarks",
    .summary = "the CSV of MemSysExplorer's benchmark scripts, a row for each workload",
    .role = IMPORT_SEVERAL,
    .columns = workload_columns,
    .recognizes = recognizes_workloads,
    .read = read_workloads,
};

/* The other columns are the labels of the user's settings file, so only the shipped ones can be relied on. */
static const char *const launch_columns[] = {"Kernel", NULL};
static const char *const shipped_columns[] = {
    "Kernel", "execution time|dram reads|dram writes|total read requested|achieved occupancy", NULL};

static bool recognizes_launches(const char *head, size_t size)
{
    return csv_has_header(head, shipped_columns);
}

struct launch_reader {
    struct csv_reader csv;
    struct ncu_launches *launches;
    struct ncu_column **columns;
    int kernel;
    double sum; /* of every number so far */
};

/* A kernel may be called "sum" too, so a spreadsheet's row of totals also has to add up. */
static bool is_row_of_totals(const struct launch_reader *reader, double sum)
{
    const char *name = csv_field(&reader->csv, reader->kernel);
    return fabs(sum - reader->sum) <= TOTALS_TOLERANCE * reader->sum &&
           import_head_matches(name, "\\A((grand )?totals?|sum)?:?\\z");
}

static bool read_launch(struct launch_reader *reader, double *values, struct error *err)
{
    const struct csv_reader *csv = &reader->csv;
    int count = (int)csv->header->len;
    double sum = 0;
    for (int at = 0; at < count; at++) {
        values[at] = NAN;
        bool is_count = reader->columns[at] && reader->columns[at]->adds_up; /* others may be the user's remarks */
        if (at != reader->kernel &&
            !(is_count ? csv_number(csv, at, &values[at], err) : csv_value(csv, at, &values[at], err) != CSV_AMBIGUOUS))
            return false;
        sum += isnan(values[at]) ? 0 : values[at];
    }
    if (is_row_of_totals(reader, sum))
        return true;
    reader->sum += sum;
    if (!ncu_launches_start(reader->launches, &(struct ncu_launch){csv_field(csv, reader->kernel), "", "", ""}, err))
        return false;
    for (int at = 0; at < count; at++) {
        if (at != reader->kernel && ncu_launches_wants(reader->launches, reader->columns[at]))
            ncu_launches_set(reader->launches, reader->columns[at], values[at]);
    }
    return true;
}

static bool read_launches(struct import *import, struct input *in, struct error *err)
{
    struct launch_reader reader = {.launches = ncu_launches_new(import)};
    struct csv_reader *csv = &reader.csv;
    size_t size;
    const char *head = input_peek(in, &size);
    bool ok = csv_reader_start(csv, in, recognizes_launches(head, size) ? shipped_columns : launch_columns, err);
    reader.kernel = csv_column(csv, "Kernel");
    g_autofree double *values = g_new(double, csv->header->len);
    g_autofree struct ncu_column **columns = reader.columns = g_new(struct ncu_column *, csv->header->len);
    for (guint at = 0; at < csv->header->len; at++) {
        g_autofree char *label = g_ascii_strdown(csv->header->pdata[at], -1);
        columns[at] = ncu_launches_column(reader.launches, "", label, "");
    }
    while (ok && csv_next_row(csv))
        ok = read_launch(&reader, values, err);
    ok = ncu_launches_finish(reader.launches, ok, err);
    import_note_cut_row(import, csv);
    csv_reader_clear(csv);
    return ok;
}

const struct importer memsys_ncu_importer = {
    .name = "memsys-ncu",
    .tool = NCU_TOOL,
    .summary = "the memsys_stats.out that MemSysExplorer makes from ncu",
    .role = IMPORT_ONE,
    .columns = shipped_columns,
    .recognizes = recognizes_launches,
    .read = read_launches,
};
