#include "gpu/interpret/stream.h"

#include <inttypes.h>

#include "base/text.h"

enum { VERSIONS_PER_MAJOR = 1000, VERSIONS_PER_MINOR = 10 };

static const char *const unmeasured_reasons[GPU_UNMEASURED_CAUSE_COUNT] = {
    [GPU_UNMEASURED_COLLECTIVE] = "launches of collectives, which would hang if run alone, were not measured",
    [GPU_UNMEASURED_GRAPH] =
        "launches of CUDA graphs, which cannot be replayed, were not measured; choose metrics that fit one pass",
    [GPU_UNMEASURED_CAPTURE] = "launches made while another stream was being captured into a graph were not measured",
    [GPU_UNMEASURED_FAILURE] = "launches could not be measured",
};

struct gpu_kernel *gpu_stream_kernel(struct gpu_stream *stream, uint32_t id)
{
    if (!id)
        return gpu_stream_kernel_named(stream, "(CUDA graph)");
    return g_hash_table_lookup(stream->kernels_by_id, GUINT_TO_POINTER(id));
}

struct gpu_kernel *gpu_stream_kernel_named(struct gpu_stream *stream, const char *symbol)
{
    struct gpu_kernel *kernel = g_hash_table_lookup(stream->kernels_by_symbol, symbol);
    if (!kernel) {
        kernel = g_new(struct gpu_kernel, 1);
        *kernel = (struct gpu_kernel){.symbol = g_strdup(symbol)};
        g_hash_table_insert(stream->kernels_by_symbol, kernel->symbol, kernel);
    }
    return kernel;
}

const struct gpu_device_record *gpu_stream_device(const struct gpu_stream *stream, uint32_t device)
{
    return g_hash_table_lookup(stream->devices, GUINT_TO_POINTER(device));
}

item_id gpu_kernel_item(struct run *run, struct gpu_kernel *kernel)
{
    if (!kernel->item) {
        g_autofree char *name = text_demangle(kernel->symbol);
        kernel->item = run_add_item(run, "kernel", RUN_TOTALS, name);
    }
    return kernel->item;
}

int64_t gpu_stream_time(const struct gpu_stream *stream, uint64_t time_ns)
{
    return MAX((int64_t)(time_ns - (uint64_t)stream->origin_ns), 0);
}

int64_t gpu_stream_track(struct gpu_stream *stream, const char *axis, uint32_t device, uint64_t queue)
{
    void *key = GSIZE_TO_POINTER(queue * GPU_MAX_DEVICES + device);
    int64_t track = (int64_t)GPOINTER_TO_SIZE(g_hash_table_lookup(stream->tracks, key));
    if (track)
        return track;
    g_autoptr(GString) name = g_string_new(NULL);
    if (stream->several_processes)
        g_string_printf(name, "process %u ", stream->pid);
    if (queue == GPU_HOST_ALLOCATIONS)
        g_string_append(name, "host allocations");
    else if (queue >= GPU_ALLOCATIONS)
        g_string_append_printf(name, "GPU %u%s", device, queue == GPU_ALLOCATIONS ? " allocations" : "");
    else
        g_string_append_printf(name, "GPU %u stream %" PRIu64, device, queue);
    track = run_add_track(stream->run, name->str, axis);
    g_hash_table_insert(stream->tracks, key, GSIZE_TO_POINTER(track));
    return track;
}

static void set_extent(struct run *run, item_id launch, const char *metric, const uint32_t extent[3])
{
    char text[sizeof "4294967295x4294967295x4294967295"], *at = text;
    for (int i = 0; i < 3; i++) {
        at = text_put_number(at, extent[i], 10);
        *at++ = i < 2 ? 'x' : '\0';
    }
    run_set_text(run, launch, metric, text);
}

void gpu_set_shape(struct run *run, item_id launch, const struct gpu_shape *shape)
{
    set_extent(run, launch, "grid", shape->grid);
    set_extent(run, launch, "block", shape->block);
}

item_id gpu_stream_add_launch(struct gpu_stream *stream, item_id kernel, const struct gpu_launch_record *launch)
{
    struct run *run = stream->run;
    item_id item = run_add_item(run, "launch", kernel, NULL);
    int64_t start = gpu_stream_time(stream, launch->start_ns);
    run_set_span(run, item, gpu_stream_track(stream, "ns", launch->device, GPU_ANY_QUEUE), start,
                 MAX(start, gpu_stream_time(stream, launch->end_ns)));
    run_set_int(run, item, "launch_index", (int64_t)launch->index);
    run_set_int(run, item, "tid", launch->origin.thread);
    if (launch->kernel)
        gpu_set_shape(run, item, &launch->shape);
    return item;
}

static bool read_versions(struct gpu_stream *stream, const struct record *record)
{
    const struct gpu_versions_record *versions = record->payload;
    const char *path = record_text(record, sizeof *versions);
    if (!path)
        return false;
    run_set_fact(stream->run, "cuda_driver", "%u.%u", versions->driver / VERSIONS_PER_MAJOR,
                 versions->driver % VERSIONS_PER_MAJOR / VERSIONS_PER_MINOR);
    if (versions->cupti)
        run_set_fact(stream->run, "cupti", "%u (%s)", versions->cupti, path);
    else
        run_set_fact(stream->run, "sanitizer", "%s", path);
    return true;
}

