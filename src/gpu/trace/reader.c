/* Opening a trace indexes its codes, launches and chunks. Chunks are then unpacked one at a time. */
#include "gpu/trace/reader.h"

#include <glib.h>
#include <string.h>
#include <sys/mman.h>

#include "gpu/interpret/slots.h"
#include "gpu/ring/codec.h"
#include "gpu/trace/file.h"
#include "gpu/trace/pieces.h"
#include "record/records_reader.h"

enum {
    /* A record's time is known but for multiples of 2^32 ns, and is no later than this after the host saw it. */
    CLOCK_SLACK_NS = 1 << 28,
    RESIDENT_BYTES = 8 << 20,
};

struct code {
    const struct probe_slot *slots;
    uint32_t slot_count;
    const char *kernel;
};

struct launch {
    struct gpu_trace_launch shown;
    struct code code;
    uint64_t key; /* context and tag */
    uint64_t left;
    struct launch *next_with_key;
};

struct gpu_trace {
    char *path;
    GMappedFile *file;
    GArray *codes, *chunks; /* struct code, struct record */
    GPtrArray *launches;
    GHashTable *launch_by_key;
    bool complete, damaged;
    size_t place, resident; /* of the record at hand, and the bytes read since pages were last let go */

    struct trace_coder *coder;
    const struct trace_chunk *chunk;
    size_t next_chunk;
    uint32_t records_left;
    uint32_t clock_offset; /* from the GPU's timer to the run's clock */
    struct launch *launch;
    struct trace_record record;
    struct gpu_trace_access access;
    struct trace_pieces *pieces;
};

static bool recognizes(const void *head, size_t size)
{
    return size >= GPU_TRACE_MAGIC_BYTES && memcmp(head, GPU_TRACE_MAGIC, GPU_TRACE_MAGIC_BYTES) == 0;
}

bool gpu_trace_is_at(const char *path)
{
    g_autoptr(GMappedFile) file = g_mapped_file_new(path, FALSE, NULL);
    return file && recognizes(g_mapped_file_get_contents(file), g_mapped_file_get_length(file));
}

static bool index_code(struct gpu_trace *trace, const struct record *record)
{
    const struct trace_file_code *head = record_fixed(record, sizeof *head);
    const char *kernel = head ? record_text(record, sizeof *head + head->slot_count * sizeof(struct probe_slot)) : NULL;
    if (!kernel)
        return false;
    struct code code = {(const struct probe_slot *)(head + 1), head->slot_count, kernel};
    for (uint32_t i = 0; i < code.slot_count; i++)
        if (!slot_is_valid(&code.slots[i]))
            return false;
    g_array_append_val(trace->codes, code);
    return true;
}

static bool index_launch(struct gpu_trace *trace, const struct record *record)
{
    const struct trace_file_launch *saved = record_fixed(record, sizeof *saved);
    if (!saved || saved->code >= trace->codes->len)
        return false;
    struct code code = g_array_index(trace->codes, struct code, saved->code);
    struct launch *launch = g_new(struct launch, 1);
    *launch = (struct launch){
        .shown = {trace->launches->len, saved->index, saved->pid, saved->device, saved->context, saved->code,
                  code.kernel, .shared_bytes = saved->shared_bytes, saved->multiprocessors, saved->accesses},
        .code = code,
        .key = (uint64_t)saved->context << 32 | saved->tag,
        .left = saved->accesses,
    };
    memcpy(launch->shown.grid, saved->shape.grid, sizeof launch->shown.grid);
    memcpy(launch->shown.block, saved->shape.block, sizeof launch->shown.block);
    g_ptr_array_add(trace->launches, launch);
    return true;
}

static bool index_record(struct gpu_trace *trace, const struct record *record)
{
    switch (record->type) {
    case TRACE_FILE_CODE:
        return index_code(trace, record);
    case TRACE_FILE_LAUNCH:
        return index_launch(trace, record);
    case TRACE_FILE_CHUNK:
        g_array_append_vals(trace->chunks, record, 1);
        return record_fixed(record, sizeof(struct trace_chunk));
    case TRACE_FILE_END:
        trace->complete = record_fixed(record, sizeof(struct trace_file_end)) &&
                          ((const struct trace_file_end *)record->payload)->complete;
        return true;
    default:
        return false;
    }
}

