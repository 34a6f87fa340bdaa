#include "sim/gpu/replay.h"

#include <stdlib.h>

#include "base/options.h"
#include "base/order.h"
#include "base/text.h"
#include "gpu/trace/reader.h"
#include "sim/totals.h"

enum { SM_THREADS = 2048, SM_BLOCKS = 32, WORD_BYTES = 4, MAX_LOCAL_WORDS = 8 };

/* Local memory is given addresses that no allocation has: each warp's place has a region, in which lanes interleave. */
constexpr uint64_t LOCAL_SECTORS = UINT64_C(1) << 52;
enum { LOCAL_REGION_SHIFT = 24 };

static const char *const LEVELS[GPU_SIM_LEVELS] = {"l1", "l2", "dram"};

static size_t local_sectors(struct gpu_trace *trace, const struct gpu_trace_access *access, uint64_t *sectors)
{
    const struct gpu_trace_piece *pieces = NULL;
    size_t count = 0, lanes = gpu_trace_pieces(trace, &pieces);
    uint64_t region =
        LOCAL_SECTORS + ((uint64_t)(access->sm * GPU_TRACE_MAX_WARPS + access->warp) << LOCAL_REGION_SHIFT);
    for (uint32_t mask = access->mask, i = 0; mask && i < lanes; mask &= mask - 1, i++)
        for (unsigned word = 0; word * WORD_BYTES < pieces[i].bytes && word < MAX_LOCAL_WORDS; word++)
            sectors[count++] = region + ((uint32_t)pieces[i].address / WORD_BYTES + word) * GPU_SIM_LINE_SECTORS +
                               __builtin_ctz(mask) * WORD_BYTES / GPU_SIM_SECTOR_BYTES;
    qsort(sectors, count, sizeof *sectors, order_by_uint64);
    return count;
}

static uint64_t shared_bytes_of_sm(const struct gpu_trace_launch *launch)
{
    uint64_t threads = (uint64_t)launch->block[0] * launch->block[1] * launch->block[2];
    return launch->shared_bytes * CLAMP(SM_THREADS / MAX(threads, 1), 1, SM_BLOCKS);
}

/* `counts` is by launch. */
static void simulate(struct gpu_trace *trace, struct gpu_sim *sim, struct gpu_sim_counts *counts)
{
    g_autofree bool *started = g_new0(bool, gpu_trace_launch_count(trace));
    uint32_t context = 0;
    for (const struct gpu_trace_access *access; (access = gpu_trace_next(trace));) {
        if (access->launch->context != context)
            gpu_sim_flush(sim);
        context = access->launch->context;
        if (!started[access->launch->number])
            gpu_sim_launch(sim, shared_bytes_of_sm(access->launch));
        started[access->launch->number] = true;

        uint64_t local[WARP_LANES * MAX_LOCAL_WORDS];
        struct gpu_sim_request request = {access->sm, access->slot->direction, access->slot->bytes == 0, local};
        if (access->slot->space == SPACE_LOCAL)
            request.count = local_sectors(trace, access, local);
        else if (access->slot->space == SPACE_GLOBAL)
            request.count = gpu_trace_sectors(trace, &request.sectors);
        gpu_sim_access(sim, &request, &counts[access->launch->number]);
    }
}

static void write_traffic(struct run *run, item_id item, const struct gpu_sim_counts *counts)
{
    static const char *const bytes[SIM_DIRECTIONS] = {"dram_read_bytes", "dram_write_bytes"};
    for (int direction = 0; direction < SIM_DIRECTIONS; direction++) {
        run_set_int(run, item, bytes[direction],
                    (int64_t)counts->accesses[GPU_SIM_DRAM][direction] * GPU_SIM_SECTOR_BYTES);
        sim_set_at_level(run, item, SIM_L2, direction ? "writes" : "reads", counts->accesses[GPU_SIM_L2][direction]);
    }
    sim_set_misses(run, item, counts->misses[GPU_SIM_L1], counts->misses[GPU_SIM_L2]);
}

