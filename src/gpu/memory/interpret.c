/* Reads gpu-memory's records. Launches go into the run as they are read; what they add up to is stored at the end. */
#include <inttypes.h>
#include <string.h>
#include <zlib.h>

#include "gpu/memory/launch_series.h"
#include "gpu/memory/memory.h"
#include "gpu/memory/object_list.h"
#include "gpu/memory/trace_output.h"
#include "record/ranges.h"

/* A code as one process knows it. */
struct loaded_code {
    struct code *code;
    const struct memory_code_record *record;
    const uint64_t *last_counters;
    uint64_t address; /* 0 if unknown */
};

struct cubin_image {
    const void *bytes;
    size_t size;
    unsigned long checksum;
};

struct reading {
    struct memory memory;
    struct launch_series *series;
    struct trace_output *trace; /* or NULL */
    struct object_list *objects;
    int64_t launch_count;
    GHashTable *codes_by_content;
    GHashTable *skipped; /* "item reason" -> struct skipped */

    /* Of the current stream. */
    GHashTable *cubins, *loaded;
};

struct skipped {
    item_id item;
    char *reason;
    int64_t count;
};

static void free_code(void *data)
{
    struct code *code = data;
    g_free(code->slots);
    g_free(code->counters);
    g_free(code->sites);
    g_ptr_array_unref(code->listings);
    g_ptr_array_unref(code->unprobed);
    g_free(code);
}

static void free_skipped(void *data)
{
    g_free(((struct skipped *)data)->reason);
    g_free(data);
}

static bool read_cubin(struct reading *reading, const struct record *record)
{
    const struct memory_cubin_record *head = record_fixed(record, sizeof *head);
    if (!head)
        return false;
    struct cubin_image image = {head + 1, record->size - sizeof *head};
    image.checksum = crc32_z(0, image.bytes, image.size);
    g_hash_table_insert(reading->cubins, GUINT_TO_POINTER(head->cubin), g_memdup2(&image, sizeof image));
    return true;
}

static struct code *new_code(struct memory *memory, const struct record *record, const struct cubin_image *image)
{
    const struct memory_code_record *head = record->payload;
    size_t slot_bytes = head->slot_count * sizeof(struct probe_slot), at = sizeof *head + slot_bytes;
    struct code *code = g_new(struct code, 1);
    *code = (struct code){
        .slot_count = head->slot_count,
        .slots = g_memdup2(head + 1, slot_bytes),
        .counters = g_new0(uint64_t, (size_t)COUNTER_COUNT * head->slot_count),
        .sites = g_new0(item_id, head->slot_count),
        .listings = g_ptr_array_new(),
        .unprobed = g_ptr_array_new(),
    };
    g_ptr_array_add(memory->codes, code);
    for (const char *name; code->listings->len < head->function_count && (name = record_text(record, at));
         at += strlen(name) + 1)
        g_ptr_array_add(code->listings, image ? listings_add(memory->listings, image->bytes, image->size, name) : NULL);
    for (size_t i = 0; i < code->slot_count; i++)
        if (!slot_is_valid(&code->slots[i]) || code->slots[i].function >= code->listings->len)
            return NULL;
    return code;
}

static bool read_code(struct reading *reading, struct gpu_stream *stream, const struct record *record)
{
    const struct memory_code_record *head = record_fixed(record, sizeof *head);
    struct gpu_kernel *kernel = head ? gpu_stream_kernel(stream, head->kernel) : NULL;
    if (!kernel || !head->slot_count || head->slot_count > MAX_SLOTS ||
        !record_fixed(record, sizeof *head + head->slot_count * sizeof(struct probe_slot)))
        return false;
    const struct cubin_image *image = g_hash_table_lookup(reading->cubins, GUINT_TO_POINTER(head->cubin));
    g_autofree char *key = g_strdup_printf("%p %lx %u", (void *)kernel, image ? image->checksum : 0, head->slot_count);
    struct loaded_code loaded = {g_hash_table_lookup(reading->codes_by_content, key), head};
    if (!loaded.code) {
        if (!(loaded.code = new_code(&reading->memory, record, image)))
            return false;
        loaded.code->kernel = kernel;
        g_hash_table_insert(reading->codes_by_content, g_steal_pointer(&key), loaded.code);
    }
    g_hash_table_insert(reading->loaded, GUINT_TO_POINTER(head->code), g_memdup2(&loaded, sizeof loaded));
    return true;
}

