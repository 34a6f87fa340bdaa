/*
 * A file is a series of messages, each after its length. The trace has the time of each drain, a few thousand
 * accesses apart, and the accesses between two drains are spread evenly over that time.
 */
#include "memsys/protobuf_files.h"

#include <string.h>

#include "cpu/interpret/trace.h"
#include "formats/memsys/memsys.h"
#include "memory_trace.pb-c.h"
#include "sim/model/cache.h"
#include "timeseries.pb-c.h"

enum { NS_PER_US = 1000, EVENTS_PER_MESSAGE = 1024, HIT_CACHE_SETS = 64, HIT_CACHE_WAYS = 8, RECENT_LINES = 256 };

struct writer {
    struct memsys_job *job;
    const struct memcount_settings *settings;
    const struct stream_block *blocks;
    GPtrArray *threads;
    FILE *events_file, *windows_file;
    Memsys__Timeseries__RunMetadata metadata;
    GHashTable *seen_pids;
    const struct cpu_thread *draining;
    uint64_t start_ns; /* the run's start_timestamp, on the trace's clock */
    size_t event_count;
    MemoryTrace__MemoryEvent events[EVENTS_PER_MESSAGE];
    struct error failure;
};

struct thread {
    struct writer *writer;
    uint32_t tid;
    uint64_t window_number, accesses, clock;
    const uint64_t *words, *at; /* of the drain, and the place in them */
    uint64_t drained_ns, previous_ns;
    double ns_per_word;
    struct cpu_traffic traffic;
    GHashTable *lines;             /* of the open window */
    uint64_t recent[RECENT_LINES]; /* some of those, each plus one, to spare most accesses the hash table */
    struct cache *cache;           /* decides hit_miss */
};

static void write_message(FILE *out, const ProtobufCMessage *message)
{
    uint32_t size = (uint32_t)protobuf_c_message_get_packed_size(message);
    g_autofree uint8_t *bytes = g_malloc(size);
    protobuf_c_message_pack(message, bytes);
    fwrite(&size, sizeof size, 1, out);
    fwrite(bytes, 1, size, out);
}

static uint64_t timestamp_of(const struct thread *thread)
{
    const struct writer *writer = thread->writer;
    uint64_t time_ns = thread->previous_ns + (uint64_t)(thread->ns_per_word * (double)(thread->at - thread->words));
    return writer->metadata.start_timestamp + (MAX(time_ns, writer->start_ns) - writer->start_ns) / NS_PER_US;
}

static void flush_events(struct writer *writer)
{
    MemoryTrace__MemoryEvent *events[EVENTS_PER_MESSAGE];
    MemoryTrace__MemoryTrace message = MEMORY_TRACE__MEMORY_TRACE__INIT;
    for (message.events = events; message.n_events < writer->event_count; message.n_events++)
        events[message.n_events] = &writer->events[message.n_events];
    if (writer->event_count)
        write_message(writer->events_file, &message.base);
    writer->event_count = 0;
}

static void close_window(struct thread *thread)
{
    Memsys__Timeseries__SampleWindow window = MEMSYS__TIMESERIES__SAMPLE_WINDOW__INIT, *windows = &window;
    uint64_t *const sizes[][2] = {
        {&window.read_size_1, &window.write_size_1},   {&window.read_size_2, &window.write_size_2},
        {&window.read_size_4, &window.write_size_4},   {&window.read_size_8, &window.write_size_8},
        {&window.read_size_16, &window.write_size_16}, {&window.read_size_32, &window.write_size_32},
        {&window.read_size_64, &window.write_size_64}, {&window.read_size_other, &window.write_size_other},
    };
    if (thread->accesses == 0)
        return;
    for (size_t i = 0; i < CPU_SIZE_CLASSES; i++) {
        window.read_count += *sizes[i][0] = thread->traffic.reads[i];
        window.write_count += *sizes[i][1] = thread->traffic.writes[i];
    }
    window.window_number = thread->window_number++;
    window.timestamp = timestamp_of(thread);
    window.thread_id = thread->tid;
    window.total_refs = thread->accesses;
    window.wss_exact = g_hash_table_size(thread->lines);
    window.wss_approx = (double)window.wss_exact;

    Memsys__Timeseries__TimeSeriesData message = MEMSYS__TIMESERIES__TIME_SERIES_DATA__INIT;
    thread->writer->metadata.num_threads = thread->writer->threads->len;
    message.metadata = &thread->writer->metadata;
    message.n_samples = 1;
    message.samples = &windows;
    write_message(thread->writer->windows_file, &message.base);
    thread->accesses = 0;
    thread->traffic = (struct cpu_traffic){0};
    g_hash_table_remove_all(thread->lines);
    memset(thread->recent, 0, sizeof thread->recent);
}

