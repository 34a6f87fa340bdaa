/*
 * Random streams through the compiled code, against a model that is as plain as can be: each cache is a list of
 * lines with the time of their last use, and coherence searches every cache. It has no hints, holder counts or owner
 * flags.
 */
#include "sim/sim_testing.h"

#include "sim/model/runner.h"

enum { CORES = 4, LEVELS = 3, MAX_LINES = 512, ROUNDS = 60, ACCESSES = 4000 };

struct entry {
    uint64_t line, used;
    bool valid, dirty, writable;
};

struct reference {
    const struct sim_parameters *parameters;
    struct entry caches[SIM_DRAM][CORES][MAX_LINES]; /* by the first core that shares it */
    struct sim_level_counts counts[SIM_LEVEL_COUNT];
    uint64_t clock;
};

static unsigned sharing(const struct reference *model, enum sim_level level)
{
    return level == SIM_DRAM ? CORES : model->parameters->shared_cores[level];
}

static struct entry *set_of(struct reference *model, enum sim_level level, unsigned core, uint64_t line, unsigned *ways)
{
    struct cache_shape shape = model->parameters->cores[0].caches[level].shape;
    *ways = shape.ways;
    return &model->caches[level][core - core % sharing(model, level)][line % shape.sets * shape.ways];
}

static struct entry *find(struct reference *model, enum sim_level level, unsigned core, uint64_t line)
{
    unsigned ways = 0;
    struct entry *set = set_of(model, level, core, line, &ways);
    for (unsigned way = 0; way < ways; way++)
        if (set[way].valid && set[way].line == line)
            return &set[way];
    return NULL;
}

static void give_up(struct reference *model, enum sim_level level, unsigned core, uint64_t line, bool keep_shared)
{
    struct entry *entry = find(model, level, core, line);
    if (!entry)
        return;
    enum sim_level next = sim_next_level(model->parameters, level);
    model->counts[level].writebacks += entry->dirty;
    if (entry->dirty && next == SIM_DRAM)
        model->counts[SIM_DRAM].accesses[SIM_WRITE]++;
    else if (entry->dirty)
        find(model, next, core, line)->dirty = true;
    entry->dirty = entry->writable = false;
    entry->valid = keep_shared;
}

/* The cache of `level` that `core` uses gives the line up, after every cache between it and the cores. */
static void give_up_below(struct reference *model, enum sim_level level, unsigned core, uint64_t line, bool keep_shared)
{
    unsigned first = core - core % sharing(model, level);
    for (enum sim_level inner = SIM_L1D; inner <= level; inner++)
        for (unsigned other = first; other < first + sharing(model, level); other += sharing(model, inner))
            give_up(model, inner, other, line, keep_shared);
}

static struct entry *insert(struct reference *model, enum sim_level level, unsigned core, uint64_t line)
{
    unsigned ways = 0;
    struct entry *set = set_of(model, level, core, line, &ways), *victim = set;
    for (unsigned way = 0; way < ways; way++)
        if (set[way].valid * set[way].used < victim->valid * victim->used)
            victim = &set[way];
    if (victim->valid)
        give_up_below(model, level, core, victim->line, false);
    *victim = (struct entry){line, ++model->clock, true};
    return victim;
}

/* Returns whether it missed. */
static bool access_level(struct reference *model, enum sim_level level, unsigned core, uint64_t line, bool writes)
{
    struct entry *entry = find(model, level, core, line);
    if (entry)
        entry->used = ++model->clock;
    if (entry && (entry->writable || !writes))
        return false;

    enum sim_level next = sim_next_level(model->parameters, level);
    if (next != SIM_DRAM) {
        model->counts[next].accesses[writes]++;
        model->counts[next].misses[writes] += access_level(model, next, core, line, writes);
    }
    bool elsewhere = false;
    unsigned first = core - core % sharing(model, next);
    for (unsigned other = first; other < first + sharing(model, next); other += sharing(model, level)) {
        if (other != core - core % sharing(model, level) && find(model, level, other, line)) {
            elsewhere = true;
            give_up_below(model, level, other, line, !writes);
        }
    }
    model->counts[SIM_DRAM].accesses[SIM_READ] += next == SIM_DRAM && !elsewhere && !entry;
    bool writable = writes || (!elsewhere && model->parameters->grants_exclusive &&
                               (next == SIM_DRAM || find(model, next, core, line)->writable));
    (entry ? entry : insert(model, level, core, line))->writable = writable;
    return true;
}

