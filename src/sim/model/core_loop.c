/*
 * The two inner loops, with and without timing. Nearly all of a simulation's time is spent here.
 *
 * An access that hits in the first level, and needs nothing but a new stamp, is settled by one comparison. The hint
 * comes from its first byte and the tag from its last, so that the comparison also fails for an access that straddles
 * lines.
 */
#include "sim/model/core.h"

/* An access takes a word, so a tally's 16-bit counts hold this many and one more block. */
enum { MAX_WORDS_PER_TALLY = 32768 };

struct totals {
    block_tally tally[SIM_DIRECTIONS];
    uint64_t code_lines;
};

SIM_INLINE bool settles(uint64_t tag, uint64_t line, unsigned harmless_flags)
{
    return tag - (line << LINE_FLAG_BITS) <= harmless_flags;
}

SIM_INLINE void count_block(struct core *core, struct totals *totals, struct block *block)
{
    block->runs++;
    totals->tally[SIM_READ] += block->tally[SIM_READ];
    totals->tally[SIM_WRITE] += block->tally[SIM_WRITE];
    totals->code_lines += block->line_count;
    if (SIM_UNLIKELY(block->has_odd_sizes)) {
        core->port->counts.bytes[SIM_READ] += block->odd_bytes[SIM_READ];
        core->port->counts.bytes[SIM_WRITE] += block->odd_bytes[SIM_WRITE];
    }
}

SIM_INLINE void add_totals(struct core *core, const struct totals *totals)
{
    struct sim_core_counts *counts = &core->port->counts;
    counts->levels[SIM_L1I].accesses[SIM_READ] += totals->code_lines;
    for (unsigned direction = 0; direction < SIM_DIRECTIONS; direction++)
        for (unsigned size_class = 0; size_class < SIM_SIZE_CLASSES; size_class++)
            counts->sizes[direction][size_class] += totals->tally[direction][size_class];
}

SIM_INLINE bool stamp_if_present(struct cache *cache, uint64_t line)
{
    uint32_t slot = cache->hints[line % CACHE_HINTS];
    if (SIM_UNLIKELY(!settles(cache->tags[slot], line, LINE_CLEAN | LINE_SHARED)))
        return false;
    cache->stamps[slot] = ++cache->clock;
    return true;
}

SIM_INLINE void run_untimed(struct core *core, struct core_blocks blocks, struct core_slice *slice, unsigned shift)
{
    struct cache *code = core->port->caches[SIM_L1I], *data = core->port->caches[SIM_L1D];
    const uint64_t *tags = data->tags, *next = slice->next, *end = slice->end;
    uint64_t *stamps = data->stamps, clock = data->clock;
    int64_t instructions = slice->instructions;
    struct totals totals = {0};
    struct block *last = core->last_block;
    do {
        struct block *block = *next < blocks.capacity ? blocks.by_id[*next] : NULL;
        if (SIM_UNLIKELY(!block))
            break;
        next++;
        last = block;
        instructions -= block->instruction_count;
        count_block(core, &totals, block);
        for (uint64_t line = block->first_line, stop = line + block->line_count; line != stop; line++)
            if (!stamp_if_present(code, line))
                core_fetch(core, block, line, false);
        const struct block_access *access = block->accesses;
        for (const uint64_t *stop = next + block->access_count; next != stop; next++, access++) {
            uint32_t slot = data->hints[(*next >> shift) % CACHE_HINTS];
            if (SIM_UNLIKELY(!settles(tags[slot], (*next + access->last_byte) >> shift, access->harmless_flags))) {
                data->clock = clock;
                core_access_untimed(core, block, *access, *next);
                clock = data->clock;
                continue;
            }
            stamps[slot] = ++clock;
        }
    } while (next < end && instructions > 0);
    data->clock = clock;
    core->last_block = last;
    core->retire_fs = core->dispatch_fs += (slice->instructions - instructions) * core->config->cycle_fs;
    add_totals(core, &totals);
    slice->next = next;
    slice->instructions = instructions;
}

/* The part of a core that changes with every operation, kept where the compiler can hold it in registers. */
struct pipeline {
    uint64_t dispatch_fs, retire_fs;
    const uint64_t *address; /* the next in the stream */
    const struct block_access *access;
    unsigned shift;
};

