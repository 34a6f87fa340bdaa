/* A core's state, and all that happens less often than once an instruction. */
#include "sim/model/core.h"

#include "sim/model/footprint.h"

struct core *core_new(struct hierarchy *hierarchy, const struct sim_parameters *parameters, unsigned index)
{
    struct core *core = SIM_NEW(struct core, 1);
    const struct sim_core_config *config = core->config = &parameters->cores[index];
    core->port = hierarchy_port(hierarchy, index);
    core->line_shift = parameters->line_shift;
    core->writes_through = config->caches[SIM_L1D].write_through;
    core->step_fs = config->cycle_fs / config->dispatch_width;
    core->window = core->oldest = SIM_NEW(uint64_t, config->window);
    core->miss_buffers = buffers_new(config->outstanding_misses);
    for (unsigned tlb = 0; tlb < SIM_TLB_COUNT; tlb++)
        core->tlbs[tlb] = config->tlbs[tlb].sets ? cache_new(config->tlbs[tlb]) : NULL;
    predictor_init(&core->predictor, config);
    return core;
}

void core_free(struct core *core)
{
    if (!core)
        return;
    for (unsigned tlb = 0; tlb < SIM_TLB_COUNT; tlb++)
        cache_free(core->tlbs[tlb]);
    free(core->miss_buffers.free_fs);
    free(core->window);
    free(core);
}

void core_idle_until(struct core *core, uint64_t time_fs)
{
    core_stall(core, SIM_STALL_IDLE, 0, time_fs, NULL);
    core->dispatch_fs = sim_max(core->dispatch_fs, time_fs);
}

struct sim_core_counts core_counts(const struct core *core, uint64_t origin_fs)
{
    struct sim_core_counts counts = core->port->counts;
    counts.time_fs = core->retire_fs - origin_fs;
    for (unsigned direction = 0; direction < SIM_DIRECTIONS; direction++) {
        for (unsigned size_class = 0; size_class < SIM_SIZE_CLASSES; size_class++) {
            uint64_t accesses = counts.sizes[direction][size_class];
            counts.levels[SIM_L1D].accesses[direction] += accesses;
            counts.bytes[direction] += size_class < SIM_SIZE_CLASSES - 1 ? accesses << size_class : 0;
        }
    }
    for (unsigned level = 0; level < SIM_LEVEL_COUNT; level++)
        counts.levels[level].lines = footprint_lines(core->port->footprint, level);
    return counts;
}

/* Returns the time of the page walk, if the address needs one. */
static uint64_t translate(struct core *core, enum sim_tlb first, uint64_t address)
{
    uint64_t page = address >> SIM_PAGE_SHIFT;
    if (!core->tlbs[first] || cache_access(core->tlbs[first], page))
        return 0;
    core->port->counts.tlb_misses[first]++;
    if (core->tlbs[SIM_STLB] && cache_access(core->tlbs[SIM_STLB], page))
        return 0;
    core->port->counts.tlb_misses[SIM_STLB]++;
    return core->config->page_walk_fs;
}

static void count_site_misses(struct sim_site_counts *site, unsigned missed, unsigned direction)
{
    for (; missed; missed &= missed - 1)
        site->misses[__builtin_ctz(missed)][direction]++;
}

/* An access that spans lines is one access of the first level, and at most one miss. */
static struct hierarchy_result access_lines(struct core *core, struct block *block, struct block_access access,
                                            uint64_t address, uint64_t now_fs)
{
    uint64_t line = address >> core->line_shift, last = (address + access.last_byte) >> core->line_shift;
    struct hierarchy_result result = hierarchy_access(core->port, line, access.kind, now_fs);
    while (SIM_UNLIKELY(line < last)) {
        struct hierarchy_result next = hierarchy_access(core->port, ++line, access.kind, now_fs);
        unsigned missed = result.missed | next.missed;
        result = next.done_fs > result.done_fs ? next : result;
        result.missed = (uint8_t)missed;
    }
    if (result.missed) {
        unsigned direction = access.kind == HIERARCHY_WRITE || result.upgraded ? SIM_WRITE : SIM_READ;
        core->port->counts.levels[SIM_L1D].misses[direction]++;
        count_site_misses(block_site(block, access.instruction), result.missed, direction);
    }
    return result;
}

void core_access_untimed(struct core *core, struct block *block, struct block_access access, uint64_t address)
{
    access_lines(core, block, access, address, core->dispatch_fs);
}

static bool holds(const struct cache *cache, uint64_t line)
{
    return cache_find(cache, line) != CACHE_NO_SLOT;
}