static void add_event(struct thread *thread, uint64_t address, uint64_t line, unsigned kind)
{
    struct writer *writer = thread->writer;
    MemoryTrace__MemoryEvent *event = &writer->events[writer->event_count++];
    bool hit = false;
    cache_access(thread->cache, line, &hit);
    memory_trace__memory_event__init(event);
    event->timestamp = timestamp_of(thread);
    event->thread_id = thread->tid;
    event->address = address;
    event->mem_op = kind == STREAM_WRITE ? MEMORY_TRACE__MEM_OP__WRITE : MEMORY_TRACE__MEM_OP__READ;
    event->hit_miss = hit ? MEMORY_TRACE__HIT_MISS__HIT : MEMORY_TRACE__HIT_MISS__MISS;
    if (writer->event_count == EVENTS_PER_MESSAGE)
        flush_events(writer);
}

/* `kind` is a read or a write. */
static void add_access(struct thread *thread, uint64_t address, unsigned size, unsigned kind)
{
    struct writer *writer = thread->writer;
    int shift = __builtin_ctzll(writer->settings->line_bytes);
    if (writer->events_file)
        add_event(thread, address, address >> shift, kind);
    if (!writer->windows_file)
        return;
    for (uint64_t line = address >> shift; line <= (address + MAX(size, 1) - 1) >> shift; line++) {
        if (thread->recent[line % RECENT_LINES] != line + 1)
            g_hash_table_add(thread->lines, GSIZE_TO_POINTER(line));
        thread->recent[line % RECENT_LINES] = line + 1;
    }
    cpu_traffic_add(&thread->traffic, kind, size, 1);
    if (++thread->accesses == writer->settings->window_accesses)
        close_window(thread);
}

static inline void add_accesses(struct thread *thread, uint64_t read_address, uint64_t write_address, unsigned size,
                                unsigned kinds)
{
    if (kinds & STREAM_READ)
        add_access(thread, read_address, size, STREAM_READ);
    if (kinds & STREAM_WRITE)
        add_access(thread, write_address, size, STREAM_WRITE);
}

static inline void take_block(void *thread, const struct stream_block *block, const uint64_t *addresses)
{
    ((struct thread *)thread)->at = addresses;
    for (unsigned i = 0; i < block->access_count; i++)
        add_accesses(thread, addresses[i], addresses[i], block->accesses[i].size, block->accesses[i].kind);
}

static inline void take_event(void *thread, uint64_t word, const uint64_t *payload)
{
    const struct stream_run *run = (const struct stream_run *)payload;
    for (uint64_t i = 0; stream_event_type(word) == STREAM_EVENT_RUN && !run->continued && i < run->count; i++)
        add_accesses(thread, run->read_address + i * run->step, run->write_address + i * run->step, run->size,
                     run->kind);
}

static void drain(void *state, const uint64_t *words, size_t count)
{
    struct thread *thread = state;
    const struct cpu_thread *draining = thread->writer->draining;
    thread->tid = draining->id.tid;
    thread->previous_ns = thread->drained_ns ? thread->drained_ns : draining->drained_ns;
    thread->drained_ns = MAX(draining->drained_ns, thread->previous_ns);
    thread->ns_per_word = (double)(thread->drained_ns - thread->previous_ns) / (double)MAX(count, 1);
    thread->words = thread->at = words;
    stream_walk(thread->writer->blocks, words, count, thread, take_block, take_event);
}

static bool note_thread(void *context, const struct cpu_image *image, const struct cpu_thread *thread)
{
    ((struct writer *)context)->draining = thread;
    return true;
}