/* Returns when the data is there; for a store, when it may retire. */
SIM_INLINE uint64_t time_access(struct core *core, struct pipeline *pipeline, struct block *block, bool loads)
{
    const struct block_access *access = pipeline->access++;
    uint64_t address = *pipeline->address++;
    uint64_t issue_fs = sim_max(core->registers[access->base], core->registers[access->index]);
    issue_fs = sim_max(issue_fs, pipeline->dispatch_fs);
    if (loads) {
        __auto_type store = &core->stores[address / sizeof(uint64_t) % CORE_RECENT_STORES];
        issue_fs = sim_max(issue_fs, store->word == address / sizeof(uint64_t) ? store->ready_fs : 0);
        if (SIM_UNLIKELY(access->atomic))
            issue_fs = sim_max(issue_fs, pipeline->retire_fs);
    }

    struct cache *data = core->port->caches[SIM_L1D], *tlb = core->tlbs[SIM_DTLB];
    uint32_t slot = data->hints[(address >> pipeline->shift) % CACHE_HINTS];
    if (SIM_UNLIKELY(
            !settles(data->tags[slot], (address + access->last_byte) >> pipeline->shift, access->harmless_flags) ||
            (tlb && !stamp_if_present(tlb, address >> SIM_PAGE_SHIFT)))) {
        core->retire_fs = pipeline->retire_fs;
        uint64_t done_fs = core_access(core, block, *access, address, issue_fs);
        pipeline->retire_fs = core->retire_fs;
        return done_fs;
    }
    data->stamps[slot] = ++data->clock;
    if (!loads)
        return issue_fs + core->config->caches[SIM_L1D].write_fs;
    return sim_max(issue_fs + core->config->caches[SIM_L1D].read_fs, data->lines[slot].ready_fs);
}

SIM_INLINE void note_store(struct core *core, uint64_t address, uint64_t ready_fs)
{
    __auto_type store = &core->stores[address / sizeof(uint64_t) % CORE_RECENT_STORES];
    store->word = address / sizeof(uint64_t);
    store->ready_fs = ready_fs;
}

/* Returns when its result is there. */
SIM_INLINE uint64_t time_operation(struct core *core, struct pipeline *pipeline, struct block *block,
                                   const struct block_operation *operation, bool in_order)
{
    uint64_t *registers = core->registers;
    uint64_t ready_fs = sim_max(sim_max(registers[operation->sources[0]], registers[operation->sources[1]]),
                                sim_max(registers[operation->sources[2]], pipeline->dispatch_fs));
    if (in_order && operation->loads)
        ready_fs = sim_max(ready_fs, sim_max(registers[pipeline->access->base], registers[pipeline->access->index]));
    if (in_order)
        pipeline->dispatch_fs = ready_fs;
    uint64_t latency_fs = operation->latency * core->config->cycle_fs;
    if (operation->loads) {
        unsigned left = operation->loads;
        do
            ready_fs = sim_max(ready_fs, time_access(core, pipeline, block, true));
        while (SIM_UNLIKELY(--left));
        if (pipeline->access[-1].kind & HIERARCHY_WRITE)
            note_store(core, pipeline->address[-1], ready_fs + latency_fs);
    }
    uint64_t done_fs = ready_fs + latency_fs;
    for (unsigned left = operation->stores; left; left--) {
        note_store(core, *pipeline->address, done_fs);
        uint64_t stored_fs = time_access(core, pipeline, block, false);
        pipeline->retire_fs = sim_max(pipeline->retire_fs, stored_fs);
    }
    registers[operation->results[0]] = registers[operation->results[1]] = done_fs;
    pipeline->retire_fs = sim_max(pipeline->retire_fs, done_fs);
    return done_fs;
}

