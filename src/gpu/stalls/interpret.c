#include <inttypes.h>
#include <string.h>

#include "gpu/stalls/papi.h"

#define METRIC_PREFIX "stalls."
#define REASON_PREFIX "smsp__pcsamp_warps_issue_stalled_"
#define SUBSET_SUFFIX "_not_issued" /* such a reason counts some of another's samples again */

enum { MAX_REASON_INDEX = 256, MAX_PERIOD_EXPONENT = 31 };

struct context {
    uint8_t reasons[MAX_REASON_INDEX]; /* for CUPTI's index, the run's reason plus one; 0 for one to ignore */
    const struct gpu_stall_setup_record *setup;
    const struct gpu_stall_batch_record *batch;
    item_id launch; /* the serialised launch whose samples are coming, or 0 */
    double launch_counts[STALLS_ROW];
};

struct reading {
    struct stalls stalls;
    struct papi *papi;                      /* NULL unless run as papi_sampling_cuda */
    GHashTable *modules;                    /* by checksum */
    GHashTable *functions_by_name;          /* checksum and symbol */
    GHashTable *contexts, *functions_by_id; /* of the stream being read */
    unsigned sampled_modules;
    bool has_setup;
};

const char *stalls_reason(const struct stalls *stalls, size_t reason)
{
    return (const char *)stalls->metrics->pdata[reason] + strlen(METRIC_PREFIX);
}

static struct context *find_context(struct reading *reading, uint32_t id)
{
    struct context *context = g_hash_table_lookup(reading->contexts, GUINT_TO_POINTER(id));
    if (!context)
        g_hash_table_insert(reading->contexts, GUINT_TO_POINTER(id), context = g_new0(struct context, 1));
    return context;
}

static struct stall_module *find_module(struct reading *reading, uint64_t checksum)
{
    struct stall_module *module = g_hash_table_lookup(reading->modules, &checksum);
    if (!module) {
        module = g_new0(struct stall_module, 1);
        module->checksum = checksum;
        g_hash_table_insert(reading->modules, &module->checksum, module);
    }
    return module;
}

static bool read_reason(struct reading *reading, const struct record *record)
{
    const struct gpu_stall_reason_record *reason = record->payload;
    const char *name = record_text(record, sizeof *reason);
    if (!name || reason->reason >= MAX_REASON_INDEX)
        return false;
    if (!g_str_has_prefix(name, REASON_PREFIX) || g_str_has_suffix(name, SUBSET_SUFFIX))
        return true;
    GPtrArray *metrics = reading->stalls.metrics;
    g_autofree char *metric = g_strconcat(METRIC_PREFIX, name + strlen(REASON_PREFIX), NULL);
    guint index = metrics->len;
    if (!g_ptr_array_find_with_equal_func(metrics, metric, g_str_equal, &index)) {
        if (metrics->len == STALLS_MAX_REASONS)
            return false;
        g_ptr_array_add(metrics, g_steal_pointer(&metric));
    }
    find_context(reading, reason->context)->reasons[reason->reason] = (uint8_t)(index + 1);
    return true;
}

static bool read_setup(struct reading *reading, struct run *run, const struct gpu_stall_setup_record *setup)
{
    if (!setup || setup->period_exponent > MAX_PERIOD_EXPONENT)
        return false;
    find_context(reading, setup->context)->setup = setup;
    reading->has_setup = true;
    run_set_fact(run, "sampling", "%s", setup->serialized ? "serialized" : "continuous");
    run_set_fact(run, "sample_period_cycles", "%llu", 1ULL << setup->period_exponent);
    return true;
}

static bool read_cubin(struct reading *reading, const struct record *record)
{
    const struct gpu_cubin_record *cubin = record_fixed(record, sizeof *cubin);
    if (!cubin)
        return false;
    struct stall_module *module = find_module(reading, cubin->cubin);
    module->image = cubin + 1;
    module->bytes = record->size - sizeof *cubin;
    return true;
}

/* Files are written only while recording: imported records must not name places to write to. */
static const char *output_option(const struct recording *recording, const char *name)
{
    return recording->program ? options_text(recording->options, name, NULL) : NULL;
}

