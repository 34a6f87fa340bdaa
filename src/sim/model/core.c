/* A core's state, and what its compiled code calls when a hint does not settle an access. */
#include "sim/model/core.h"

#include "sim/model/shortcut.h"

struct core *core_new(struct hierarchy *hierarchy, const struct sim_parameters *parameters, unsigned index)
{
    struct core *core = SIM_NEW(struct core, 1);
    const struct sim_core_config *config = core->config = &parameters->cores[index];
    core->port = hierarchy_port(hierarchy, index);
    core->line_shift = parameters->line_shift;
    core->code = core->port->caches[SIM_L1I];
    core->data = core->port->caches[SIM_L1D];
    core->clock = core->data->clock;
    core->window = core->oldest = SIM_NEW(uint64_t, config->window + CORE_WINDOW_SLACK);
    for (unsigned tlb = 0; tlb < SIM_TLB_COUNT; tlb++)
        core->tlbs[tlb] = config->tlbs[tlb].sets ? cache_new(config->tlbs[tlb], core->clock, tlb != SIM_STLB) : NULL;
    core->predictor.type = config->predictor;
    return core;
}

void core_free(struct core *core)
{
    if (!core)
        return;
    for (unsigned tlb = 0; tlb < SIM_TLB_COUNT; tlb++)
        cache_free(core->tlbs[tlb]);
    free(core->window);
    free(core);
}

SIM_INLINE void stall(struct core *core, unsigned cause, uint64_t from_fs, uint64_t until_fs,
                      struct sim_site_counts *site)
{
    from_fs = sim_max(from_fs, core->retire_fs);
    if (until_fs <= from_fs)
        return;
    core->port->counts.stall_fs[cause] += until_fs - from_fs;
    core->retire_fs = until_fs;
    if (site)
        site->stall_fs += until_fs - from_fs;
}

void core_idle_until(struct core *core, uint64_t time_fs)
{
    stall(core, SIM_STALL_IDLE, 0, time_fs, NULL);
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
        counts.levels[level].lines = sim_footprint_lines(core->port->footprint, level);
    return counts;
}

/* Returns the time of the page walk, if the address needs one. `*entry` becomes its offset in the first TLB. */
static uint64_t walk_tlbs(struct core *core, enum sim_tlb first, uint64_t address, uint32_t *entry)
{
    uint64_t page = address >> SIM_PAGE_SHIFT;
    bool hit = true;
    *entry = cache_offset_of(core->tlbs[first], cache_access(core->tlbs[first], page, &hit));
    if (hit)
        return 0;
    core->port->counts.tlb_misses[first]++;
    if (core->tlbs[SIM_STLB])
        cache_access(core->tlbs[SIM_STLB], page, &hit);
    core->port->counts.tlb_misses[SIM_STLB] += !hit;
    return hit ? 0 : core->config->page_walk_fs;
}

SIM_INLINE uint64_t translate(struct core *core, enum sim_tlb first, uint64_t address, uint32_t *entry)
{
    struct cache *tlb = core->tlbs[first];
    uint64_t page = address >> SIM_PAGE_SHIFT;
    if (!tlb)
        return 0;
    struct cache_slot *slot = cache_slot_at(tlb, *entry = tlb->hints[page % CACHE_HINTS]);
    if (slot->tag != cache_tag(page))
        return walk_tlbs(core, first, address, entry);
    slot->stamp = ++*tlb->clock;
    return 0;
}

static_assert((int)STREAM_READ == HIERARCHY_READ && (int)STREAM_WRITE == HIERARCHY_WRITE, "kinds are passed on");

/*
 * A program that misses every cache makes the simulator miss the host's, in its own tables. But the stream tells which
 * addresses come next, so their entries can be on the way: first a set's digest, and then the slot that it points to.
 */
static void look_ahead(struct core *core)
{
    enum { FAR_WORDS = 24, NEAR_WORDS = 10, MOST_WORDS = 8 };
    if (core->end - core->next <= FAR_WORDS)
        return;
    const uint64_t *word = core->next + FAR_WORDS - MOST_WORDS;
    for (word = word > core->looked_ahead ? word : core->looked_ahead; word < core->next + FAR_WORDS; word++) {
        if (*word >= core->entry_count)
            hierarchy_expect(core->port, *word >> core->line_shift, false);
        if (word[NEAR_WORDS - FAR_WORDS] >= core->entry_count)
            hierarchy_expect(core->port, word[NEAR_WORDS - FAR_WORDS] >> core->line_shift, true);
    }
    core->looked_ahead = word;
}