static void access_memory(struct reference *model, unsigned core, uint64_t address, unsigned size, bool writes)
{
    bool missed = false;
    for (uint64_t line = address / LINE; line <= (address + size - 1) / LINE; line++) {
        missed |= access_level(model, SIM_L1D, core, line, writes);
        find(model, SIM_L1D, core, line)->dirty |= writes;
    }
    model->counts[SIM_L1D].accesses[writes]++;
    model->counts[SIM_L1D].misses[writes] += missed;
}

static char *random_machine(GRand *random)
{
    static const char *const sections[LEVELS] = {"l1_dcache", "l2_cache", "l3_cache"};
    GString *text = g_string_new(NULL);
    g_string_printf(text, "cache/levels=%d /caching_protocol/variant=%s", g_rand_int_range(random, 1, LEVELS + 1),
                    g_rand_int_range(random, 0, 4) ? "mesi" : "msi");
    for (int level = 0, shared = 1; level < LEVELS; level++) {
        int ways = g_rand_int_range(random, 1, g_rand_boolean(random) ? 6 : 20), sets = g_rand_int_range(random, 1, 5)
                                                                                        << level;
        shared <<= shared < CORES && g_rand_int_range(random, 0, 4) <= level;
        g_string_append_printf(
            text, " %1$s/cache_size=%2$f %1$s/associativity=%3$d %1$s/shared_cores=%4$d %1$s/address_hash=mod",
            sections[level], ways * sets * LINE / 1024.0, ways, shared);
    }
    return g_string_free(text, false);
}

static void compare(const struct reference *model, struct core **cores, const char *machine)
{
    for (enum sim_level level = SIM_L1D; level < SIM_LEVEL_COUNT; level++) {
        struct sim_level_counts sum = {0};
        for (unsigned core = 0; core < CORES; core++) {
            struct sim_level_counts counts = core_counts(cores[core], 0).levels[level];
            for (int direction = 0; direction < SIM_DIRECTIONS; direction++) {
                sum.accesses[direction] += counts.accesses[direction];
                sum.misses[direction] += counts.misses[direction];
            }
            sum.writebacks += counts.writebacks;
        }
        if (memcmp(&sum, &model->counts[level], sizeof sum) != 0)
            fail_msg("%s differs from the reference with %s", sim_level_name(level), machine);
    }
}

static void run_round(GRand *random, bool timed)
{
    g_autofree char *machine = random_machine(random);
    struct test_machine *test = test_machine_new(machine, (struct machine_phases){0});
    g_autofree struct reference *model = g_new0(struct reference, 1);
    const struct sim_parameters *parameters = model->parameters = test->config->parameters;
    struct hierarchy *hierarchy = hierarchy_new(parameters, NULL, NULL);
    hierarchy_set_timing(hierarchy, timed);
    struct runner *runner = runner_new(parameters, test->blocks);
    struct core *cores[CORES];
    for (unsigned i = 0; i < 4; i++) {
        struct test_instruction access = {STREAM_OP_MOVE, {0}, i % 2 ? STREAM_WRITE : STREAM_READ, i / 2 ? 32 : 1};
        test_machine_block(test, access);
        cores[i] = core_new(hierarchy, parameters, i);
    }

    int span = LINE * g_rand_int_range(random, 2, 120);
    for (unsigned i = 0, core = 0; i < ACCESSES; i++) {
        core = g_rand_int_range(random, 0, 4) ? core : g_rand_int(random) % CORES;
        uint64_t words[] = {g_rand_int(random) % 4, g_rand_int_range(random, 0, span)};
        words[1] += g_rand_int_range(random, 0, 8) ? 0 : CACHE_HINTS * LINE;
        access_memory(model, core, words[1], words[0] / 2 ? 32 : 1, words[0] % 2);
        runner_run(runner, cores[core], &(struct runner_slice){words, words + 2, 1, 0, timed});
    }
    compare(model, cores, machine);

    for (unsigned i = 0; i < CORES; i++)
        core_free(cores[i]);
    runner_free(runner);
    hierarchy_free(hierarchy);
    test_machine_free(test);
}

static void test_counts_equal_the_reference(void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(6);
    for (int round = 0; round < 2 * ROUNDS; round++)
        run_round(random, round % 2);
}

