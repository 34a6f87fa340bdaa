#include "gpu/stalls/papi.h"

#include <inttypes.h>
#include <string.h>

#include "base/order.h"

#define STARS "********************"

/* In the order of the summary. Any reason of today's that is not listed is "Other". */
static const struct old_reason {
    const char *text, *summary_name;
    const char *const today[3];
} old_reasons[] = {
    {"Invalid", "Stall_invalid", {NULL}},
    {"Selected", "Stall_none", {"selected"}},
    {"Instruction fetch", "Stall_inst_fetch", {"no_instructions", "branch_resolving"}},
    {"Execution dependency", "Stall_exec_dependency", {"wait", "short_scoreboard"}},
    {"Memory dependency", "Stall_mem_dependency", {"long_scoreboard"}},
    {"Texture", "Stall_texture", {"tex_throttle"}},
    {"Sync", "Stall_sync", {"barrier", "membar"}},
    {"Constant memory dependency", "Stall_const_mem_dependency", {"imc_miss"}},
    {"Pipe busy", "Stall_pipe_busy", {"math_pipe_throttle", "mio_throttle"}},
    {"Memory throttle", "Stall_memory_throttle", {"lg_throttle", "drain"}},
    {"Warp Not selected", "Stall_warp_not_selected", {"not_selected"}},
    {"Other", "Stall_other", {NULL}},
};

enum { OLD_REASONS = G_N_ELEMENTS(old_reasons) };

struct sample {
    const struct stall_function *function;
    uint32_t offset, reason;
    uint64_t count;
};

/* One host call: a kernel, or all those of a graph. */
struct launch {
    GPtrArray *kernels;
    GArray *samples;
    uint64_t total, dropped;
    const struct gpu_stall_setup_record *setup;
};

struct papi {
    const struct stalls *stalls;
    FILE *out;
    GTree *launches;       /* by correlation id */
    GHashTable *locators;  /* "file:line" to its id */
    GHashTable *announced; /* functions */
};

static void launch_free(void *data)
{
    struct launch *launch = data;
    g_ptr_array_unref(launch->kernels);
    g_array_unref(launch->samples);
    g_free(launch);
}

struct papi *papi_new(const struct stalls *stalls, FILE *out)
{
    struct papi *papi = g_new(struct papi, 1);
    *papi = (struct papi){stalls, out, g_tree_new_full(order_by_key, NULL, NULL, launch_free),
                          g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL), g_hash_table_new(NULL, NULL)};
    return papi;
}

void papi_free(struct papi *papi)
{
    if (!papi)
        return;
    g_tree_unref(papi->launches);
    g_hash_table_unref(papi->locators);
    g_hash_table_unref(papi->announced);
    g_free(papi);
}

static struct launch *find_launch(struct papi *papi, uint32_t correlation)
{
    struct launch *launch = g_tree_lookup(papi->launches, GUINT_TO_POINTER(correlation));
    if (!launch) {
        launch = g_new(struct launch, 1);
        *launch = (struct launch){g_ptr_array_new(), g_array_new(FALSE, FALSE, sizeof(struct sample))};
        g_tree_insert(papi->launches, GUINT_TO_POINTER(correlation), launch);
    }
    return launch;
}

void papi_add_kernel(struct papi *papi, const struct gpu_work_record *kernel)
{
    g_ptr_array_add(find_launch(papi, kernel->origin.correlation)->kernels, (void *)kernel);
}

void papi_add_batch(struct papi *papi, const struct gpu_stall_batch_record *batch,
                    const struct gpu_stall_setup_record *setup)
{
    struct launch *launch = find_launch(papi, batch->correlation);
    launch->total += batch->samples;
    launch->dropped += batch->dropped;
    launch->setup = setup;
}

static uint32_t old_reason_of(const char *name)
{
    uint32_t reason = 0;
    while (reason < OLD_REASONS - 1 && !g_strv_contains(old_reasons[reason].today, name))
        reason++;
    return reason;
}

void papi_add_samples(struct papi *papi, const struct gpu_stall_batch_record *batch,
                      const struct stall_function *function, uint32_t offset, const double *counts)
{
    uint64_t merged[OLD_REASONS] = {0};
    for (guint reason = 0; reason < papi->stalls->metrics->len; reason++)
        if (counts[reason])
            merged[old_reason_of(stalls_reason(papi->stalls, reason))] += (uint64_t)counts[reason];
    GArray *samples = find_launch(papi, batch->correlation)->samples;
    for (uint32_t reason = 0; reason < OLD_REASONS; reason++)
        if (merged[reason])
            g_array_append_vals(samples, &(struct sample){function, offset, reason, merged[reason]}, 1);
}

