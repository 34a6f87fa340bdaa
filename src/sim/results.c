#include "sim/results.h"

#include "sim/level_trace.h"
#include "sim/model/consumer.h"
#include "sim/shares.h"
#include "sim/timeline.h"
#include "sim/totals.h"

struct machine_results {
    struct sim_totals totals;
    struct sim_timeline *timeline;
    item_id item; /* of kind "config"; 0 if there is only one machine */
};

struct sim_results {
    struct run *run;
    const struct sim_plan *plan;
    struct sim_shares *shares;
    struct sim_trace_files *traces;
    GHashTable *processes; /* struct sim_totals by item: a process has an address space for each exec */
    unsigned counted_spaces;
    uint64_t instructions_before;
    struct machine_results machines[];
};

static void free_totals(void *totals)
{
    sim_totals_clear(totals);
    g_free(totals);
}

struct sim_results *sim_results_new(struct run *run, const struct sim_plan *plan)
{
    struct sim_results *results = g_malloc0(sizeof *results + plan->configs->len * sizeof *results->machines);
    const struct sim_config *first = plan->configs->pdata[0];
    results->run = run;
    results->plan = plan;
    results->shares = sim_shares_new(first->parameters, plan->phases.timed);
    results->traces = sim_trace_files_new(plan);
    results->processes = g_hash_table_new_full(NULL, NULL, NULL, free_totals);
    for (unsigned i = 0; i < plan->configs->len; i++) {
        const struct sim_config *config = plan->configs->pdata[i];
        struct machine_results *machine = &results->machines[i];
        machine->item = plan->configs->len > 1 ? run_add_item(run, "config", RUN_TOTALS, config->name) : 0;
        machine->timeline = sim_timeline_new(run, config, i ? machine->item : 0, plan->phases.timed);
        sim_totals_init(&machine->totals, config, plan->phases.timed);
    }
    return results;
}

static bool refers_to_what_exists(const struct sim_saved *saved, const struct sim_config *config,
                                  const struct sim_space *space)
{
    for (uint64_t i = 0; i < saved->counts->core_count; i++)
        if (saved->cores[i].counts->core >= config->parameters->core_count)
            return false;
    for (uint64_t i = 0; i < saved->counts->block_count && space->locate; i++)
        if (saved->blocks[i].counts->id >= space->block_count)
            return false;
    return true;
}

static void add_first_machine(struct sim_results *results, const struct sim_space *space, const struct sim_saved *saved)
{
    results->counted_spaces += saved->counts->core_count > 0;
    results->instructions_before += saved->counts->instructions_before;
    sim_shares_add(results->shares, space, saved);
    if (!space->process)
        return;
    struct sim_totals *totals = g_hash_table_lookup(results->processes, GSIZE_TO_POINTER(space->process));
    if (!totals) {
        totals = g_new(struct sim_totals, 1);
        sim_totals_init(totals, results->plan->configs->pdata[0], results->plan->phases.timed);
        g_hash_table_insert(results->processes, GSIZE_TO_POINTER(space->process), totals);
    }
    sim_totals_add(totals, saved);
    sim_totals_write_summary(totals, results->run, space->process);
}

void sim_results_add_log(struct sim_results *results, const void *log, size_t size)
{
    uint64_t origins_fs[SIM_MAX_MACHINES] = {0};
    for (unsigned i = 0; i < results->plan->configs->len; i++)
        origins_fs[i] = results->machines[i].totals.time_fs;
    sim_trace_files_add(results->traces, log, size / sizeof(struct sim_trace_entry), origins_fs);
}

void sim_results_add(struct sim_results *results, const struct sim_space *space)
{
    const uint8_t *next = space->saved, *end = next ? next + space->saved_size : NULL;
    bool whole = true;
    for (unsigned i = 0; i < results->plan->configs->len && whole; i++) {
        struct machine_results *machine = &results->machines[i];
        struct sim_saved saved;
        whole = sim_saved_parse(&saved, &next, end) && refers_to_what_exists(&saved, machine->totals.config, space);
        if (whole) {
            sim_totals_add(&machine->totals, &saved);
            sim_timeline_add(machine->timeline, &saved);
        }
        if (whole && i == 0)
            add_first_machine(results, space, &saved);
        sim_saved_clear(&saved);
    }
    if (!whole)
        run_add_gap(results->run, space->process ?: RUN_TOTALS, 1,
                    "programs that ended before their simulation was saved");
}

static void write_notes(const struct sim_results *results)
{
    const struct machine_phases *phases = &results->plan->phases;
    if (results->counted_spaces > 1)
        run_add_finding(results->run, RUN_TOTALS, 0,
                        "%u programs ran. Each was simulated alone on a cold machine, and the totals add them up as "
                        "if they had run one after another.",
                        results->counted_spaces);
    if (results->plan->configs->len > 1)
        run_add_finding(results->run, RUN_TOTALS, 0,
                        "The totals, functions and lines are those of the first machine, %s. The table by config has "
                        "them all.",
                        results->machines[0].totals.config->name);
    if (phases->cache_warming || phases->warm_up || results->plan->skipped)
        run_set_fact(results->run, "instructions_before_counting", "%" G_GUINT64_FORMAT,
                     results->plan->skipped + results->instructions_before);
    if (results->counted_spaces == 0)
        run_add_gap(results->run, RUN_TOTALS, 0, "the program ended before the detailed phase began");
}

static void write_machine(const struct sim_results *results, const struct machine_results *machine)
{
    const struct sim_totals *totals = &machine->totals;
    if (machine == results->machines)
        sim_totals_write_summary(totals, results->run, RUN_TOTALS);
    if (machine->item) {
        sim_totals_write_summary(totals, results->run, machine->item);
        sim_totals_write_levels(totals, results->run, machine->item);
    }
    sim_totals_write_parts(totals, results->run, machine->item != 0);
    if (totals->reorderings)
        run_add_finding(results->run, RUN_TOTALS, 0,
                        "On %s, threads had to go on %" G_GUINT64_FORMAT " times without one that was behind them in "
                        "simulated time, so what they share was accessed in a less exact order.",
                        totals->config->name, totals->reorderings);
}

bool sim_results_finish(struct sim_results *results, struct error *err)
{
    for (struct machine_results *machine = results->machines; machine < results->machines + results->plan->configs->len;
         machine++) {
        if (results->counted_spaces)
            write_machine(results, machine);
        sim_timeline_finish(machine->timeline);
        sim_totals_clear(&machine->totals);
    }
    sim_shares_finish(results->shares, results->run);
    write_notes(results);
    struct error trace_failure;
    if (!sim_trace_files_finish(results->traces, &trace_failure))
        run_add_gap(results->run, RUN_TOTALS, 0, "a level's trace is incomplete: %s", trace_failure.text);
    bool ok = run_ok(results->run, err);
    g_hash_table_destroy(results->processes);
    g_free(results);
    return ok;
}