/* An access that spans lines is one access of the first level, and at most one miss. */
static struct hierarchy_result take_full_path(struct core *core, uint64_t line, uint64_t last, unsigned kind,
                                              uint64_t now_fs)
{
    struct hierarchy_result result = hierarchy_access(core->port, line, kind, now_fs);
    while (line < last) {
        struct hierarchy_result next = hierarchy_access(core->port, ++line, kind, now_fs);
        next.missed |= result.missed;
        next.slot = result.slot;
        result.missed = next.missed;
        result = next.done_fs > result.done_fs ? next : result;
    }
    if (result.missed >> SIM_L2)
        look_ahead(core);
    return result;
}

SIM_INLINE struct sim_site_counts *site_of(struct core *core, uint64_t packed)
{
    return block_site(core->last_block, (unsigned)(packed >> BLOCK_INSTRUCTION_SHIFT));
}

SIM_INLINE void count_misses(struct core *core, uint64_t packed, unsigned kind, struct hierarchy_result result)
{
    if (!result.missed)
        return;
    unsigned direction = kind == HIERARCHY_WRITE || result.upgraded ? SIM_WRITE : SIM_READ;
    struct sim_site_counts *site = site_of(core, packed);
    core->port->counts.levels[SIM_L1D].misses[direction]++;
    site->misses[SIM_L1D][direction]++;
    for (unsigned level = SIM_L2; result.missed >> level; level++)
        site->misses[level][direction]++;
}

/* A store retires once it has a buffer, and a hit's own latency is part of the dependences, not a stall. */
SIM_INLINE uint64_t charge_stalls(struct core *core, uint64_t packed, unsigned kind, uint64_t issue_fs,
                                  uint64_t translated_fs, struct hierarchy_result result)
{
    const struct sim_cache_config *first = &core->config->caches[SIM_L1D];
    bool waits = kind & STREAM_READ || core->config->one_ipc;
    uint64_t hit_fs = kind & STREAM_READ ? first->read_fs : first->write_fs;
    uint64_t done_fs = result.done_fs;
    if (!waits && !first->write_through)
        done_fs = result.missed ? core->port->miss_start_fs : translated_fs + hit_fs;
    if (done_fs > sim_max(core->retire_fs, issue_fs + hit_fs)) {
        struct sim_site_counts *site = site_of(core, packed);
        stall(core, SIM_STALL_TLB, issue_fs, translated_fs, site);
        stall(core, result.source, translated_fs + hit_fs, done_fs, site);
    }
    return done_fs;
}

SIM_INLINE uint64_t access_data(struct core *core, uint64_t packed, uint64_t address, uint64_t issue_fs, unsigned kind,
                                bool timed)
{
    uint32_t entry = 0;
    uint64_t now_fs = timed ? issue_fs + translate(core, SIM_DTLB, address, &entry) : 0;
    uint64_t line = address >> core->line_shift, last = (address + (uint16_t)packed) >> core->line_shift;
    struct hierarchy_result result;
    if (SIM_UNLIKELY(line != last || !core->port->is_plain ||
                     !shortcut_access(core->port, line, kind, now_fs, timed, &result)))
        result = take_full_path(core, line, last, kind, timed ? now_fs : core->dispatch_fs);
    count_misses(core, packed, kind, result);
    if (!timed)
        return 0;
    cache_slot_at(core->data, result.slot)->translation = entry;
    return charge_stalls(core, packed, kind, issue_fs, now_fs, result);
}

/* A copy for each case leaves few decisions for a miss to make. */
#define ACCESS_HELPER(name, kind, timed)                                                          \
    static uint64_t name(struct core *core, uint64_t packed, uint64_t address, uint64_t issue_fs) \
    {                                                                                             \
        return access_data(core, packed, address, issue_fs, kind, timed);                         \
    }