static void write_levels(struct run *run, const struct gpu_sim_counts *counts)
{
    static const char *const names[SIM_DIRECTIONS][3] = {{"reads", "read_bytes", "read_misses"},
                                                         {"writes", "write_bytes", "write_misses"}};
    for (int level = 0; level < GPU_SIM_LEVELS; level++) {
        item_id item = run_add_item(run, "level", RUN_TOTALS, LEVELS[level]);
        for (int direction = 0; direction < SIM_DIRECTIONS; direction++) {
            int64_t sectors = (int64_t)counts->accesses[level][direction];
            run_set_int(run, item, names[direction][0], sectors);
            run_set_int(run, item, names[direction][1], sectors * GPU_SIM_SECTOR_BYTES);
            if (level != GPU_SIM_DRAM)
                run_set_int(run, item, names[direction][2], (int64_t)counts->misses[level][direction]);
        }
    }
}

struct kernel {
    item_id item;
    int64_t launches;
    struct gpu_sim_counts counts;
};

static void write_results(struct run *run, const struct gpu_trace *trace, const struct gpu_sim_counts *counts)
{
    g_autoptr(GHashTable) by_name = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GPtrArray) kernels = g_ptr_array_new_with_free_func(g_free);
    struct gpu_sim_counts total = {0};
    for (size_t i = 0; i < gpu_trace_launch_count(trace); i++) {
        const struct gpu_trace_launch *launch = gpu_trace_launch(trace, i);
        struct kernel *kernel = g_hash_table_lookup(by_name, launch->kernel);
        if (!kernel) {
            g_autofree char *name = text_demangle(launch->kernel);
            g_ptr_array_add(kernels, kernel = g_new0(struct kernel, 1));
            g_hash_table_insert(by_name, (char *)launch->kernel, kernel);
            kernel->item = run_add_item(run, "kernel", RUN_TOTALS, name);
        }
        item_id item = run_add_item(run, "launch", kernel->item, NULL);
        run_set_int(run, item, "launch_index", (int64_t)launch->index);
        write_traffic(run, item, &counts[i]);
        kernel->launches++;
        sim_counts_add(&kernel->counts, &counts[i], sizeof total);
        sim_counts_add(&total, &counts[i], sizeof total);
    }
    for (unsigned i = 0; i < kernels->len; i++) {
        const struct kernel *kernel = kernels->pdata[i];
        run_set_int(run, kernel->item, "launches", kernel->launches);
        write_traffic(run, kernel->item, &kernel->counts);
    }
    write_traffic(run, RUN_TOTALS, &total);
    write_levels(run, &total);
    if (!gpu_trace_complete(trace))
        run_add_gap(run, RUN_TOTALS, 0, "the trace lacks some of the program's accesses");
}

static bool read_options(struct gpu_sim_config *config, const json_t *options, struct error *err)
{
    static const char *const cpu_only[] = {"fast-forward", "no-cache-warming", "warmup", "detailed", "trace-level"};
    for (size_t i = 0; i < G_N_ELEMENTS(cpu_only); i++)
        if (options_given(options, cpu_only[i]))
            return error_set(err, "--%s does not apply to a GPU's trace", cpu_only[i]);
    if (options_given(options, "config") > 1)
        return error_set(err, "a GPU's trace takes one --config at a time; `memlens diff` compares the runs");
    g_autofree const char **overrides = options_list(options, "set");
    return gpu_sim_config_load(config, options_text(options, "config", "h100"), overrides, err);
}

bool gpu_sim_replay(const char *path, const json_t *options, struct run *run, struct error *err)
{
    struct gpu_sim_config config;
    struct gpu_trace *trace = read_options(&config, options, err) ? gpu_trace_open(path, err) : NULL;
    if (!trace)
        return false;
    g_autofree struct gpu_sim_counts *counts = g_new0(struct gpu_sim_counts, gpu_trace_launch_count(trace));
    struct gpu_sim *sim = gpu_sim_new(&config);
    simulate(trace, sim, counts);
    gpu_sim_free(sim);
    bool ok = gpu_trace_ok(trace, err);
    if (ok) {
        run_set_fact(run, "profiler", "gpu-sim");
        run_set_fact(run, "config", "%s", options_text(options, "config", "h100"));
        write_results(run, trace, counts);
    }
    gpu_trace_close(trace);
    return ok;
}