static struct sim_core_counts wander(const char *machine, bool takes_shortcut, bool timed)
{
    enum { KINDS = 3, STEPS = 20000 };
    g_autoptr(GRand) random = g_rand_new_with_seed(8);
    struct test_machine *test = test_machine_new(machine, (struct machine_phases){0});
    const struct sim_parameters *parameters = test->config->parameters;
    struct hierarchy *hierarchy = hierarchy_new(parameters, NULL, NULL);
    struct runner *runner = runner_new(parameters, test->blocks);
    struct core *cores[KINDS];
    hierarchy_set_timing(hierarchy, timed);
    for (unsigned i = 0; i < KINDS; i++) {
        test_machine_block(test, (struct test_instruction){STREAM_OP_MOVE, {0}, 1 + i, 8});
        cores[i] = core_new(hierarchy, parameters, i);
        assert_true(cores[i]->port->is_plain);
        cores[i]->port->is_plain = takes_shortcut;
    }
    for (uint64_t i = 0, address = 0; i < STEPS; i++) {
        address = g_rand_int_range(random, 0, 6) ? address + LINE : g_rand_int(random) % (300 * LINE);
        uint64_t words[] = {g_rand_boolean(random) ? 0 : g_rand_int(random) % KINDS, address};
        runner_run(runner, cores[i / 400 % KINDS], &(struct runner_slice){words, words + 2, 1, 0, timed});
    }
    struct sim_core_counts sum = {0};
    for (unsigned i = 0; i < KINDS; i++) {
        struct sim_core_counts counts = core_counts(cores[i], 0);
        sim_counts_add(&sum, &counts, sizeof sum);
        core_free(cores[i]);
    }
    runner_free(runner);
    hierarchy_free(hierarchy);
    test_machine_free(test);
    return sum;
}

static void test_the_shortcut_changes_no_count_and_no_time(void **state)
{
    static const char *const machines[] = {
        "l2_cache/prefetcher=stride l2_cache/tags_access_time=3 l1_dcache/tags_access_time=1",
        "l3_cache/shared_cores=2 l2_cache/write_access_time=70 l3_cache/write_access_time=90 llc/evict_buffers=2",
        "/general/enable_icache_modeling=true l2_cache/prefetcher=stride cache/levels=2",
    };
    for (size_t i = 0; i < 2 * G_N_ELEMENTS(machines); i++) {
        struct sim_core_counts quick = wander(machines[i / 2], true, i % 2),
                               full = wander(machines[i / 2], false, i % 2);
        assert_memory_equal(&quick, &full, sizeof quick);
    }
}

/* Whatever the policy, prefetcher or write mode, a line that one core may write is in no other core. */
static void test_one_writer_under_every_policy(void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(7);
    for (int round = 0; round < 4 * CACHE_POLICY_COUNT; round++) {
        g_autofree char *machine = g_strdup_printf(
            "l1_dcache/replacement_policy=%1$s l2_cache/replacement_policy=%1$s l3_cache/replacement_policy=%1$s "
            "l3_cache/cache_size=2 l3_cache/shared_cores=2 l1_dcache/prefetcher=stride l3_cache/prefetcher=stride "
            "l1_dcache/writethrough=%2$d l2_cache/writethrough=%3$d",
            cache_policy_name(round / 4), round % 2, round / 2 % 2);
        struct sim_config *config = sim_testing_config(machine);
        struct hierarchy *hierarchy = hierarchy_new(config->parameters, NULL, NULL);
        for (uint64_t i = 0, line = 0; i < ACCESSES; i++) {
            line = g_rand_int_range(random, 0, 4) ? line + 1 : g_rand_int(random) % 100;
            unsigned kind = g_rand_int_range(random, HIERARCHY_READ, HIERARCHY_FETCH);
            hierarchy_access(hierarchy_port(hierarchy, i / 7 % CORES), line, kind, 0);
            unsigned holders = 0, writers = 0;
            for (unsigned core = 0; core < CORES; core++) {
                const struct cache_slot *slot = cache_lookup(hierarchy_port(hierarchy, core)->caches[SIM_L1D], line);
                holders += slot != NULL;
                writers += slot && !(slot->tag & LINE_SHARED);
            }
            assert_true(holders <= 1 || (writers == 0 && kind == HIERARCHY_READ));
        }
        hierarchy_free(hierarchy);
        sim_config_free(config);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_counts_equal_the_reference),
        cmocka_unit_test(test_the_shortcut_changes_no_count_and_no_time),
        cmocka_unit_test(test_one_writer_under_every_policy),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