static void note_sampled(struct reading *reading, struct stall_module *module)
{
    if (module->number)
        return;
    module->number = ++reading->sampled_modules;
    const char *folder = output_option(reading->stalls.recording, "cubins");
    g_autofree char *path = folder ? g_strdup_printf("%s/%016" PRIx64 ".cubin", folder, module->checksum) : NULL;
    if (path)
        stalls_write_cubin(module, path);
    if (reading->papi)
        papi_save_module(module);
}

static bool read_function(struct reading *reading, struct gpu_stream *stream, const struct record *record)
{
    const struct gpu_stall_function_record *head = record->payload;
    const char *symbol = record_text(record, sizeof *head);
    if (!symbol)
        return false;
    g_autofree char *key = g_strdup_printf("%" PRIx64 " %s", head->cubin, symbol);
    struct stall_function *function = g_hash_table_lookup(reading->functions_by_name, key);
    if (!function) {
        struct stalls *stalls = &reading->stalls;
        struct stall_module *module = find_module(reading, head->cubin);
        function = g_new(struct stall_function, 1);
        *function = (struct stall_function){
            .number = stalls->functions->len + 1,
            .symbol_index = head->symbol_index,
            .module = module,
            .kernel = gpu_stream_kernel_named(stream, symbol),
            .listing = module->image ? listings_add(stalls->listings, module->image, module->bytes, symbol) : NULL,
            .counts = tally_new(STALLS_MAX_REASONS),
        };
        g_ptr_array_add(stalls->functions, function);
        g_hash_table_insert(reading->functions_by_name, g_steal_pointer(&key), function);
        note_sampled(reading, module);
    }
    g_hash_table_insert(reading->functions_by_id, GUINT_TO_POINTER(head->id), function);
    return true;
}

static void end_launch(struct reading *reading, struct run *run, struct context *context)
{
    if (context->launch)
        stalls_store_counts(&reading->stalls, run, context->launch, context->launch_counts);
    context->launch = 0;
    memset(context->launch_counts, 0, sizeof context->launch_counts);
}

static bool read_launch(struct reading *reading, struct gpu_stream *stream, const struct gpu_launch_record *launch)
{
    struct gpu_kernel *kernel = launch ? gpu_stream_kernel(stream, launch->kernel) : NULL;
    if (!kernel)
        return false;
    struct context *context = find_context(reading, launch->context);
    bool serialized = context->setup && context->setup->serialized;
    item_id owner = launch->kernel || serialized ? gpu_kernel_item(stream->run, kernel) : 0;
    end_launch(reading, stream->run, context);
    if (serialized)
        context->launch = gpu_stream_add_launch(stream, owner, launch);
    reading->stalls.launches_known &= launch->kernel != 0;
    double row[STALLS_ROW] = {[STALLS_LAUNCHES] = 1};
    tally_add(reading->stalls.tally, stream, owner, launch->origin.path, row, STALLS_ROW);
    return true;
}

static bool read_batch(struct reading *reading, const struct gpu_stall_batch_record *batch)
{
    struct context *context = batch ? find_context(reading, batch->context) : NULL;
    if (!context || !context->setup)
        return false;
    context->batch = batch;
    reading->stalls.dropped += batch->dropped;
    reading->stalls.outside += batch->outside;
    if (reading->papi)
        papi_add_batch(reading->papi, batch, context->setup);
    return true;
}

static bool read_pc(struct reading *reading, struct gpu_stream *stream, const struct record *record)
{
    const struct gpu_stall_pc_record *pc = record_fixed(record, sizeof *pc);
    struct context *context = pc ? find_context(reading, pc->context) : NULL;
    struct stall_function *function =
        pc ? g_hash_table_lookup(reading->functions_by_id, GUINT_TO_POINTER(pc->function)) : NULL;
    if (!function || !context->batch)
        return false;

    double counts[STALLS_MAX_REASONS] = {0};
    double *at_offset = tally_row(function->counts, pc->offset);
    const struct gpu_stall_count *count = (const void *)(pc + 1);
    for (size_t left = (record->size - sizeof *pc) / sizeof *count; left > 0; left--, count++) {
        int reason = count->reason < MAX_REASON_INDEX ? context->reasons[count->reason] - 1 : -1;
        if (reason < 0)
            continue;
        counts[reason] += count->samples;
        at_offset[reason] += count->samples;
        context->launch_counts[reason] += count->samples;
    }
    tally_add(reading->stalls.tally, stream, gpu_kernel_item(stream->run, function->kernel), context->batch->path,
              counts, reading->stalls.metrics->len);
    if (reading->papi)
        papi_add_samples(reading->papi, context->batch, function, pc->offset, counts);
    return true;
}

