#include "sim/saved.h"

#include <glib.h>

static bool fits(const uint8_t *next, const uint8_t *end, uint64_t count, size_t size)
{
    return next && count <= (size_t)(end - next) / size;
}

/* After a failure `*next` is NULL, and every later call fails too. */
static const void *take(const uint8_t **next, const uint8_t *end, uint64_t count, size_t size)
{
    const uint8_t *start = *next;
    *next = fits(start, end, count, size) ? start + count * size : NULL;
    return *next ? start : NULL;
}

bool sim_saved_parse(struct sim_saved *saved, const uint8_t **next, const uint8_t *end)
{
    const struct sim_machine_counts *counts = take(next, end, 1, sizeof *counts);
    *saved = (struct sim_saved){counts};
    if (!counts || counts->core_count > SIM_MAX_CORES ||
        !fits(*next, end, counts->block_count, sizeof(struct sim_block_counts)))
        return false;
    saved->sample_x = take(next, end, counts->sample_count, sizeof *saved->sample_x);
    saved->cores = g_new0(struct sim_saved_core, counts->core_count);
    saved->blocks = g_new0(struct sim_saved_block, counts->block_count);
    for (uint64_t i = 0; i < counts->core_count; i++) {
        struct sim_saved_core *core = &saved->cores[i];
        core->counts = take(next, end, 1, sizeof *core->counts);
        core->samples = take(next, end, counts->sample_count, sizeof *core->samples);
    }
    saved->paths = take(next, end, counts->path_count, sizeof *saved->paths);
    for (uint64_t i = 0; i < counts->block_count && *next; i++) {
        struct sim_saved_block *block = &saved->blocks[i];
        block->counts = take(next, end, 1, sizeof *block->counts);
        if (block->counts && block->counts->site_count)
            block->sites = take(next, end, block->counts->site_count, sizeof *block->sites);
    }
    return *next != NULL;
}

void sim_saved_clear(struct sim_saved *saved)
{
    g_free(saved->cores);
    g_free(saved->blocks);
    *saved = (struct sim_saved){0};
}

uint64_t sim_saved_time_fs(const struct sim_saved *saved)
{
    uint64_t time_fs = 0;
    for (uint64_t i = 0; i < saved->counts->core_count; i++)
        time_fs = MAX(time_fs, saved->cores[i].counts->time_fs);
    return time_fs;
}
