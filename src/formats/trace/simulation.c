#include "formats/trace/simulation.h"

#include "cpu/interpret/trace.h"
#include "sim/model/consumer.h"
#include "sim/results.h"

enum {
    SIZES = TRACE_MAX_ACCESS_BYTES + 1,
    BLOCK_COUNT = ((TRACE_READ | TRACE_WRITE) + 1) * SIZES,
    DRAIN_WORDS = 1024,
    MAX_THREADS = 1024, /* further threads share these */
};

struct thread {
    void *state;
    size_t count;
    uint64_t words[DRAIN_WORDS];
};

struct trace_simulation {
    struct sim_plan plan;
    GBytes *settings;
    struct stream_process process;
    void *state;
    struct thread *threads[MAX_THREADS];
    struct stream_block blocks[BLOCK_COUNT]; /* by kind and size */
    struct stream_access accesses[BLOCK_COUNT];
};

/* The levels' own traces are not written. */
static void drop_log(const struct stream_process *process, const void *data, size_t size)
{
}

static void describe_blocks(struct trace_simulation *simulation)
{
    static const struct stream_instruction move = {.operation = STREAM_OP_MOVE, .access_count = 1};
    static const struct stream_dependences none;
    for (int id = 0; id < BLOCK_COUNT; id++) {
        int kind = id / SIZES;
        simulation->accesses[id] = (struct stream_access){.size = MAX(id % SIZES, 1),
                                                          .kind = (kind & TRACE_READ ? STREAM_READ : 0) |
                                                                  (kind & TRACE_WRITE ? STREAM_WRITE : 0)};
        simulation->blocks[id] = (struct stream_block){.instructions = &move,
                                                       .dependences = &none,
                                                       .accesses = &simulation->accesses[id],
                                                       .instruction_count = 1,
                                                       .access_count = 1};
    }
}

struct trace_simulation *trace_simulation_new(const json_t *options, struct error *err)
{
    struct trace_simulation *simulation = g_new0(struct trace_simulation, 1);
    json_auto_t *untimed = json_deep_copy(options);
    json_object_set_new(untimed, "no-timing", json_pack("[s]", ""));
    if (!sim_plan_from_options(&simulation->plan, untimed, err)) {
        trace_simulation_free(simulation);
        return NULL;
    }
    describe_blocks(simulation);
    simulation->settings = sim_plan_settings(&simulation->plan, false);
    simulation->process = (struct stream_process){.blocks = simulation->blocks, .replayed = true, .append = drop_log};
    simulation->process.settings = g_bytes_get_data(simulation->settings, &simulation->process.settings_size);
    simulation->state = sim_consumer.start(&simulation->process);
    return simulation;
}

void trace_simulation_free(struct trace_simulation *simulation)
{
    if (!simulation)
        return;
    if (simulation->state)
        sim_consumer.release(simulation->state);
    for (int i = 0; i < MAX_THREADS; i++)
        g_free(simulation->threads[i]);
    g_bytes_unref(simulation->settings);
    sim_plan_clear(&simulation->plan);
    g_free(simulation);
}

static void drain_all(struct trace_simulation *simulation)
{
    for (int i = 0; i < MAX_THREADS && simulation->threads[i]; i++) {
        struct thread *thread = simulation->threads[i];
        sim_consumer.drain(thread->state, thread->words, thread->count);
        thread->count = 0;
    }
}

void trace_simulation_add(struct trace_simulation *simulation, uint32_t number, const struct trace_access *access)
{
    struct thread **thread = &simulation->threads[number % MAX_THREADS];
    if (!*thread) {
        drain_all(simulation);
        *thread = g_new0(struct thread, 1);
        (*thread)->state =
            sim_consumer.thread_start(simulation->state, number, number ? simulation->threads[0]->state : NULL);
    }
    (*thread)->words[(*thread)->count++] = access->kind * SIZES + access->size;
    (*thread)->words[(*thread)->count++] = access->address;
    if ((*thread)->count == DRAIN_WORDS)
        drain_all(simulation);
}

/* The simulator has counted what stood in for instructions and for missing sizes, none of which is in the trace. */
static void forget_stand_ins(struct run *run, bool has_sizes)
{
    sqlite3_stmt *stand_ins = run_statement(
        run, "WITH found AS MATERIALIZED (SELECT item, name FROM item_values JOIN metrics ON id = metric WHERE "
             "item IN (SELECT id FROM items WHERE kind = 'level' AND name GLOB '*l1i') OR name = 'instructions' OR "
             "name GLOB 'l1i.*' OR NOT ? AND (name GLOB '*_sizes.*' OR name GLOB '*read_bytes' OR "
             "name GLOB '*write_bytes')) SELECT * FROM found");
    sqlite3_bind_int(stand_ins, 1, has_sizes);
    while (run_step(run, stand_ins))
        run_unset(run, sqlite3_column_int64(stand_ins, 0), (const char *)sqlite3_column_text(stand_ins, 1));
    run_step(run, run_statement(run, "DELETE FROM items WHERE kind = 'level' AND name GLOB '*l1i'"));
    run_step(run, run_statement(run, "UPDATE series SET axis = 'accesses' WHERE axis = 'instructions'"));
    struct error kept;
    g_autoptr(GPtrArray) list = series_list(run, &kept);
    for (guint i = 0; list && i < list->len; i++) {
        const struct series *series = list->pdata[i];
        if (g_str_has_prefix(series->spec.metric, "l1i.") || g_str_equal(series->spec.metric, "instructions"))
            series_delete(run, series->id);
    }
}

bool trace_simulation_store(struct trace_simulation *simulation, struct run *run, bool has_sizes, struct error *err)
{
    drain_all(simulation);
    g_autoptr(GByteArray) saved = cpu_consumer_save(&sim_consumer, simulation->state);

    json_auto_t *facts = json_object();
    sim_plan_describe(&simulation->plan, facts);
    const char *key;
    json_t *value;
    json_object_foreach (facts, key, value)
        run_set_fact(run, key, "%s", json_string_value(value));
    struct sim_results *results = sim_results_new(run, &simulation->plan);
    sim_results_add(results, &(struct sim_space){saved->data, saved->len, simulation->blocks, BLOCK_COUNT});
    bool ok = sim_results_finish(results, err);
    forget_stand_ins(run, has_sizes);
    return ok;
}
