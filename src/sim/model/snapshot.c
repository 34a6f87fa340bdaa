/* Samples are running totals at even steps of time. When they fill their array, the step doubles and half are dropped.
 */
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

static void count_working_sets(const struct machine *machine, struct sim_machine_counts *counts)
{
    struct footprint *merged = counts->core_count > 1 ? footprint_new() : NULL;
    const struct footprint *whole = merged;
    for (unsigned i = 0; i < machine->parameters->core_count; i++) {
        const struct core *core = machine->cores[i].core;
        if (core && merged)
            footprint_merge(merged, core->port->footprint);
        else if (core)
            whole = core->port->footprint;
    }
    for (unsigned level = 0; whole && level < SIM_LEVEL_COUNT; level++)
        counts->lines[level] = footprint_lines(whole, level);
    if (merged)
        footprint_free(merged);
}

static bool has_counts(const struct block *block)
{
    return block && (block->runs || block->sites);
}

static void save_blocks(const struct machine *machine, struct stream_output *output)
{
    for (uint64_t id = 0; id < machine->blocks.capacity; id++) {
        const struct block *block = machine->blocks.by_id[id];
        if (!has_counts(block))
            continue;
        struct sim_block_counts counts = {id, block->runs, block->time_fs, block->sites ? block->instruction_count : 0};
        output->write(output, &counts, sizeof counts);
        if (block->sites)
            output->write(output, block->sites, counts.site_count * sizeof *block->sites);
    }
}

void machine_save(const struct machine *machine, struct stream_output *output)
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
    for (unsigned i = 0; i < machine->parameters->core_count; i++)
        counts.core_count += machine->cores[i].core != NULL;
    for (uint64_t id = 0; id < machine->blocks.capacity; id++)
        counts.block_count += has_counts(machine->blocks.by_id[id]);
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
    save_blocks(machine, output);
}
