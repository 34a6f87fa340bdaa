#include "sim/totals.h"

static const char *const ACCESSES[SIM_DIRECTIONS] = {"reads", "writes"};
static const char *const BYTES[SIM_DIRECTIONS] = {"read_bytes", "write_bytes"};
static const char *const HITS[SIM_DIRECTIONS] = {"read_hits", "write_hits"};
static const char *const MISSES[SIM_DIRECTIONS] = {"read_misses", "write_misses"};
static const char *const SIZES[SIM_DIRECTIONS] = {"read_sizes", "write_sizes"};

void sim_totals_init(struct sim_totals *totals, const struct sim_config *config, bool timed)
{
    *totals = (struct sim_totals){config, timed, g_new0(struct sim_core_counts *, config->parameters->core_count)};
}

void sim_totals_clear(struct sim_totals *totals)
{
    for (unsigned core = 0; core < totals->config->parameters->core_count; core++)
        g_free(totals->cores[core]);
    g_free(totals->cores);
}

static void add_counts(struct sim_core_counts *sum, const struct sim_core_counts *counts)
{
    sim_counts_add(sum, counts, sizeof *sum);
    sum->core = counts->core;
}

void sim_totals_add(struct sim_totals *totals, const struct sim_saved *saved)
{
    for (uint64_t i = 0; i < saved->counts->core_count; i++) {
        const struct sim_core_counts *counts = saved->cores[i].counts;
        if (!totals->cores[counts->core])
            totals->cores[counts->core] = g_new0(struct sim_core_counts, 1);
        add_counts(totals->cores[counts->core], counts);
    }
    for (int level = 0; level < SIM_LEVEL_COUNT; level++)
        totals->lines[level] += saved->counts->lines[level];
    totals->time_fs += sim_saved_time_fs(saved);
    totals->reorderings += saved->counts->reorderings;
}

/* With the working sets of the whole machine, which are less than the sum of the cores'. */
static struct sim_core_counts sum_of_cores(const struct sim_totals *totals)
{
    struct sim_core_counts sum = {0};
    for (unsigned core = 0; core < totals->config->parameters->core_count; core++)
        if (totals->cores[core])
            add_counts(&sum, totals->cores[core]);
    for (int level = 0; level < SIM_LEVEL_COUNT; level++)
        sum.levels[level].lines = totals->lines[level];
    sum.core = 0;
    return sum;
}

static void set_count(struct run *run, item_id item, const char *metric, uint64_t value)
{
    run_set_int(run, item, metric, (int64_t)value);
}

void sim_set_at_level(struct run *run, item_id item, enum sim_level level, const char *metric, uint64_t value)
{
    g_autofree char *name = g_strconcat(sim_level_name(level), ".", metric, NULL);
    set_count(run, item, name, value);
}

void sim_set_misses(struct run *run, item_id item, const uint64_t *first_level, const uint64_t *last_level)
{
    set_count(run, item, "first_level_misses", first_level[SIM_READ] + first_level[SIM_WRITE]);
    set_count(run, item, "last_level_misses", last_level[SIM_READ] + last_level[SIM_WRITE]);
}

static void write_time(const struct sim_totals *totals, struct run *run, item_id item)
{
    if (totals->timed)
        run_set_real(run, item, "simulated_time_ns", (double)totals->time_fs / SIM_FS_PER_NS);
}

/* A level's numbers go on an item of its own, or on a core's behind the level's name. */
struct target {
    struct run *run;
    item_id item;
    const char *group; /* "" for none */
};

static char *name_in(struct target target, const char *metric, const char *member)
{
    return g_strconcat(target.group, *target.group ? "." : "", metric, member ? "." : NULL, member, NULL);
}

static void put(struct target target, const char *metric, const char *member, uint64_t value)
{
    g_autofree char *name = name_in(target, metric, member);
    set_count(target.run, target.item, name, value);
}