static void *thread_start(void *state, uint32_t index, void *parent)
{
    struct thread *thread = g_new0(struct thread, 1);
    thread->writer = state;
    thread->lines = g_hash_table_new(NULL, NULL);
    thread->cache = cache_new((struct cache_shape){HIT_CACHE_SETS, HIT_CACHE_WAYS}, &thread->clock, false);
    g_ptr_array_add(thread->writer->threads, thread);
    return thread;
}

static void thread_free(void *data)
{
    struct thread *thread = data;
    g_hash_table_destroy(thread->lines);
    cache_free(thread->cache);
    g_free(thread);
}

/* A process's later programs, after exec, continue its files. */
static FILE *open_file(struct writer *writer, const char *stem, const char *key, bool continues)
{
    g_autofree char *path = g_strdup_printf("%s_%u.pb", stem, writer->metadata.pid);
    json_t *outputs = writer->job->protobuf_outputs;
    FILE *out = fopen(path, continues ? "abe" : "wbe");
    if (!out)
        error_format(&writer->failure, "%s: %m", path);
    else if (!json_object_get(outputs, key))
        json_object_set_new(outputs, key, json_string(path));
    return out;
}

static void *start(const struct stream_process *process)
{
    struct writer *writer = *(struct writer *const *)process->settings;
    bool continues = !g_hash_table_add(writer->seen_pids, GUINT_TO_POINTER(process->pid));
    writer->blocks = process->blocks;
    writer->metadata.pid = process->pid;
    if (writer->settings->has_windows)
        writer->windows_file = open_file(writer, writer->settings->windows_stem, "timeseries_file", continues);
    if (writer->settings->traces)
        writer->events_file = open_file(writer, writer->settings->trace_stem, "trace_file", continues);
    return writer;
}

static void close_file(struct writer *writer, FILE *out)
{
    bool failed = out && ferror(out);
    if (out && (fclose(out) != 0 || failed))
        error_format(&writer->failure, "cannot write the protobuf files of process %u: %m", writer->metadata.pid);
}

static void release(void *state)
{
    struct writer *writer = state;
    for (unsigned i = 0; i < writer->threads->len; i++)
        close_window(writer->threads->pdata[i]);
    flush_events(writer);
    g_ptr_array_set_size(writer->threads, 0);
    close_file(writer, g_steal_pointer(&writer->events_file));
    close_file(writer, g_steal_pointer(&writer->windows_file));
}

bool memsys_write_protobuf(struct memsys_job *job, const struct memcount_settings *settings, const char *trace,
                           struct error *err)
{
    static const struct stream_consumer consumer = {"protobuf", start, thread_start, drain, .release = release};
    g_autoptr(GPtrArray) threads = g_ptr_array_new_with_free_func(thread_free);
    g_autoptr(GHashTable) seen_pids = g_hash_table_new(NULL, NULL);
    g_autofree char *command = run_fact(job->run, "command"), *start_ns = run_fact(job->run, "start_unix_ns");
    g_autofree char *monotonic_ns = run_fact(job->run, "start_monotonic_ns");
    g_autofree struct writer *writer = g_new(struct writer, 1);
    *writer = (struct writer){job, settings, .threads = threads, .metadata = MEMSYS__TIMESERIES__RUN_METADATA__INIT,
                              .seen_pids = seen_pids};
    writer->metadata.profiler = "dynamorio";
    writer->metadata.command = command;
    writer->metadata.start_timestamp =
        MEMSYS_SECONDS_FROM_1601_TO_1970 * G_USEC_PER_SEC + g_ascii_strtoull(start_ns, NULL, 10) / NS_PER_US;
    writer->start_ns = g_ascii_strtoull(monotonic_ns, NULL, 10);
    writer->metadata.sample_window_refs = (uint32_t)MIN(settings->window_accesses, UINT32_MAX);
    writer->metadata.cache_line_size = (uint32_t)settings->line_bytes;

    struct cpu_replay replay = {&consumer, &writer, sizeof(void *), writer, .before_drain = note_thread};
    return cpu_trace_replay(trace, &replay, err) &&
           (!*writer->failure.text || error_set(err, "%s", writer->failure.text));
}
