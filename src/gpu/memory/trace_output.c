#include "gpu/memory/trace_output.h"

#include <inttypes.h>
#include <string.h>

#include "base/draft.h"
#include "cpu/interpret/trace.h"
#include "gpu/memory/trace_analysis.h"
#include "gpu/ring/codec.h"
#include "gpu/trace/file.h"

struct trace_output {
    const json_t *options;
    struct run *run;
    char *path;
    struct draft *draft;
    FILE *file;
    GPtrArray *codes;         /* in the file's order */
    GHashTable *code_numbers; /* struct code -> its number plus one */
    uint32_t context_count;
    uint64_t accesses;

    /* Of the current stream. */
    GHashTable *context_numbers;
    uint64_t counted, traced;
};

bool trace_output_wanted(const json_t *options)
{
    return options_given(options, "trace") || options_given(options, "reuse") || options_given(options, "activity");
}

struct trace_output *trace_output_new(const struct recording *recording, struct run *run)
{
    if (!trace_output_wanted(recording->options))
        return NULL;
    struct error failure;
    g_autofree char *path = g_strconcat(run_path(run), CPU_TRACE_SUFFIX, NULL);
    struct draft *draft = draft_open(path, true, &failure);
    if (!draft) {
        run_fail(run, "%s", failure.text);
        return NULL;
    }
    struct trace_output *output = g_new(struct trace_output, 1);
    *output = (struct trace_output){
        .options = recording->options,
        .run = run,
        .path = g_steal_pointer(&path),
        .draft = draft,
        .file = draft_stream(draft),
        .codes = g_ptr_array_new(),
        .code_numbers = g_hash_table_new(NULL, NULL),
        .context_numbers = g_hash_table_new(NULL, NULL),
    };
    fputs(GPU_TRACE_MAGIC, output->file);
    return output;
}

static void write_record(struct trace_output *output, uint32_t type, const void *head, size_t head_bytes,
                         const void *tail, size_t tail_bytes)
{
    static const char padding[RECORDS_ALIGNMENT];
    size_t size = head_bytes + tail_bytes;
    fwrite(&(struct record_head){type, (uint32_t)size}, sizeof(struct record_head), 1, output->file);
    fwrite(head, 1, head_bytes, output->file);
    fwrite(tail, 1, tail_bytes, output->file);
    fwrite(padding, 1, records_padded(size) - size, output->file);
}

static uint32_t number_code(struct trace_output *output, const struct code *code)
{
    uint32_t known = GPOINTER_TO_UINT(g_hash_table_lookup(output->code_numbers, code));
    if (known)
        return known - 1;
    g_autoptr(GString) tail =
        g_string_new_len((const char *)code->slots, (gssize)(code->slot_count * sizeof *code->slots));
    g_string_append(tail, code->kernel->symbol);
    struct trace_file_code head = {(uint32_t)code->slot_count};
    write_record(output, TRACE_FILE_CODE, &head, sizeof head, tail->str, tail->len + 1);
    g_ptr_array_add(output->codes, (void *)code);
    g_hash_table_insert(output->code_numbers, (void *)code, GUINT_TO_POINTER(output->codes->len));
    return output->codes->len - 1;
}

static uint32_t number_context(struct trace_output *output, uint32_t context)
{
    uint32_t number = GPOINTER_TO_UINT(g_hash_table_lookup(output->context_numbers, GUINT_TO_POINTER(context)));
    if (!number) {
        number = ++output->context_count;
        g_hash_table_insert(output->context_numbers, GUINT_TO_POINTER(context), GUINT_TO_POINTER(number));
    }
    return number - 1;
}

/* A copy is counted in two slots, and traced in the first. */
static uint64_t count_records(const struct code *code, const uint64_t *counters)
{
    uint64_t records = 0;
    for (size_t i = SLOT_STARTED + 1; i < code->slot_count; i += code->slots[i].bytes ? 1 : 2)
        records += counters[COUNTER_REQUESTS * code->slot_count + i];
    return records;
}

void trace_output_launch(struct trace_output *output, const struct gpu_stream *stream,
                         const struct memory_launch_record *launch, const struct code *code, const uint64_t *counters,
                         uint32_t static_shared_bytes)
{
    if (!output)
        return;
    const struct gpu_device_record *device = gpu_stream_device(stream, launch->launch.device);
    struct trace_file_launch saved = {
        .index = launch->launch.index,
        .accesses = count_records(code, counters),
        .pid = stream->pid,
        .device = launch->launch.device,
        .context = number_context(output, launch->launch.context),
        .code = number_code(output, code),
        .tag = launch->trace_tag,
        .shared_bytes = static_shared_bytes + launch->launch.shared_bytes,
        .multiprocessors = device ? device->multiprocessors : 0,
        .shape = launch->launch.shape,
    };
    write_record(output, TRACE_FILE_LAUNCH, &saved, sizeof saved, "", 0);
    output->counted += saved.accesses;
}

bool trace_output_chunk(struct trace_output *output, const struct gpu_stream *stream, const struct record *record)
{
    const struct trace_chunk *chunk = record_fixed(record, sizeof *chunk);
    if (!output || !chunk)
        return false;
    struct trace_chunk saved = *chunk;
    saved.context = number_context(output, chunk->context);
    saved.seen_ns = (uint64_t)MAX(gpu_stream_time(stream, chunk->seen_ns), 0);
    write_record(output, TRACE_FILE_CHUNK, &saved, sizeof saved, chunk + 1, record->size - sizeof *chunk);
    output->traced += chunk->records;
    return true;
}

/* Probes count and trace independently, so agreement shows that nothing was dropped on the way. There are more records
 * only where a launch never ended, which has a gap of its own. */
void trace_output_end_stream(struct trace_output *output, const struct gpu_stream *stream)
{
    if (!output)
        return;
    if (output->traced < output->counted)
        run_add_gap(output->run, RUN_TOTALS, (int64_t)(output->counted - output->traced),
                    "warp accesses are counted but not in the trace, because process %" PRIu32
                    " was killed, or for over 8 s was stopped or could not write",
                    stream->pid);
    output->accesses += MIN(output->traced, output->counted);
    output->traced = output->counted = 0;
    g_hash_table_remove_all(output->context_numbers);
}

void trace_output_finish(struct trace_output *output)
{
    if (!output)
        return;
    struct trace_file_end end = {run_complete(output->run)};
    write_record(output, TRACE_FILE_END, &end, sizeof end, "", 0);
    if (fflush(output->file) != 0 || ferror(output->file)) {
        run_fail(output->run, "%s: %m", output->path);
        return;
    }
    run_set_int(output->run, RUN_TOTALS, "traced_accesses", (int64_t)output->accesses);
    trace_analyse(draft_path(output->draft), output->options, output->codes, output->context_count, output->run);
    if (!options_given(output->options, "trace"))
        return;
    struct error failure;
    if (!draft_commit(output->draft, &failure))
        run_fail(output->run, "%s", failure.text);
    g_autofree char *name = g_path_get_basename(output->path);
    run_set_fact(output->run, "trace", "%s", name);
}

void trace_output_free(struct trace_output *output)
{
    if (!output)
        return;
    draft_close(output->draft);
    g_hash_table_unref(output->context_numbers);
    g_hash_table_unref(output->code_numbers);
    g_ptr_array_unref(output->codes);
    g_free(output->path);
    g_free(output);
}