void papi_print_banner(FILE *out, const char *title)
{
    fprintf(out, "\n\n" STARS " %s " STARS "\n", title);
}

/* 0 where there is no line information. */
static unsigned announce_locator(struct papi *papi, const struct sample *sample)
{
    const struct source_place *place = listing_user_place(sample->function->listing, sample->offset);
    if (!place)
        return 0;
    g_autofree char *key = g_strdup_printf("%s:%d", place->file, place->line);
    unsigned id = GPOINTER_TO_UINT(g_hash_table_lookup(papi->locators, key));
    if (!id) {
        id = g_hash_table_size(papi->locators) + 1;
        g_hash_table_insert(papi->locators, g_steal_pointer(&key), GUINT_TO_POINTER(id));
        fprintf(papi->out, "Source Locator Id %u, File %s Line %d\n", id, place->file, place->line);
    }
    return id;
}

static void print_samples(struct papi *papi, uint32_t correlation, const struct launch *launch)
{
    uint64_t summary[OLD_REASONS] = {0};
    for (guint i = 0; i < launch->samples->len; i++) {
        const struct sample *sample = &g_array_index(launch->samples, struct sample, i);
        const struct stall_function *function = sample->function;
        if (g_hash_table_add(papi->announced, (void *)function)) {
            papi_print_banner(papi->out, "ACTIVITY_KIND_FUNCTION_SUMMARY");
            fprintf(papi->out, "id %u, ctx %u, moduleId %u, functionIndex %u, name %s\n", function->number,
                    launch->setup->context, function->module->number, function->symbol_index, function->kernel->symbol);
        }
        unsigned locator = announce_locator(papi, sample);
        fprintf(papi->out, "source %u, functionId %u, pc 0x%x, corr %u, samples %" PRIu64 ", stallreason %s\n", locator,
                function->number, sample->offset, correlation, sample->count, old_reasons[sample->reason].text);
        summary[sample->reason] += sample->count;
    }
    papi_print_banner(papi->out, "PC_SAMPLING_RECORD_SUMMARY");
    fprintf(papi->out, "corr %u, totalSamples %" PRIu64 ", droppedSamples %" PRIu64 ", sampling period %llu\n",
            correlation, launch->total, launch->dropped, 1ULL << launch->setup->period_exponent);
    papi_print_banner(papi->out, "STALL SUMMARY");
    for (size_t reason = 0; reason < OLD_REASONS; reason++)
        if (summary[reason])
            fprintf(papi->out, "%s = %" PRIu64 " \n", old_reasons[reason].summary_name, summary[reason]);
    fputs(STARS STARS STARS "\n", papi->out);
}

void papi_print(struct papi *papi, struct gpu_stream *stream)
{
    for (GTreeNode *node = g_tree_node_first(papi->launches); node; node = g_tree_node_next(node)) {
        const struct launch *launch = g_tree_node_value(node);
        for (guint i = 0; i < launch->kernels->len; i++) {
            const struct gpu_work_record *work = launch->kernels->pdata[i];
            const struct gpu_kernel *kernel = gpu_stream_kernel(stream, work->kernel);
            papi_print_banner(papi->out, "KERNEL_RECORD_SUMMARY");
            fprintf(papi->out,
                    "Kernel %s , device %u, context %u, correlation %u, stream %u,[start-end][%" PRIu64 "-%" PRIu64
                    "]\n",
                    kernel ? kernel->symbol : "?", work->device, work->context, work->origin.correlation, work->stream,
                    work->start_ns, work->end_ns);
        }
        if (launch->setup)
            print_samples(papi, GPOINTER_TO_UINT(g_tree_node_key(node)), launch);
    }
    g_tree_remove_all(papi->launches);
}

void papi_save_module(const struct stall_module *module)
{
    g_autofree char *path = module->number == 1 ? g_strdup("sass_source_map.cubin")
                                                : g_strdup_printf("sass_source_map.%u.cubin", module->number);
    stalls_write_cubin(module, path);
}