/* The front end: was this block expected, and is its code at hand? */
SIM_INLINE void enter_block(struct core *core, struct pipeline *pipeline, struct block *block)
{
    struct block *last = core->last_block;
    if (last && last->exit != BLOCK_EXIT_KNOWN) {
        core->port->counts.branches++;
        if (SIM_UNLIKELY(!predictor_foresaw(&core->predictor, last->address, block->address))) {
            core->port->counts.mispredictions++;
            pipeline->dispatch_fs = sim_max(pipeline->dispatch_fs, core->last_done_fs + core->config->mispredict_fs);
            core->retire_fs = pipeline->retire_fs;
            core_stall(core, SIM_STALL_BRANCH, 0, pipeline->dispatch_fs, NULL);
            last->time_fs += core->retire_fs - pipeline->retire_fs;
            block->time_fs -= core->retire_fs - pipeline->retire_fs;
            pipeline->retire_fs = core->retire_fs;
        }
    }
    struct cache *code = core->port->caches[SIM_L1I], *tlb = core->tlbs[SIM_ITLB];
    for (uint64_t line = block->first_line, stop = line + block->line_count; line != stop; line++) {
        if ((!tlb || stamp_if_present(tlb, line << pipeline->shift >> SIM_PAGE_SHIFT)) && stamp_if_present(code, line))
            continue;
        core->dispatch_fs = pipeline->dispatch_fs;
        core->retire_fs = pipeline->retire_fs;
        core_fetch(core, block, line, true);
        pipeline->dispatch_fs = core->dispatch_fs;
        pipeline->retire_fs = core->retire_fs;
    }
}

SIM_INLINE void run_timed(struct core *core, struct core_blocks blocks, struct core_slice *slice, unsigned shift,
                          bool in_order)
{
    struct pipeline pipeline = {core->dispatch_fs, core->retire_fs, slice->next, NULL, shift};
    uint64_t *oldest = core->oldest, *window_end = core->window + core->config->window;
    uint64_t operations = 0;
    struct totals totals = {0};
    do {
        struct block *block = *pipeline.address < blocks.capacity ? blocks.by_id[*pipeline.address] : NULL;
        if (SIM_UNLIKELY(!block))
            break;
        pipeline.address++;
        pipeline.access = block->accesses;
        slice->instructions -= block->instruction_count;
        operations += block->operation_count;
        count_block(core, &totals, block);
        block->time_fs -= pipeline.retire_fs;
        enter_block(core, &pipeline, block);
        uint64_t done_fs = 0;
        const struct block_operation *operation = block->operations;
        for (const struct block_operation *stop = operation + block->operation_count; operation != stop; operation++) {
            pipeline.dispatch_fs = sim_max(pipeline.dispatch_fs + core->step_fs, *oldest);
            done_fs = time_operation(core, &pipeline, block, operation, in_order);
            *oldest++ = pipeline.retire_fs;
            oldest = oldest == window_end ? core->window : oldest;
        }
        block->time_fs += pipeline.retire_fs;
        core->last_block = block;
        core->last_done_fs = done_fs;
    } while (pipeline.address < slice->end && slice->instructions > 0 && pipeline.dispatch_fs < slice->until_fs);
    core->dispatch_fs = pipeline.dispatch_fs;
    core->retire_fs = pipeline.retire_fs;
    core->oldest = oldest;
    core->port->counts.dispatch_fs += operations * core->step_fs;
    add_totals(core, &totals);
    slice->next = pipeline.address;
}

void core_run(struct core *core, struct core_blocks blocks, struct core_slice *slice)
{
    enum { USUAL_SHIFT = 6 };
    struct core_slice part = *slice;
    if (part.end - part.next > MAX_WORDS_PER_TALLY)
        part.end = part.next + MAX_WORDS_PER_TALLY;
    if (!part.timed) {
        uint64_t cycles = (sim_max(part.until_fs, core->dispatch_fs) - core->dispatch_fs) / core->config->cycle_fs;
        part.instructions = (int64_t)sim_min(part.instructions, cycles + 1);
    }
    int64_t allowed = part.instructions;

    /* Each call is a copy of its loop, compiled for the constants that it is given. */
    if (!part.timed && core->line_shift == USUAL_SHIFT)
        run_untimed(core, blocks, &part, USUAL_SHIFT);
    else if (!part.timed)
        run_untimed(core, blocks, &part, core->line_shift);
    else if (core->line_shift == USUAL_SHIFT && !core->config->in_order)
        run_timed(core, blocks, &part, USUAL_SHIFT, false);
    else
        run_timed(core, blocks, &part, core->line_shift, core->config->in_order);

    core->port->counts.instructions += allowed - part.instructions;
    slice->instructions -= allowed - part.instructions;
    slice->next = part.next;
}