static bool read_record(struct gpu_stream *stream, const struct record *record, void *data)
{
    struct reading *reading = data;
    switch (record->type) {
    case GPU_RECORD_STALL_REASON:
        return read_reason(reading, record);
    case GPU_RECORD_STALL_SETUP:
        return read_setup(reading, stream->run, record_fixed(record, sizeof(struct gpu_stall_setup_record)));
    case GPU_RECORD_CUBIN:
        return read_cubin(reading, record);
    case GPU_RECORD_STALL_FUNCTION:
        return read_function(reading, stream, record);
    case GPU_RECORD_LAUNCH:
        return read_launch(reading, stream, record_fixed(record, sizeof(struct gpu_launch_record)));
    case GPU_RECORD_STALL_BATCH:
        return read_batch(reading, record_fixed(record, sizeof(struct gpu_stall_batch_record)));
    case GPU_RECORD_STALL_PC:
        return read_pc(reading, stream, record);
    case GPU_RECORD_WORK:
        if (reading->papi && record_fixed(record, sizeof(struct gpu_work_record)))
            papi_add_kernel(reading->papi, record->payload);
        return true;
    default:
        return false;
    }
}

static void end_stream(struct gpu_stream *stream, void *data)
{
    struct reading *reading = data;
    GHashTableIter all;
    g_hash_table_iter_init(&all, reading->contexts);
    for (void *context; g_hash_table_iter_next(&all, NULL, &context);)
        end_launch(reading, stream->run, context);
    if (reading->papi)
        papi_print(reading->papi, stream);
    g_hash_table_iter_init(&all, reading->modules);
    for (void *module; g_hash_table_iter_next(&all, NULL, &module);)
        ((struct stall_module *)module)->image = NULL;
    listings_forget_cubins(reading->stalls.listings);
    g_hash_table_remove_all(reading->contexts);
    g_hash_table_remove_all(reading->functions_by_id);
}

static void end_run(struct run *run, void *data)
{
    struct reading *reading = data;
    const struct recording *recording = reading->stalls.recording;
    const char *device = options_text(recording->options, "device", NULL);
    if (device && !reading->has_setup && run_complete(run))
        run_add_gap(run, RUN_TOTALS, 0, "the program did not use CUDA device %s, so nothing was sampled", device);
    if (reading->papi || !reading->has_setup)
        return;
    struct error failure;
    if (!listings_disassemble(reading->stalls.listings, &failure))
        run_add_finding(run, RUN_TOTALS, 0, "Instructions have no SASS text: %s.", failure.text);
    stalls_write_items(&reading->stalls, run);
    if (output_option(recording, "sass"))
        stalls_write_sass(&reading->stalls, output_option(recording, "sass"));
}

static void function_free(void *function)
{
    tally_free(((struct stall_function *)function)->counts);
    g_free(function);
}

bool gpu_stalls_interpret(const struct recording *recording, struct run *run, struct error *err)
{
    static const struct gpu_stream_visitor visitor = {read_record, end_stream, end_run};
    g_autoptr(GPtrArray) metrics = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) functions = g_ptr_array_new_with_free_func(function_free);
    g_autoptr(GHashTable) modules = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, g_free);
    g_autoptr(GHashTable) by_name = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) contexts = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_autoptr(GHashTable) by_id = g_hash_table_new(NULL, NULL);
    struct reading reading = {
        .stalls = {recording, metrics, functions, listings_new(), tally_new(STALLS_ROW), .launches_known = true},
        .modules = modules,
        .functions_by_name = by_name,
        .contexts = contexts,
        .functions_by_id = by_id,
    };
    if (output_option(recording, PAPI_OPTION))
        reading.papi = papi_new(&reading.stalls, stdout);
    bool ok = gpu_streams_read(recording, run, &visitor, &reading, err);
    papi_free(reading.papi);
    tally_free(reading.stalls.tally);
    listings_free(reading.stalls.listings);
    return ok;
}
