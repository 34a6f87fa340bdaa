/* The importer of windows, with their protobuf and CSV forms. */
#include <string.h>

#include "formats/memsys/protobuf.h"
#include "formats/memsys/windows.h"
#include "formats/number.h"
#include "timeseries.pb-c.h"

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
        windows_set_metadata(windows->import->run, data->metadata->command, data->metadata->pid,
                             data->metadata->sample_window_refs, data->metadata->cache_line_size);
    for (size_t i = 0; i < data->n_samples; i++) {
        const Memsys__Timeseries__SampleWindow *s = data->samples[i];
        const double fields[WINDOW_FIELDS] = {s->thread_id, (double)s->read_count, (double)s->write_count,
                                              (double)s->wss_exact};
        windows_add(windows, fields, s->timestamp);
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

static bool read_protobuf(struct windows *windows, struct input *in, struct error *err)
{
    return memsys_protobuf_read(windows->import, in, &memsys__timeseries__time_series_data__descriptor, add_message,
                                windows, err);
}

static bool recognizes_csv(const char *head, size_t size)
{
    return csv_has_header(head, window_field_names);
}

static bool read_row(struct windows *windows, const struct csv_reader *csv, const int *columns, struct error *err)
{
    double fields[WINDOW_FIELDS] = {0};
    uint64_t exact_us = 0;
    bool is_exact = number_parse_whole(csv_field(csv, columns[WINDOW_TIME]), csv->decimal, &exact_us);
    for (int i = 0; i < (is_exact ? WINDOW_TIME : WINDOW_FIELDS); i++) {
        if (!csv_number(csv, columns[i], &fields[i], err))
            return false;
    }
    return windows_add(windows, fields, exact_us) ||
           input_error(csv->in, err, "a window needs its thread and its counts of reads and writes");
}

static bool read_csv(struct windows *windows, struct input *in, struct error *err)
{
    struct csv_reader csv = {0};
    bool ok = csv_reader_start(&csv, in, window_field_names, err);
    int columns[WINDOW_FIELDS];
    for (int i = 0; i < WINDOW_FIELDS; i++)
        columns[i] = csv_column(&csv, window_field_names[i]);
    while (ok && csv_next_row(&csv))
        ok = read_row(windows, &csv, columns, err);
    import_note_cut_row(windows->import, &csv);
    csv_reader_clear(&csv);
    return ok;
}

static bool recognizes_json(const char *head, size_t size)
{
    return import_head_matches(head, "\\A\\s*\\{") && strstr(head, "\"samples\"") && strstr(head, "\"wss_exact\"");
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
    struct windows windows = windows_new(import);
    bool ok = (recognizes_protobuf(head, size) ? read_protobuf
               : recognizes_json(head, size)   ? windows_read_json
                                               : read_csv)(&windows, in, err);
    return windows_store(&windows, in, ok, err);
}

const struct importer memsys_windows_importer = {
    .name = "memsys-timeseries",
    .tool = MEMSYS_TOOL,
    .summary = "MemSysExplorer's timeseries_*.pb, or the CSV or JSON made from it",
    .role = IMPORT_NEWEST,
    .columns = window_field_names,
    .recognizes = recognizes,
    .read = read_windows,
};