/* Lets go of the pages that were read, so that a long trace takes no more memory. They come back if touched. */
static void note_read(struct gpu_trace *trace, size_t bytes)
{
    if ((trace->resident += bytes) < RESIDENT_BYTES)
        return;
    madvise(g_mapped_file_get_contents(trace->file), g_mapped_file_get_length(trace->file), MADV_DONTNEED);
    trace->resident = 0;
}

static bool index_records(struct gpu_trace *trace)
{
    const char *bytes = g_mapped_file_get_contents(trace->file);
    size_t size = g_mapped_file_get_length(trace->file);
    for (trace->place = GPU_TRACE_MAGIC_BYTES; trace->place + sizeof(struct record_head) <= size;) {
        const struct record_head *head = (const void *)(bytes + trace->place);
        if (head->size > size - trace->place - sizeof *head ||
            !index_record(trace, &(struct record){head->type, head->size, head + 1}))
            return false;
        if (head->type == TRACE_FILE_END)
            return true;
        trace->place += sizeof *head + records_padded(head->size);
        note_read(trace, head->size);
    }
    return false;
}

static int compare_chunks(const void *a, const void *b)
{
    const struct trace_chunk *left = ((const struct record *)a)->payload, *right = ((const struct record *)b)->payload;
    if (left->context != right->context)
        return left->context < right->context ? -1 : 1;
    return (left > right) - (left < right);
}

static void chain_launches(struct gpu_trace *trace)
{
    for (guint i = trace->launches->len; i-- > 0;) {
        struct launch *launch = trace->launches->pdata[i];
        if (!launch->left)
            continue;
        launch->next_with_key = g_hash_table_lookup(trace->launch_by_key, &launch->key);
        g_hash_table_insert(trace->launch_by_key, &launch->key, launch);
    }
}

struct gpu_trace *gpu_trace_open(const char *path, struct error *err)
{
    g_autoptr(GError) failure = NULL;
    g_autoptr(GMappedFile) file = g_mapped_file_new(path, FALSE, &failure);
    if (!file || !recognizes(g_mapped_file_get_contents(file), g_mapped_file_get_length(file))) {
        error_format(err, "%s: %s", path, file ? "not a trace of gpu-memory" : failure->message);
        return NULL;
    }
    struct gpu_trace *trace = g_new(struct gpu_trace, 1);
    *trace = (struct gpu_trace){
        .path = g_strdup(path),
        .file = g_steal_pointer(&file),
        .codes = g_array_new(FALSE, FALSE, sizeof(struct code)),
        .chunks = g_array_new(FALSE, FALSE, sizeof(struct record)),
        .launches = g_ptr_array_new_with_free_func(g_free),
        .launch_by_key = g_hash_table_new(g_int64_hash, g_int64_equal),
        .coder = trace_coder_new(),
        .pieces = g_new(struct trace_pieces, 1),
    };
    trace->damaged = !index_records(trace);
    if (trace->coder ? !gpu_trace_ok(trace, err) : !error_set(err, "%s: memory ran out", path)) {
        gpu_trace_close(trace);
        return NULL;
    }
    g_array_sort(trace->chunks, compare_chunks);
    chain_launches(trace);
    return trace;
}

void gpu_trace_close(struct gpu_trace *trace)
{
    if (!trace)
        return;
    g_free(trace->pieces);
    trace_coder_free(trace->coder);
    g_hash_table_unref(trace->launch_by_key);
    g_ptr_array_unref(trace->launches);
    g_array_unref(trace->chunks);
    g_array_unref(trace->codes);
    g_mapped_file_unref(trace->file);
    g_free(trace->path);
    g_free(trace);
}