uint64_t core_access(struct core *core, struct block *block, struct block_access access, uint64_t address,
                     uint64_t issue_fs)
{
    uint64_t translated_fs = issue_fs + translate(core, SIM_DTLB, address);
    uint64_t start_fs = translated_fs;
    if (!holds(core->port->caches[SIM_L1D], address >> core->line_shift))
        start_fs = buffers_wait(&core->miss_buffers, start_fs);
    struct hierarchy_result result = access_lines(core, block, access, address, start_fs);
    if (result.missed)
        buffers_hold(&core->miss_buffers, result.done_fs);

    /* A store retires once it has a buffer, and a hit's own latency is part of the dependences, not a stall. */
    bool waits = access.kind & HIERARCHY_READ || core->config->one_ipc;
    uint64_t hit_fs = waits ? core->config->caches[SIM_L1D].read_fs : 0;
    uint64_t done_fs = waits ? result.done_fs : start_fs;
    if (!waits && !result.missed)
        done_fs = sim_max(done_fs, sim_min(result.done_fs, start_fs + core->config->caches[SIM_L1D].write_fs));
    if (done_fs > sim_max(core->retire_fs, issue_fs + hit_fs)) {
        struct sim_site_counts *site = block_site(block, access.instruction);
        core_stall(core, SIM_STALL_TLB, issue_fs, translated_fs, site);
        core_stall(core, result.source, translated_fs + hit_fs, done_fs, site);
    }
    return done_fs;
}

void core_fetch(struct core *core, struct block *block, uint64_t line, bool timed)
{
    uint64_t translated_fs = core->dispatch_fs + (timed ? translate(core, SIM_ITLB, line << core->line_shift) : 0);
    struct hierarchy_result result = hierarchy_access(core->port, line, HIERARCHY_FETCH, translated_fs);
    if (result.missed) {
        core->port->counts.levels[SIM_L1I].misses[SIM_READ]++;
        block_site(block, 0)->misses[SIM_L1I][SIM_READ]++;
    }
    if (!timed)
        return;
    /* The pipeline hides the time of a hit. */
    uint64_t hidden_fs = sim_min(core->config->caches[SIM_L1I].read_fs, result.done_fs - translated_fs);
    core_stall(core, SIM_STALL_TLB, core->dispatch_fs, translated_fs, NULL);
    core_stall(core, SIM_L1I, translated_fs, result.done_fs - hidden_fs, NULL);
    core->dispatch_fs = result.done_fs - hidden_fs;
}

/* How many of the elements that remain lie wholly in the line of the first; at least one. */
static uint64_t elements_in_line(const struct core *core, const struct stream_run *run, uint64_t address)
{
    uint64_t line_bytes = UINT64_C(1) << core->line_shift, offset = address & (line_bytes - 1);
    if (offset + run->size > line_bytes || run->step == 0 || core->writes_through)
        return 1;
    return 1 + (run->step > 0 ? (line_bytes - offset - run->size) / run->step : offset / -run->step);
}

static void count_elements(struct core *core, struct block *block, const struct stream_run *run, unsigned direction)
{
    uint64_t accesses = run->continued ? 0 : run->count;
    unsigned size_class = block_size_class(run->size);
    core->port->counts.sizes[direction][size_class] += accesses;
    if (run->continued || size_class == SIM_SIZE_CLASSES - 1)
        core->port->counts.bytes[direction] += run->count * run->size;
    block_site(block, block->instruction_count - 1U)->run_accesses[direction] += accesses;
}

/* Only the first element in a line can miss, so the run goes a line at a time, at a cycle each. */
void core_run_elements(struct core *core, struct block *block, const struct stream_run *run, bool timed)
{
    const bool uses[SIM_DIRECTIONS] = {run->kind & STREAM_READ, run->kind & STREAM_WRITE};
    uint64_t addresses[SIM_DIRECTIONS] = {run->read_address, run->write_address};
    struct block_access access = {.last_byte = run->size ? run->size - 1 : 0,
                                  .instruction = block->instruction_count - 1};
    uint64_t start_fs = core->retire_fs;
    for (uint64_t left = run->count, taken = 0; left > 0; left -= taken) {
        taken = left;
        for (unsigned direction = 0; direction < SIM_DIRECTIONS; direction++) {
            if (!uses[direction])
                continue;
            taken = sim_min(taken, elements_in_line(core, run, addresses[direction]));
            access.kind = direction == SIM_READ ? HIERARCHY_READ : HIERARCHY_WRITE;
            if (timed)
                core_access(core, block, access, addresses[direction], core->dispatch_fs);
            else
                core_access_untimed(core, block, access, addresses[direction]);
        }
        addresses[SIM_READ] += taken * run->step;
        addresses[SIM_WRITE] += taken * run->step;
        core->dispatch_fs += core->config->cycle_fs;
        core->retire_fs = sim_max(core->retire_fs, core->dispatch_fs);
    }
    block->time_fs += core->retire_fs - start_fs;
    for (unsigned direction = 0; direction < SIM_DIRECTIONS; direction++)
        if (uses[direction])
            count_elements(core, block, run, direction);
}
