/* Samples are running totals at even steps of time. When they fill their array, the step doubles and half are dropped.
 */
#include "nvtx/hooks.h"
#include "sim/model/footprint.h"
#include "sim/model/machine_state.h"

static void thin_out(struct machine *machine)
{
    machine->sample_count /= 2;
    machine->sample_step_fs *= 2;
    for (unsigned i = 0; i < machine->sample_count; i++) {
        machine->sample_x[i] = machine->sample_x[2 * i + 1];
        for (unsigned core = 0; core < machine->parameters->core_count; core++)
            if (machine->cores[core].core)
                machine->cores[core].samples[i] = machine->cores[core].samples[2 * i + 1];
    }
}

static void take_sample(struct machine *machine)
{
    uint64_t instructions = 0;
    for (unsigned core = 0; core < machine->parameters->core_count; core++) {
        if (!machine->cores[core].core)
            continue;
        struct sim_core_counts counts = core_counts(machine->cores[core].core, machine->origin_fs);
        struct sim_sample *sample = &machine->cores[core].samples[machine->sample_count];
        instructions += sample->instructions = counts.instructions;
        memcpy(sample->levels, counts.levels, sizeof sample->levels);
    }
    uint64_t ns = (machine->sample_count + 1) * machine->sample_step_fs / SIM_FS_PER_NS;
    machine->sample_x[machine->sample_count++] = machine->phases.timed ? ns : instructions;
    if (machine->sample_count == MACHINE_MAX_SAMPLES)
        thin_out(machine);
}

uint64_t snapshot_sample(struct machine *machine, uint64_t now_fs)
{
    if (machine->phase != PHASE_DETAILED)
        return now_fs + machine->sample_step_fs;
    for (;;) {
        uint64_t due_fs = machine->origin_fs + (machine->sample_count + 1) * machine->sample_step_fs;
        if (now_fs < due_fs)
            return due_fs;
        take_sample(machine);
    }
}

static struct sim_path_counts path_totals(const struct machine *machine, const struct core *core, uint32_t path)
{
    struct sim_core_counts counts = core_counts(core, machine->origin_fs);
    struct sim_path_counts totals = {path, counts.instructions, counts.time_fs - counts.stall_fs[SIM_STALL_IDLE]};
    for (unsigned direction = 0; direction < SIM_DIRECTIONS; direction++) {
        totals.accesses[direction] = counts.levels[SIM_L1D].accesses[direction];
        totals.bytes[direction] = counts.bytes[direction];
        totals.dram_accesses[direction] = counts.levels[SIM_DRAM].accesses[direction];
        for (unsigned level = 0; level < SIM_DRAM; level++)
            totals.misses[level][direction] = counts.levels[level].misses[direction];
    }
    return totals;
}

void snapshot_switch_path(struct machine *machine, struct machine_core *place, uint32_t path)
{
    if (machine->phase < PHASE_DETAILED)
        return;
    struct sim_path_counts now = path_totals(machine, place->core, path), start = place->at_path_start;
    place->at_path_start = now;
    uint32_t number = start.path & ~NVTX_PATH_SELECTED;
    if (number == NVTX_PATH_NONE || number >= MACHINE_MAX_PATHS)
        return;
    if (number >= machine->path_capacity) {
        machine->paths = sim_grown(machine->paths, machine->path_capacity, 2 * number, sizeof *machine->paths);
        machine->path_capacity = 2 * number;
    }
    uint64_t *sum = (uint64_t *)&machine->paths[number];
    for (size_t i = 0; i < sizeof now / sizeof *sum; i++)
        sum[i] += ((uint64_t *)&now)[i] - ((uint64_t *)&start)[i];
    machine->paths[number].path = start.path;
}

static void count_working_sets(const struct machine *machine, struct sim_machine_counts *counts)
{
    struct sim_footprint *merged = counts->core_count > 1 ? sim_footprint_new() : NULL;
    const struct sim_footprint *whole = merged;
    for (unsigned i = 0; i < machine->parameters->core_count; i++) {
        const struct core *core = machine->cores[i].core;
        if (core && merged)
            sim_footprint_merge(merged, core->port->footprint);
        else if (core)
            whole = core->port->footprint;
    }
    for (unsigned level = 0; whole && level < SIM_LEVEL_COUNT; level++)
        counts->lines[level] = sim_footprint_lines(whole, level);
    if (merged)
        sim_footprint_free(merged);
}

static bool has_counts(const struct block *block)
{
    return block && (block->runs || block->sites);
}

static void save_blocks(const struct machine *machine, struct stream_output *output)
{
    for (uint64_t id = 0; id < machine->runner->capacity; id++) {
        const struct block *block = machine->runner->blocks[id];
        if (!has_counts(block))
            continue;
        struct sim_block_counts counts = {id, block->runs, block->time_fs,
                                          block->sites ? block->source->instruction_count : 0};
        output->write(output, &counts, sizeof counts);
        if (block->sites)
            output->write(output, block->sites, counts.site_count * sizeof *block->sites);
    }
}

void machine_save(struct machine *machine, struct stream_output *output)
{
    struct sim_machine_counts counts = {
        .sample_count = machine->sample_count,
        .instructions_before = machine->instructions_before,
        .reorderings = machine->reorderings,
    };
    if (machine->phase < PHASE_DETAILED) {
        output->write(output, &counts, sizeof counts);
        return;
    }
    for (struct machine_core *place = machine->cores; place < machine->cores + machine->parameters->core_count;
         place++) {
        if (place->core)
            snapshot_switch_path(machine, place, (uint32_t)place->at_path_start.path);
        counts.core_count += place->core != NULL;
    }
    counts.path_count = machine->path_capacity;
    for (uint64_t id = 0; id < machine->runner->capacity; id++)
        counts.block_count += has_counts(machine->runner->blocks[id]);
    count_working_sets(machine, &counts);

    output->write(output, &counts, sizeof counts);
    output->write(output, machine->sample_x, machine->sample_count * sizeof *machine->sample_x);
    for (const struct machine_core *place = machine->cores; place < machine->cores + machine->parameters->core_count;
         place++) {
        if (!place->core)
            continue;
        struct sim_core_counts core = core_counts(place->core, machine->origin_fs);
        output->write(output, &core, sizeof core);
        output->write(output, place->samples, machine->sample_count * sizeof *place->samples);
    }
    if (machine->paths)
        output->write(output, machine->paths, counts.path_count * sizeof *machine->paths);
    save_blocks(machine, output);
}