static bool read_slot(struct reading *reading, const struct record *record)
{
    const struct memory_slot_record *head = record_fixed(record, sizeof *head);
    const struct loaded_code *loaded = head ? g_hash_table_lookup(reading->loaded, GUINT_TO_POINTER(head->code)) : NULL;
    struct probe_slot *slot =
        loaded && head->index < loaded->code->slot_count ? &loaded->code->slots[head->index] : NULL;
    if (!slot || !slot_is_valid(&head->slot) || head->slot.function != slot->function ||
        head->slot.offset != slot->offset)
        return false;
    *slot = head->slot;
    return true;
}

static bool read_address(struct reading *reading, const struct record *record)
{
    const struct memory_address_record *head = record_fixed(record, sizeof *head);
    struct loaded_code *loaded = head ? g_hash_table_lookup(reading->loaded, GUINT_TO_POINTER(head->code)) : NULL;
    if (loaded)
        loaded->address = head->address;
    return loaded != NULL;
}

static bool read_unprobed(struct reading *reading, const struct record *record)
{
    const struct memory_unprobed_record *head = record->payload;
    const char *text = record_text(record, sizeof *head);
    const struct loaded_code *loaded = text ? g_hash_table_lookup(reading->loaded, GUINT_TO_POINTER(head->code)) : NULL;
    if (!loaded)
        return false;
    GPtrArray *list = head->is_access ? loaded->code->unprobed : reading->memory.uncounted;
    const char *mnemonic = g_intern_string(text);
    if (!g_ptr_array_find(list, mnemonic, NULL))
        g_ptr_array_add(list, (char *)mnemonic);
    return true;
}

static void note_skipped(struct reading *reading, item_id item, const char *reason)
{
    g_autofree char *key = g_strdup_printf("%" PRId64 " %s", item, reason);
    struct skipped *skipped = g_hash_table_lookup(reading->skipped, key);
    if (!skipped) {
        skipped = g_memdup2(&(struct skipped){item, g_strdup(reason)}, sizeof *skipped);
        g_hash_table_insert(reading->skipped, g_steal_pointer(&key), skipped);
    }
    skipped->count++;
}

static bool read_skipped(struct reading *reading, struct gpu_stream *stream, const struct record *record)
{
    const struct memory_skipped_record *head = record->payload;
    const char *reason = record_text(record, sizeof *head);
    if (!reason)
        return false;
    struct gpu_kernel *kernel = gpu_stream_kernel(stream, head->kernel);
    note_skipped(reading, kernel ? gpu_kernel_item(stream->run, kernel) : RUN_TOTALS, reason);
    return true;
}

static void store_losses(struct run *run, item_id item, uint32_t losses)
{
    if (losses & LOST_PAGES)
        run_add_gap(run, item, 1,
                    "launches touched more memory than memlens had room to follow, so working sets are too small");
    if (losses & LOST_COPIES)
        run_add_gap(run, item, 1, "launches made more distinct bulk or tensor copies than memlens had room for");
    if (losses & LOST_ACCESSES)
        run_add_gap(run, item, 1, "launches made accesses of a kind that memlens does not know, which are not counted");
    if (losses & LOST_CALLS)
        run_add_gap(run, item, 1,
                    "launches called separately compiled functions through pointers that memlens could not follow, "
                    "whose accesses are not counted (--engine sanitizer covers them)");
    if (losses & LOST_UNKNOWN_COPIES)
        run_add_gap(run, item, 1,
                    "launches made tensor copies with an interleaved layout, whose bytes are not counted");
}