ACCESS_HELPER(read_untimed, STREAM_READ, false)
ACCESS_HELPER(write_untimed, STREAM_WRITE, false)
ACCESS_HELPER(modify_untimed, STREAM_READ | STREAM_WRITE, false)
ACCESS_HELPER(read_timed, STREAM_READ, true)
ACCESS_HELPER(write_timed, STREAM_WRITE, true)
ACCESS_HELPER(modify_timed, STREAM_READ | STREAM_WRITE, true)

core_helper *core_access_helper(unsigned kind, bool timed)
{
    static core_helper *const helpers[][CORE_KINDS] = {{NULL, read_untimed, write_untimed, modify_untimed},
                                                       {NULL, read_timed, write_timed, modify_timed}};
    return helpers[timed][kind];
}

static uint64_t fetch(struct core *core, uint64_t line, uint64_t now_fs)
{
    struct hierarchy_result result = hierarchy_access(core->port, line, HIERARCHY_FETCH, now_fs);
    if (result.missed) {
        core->port->counts.levels[SIM_L1I].misses[SIM_READ]++;
        for (unsigned missed = result.missed; missed; missed &= missed - 1)
            block_site(core->last_block, 0)->misses[__builtin_ctz(missed)][SIM_READ]++;
    }
    return result.done_fs;
}

uint64_t core_fetch_untimed(struct core *core, uint64_t unused, uint64_t line, uint64_t unused_fs)
{
    return fetch(core, line, core->dispatch_fs);
}

uint64_t core_fetch(struct core *core, uint64_t unused, uint64_t line, uint64_t unused_fs)
{
    uint32_t entry = 0;
    uint64_t translated_fs = core->dispatch_fs + translate(core, SIM_ITLB, line << core->line_shift, &entry);
    uint64_t done_fs = fetch(core, line, translated_fs);
    /* The pipeline hides the time of a hit. */
    done_fs -= sim_min(core->config->caches[SIM_L1I].read_fs, done_fs - translated_fs);
    stall(core, SIM_STALL_TLB, core->dispatch_fs, translated_fs, NULL);
    stall(core, SIM_L1I, translated_fs, done_fs, NULL);
    return core->dispatch_fs = done_fs;
}

uint64_t core_branch(struct core *core, uint64_t unused, uint64_t next_id, uint64_t unused_fs)
{
    struct block *block = core->last_block;
    if (predictor_foresaw(&core->predictor, &block->branch, block->source->address, (uint32_t)next_id))
        return 0;
    core->port->counts.mispredictions++;
    core->dispatch_fs = sim_max(core->dispatch_fs, core->last_done_fs + core->config->mispredict_fs);
    stall(core, SIM_STALL_BRANCH, 0, core->dispatch_fs, NULL);
    block->time_fs += core->retire_fs - core->charged_fs;
    core->charged_fs = core->retire_fs;
    return 0;
}

/* How many of the elements that remain lie wholly in the line of the first; at least one. */
static uint64_t elements_in_line(const struct core *core, const struct stream_run *run, uint64_t address)
{
    uint64_t line_bytes = UINT64_C(1) << core->line_shift, offset = address & (line_bytes - 1);
    if (offset + run->size > line_bytes || run->step == 0 || core->config->caches[SIM_L1D].write_through)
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
    block_site(block, block->source->instruction_count - 1U)->run_accesses[direction] += accesses;
}

/* Only the first element in a line can miss, so the run goes a line at a time, at a cycle each. */
void core_run_elements(struct core *core, struct block *block, const struct stream_run *run, bool timed)
{
    const bool uses[SIM_DIRECTIONS] = {run->kind & STREAM_READ, run->kind & STREAM_WRITE};
    uint64_t addresses[SIM_DIRECTIONS] = {run->read_address, run->write_address};
    struct stream_access access = {.size = run->size, .instruction = block->source->instruction_count - 1};
    core->last_block = block;
    core->next = core->end; /* the words that it ran last may be gone */
    uint64_t start_fs = core->retire_fs;
    for (uint64_t left = run->count, taken = 0; left > 0; left -= taken) {
        taken = left;
        for (unsigned direction = 0; direction < SIM_DIRECTIONS; direction++) {
            if (!uses[direction])
                continue;
            taken = sim_min(taken, elements_in_line(core, run, addresses[direction]));
            core_access_helper(direction == SIM_READ ? STREAM_READ : STREAM_WRITE,
                               timed)(core, block_pack(access), addresses[direction], core->dispatch_fs);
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