static bool read_device(struct gpu_stream *stream, const struct record *record)
{
    const struct gpu_device_record *device = record->payload;
    const char *name = record_text(record, sizeof *device);
    if (!name)
        return false;
    g_hash_table_insert(stream->devices, GUINT_TO_POINTER(device->device), (void *)device);
    g_autofree char *key = device->device ? g_strdup_printf("gpu%u", device->device) : g_strdup("gpu");
    run_set_fact(stream->run, key, "%s (sm_%u%u, %u SMs)", name, device->major, device->minor, device->multiprocessors);
    return true;
}

static bool read_kernel(struct gpu_stream *stream, const struct record *record)
{
    const struct gpu_kernel_record *kernel = record->payload;
    const char *symbol = record_text(record, sizeof *kernel);
    if (symbol)
        g_hash_table_insert(stream->kernels_by_id, GUINT_TO_POINTER(kernel->id),
                            gpu_stream_kernel_named(stream, symbol));
    return symbol != NULL;
}

static bool read_unmeasured(struct gpu_stream *stream, const struct gpu_unmeasured_record *launch)
{
    if (!launch || launch->cause >= GPU_UNMEASURED_CAUSE_COUNT)
        return false;
    int64_t *counts = g_hash_table_lookup(stream->unmeasured, GUINT_TO_POINTER(launch->kernel));
    if (!counts) {
        counts = g_new0(int64_t, GPU_UNMEASURED_CAUSE_COUNT);
        g_hash_table_insert(stream->unmeasured, GUINT_TO_POINTER(launch->kernel), counts);
    }
    counts[launch->cause]++;
    return true;
}

static void write_gaps(struct gpu_stream *stream)
{
    GHashTableIter kernels;
    g_hash_table_iter_init(&kernels, stream->unmeasured);
    for (void *id, *counts; g_hash_table_iter_next(&kernels, &id, &counts);) {
        struct gpu_kernel *kernel = gpu_stream_kernel(stream, GPOINTER_TO_UINT(id));
        for (int cause = 0; cause < GPU_UNMEASURED_CAUSE_COUNT; cause++)
            if (((int64_t *)counts)[cause])
                run_add_gap(stream->run, kernel ? gpu_kernel_item(stream->run, kernel) : RUN_TOTALS,
                            ((int64_t *)counts)[cause], "%s", unmeasured_reasons[cause]);
    }
    /* A process that only asked about the GPU, as launchers do, had nothing to lose. */
    if (!stream->ended && g_hash_table_size(stream->kernels_by_id))
        run_add_gap(stream->run, RUN_TOTALS, 0,
                    "process %u ended without running its exit handlers, so its last moments on the GPU may be missing",
                    stream->pid);
}

static bool read_record(struct gpu_stream *stream, const struct record *record,
                        const struct gpu_stream_visitor *visitor, void *context)
{
    switch (record->type) {
    case GPU_RECORD_VERSIONS:
        return read_versions(stream, record);
    case GPU_RECORD_DEVICE:
        return read_device(stream, record);
    case GPU_RECORD_KERNEL:
        return read_kernel(stream, record);
    case GPU_RECORD_UNMEASURED:
        return read_unmeasured(stream, record_fixed(record, sizeof(struct gpu_unmeasured_record)));
    case GPU_RECORD_END:
        stream->ended = true;
        return true;
    default:
        return visitor->record(stream, record, context);
    }
}

static void read_stream(struct gpu_stream stream, struct records_reader *reader,
                        const struct gpu_stream_visitor *visitor, void *context)
{
    g_autoptr(GHashTable) kernels = stream.kernels_by_id = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) devices = stream.devices = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) tracks = stream.tracks = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) unmeasured = stream.unmeasured = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    stream.reader = reader;
    stream.pid = records_reader_pid(reader);
    for (struct record record; records_reader_next(reader, &record);)
        if (!read_record(&stream, &record, visitor, context))
            records_reader_reject(reader, "a record is damaged");
    if (visitor->end_of_stream)
        visitor->end_of_stream(&stream, context);
    write_gaps(&stream);
}

bool gpu_streams_read(const struct recording *recording, struct run *run, const struct gpu_stream_visitor *visitor,
                      void *context, struct error *err)
{
    g_autoptr(GPtrArray) files = records_list(recording->folder, GPU_STREAM);
    g_autoptr(GHashTable) kernels = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    struct gpu_stream stream = {
        .recording = recording,
        .run = run,
        .several_processes = files->len > 1,
        .origin_ns = recording_number(recording, "start_monotonic_ns"),
        .kernels_by_symbol = kernels,
    };
    g_ptr_array_extend_and_steal(files, records_list(recording->folder, GPU_RERUN_STREAM));
    for (guint i = 0; i < files->len; i++) {
        struct records_reader *reader = records_reader_open(files->pdata[i], run, err);
        if (!reader)
            return false;
        read_stream(stream, reader, visitor, context);
        records_reader_close(reader);
    }
    if (visitor->end)
        visitor->end(run, context);
    if (!g_hash_table_size(kernels) && run_complete(run))
        run_add_finding(run, RUN_TOTALS, 0,
                        "No kernel ran. For the program's own memory, use: memlens record -p cpu-memory");
    return true;
}
