#include "formats/trace/trace.h"

#include <inttypes.h>

#include "analysis/reuse_store.h"
#include "base/options.h"
#include "formats/memsys/memsys.h"
#include "formats/memsys/pattern.h"
#include "formats/trace/chart.h"
#include "formats/trace/simulation.h"

enum { DEFAULT_LINE_BYTES = 64, MAX_LINE_BYTES = 1 << 30, DIRECTIONS = 2 };

const char *const trace_options[] = {"line-size", "config", "set", NULL};

struct counts {
    uint32_t thread, number;
    uint64_t accesses[DIRECTIONS], bytes[DIRECTIONS];
};

struct trace {
    struct import *import;
    unsigned line_shift;
    struct reuse *reuse;
    struct trace_chart *chart;
    struct trace_simulation *simulation; /* only with --config */

    GPtrArray *threads; /* struct counts, in the order of their first access */
    GHashTable *threads_by_id;
    struct counts *last_thread;
    uint64_t sizes[DIRECTIONS][MEMSYS_SIZE_COUNT];
    uint64_t unsized, accesses;
};

struct trace *trace_new(struct import *import, struct error *err)
{
    uint64_t line_bytes = DEFAULT_LINE_BYTES;
    if (!options_number(import->options, "line-size", 1, MAX_LINE_BYTES, &line_bytes, err))
        return NULL;
    if (line_bytes & (line_bytes - 1)) {
        error_format(err, "--line-size: %" PRIu64 " is not a power of two", line_bytes);
        return NULL;
    }
    bool simulates = options_given(import->options, "config") || options_given(import->options, "set");
    struct trace_simulation *simulation = simulates ? trace_simulation_new(import->options, err) : NULL;
    if (simulates && !simulation)
        return NULL;
    struct trace *trace = g_new0(struct trace, 1);
    trace->simulation = simulation;
    trace->import = import;
    trace->line_shift = (unsigned)__builtin_ctzll(line_bytes);
    trace->reuse = reuse_new();
    trace->chart = trace_chart_new(trace->line_shift);
    trace->threads = g_ptr_array_new_with_free_func(g_free);
    trace->threads_by_id = g_hash_table_new(NULL, NULL);
    return trace;
}

static struct counts *thread_of(struct trace *trace, uint32_t id)
{
    struct counts *counts = g_hash_table_lookup(trace->threads_by_id, GUINT_TO_POINTER(id));
    if (!counts) {
        counts = g_new0(struct counts, 1);
        counts->thread = id;
        counts->number = trace->threads->len;
        g_ptr_array_add(trace->threads, counts);
        g_hash_table_insert(trace->threads_by_id, GUINT_TO_POINTER(id), counts);
    }
    return counts;
}

void trace_add(struct trace *trace, const struct trace_access *access)
{
    if (!trace->last_thread || trace->last_thread->thread != access->thread)
        trace->last_thread = thread_of(trace, access->thread);
    unsigned size = access->size;
    bool is_power = size && (size & (size - 1)) == 0;
    int size_class = is_power ? MIN(__builtin_ctz(size), MEMSYS_SIZE_COUNT - 1) : MEMSYS_SIZE_COUNT - 1;
    for (int way = 0; way < DIRECTIONS; way++) {
        unsigned counts = access->kind >> way & 1;
        trace->last_thread->accesses[way] += counts;
        trace->last_thread->bytes[way] += counts * size;
        trace->sizes[way][size_class] += counts;
    }
    trace->accesses++;
    trace->unsized += size == 0;

    /* The very last address is left out, as its number means "no line" to the reuse counter. */
    uint64_t first = MIN(access->address, UINT64_MAX - 1);
    uint64_t last = first + MIN(MAX(size, 1) - 1, UINT64_MAX - 1 - first);
    unsigned new_lines = 0;
    for (uint64_t line = first >> trace->line_shift; line <= last >> trace->line_shift; line++)
        new_lines += reuse_touch(trace->reuse, line) == REUSE_COLD;
    trace_chart_add(trace->chart, access, new_lines);
    if (trace->simulation)
        trace_simulation_add(trace->simulation, trace->last_thread->number, access);
}

static void set_counts(const struct trace *trace, item_id item, const struct counts *counts)
{
    for (int way = 0; way < DIRECTIONS; way++) {
        import_set(trace->import, item, way ? "writes" : "reads", (double)counts->accesses[way]);
        if (trace->unsized == 0)
            import_set(trace->import, item, way ? "write_bytes" : "read_bytes", (double)counts->bytes[way]);
    }
}

static void store_counts(const struct trace *trace)
{
    struct counts all = {0};
    for (guint i = 0; i < trace->threads->len; i++) {
        const struct counts *counts = trace->threads->pdata[i];
        g_autofree char *name = g_strdup_printf("thread %u", counts->thread);
        set_counts(trace, run_add_item(trace->import->run, "thread", RUN_TOTALS, name), counts);
        for (int way = 0; way < DIRECTIONS; way++) {
            all.accesses[way] += counts->accesses[way];
            all.bytes[way] += counts->bytes[way];
        }
    }
    set_counts(trace, RUN_TOTALS, &all);
    for (int way = 0; way < DIRECTIONS && trace->unsized == 0; way++) {
        for (int size = 0; size < MEMSYS_SIZE_COUNT; size++)
            memsys_set_size(trace->import, RUN_TOTALS, way ? "write_sizes" : "read_sizes", memsys_sizes[size],
                            (double)trace->sizes[way][size]);
    }
}

static bool store(const struct trace *trace, struct error *err)
{
    struct run *run = trace->import->run;
    uint64_t line_bytes = UINT64_C(1) << trace->line_shift;
    if (trace->simulation && !trace_simulation_store(trace->simulation, run, trace->unsized == 0, err))
        return false;
    store_counts(trace);
    run_set_fact(run, "line_bytes", "%" PRIu64, line_bytes);
    run_set_fact(run, MEMSYS_PROFILER_FACT, "%s",
                 memsys_profilers[trace->simulation ? MEMSYS_SNIPER : MEMSYS_DYNAMORIO].name);
    if (trace->unsized > 0)
        run_add_finding(run, RUN_TOTALS, 0,
                        "The trace gives no sizes, so bytes are unknown and each access touches one line.");
    if (reuse_overflowed(trace->reuse))
        run_add_gap(run, RUN_TOTALS, 0, "the working set and reuse distances: the trace has too many distinct lines");
    else
        import_set(trace->import, RUN_TOTALS, "working_set_bytes",
                   (double)reuse_histogram(trace->reuse)->cold * (double)line_bytes);
    return trace_chart_store(trace->chart, run, err) &&
           (reuse_overflowed(trace->reuse) ||
            reuse_store(run, RUN_TOTALS, reuse_histogram(trace->reuse), line_bytes, err));
}

bool trace_finish(struct trace *trace, const struct input *in, bool ok, struct error *err)
{
    if (!trace)
        return false;
    ok = ok && (trace->accesses > 0 || error_set(err, "%s holds no accesses", input_path(in))) && store(trace, err);
    trace_simulation_free(trace->simulation);
    reuse_free(trace->reuse);
    trace_chart_free(trace->chart);
    g_hash_table_unref(trace->threads_by_id);
    g_ptr_array_unref(trace->threads);
    g_free(trace);
    return ok;
}
