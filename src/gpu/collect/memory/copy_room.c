#include "gpu/collect/memory/copy_room.h"

/* The log holds every distinct copy of a launch that moves all the program's memory 4 KiB at a time, as cuBLAS writes
 * its results. Past a million, that would take too large a share of the GPU, and it is 16 KiB at a time. */
enum {
    MIN_LOGGED = 1 << 17,
    MAX_FINELY_LOGGED = 1 << 20,
    MAX_LOGGED = 1 << 24,
    FINELY_PER_GRANULE = 1 << (GRANULE_SHIFT - 12),
    COARSELY_PER_GRANULE = 1 << (GRANULE_SHIFT - 14),
    TABLE_SLACK = 2,
};

static uint64_t within(uint64_t value, uint64_t least, uint64_t most)
{
    return value < least ? least : value > most ? most : value;
}

static uint32_t wanted_log_size(void)
{
    uint64_t granules = workspace_granules();
    return within(granules * COARSELY_PER_GRANULE, within(granules * FINELY_PER_GRANULE, MIN_LOGGED, MAX_FINELY_LOGGED),
                  MAX_LOGGED);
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
    return sizeof(struct probe_journal) + table_bytes(wanted_log_size()) + log_bytes(wanted_log_size());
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

bool copy_room_bind(struct copy_room *room, struct workspace *workspace, struct probe_parameters *probe)
{
    uint32_t size = wanted_log_size();
    if (size > room->log_size && grow(room, workspace, size))
        room->log_size = size;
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
