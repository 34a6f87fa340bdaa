#include "gpu/collect/memory/copy_room.h"

#include "gpu/sass/tensor_map.h"

enum {
    /* Enough for every distinct copy of a launch that moves all the program's memory 16 KiB at a time. */
    MIN_LOGGED = 1 << 17,
    LOGGED_PER_GRANULE = 1 << (GRANULE_SHIFT - 14),

    MAX_LOGGED = 1 << 25,
    TABLE_SLACK = 2,
    FREE_MEMORY_SHARE = 8, /* the log grows beyond the above by at most one part in this many of what is free */
    MAP_STEP = 16,         /* arguments start this far from an aligned place */
};

static uint64_t within(uint64_t value, uint64_t least, uint64_t most)
{
    return value < least ? least : value > most ? most : value;
}

static uint32_t usual_log_size(void)
{
    return within((uint64_t)workspace_granules() * LOGGED_PER_GRANULE, MIN_LOGGED, MAX_LOGGED);
}

/* 0 unless the words could be a map of a tensor in the program's memory. */
static uint64_t boxes_of(const uint32_t *map)
{
    if (!workspace_knows_memory(tensor_base(map)) || !tensor_is_understood(map))
        return 0;
    double boxes = 1, bytes = tensor_element_bytes(map);
    for (unsigned d = 0; d < tensor_rank(map); d++) {
        boxes *= tensor_steps_in(tensor_size(map, d), tensor_box(map, d));
        bytes *= (double)tensor_size(map, d);
    }
    return bytes <= (double)((uint64_t)workspace_granules() << GRANULE_SHIFT) ? (uint64_t)boxes : 0;
}

/* cuBLAS may write a result 1 KiB at a time. Nothing says which arguments are tensor maps, but a wrong guess only
 * changes how much room there is. */
static uint64_t boxes_in(const struct vector *arguments)
{
    uint64_t boxes = 0;
    for (size_t at = 0; at + sizeof(CUtensorMap) <= arguments->size; at += MAP_STEP)
        boxes += boxes_of((const uint32_t *)(arguments->bytes + at));
    return boxes;
}

static size_t table_bytes(size_t log_size)
{
    return (log_size * TABLE_SLACK + COPY_TABLE_PROBES) * sizeof(struct probe_copy_count);
}

static size_t log_bytes(size_t log_size)
{
    return log_size * sizeof(struct probe_copy);
}

size_t copy_room_bytes(void)
{
    return sizeof(struct probe_journal) + table_bytes(usual_log_size()) + log_bytes(usual_log_size());
}

/* The table is empty between launches, so the next may take it for a larger one. */
static bool grow(struct copy_room *room, const struct workspace *workspace, uint32_t log_size)
{
    CUdevice device = (CUdevice)workspace->context->device;
    return (room->table.base || arena_reserve(&room->table, table_bytes(MAX_LOGGED))) &&
           (room->log.base || arena_reserve(&room->log, log_bytes(MAX_LOGGED))) &&
           arena_grow(&room->table, table_bytes(log_size), device, workspace->stream) &&
           arena_grow(&room->log, log_bytes(log_size), device, workspace->stream) &&
           CUDA_OK(cuStreamSynchronize, workspace->stream);
}

static void provide(struct copy_room *room, const struct workspace *workspace, uint32_t wanted)
{
    size_t free_bytes = 0, all_bytes;
    cuda.cuMemGetInfo(&free_bytes, &all_bytes);
    size_t entry_bytes = sizeof(struct probe_copy) + TABLE_SLACK * sizeof(struct probe_copy_count);
    uint32_t size = within(wanted, 0, usual_log_size() + free_bytes / FREE_MEMORY_SHARE / entry_bytes);
    if (size > room->log_size && grow(room, workspace, size))
        room->log_size = size;
    room->most_wanted = room->log_size ? wanted : 0;
}

bool copy_room_bind(struct copy_room *room, struct workspace *workspace, const struct vector *arguments,
                    struct probe_parameters *probe)
{
    uint32_t wanted = within(boxes_in(arguments), usual_log_size(), MAX_LOGGED);
    if (wanted > room->most_wanted)
        provide(room, workspace, wanted);
    if (!room->journal)
        room->journal = workspace_allocate(workspace, sizeof(struct probe_journal));
    probe->journal = room->journal;
    probe->copy_table = room->table.base;
    probe->copy_table_size = room->log_size * TABLE_SLACK;
    probe->copy_log = room->log.base;
    probe->copy_log_size = room->log_size;
    return room->log_size && room->journal;
}

void copy_room_free(struct copy_room *room)
{
    arena_free(&room->table);
    arena_free(&room->log);
}