static void store_launch(struct reading *reading, struct gpu_stream *stream, const struct memory_launch_record *launch,
                         const struct loaded_code *loaded, const struct traffic *traffic)
{
    struct run *run = stream->run;
    unsigned spaces = reading->memory.spaces;
    item_id item = run_add_item(run, "launch", gpu_kernel_item(run, loaded->code->kernel), NULL);
    int64_t track = gpu_stream_track(stream, "launches", launch->launch.device, launch->stream);
    run_set_span(run, item, track, reading->launch_count, reading->launch_count + 1);
    reading->launch_count++;
    run_set_int(run, item, "launch_index", (int64_t)launch->launch.index);
    gpu_set_shape(run, item, &launch->launch.shape);
    run_set_int(run, item, "registers", loaded->record->registers);
    run_set_int(run, item, "shared_memory_bytes",
                (int64_t)loaded->record->static_shared_bytes + launch->launch.shared_bytes);
    run_set_int(run, item, "device", launch->launch.device);
    run_set_int(run, item, "context", launch->launch.context);
    run_set_int(run, item, "stream", (int64_t)launch->stream);
    if (loaded->address)
        run_set_int(run, item, "code_address", (int64_t)loaded->address);
    if (stream->several_processes)
        run_set_int(run, item, "pid", stream->pid);
    traffic_store(traffic, spaces & (traffic->spaces | 1U << SPACE_GLOBAL), run, item);
    if (spaces >> SPACE_GLOBAL & 1) {
        run_set_int(run, item, "working_set_bytes", (int64_t)(launch->sectors * SECTOR_BYTES));
        run_set_int(run, item, "read_working_set_bytes", (int64_t)(launch->read_sectors * SECTOR_BYTES));
        run_set_int(run, item, "written_working_set_bytes", (int64_t)(launch->written_sectors * SECTOR_BYTES));
    }
    store_losses(run, item, launch->losses);
}

/* An autotuner's candidates often share a name, but seldom a grid and a block. */
static uint64_t fingerprint(const struct gpu_shape *shape)
{
    return crc32_z(0, (const void *)shape, sizeof *shape) + 1;
}

/* The totals that a launch belongs to, in the order of its sets: see SET_OF_RUN. */
static GPtrArray *totals_of(struct reading *reading, struct gpu_stream *stream, struct gpu_kernel *kernel,
                            uint32_t path)
{
    size_t depth;
    const item_id *ranges = nvtx_ranges_on_path(stream->recording->ranges, stream->pid, path, &depth);
    GPtrArray *totals = g_ptr_array_new();
    g_ptr_array_add(totals, memory_total(&reading->memory, RUN_TOTALS));
    g_ptr_array_add(totals, memory_total(&reading->memory, gpu_kernel_item(stream->run, kernel)));
    while (depth-- > 0)
        g_ptr_array_add(totals, memory_total(&reading->memory, ranges[depth]));
    return totals;
}

static void add_launch(struct reading *reading, struct gpu_stream *stream, const struct memory_launch_record *launch,
                       const struct loaded_code *loaded)
{
    struct code *code = loaded->code;
    struct traffic traffic = {0};
    code->launches++;
    for (size_t i = 0; i < COUNTER_COUNT * code->slot_count; i++)
        code->counters[i] += loaded->last_counters[i];
    for (size_t i = SLOT_STARTED + 1; i < code->slot_count; i++)
        traffic_add_slot(&traffic, code->slots, code->slot_count, i, loaded->last_counters);

    uint64_t shape = fingerprint(&launch->launch.shape);
    const uint64_t *new_sectors = (const uint64_t *)(launch + 1);
    g_autoptr(GPtrArray) totals = totals_of(reading, stream, code->kernel, launch->launch.origin.path);
    for (guint i = 0; i < totals->len; i++) {
        struct total *total = totals->pdata[i];
        uint64_t added = i < launch->set_count ? new_sectors[i] : SET_OVERFLOWED;
        traffic_add(&total->traffic, &traffic);
        total->launches++;
        total->shapes += shape;
        total->sectors += added & ~SET_OVERFLOWED;
        total->sectors_missing |= (added & SET_OVERFLOWED) != 0;
    }
    store_launch(reading, stream, launch, loaded, &traffic);
    trace_output_launch(reading->trace, stream, launch, code, loaded->last_counters,
                        loaded->record->static_shared_bytes);
    object_list_add_launch(reading->objects, stream, launch->launch.context);
    launch_series_add(reading->series, &traffic, launch->sectors, memory_total(&reading->memory, RUN_TOTALS)->sectors);
}

static bool read_launch(struct reading *reading, struct gpu_stream *stream, const struct record *record)
{
    const struct memory_launch_record *launch = record_fixed(record, sizeof *launch);
    struct loaded_code *loaded = launch ? g_hash_table_lookup(reading->loaded, GUINT_TO_POINTER(launch->code)) : NULL;
    if (!loaded || launch->set_count > MAX_SETS)
        return false;
    size_t head_bytes = sizeof *launch + launch->set_count * sizeof(uint64_t);
    if (record->size == head_bytes + COUNTER_COUNT * loaded->code->slot_count * sizeof(uint64_t))
        loaded->last_counters = (const uint64_t *)(launch + 1) + launch->set_count;
    else if (record->size != head_bytes || !loaded->last_counters)
        return false;

    if (loaded->last_counters[SLOT_STARTED])
        add_launch(reading, stream, launch, loaded);
    else
        note_skipped(reading, gpu_kernel_item(stream->run, loaded->code->kernel),
                     "this driver ran the original kernel in place of the probed one");
    return true;
}