size_t gpu_trace_launch_count(const struct gpu_trace *trace)
{
    return trace->launches->len;
}

const struct gpu_trace_launch *gpu_trace_launch(const struct gpu_trace *trace, size_t number)
{
    return &((struct launch *)trace->launches->pdata[number])->shown;
}

bool gpu_trace_ok(const struct gpu_trace *trace, struct error *err)
{
    return !trace->damaged || error_set(err, "%s: the trace is cut or damaged at byte %zu", trace->path, trace->place);
}

bool gpu_trace_complete(const struct gpu_trace *trace)
{
    return trace->complete;
}

/* The host saw a context's first records within a moment of their making, which ties the two clocks together. */
static bool open_chunk(struct gpu_trace *trace)
{
    if (trace->next_chunk == trace->chunks->len)
        return false;
    const struct record *record = &g_array_index(trace->chunks, struct record, trace->next_chunk++);
    const struct trace_chunk *chunk = record->payload;
    if (!trace->chunk || trace->chunk->context != chunk->context)
        trace->clock_offset = (uint32_t)chunk->seen_ns - chunk->last_time_ns;
    trace->chunk = chunk;
    trace->records_left = chunk->records;
    trace->place = (size_t)((const char *)chunk - g_mapped_file_get_contents(trace->file));
    trace->damaged = chunk->seen_ns > INT64_MAX / 2 || !trace_unpack_chunk(trace->coder, chunk, record->size);
    note_read(trace, record->size);
    return !trace->damaged;
}

/* NULL for a record of a launch that never ended, which the counters lack too. */
static struct launch *find_launch(struct gpu_trace *trace)
{
    uint64_t key = (uint64_t)trace->chunk->context << 32 | trace->record.head.tag;
    struct launch *launch = trace->launch;
    if (!launch || launch->key != key || !launch->left)
        launch = trace->launch = g_hash_table_lookup(trace->launch_by_key, &key);
    if (!launch || --launch->left)
        return launch;
    if (launch->next_with_key)
        g_hash_table_insert(trace->launch_by_key, &launch->key, launch->next_with_key);
    else
        g_hash_table_remove(trace->launch_by_key, &key);
    return launch;
}

static bool describe(struct gpu_trace *trace, const struct launch *launch)
{
    const struct trace_head *head = &trace->record.head;
    bool is_copy = head->stride == TRACE_COPY;
    if (head->slot >= launch->code.slot_count || !head->mask || is_copy != !launch->code.slots[head->slot].bytes)
        return false;
    int64_t latest = (int64_t)trace->chunk->seen_ns + CLOCK_SLACK_NS;
    trace->access = (struct gpu_trace_access){
        .launch = &launch->shown,
        .slot = &launch->code.slots[head->slot],
        .slot_number = head->slot,
        .sm = head->sm,
        .warp = head->warp,
        .block = head->block,
        .mask = is_copy ? head->mask & -head->mask : head->mask,
        .time_ns = latest - (uint32_t)((uint32_t)latest - head->time_ns - trace->clock_offset),
    };
    return true;
}

const struct gpu_trace_access *gpu_trace_next(struct gpu_trace *trace)
{
    while (!trace->damaged && (trace->records_left || open_chunk(trace))) {
        if (!trace->records_left)
            continue;
        trace->records_left--;
        trace->damaged = !trace_unpack(trace->coder, &trace->record);
        const struct launch *launch = trace->damaged ? NULL : find_launch(trace);
        if (launch && !(trace->damaged = !describe(trace, launch)))
            return &trace->access;
    }
    return NULL;
}

size_t gpu_trace_pieces(struct gpu_trace *trace, const struct gpu_trace_piece **pieces)
{
    *pieces = trace->pieces->pieces;
    return trace_list_pieces(trace->pieces, &trace->record, trace->access.slot);
}

size_t gpu_trace_sectors(struct gpu_trace *trace, const uint64_t **sectors)
{
    *sectors = trace->pieces->sectors;
    return trace_list_sectors(trace->pieces, &trace->record, trace->access.slot);
}
