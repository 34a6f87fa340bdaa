#include "sim/shares.h"

#include <math.h>

#include "base/order.h"
#include "record/ranges.h"
#include "sim/totals.h"

struct share {
    struct sim_path_counts counts; /* with no path */
    uint64_t stall_fs;
    bool is_range;
};

struct sim_shares {
    const struct sim_parameters *parameters;
    bool timed;
    GTree *by_item;
    uint64_t unmeasured;
};

struct sim_shares *sim_shares_new(const struct sim_parameters *parameters, bool timed)
{
    struct sim_shares *shares = g_new(struct sim_shares, 1);
    *shares = (struct sim_shares){parameters, timed, g_tree_new_full(order_by_key, NULL, NULL, g_free)};
    return shares;
}

static void credit(struct sim_shares *shares, item_id item, const struct share *share)
{
    if (!item)
        return;
    struct share *sum = g_tree_lookup(shares->by_item, GSIZE_TO_POINTER(item));
    if (!sum)
        g_tree_insert(shares->by_item, GSIZE_TO_POINTER(item), sum = g_new0(struct share, 1));
    sim_counts_add(&sum->counts, &share->counts, sizeof sum->counts);
    sum->stall_fs += share->stall_fs;
    sum->is_range = share->is_range;
}

static struct share share_of(const struct stream_block *block, const struct sim_saved_block *saved,
                             unsigned instruction)
{
    struct share share = {.counts.instructions = saved->counts->runs};
    for (const struct stream_access *access = block->accesses; access < block->accesses + block->access_count;
         access++) {
        const bool uses[SIM_DIRECTIONS] = {access->kind & STREAM_READ, access->kind & STREAM_WRITE};
        for (int direction = 0; direction < SIM_DIRECTIONS && access->instruction == instruction; direction++)
            share.counts.accesses[direction] += uses[direction] * saved->counts->runs;
    }
    if (instruction < saved->counts->site_count) {
        const struct sim_site_counts *site = &saved->sites[instruction];
        sim_counts_add(share.counts.accesses, site->run_accesses, sizeof site->run_accesses);
        sim_counts_add(share.counts.misses, site->misses, sizeof site->misses);
        share.stall_fs = site->stall_fs;
    }
    return share;
}

/* An instruction gets the stalls that its accesses caused, and an equal part of the rest of its block's time. */
static void add_block(struct sim_shares *shares, const struct sim_space *space, const struct sim_saved_block *saved)
{
    const struct stream_block *block = &space->blocks[saved->counts->id];
    uint64_t rest_fs = saved->counts->time_fs;
    for (uint64_t i = 0; i < saved->counts->site_count; i++)
        rest_fs -= MIN(rest_fs, saved->sites[i].stall_fs);
    for (unsigned i = 0; i < block->instruction_count; i++) {
        struct share share = share_of(block, saved, i);
        share.counts.busy_fs = share.stall_fs + rest_fs / block->instruction_count;
        shares->unmeasured += block->instructions[i].flags & STREAM_UNMEASURED ? saved->counts->runs : 0;
        struct sim_place place = space->locate(space->context, (uint32_t)saved->counts->id, i);
        credit(shares, place.function, &share);
        credit(shares, place.line, &share);
    }
}

void sim_shares_add(struct sim_shares *shares, const struct sim_space *space, const struct sim_saved *saved)
{
    for (uint64_t i = 0; i < saved->counts->block_count && space->locate; i++)
        add_block(shares, space, &saved->blocks[i]);
    for (uint64_t i = 0; i < saved->counts->path_count && space->ranges; i++) {
        size_t count = 0;
        const item_id *ranges = nvtx_ranges_on_path(space->ranges, space->pid, (uint32_t)saved->paths[i].path, &count);
        for (size_t range = 0; range < count; range++)
            credit(shares, ranges[range], &(struct share){saved->paths[i], .is_range = true});
    }
}

struct writing {
    const struct sim_shares *shares;
    struct run *run;
};

static void write_range(struct run *run, item_id item, const struct sim_path_counts *counts)
{
    run_set_int(run, item, "read_bytes", (int64_t)counts->bytes[SIM_READ]);
    run_set_int(run, item, "write_bytes", (int64_t)counts->bytes[SIM_WRITE]);
    sim_set_at_level(run, item, SIM_DRAM, "reads", counts->dram_accesses[SIM_READ]);
    sim_set_at_level(run, item, SIM_DRAM, "writes", counts->dram_accesses[SIM_WRITE]);
}

static int write_share(void *key, void *value, void *context)
{
    const struct sim_parameters *parameters = ((struct writing *)context)->shares->parameters;
    const struct share *share = value;
    const struct sim_path_counts *counts = &share->counts;
    struct run *run = ((struct writing *)context)->run;
    item_id item = (item_id)GPOINTER_TO_SIZE(key);
    run_set_int(run, item, "instructions", (int64_t)counts->instructions);
    run_set_int(run, item, "reads", (int64_t)counts->accesses[SIM_READ]);
    run_set_int(run, item, "writes", (int64_t)counts->accesses[SIM_WRITE]);
    sim_set_misses(run, item, counts->misses[SIM_L1D], counts->misses[parameters->last_cache]);
    for (enum sim_level level = SIM_L1I; level <= parameters->last_cache; level++) {
        if (sim_has_level(parameters, level))
            sim_set_at_level(run, item, level, "read_misses", counts->misses[level][SIM_READ]);
        if (level != SIM_L1I)
            sim_set_at_level(run, item, level, "write_misses", counts->misses[level][SIM_WRITE]);
    }
    if (share->is_range)
        write_range(run, item, counts);
    if (((struct writing *)context)->shares->timed) {
        double cycle_fs = (double)parameters->cores[0].cycle_fs;
        run_set_int(run, item, "cycles", llround((double)counts->busy_fs / cycle_fs));
        if (!share->is_range)
            run_set_int(run, item, "memory_stall_cycles", llround((double)share->stall_fs / cycle_fs));
    }
    return false;
}

void sim_shares_finish(struct sim_shares *shares, struct run *run)
{
    g_tree_foreach(shares->by_item, write_share, &(struct writing){shares, run});
    if (shares->unmeasured)
        run_add_gap(run, RUN_TOTALS, (int64_t)shares->unmeasured,
                    "instructions ran whose accesses are not simulated, such as AMX tile loads and stores");
    g_tree_destroy(shares->by_item);
    g_free(shares);
}