static bool read_native_work(struct reading *reading, struct gpu_stream *stream, const struct record *record)
{
    const struct gpu_work_record *work = record_fixed(record, sizeof *work);
    struct gpu_kernel *kernel = work ? gpu_stream_kernel(stream, work->kernel) : NULL;
    if (!kernel || !work->origin.selected)
        return work != NULL;
    g_autoptr(GPtrArray) totals = totals_of(reading, stream, kernel, work->origin.path);
    for (guint i = 0; i < totals->len; i++) {
        struct total *total = totals->pdata[i];
        total->native_shapes += fingerprint(&work->shape);
        total->native_ns += work->end_ns - work->start_ns;
    }
    return true;
}

static bool read_record(struct gpu_stream *stream, const struct record *record, void *context)
{
    switch (record->type) {
    case MEMORY_RECORD_CUBIN:
        return read_cubin(context, record);
    case MEMORY_RECORD_CODE:
        return read_code(context, stream, record);
    case MEMORY_RECORD_SLOT:
        return read_slot(context, record);
    case MEMORY_RECORD_ADDRESS:
        return read_address(context, record);
    case MEMORY_RECORD_UNPROBED:
        return read_unprobed(context, record);
    case MEMORY_RECORD_LAUNCH:
        return read_launch(context, stream, record);
    case MEMORY_RECORD_SKIPPED:
        return read_skipped(context, stream, record);
    case MEMORY_RECORD_TRACE:
        return trace_output_chunk(((struct reading *)context)->trace, stream, record);
    case GPU_RECORD_WORK:
        return read_native_work(context, stream, record);
    default:
        return object_list_read(((struct reading *)context)->objects, stream, record);
    }
}

static void end_of_stream(struct gpu_stream *stream, void *context)
{
    struct reading *reading = context;
    trace_output_end_stream(reading->trace, stream);
    listings_forget_cubins(reading->memory.listings);
    g_hash_table_remove_all(reading->cubins);
    g_hash_table_remove_all(reading->loaded);
    object_list_end_stream(reading->objects);
}

static void end(struct run *run, void *context)
{
    struct reading *reading = context;
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, reading->skipped);
    for (struct skipped *skipped; g_hash_table_iter_next(&iterator, NULL, (void **)&skipped);)
        run_add_gap(run, skipped->item, skipped->count, "launches were not covered, because %s", skipped->reason);
    memory_store_totals(&reading->memory);
    memory_store_sites(&reading->memory);
    trace_output_finish(reading->trace);
    if (reading->memory.spaces >> SPACE_GLOBAL & 1)
        object_list_store(reading->objects, run);
}

bool gpu_memory_interpret(const struct recording *recording, struct run *run, struct error *err)
{
    unsigned spaces;
    if (!memory_spaces(recording->options, &spaces, err))
        return false;
    g_autoptr(GHashTable) totals = g_hash_table_new(g_int64_hash, g_int64_equal);
    g_autoptr(GPtrArray) totals_order = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) codes = g_ptr_array_new_with_free_func(free_code);
    g_autoptr(GPtrArray) uncounted = g_ptr_array_new();
    g_autoptr(GHashTable) codes_by_content = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) skipped = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_skipped);
    g_autoptr(GHashTable) cubins = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_autoptr(GHashTable) loaded = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    struct reading reading = {
        .memory = {run, spaces, totals, totals_order, codes, listings_new(), uncounted},
        .series = launch_series_new(run, spaces),
        .trace = trace_output_new(recording, run),
        .objects = object_list_new(),
        .codes_by_content = codes_by_content,
        .skipped = skipped,
        .cubins = cubins,
        .loaded = loaded,
    };
    memory_total(&reading.memory, RUN_TOTALS);
    bool ok =
        gpu_streams_read(recording, run, &(struct gpu_stream_visitor){read_record, end_of_stream, end}, &reading, err);
    launch_series_finish(reading.series);
    trace_output_free(reading.trace);
    object_list_free(reading.objects);
    listings_free(reading.memory.listings);
    return ok;
}
