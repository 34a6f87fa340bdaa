#include "gpu/timeline/allocations.h"

static const char *const kind_names[GPU_MEMORY_KIND_COUNT] = {"device memory", "pinned host memory", "managed memory"};

void allocations_init(struct allocations *allocations)
{
    *allocations = (struct allocations){.live = g_hash_table_new(g_int64_hash, g_int64_equal)};
}

void allocations_clear(struct allocations *allocations)
{
    g_hash_table_unref(allocations->live);
}

static uint64_t bytes_on_gpu(const struct gpu_memory_record *memory)
{
    return memory->kind == GPU_MEMORY_PINNED ? 0 : memory->bytes;
}

static void end_allocation(struct allocations *allocations, struct gpu_stream *stream,
                           const struct gpu_memory_record *memory, int64_t end)
{
    allocations->held_bytes -= bytes_on_gpu(memory);
    if (!memory->origin.selected)
        return;
    struct run *run = stream->run;
    item_id item = run_add_item(run, "object", RUN_TOTALS, kind_names[memory->kind]);
    int64_t start = gpu_stream_time(stream, memory->time_ns);
    int64_t track = memory->kind == GPU_MEMORY_PINNED ? gpu_stream_track(stream, "ns", 0, GPU_HOST_ALLOCATIONS)
                                                      : gpu_stream_track(stream, "ns", memory->device, GPU_ALLOCATIONS);
    run_set_span(run, item, track, start, MAX(start, end));
    run_set_int(run, item, "address", (int64_t)memory->address);
    run_set_int(run, item, "allocation_bytes", (int64_t)memory->bytes);
    if (memory->origin.thread)
        run_set_int(run, item, "tid", memory->origin.thread);
}

bool allocations_read(struct allocations *allocations, struct gpu_stream *stream, const struct record *record)
{
    const struct gpu_memory_record *memory = record_fixed(record, sizeof *memory);
    if (!memory || memory->kind >= GPU_MEMORY_KIND_COUNT)
        return false;
    const struct gpu_memory_record *earlier = g_hash_table_lookup(allocations->live, &memory->address);
    if (earlier) {
        end_allocation(allocations, stream, earlier, gpu_stream_time(stream, memory->time_ns));
        g_hash_table_remove(allocations->live, &memory->address);
    }
    if (!memory->released) {
        g_hash_table_insert(allocations->live, (void *)&memory->address, (void *)memory);
        allocations->held_bytes += bytes_on_gpu(memory);
        allocations->peak_bytes = MAX(allocations->peak_bytes, allocations->held_bytes);
    }
    return true;
}

static int compare_places(const void *a, const void *b)
{
    return (a > b) - (a < b);
}

void allocations_end_stream(struct allocations *allocations, struct gpu_stream *stream, int64_t end)
{
    g_autoptr(GList) left = g_list_sort(g_hash_table_get_values(allocations->live), compare_places);
    for (const GList *link = left; link; link = link->next)
        end_allocation(allocations, stream, link->data, end);
    g_hash_table_remove_all(allocations->live);
}