/* Beyond the first level, and for instructions, whole lines move. */
static void write_sizes(const struct sim_totals *totals, struct target target, const struct sim_core_counts *counts,
                        enum sim_level level)
{
    static const char *const classes[SIM_SIZE_CLASSES] = {"1", "2", "4", "8", "16", "32", "64", "other"};
    unsigned shift = totals->config->parameters->line_shift;
    for (int direction = 0; direction < SIM_DIRECTIONS; direction++) {
        uint64_t accesses = counts->levels[level].accesses[direction];
        put(target, BYTES[direction], NULL, level == SIM_L1D ? counts->bytes[direction] : accesses << shift);
        if (level != SIM_L1D)
            put(target, SIZES[direction], classes[MIN(shift, SIM_SIZE_CLASSES - 1)], accesses);
        for (int size_class = 0; size_class < SIM_SIZE_CLASSES && level == SIM_L1D; size_class++)
            put(target, SIZES[direction], classes[size_class], counts->sizes[direction][size_class]);
    }
    put(target, "working_set_bytes", NULL, counts->levels[level].lines << shift);
}

static void put_mean_ns(struct target target, const char *metric, uint64_t total_fs, uint64_t count)
{
    g_autofree char *name = name_in(target, metric, NULL);
    run_set_real(target.run, target.item, name, (double)total_fs / SIM_FS_PER_NS / (double)count);
}

static void write_level(const struct sim_totals *totals, struct target target, const struct sim_core_counts *counts,
                        enum sim_level level)
{
    const struct sim_level_counts *at = &counts->levels[level];
    for (int direction = 0; direction < SIM_DIRECTIONS; direction++)
        put(target, ACCESSES[direction], NULL, at->accesses[direction]);
    for (int direction = 0; direction < SIM_DIRECTIONS && level != SIM_DRAM; direction++) {
        put(target, HITS[direction], NULL,
            at->accesses[direction] - MIN(at->accesses[direction], at->misses[direction]));
        put(target, MISSES[direction], NULL, at->misses[direction]);
    }
    if (level != SIM_DRAM) {
        put(target, "writebacks", NULL, at->writebacks);
        put(target, "upgrades", NULL, at->upgrades);
        put(target, "invalidations", NULL, at->invalidations);
        put(target, "prefetches", NULL, at->prefetches);
        put(target, "useful_prefetches", NULL, at->useful_prefetches);
    } else if (totals->timed && at->accesses[SIM_READ]) {
        put_mean_ns(target, "read_latency_ns", counts->dram_read_fs, at->accesses[SIM_READ]);
        put_mean_ns(target, "queue_delay_ns", counts->dram_queue_fs, at->accesses[SIM_READ]);
    }
    write_sizes(totals, target, counts, level);
}

static void write_levels(const struct sim_totals *totals, struct run *run, item_id item,
                         const struct sim_core_counts *counts)
{
    for (enum sim_level level = SIM_L1I; level < SIM_LEVEL_COUNT; level++)
        if (sim_has_level(totals->config->parameters, level))
            write_level(totals, (struct target){run, item, sim_level_name(level)}, counts, level);
}

static void set_cpi(struct run *run, item_id item, const char *cause, uint64_t time_fs, double scale)
{
    g_autofree char *metric = g_strconcat("cpi_stack.", cause, NULL);
    run_set_real(run, item, metric, (double)time_fs * scale);
}

/*
 * The dispatch width sets a floor. Events share what lies above it, by how long each held retirement back, and whatever
 * they do not explain is the dependences'.
 */
static void write_cpi_stack(const struct sim_totals *totals, struct run *run, item_id item,
                            const struct sim_core_counts *counts, uint64_t cycle_fs)
{
    static const char *const causes[] = {"other_core", "tlb", "branch"};
    double scale = 1 / ((double)cycle_fs * (double)counts->instructions);
    uint64_t busy_fs = counts->time_fs - counts->stall_fs[SIM_STALL_IDLE], stalled_fs = 0;
    uint64_t excess_fs = busy_fs - MIN(busy_fs, counts->dispatch_fs);
    for (int cause = 0; cause < SIM_STALL_IDLE; cause++)
        stalled_fs += counts->stall_fs[cause];
    set_cpi(run, item, "base", busy_fs - excess_fs, scale);
    set_cpi(run, item, "dependences", excess_fs - MIN(excess_fs, stalled_fs), scale);
    if (stalled_fs > excess_fs)
        scale *= (double)excess_fs / (double)stalled_fs;
    for (int cause = 0; cause < SIM_STALL_IDLE; cause++) {
        if (cause >= SIM_LEVEL_COUNT)
            set_cpi(run, item, causes[cause - SIM_LEVEL_COUNT], counts->stall_fs[cause], scale);
        else if (sim_has_level(totals->config->parameters, cause))
            set_cpi(run, item, sim_level_name(cause), counts->stall_fs[cause], scale);
    }
}

static void write_core(const struct sim_totals *totals, struct run *run, item_id item,
                       const struct sim_core_counts *counts)
{
    static const char *const tlbs[SIM_TLB_COUNT] = {"itlb", "dtlb", "stlb"};
    const struct sim_core_config *core = &totals->config->parameters->cores[counts->core];
    set_count(run, item, "instructions", counts->instructions);
    for (int direction = 0; direction < SIM_DIRECTIONS; direction++)
        set_count(run, item, ACCESSES[direction], counts->levels[SIM_L1D].accesses[direction]);
    set_count(run, item, "cache_transfers", counts->transfers);
    if (!totals->timed)
        return;
    write_time(totals, run, item);
    set_count(run, item, "cycles", (totals->time_fs + core->cycle_fs / 2) / core->cycle_fs);
    set_count(run, item, "branches", counts->branches);
    set_count(run, item, "branch_misses", counts->mispredictions);
    for (int tlb = 0; tlb < SIM_TLB_COUNT; tlb++)
        if (core->tlbs[tlb].sets && (tlb != SIM_ITLB || totals->config->parameters->has_icache))
            put((struct target){run, item, ""}, "tlb_misses", tlbs[tlb], counts->tlb_misses[tlb]);
    if (counts->instructions)
        write_cpi_stack(totals, run, item, counts, core->cycle_fs);
}

void sim_totals_write_summary(const struct sim_totals *totals, struct run *run, item_id item)
{
    struct sim_core_counts sum = sum_of_cores(totals);
    write_core(totals, run, item, &sum);
    if (item == RUN_TOTALS)
        write_sizes(totals, (struct target){run, item, ""}, &sum, SIM_L1D);
    sim_set_misses(run, item, sum.levels[SIM_L1D].misses, sum.levels[totals->config->parameters->last_cache].misses);
    for (int direction = 0; direction < SIM_DIRECTIONS; direction++)
        sim_set_at_level(run, item, SIM_DRAM, ACCESSES[direction], sum.levels[SIM_DRAM].accesses[direction]);
}

void sim_totals_write_levels(const struct sim_totals *totals, struct run *run, item_id item)
{
    struct sim_core_counts sum = sum_of_cores(totals);
    write_levels(totals, run, item, &sum);
}

static item_id add_part(const struct sim_totals *totals, struct run *run, const char *kind, const char *name,
                        bool labelled)
{
    g_autofree char *full = labelled ? g_strconcat(totals->config->name, " ", name, NULL) : g_strdup(name);
    item_id item = run_add_item(run, kind, RUN_TOTALS, full);
    if (labelled)
        run_set_text(run, item, "config", totals->config->name);
    return item;
}

static void write_core_parts(const struct sim_totals *totals, struct run *run, const struct sim_core_counts *counts,
                             bool labelled)
{
    g_autofree char *name = g_strdup_printf("core %u", (unsigned)counts->core);
    item_id item = add_part(totals, run, "core", name, labelled);
    set_count(run, item, "core", counts->core);
    write_core(totals, run, item, counts);
    uint64_t busy_fs = counts->time_fs - counts->stall_fs[SIM_STALL_IDLE];
    if (totals->timed)
        run_set_real(run, item, "idle_time_ns", (double)(totals->time_fs - busy_fs) / SIM_FS_PER_NS);
    write_levels(totals, run, item, counts);
}

void sim_totals_write_parts(const struct sim_totals *totals, struct run *run, bool labelled)
{
    const struct sim_parameters *parameters = totals->config->parameters;
    struct sim_core_counts sum = sum_of_cores(totals);
    for (enum sim_level level = SIM_L1I; level < SIM_LEVEL_COUNT; level++) {
        if (!sim_has_level(parameters, level))
            continue;
        item_id item = add_part(totals, run, "level", sim_level_name(level), labelled);
        if (labelled)
            run_set_text(run, item, "level", sim_level_name(level));
        write_level(totals, (struct target){run, item, ""}, &sum, level);
        write_time(totals, run, item);
    }
    for (unsigned core = 0; core < parameters->core_count; core++)
        if (totals->cores[core])
            write_core_parts(totals, run, totals->cores[core], labelled);
}
