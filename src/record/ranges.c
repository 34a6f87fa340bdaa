#include "record/ranges.h"

#include <glib.h>
#include <inttypes.h>

#include "nvtx/hooks.h"
#include "nvtx/records.h"
#include "record/records_reader.h"

enum { RGB_MASK = 0xffffff, MAX_PATH_DEPTH = 1024 };

/* All ranges of one name and domain, over every process. It gets its item when first needed. */
struct group {
    char *name, *domain;
    item_id item;
    int64_t count, time_ns;
};

struct path {
    const struct path *parent;
    struct group *group;
    size_t depth;
    item_id *items; /* filled on first use */
};

struct open_span {
    uint64_t id;
    struct group *group;
    item_id item;
    int64_t track, start;
};

/* The tables keyed by two numbers use key_of. */
struct nvtx_ranges {
    struct run *run;
    bool selective, several_processes;
    int64_t origin_ns, last_ns;
    GHashTable *groups;       /* by domain and name, as one text */
    GHashTable *paths;        /* by process and path */
    GHashTable *tracks;       /* by process and thread */
    GHashTable *thread_names; /* likewise */
    GPtrArray *all_groups, *all_paths;
};

/* What means something in one stream only. */
struct stream {
    struct nvtx_ranges *ranges;
    uint32_t pid;
    GHashTable *domains, *names; /* by id */
    GHashTable *categories;      /* by domain and category */
    GHashTable *open_spans;
};

#define BY_NUMBER(number) GUINT_TO_POINTER(number)

static void *key_of(uint32_t high, uint32_t low)
{
    return GSIZE_TO_POINTER((uint64_t)high << 32 | low);
}

static item_id group_item(struct nvtx_ranges *ranges, struct group *group)
{
    if (!group->item) {
        group->item = run_add_item(ranges->run, "range", RUN_TOTALS, *group->name ? group->name : "(unnamed)");
        if (group->domain)
            run_set_text(ranges->run, group->item, "domain", group->domain);
    }
    return group->item;
}

const item_id *nvtx_ranges_on_path(struct nvtx_ranges *ranges, uint32_t pid, uint32_t number, size_t *count)
{
    struct path *path = ranges ? g_hash_table_lookup(ranges->paths, key_of(pid, number)) : NULL;
    *count = path ? path->depth : 0;
    if (path && !path->items) {
        path->items = g_new(item_id, path->depth);
        for (const struct path *step = path; step; step = step->parent)
            path->items[step->depth - 1] = group_item(ranges, step->group);
    }
    return path ? path->items : NULL;
}

/* The track of a thread's host calls, made on first use. */
static int64_t thread_track(struct nvtx_ranges *ranges, uint32_t pid, uint32_t thread)
{
    int64_t track = (int64_t)GPOINTER_TO_SIZE(g_hash_table_lookup(ranges->tracks, key_of(pid, thread)));
    if (track)
        return track;
    const char *given = g_hash_table_lookup(ranges->thread_names, key_of(pid, thread));
    g_autoptr(GString) name = g_string_new(NULL);
    if (ranges->several_processes)
        g_string_printf(name, "process %u ", pid);
    g_string_append_printf(name, "thread %u", thread);
    if (given)
        g_string_append_printf(name, " (%s)", given);
    track = run_add_track(ranges->run, name->str, "ns");
    g_hash_table_insert(ranges->tracks, key_of(pid, thread), GSIZE_TO_POINTER(track));
    return track;
}

static struct group *find_group(struct nvtx_ranges *ranges, const char *domain, const char *name)
{
    g_autofree char *key = g_strdup_printf("%zu:%s%s", domain ? strlen(domain) + 1 : 0, domain ? domain : "", name);
    struct group *group = g_hash_table_lookup(ranges->groups, key);
    if (!group) {
        group = g_new(struct group, 1);
        *group = (struct group){.name = g_strdup(name), .domain = g_strdup(domain)};
        g_hash_table_insert(ranges->groups, g_steal_pointer(&key), group);
        g_ptr_array_add(ranges->all_groups, group);
    }
    return group;
}

static bool read_label(struct stream *stream, const struct record *record)
{
    const struct nvtx_label_record *label = record->payload;
    char *text = (char *)record_text(record, sizeof *label);
    if (!text)
        return false;
    if (record->type == NVTX_RECORD_DOMAIN)
        g_hash_table_insert(stream->domains, BY_NUMBER(label->id), text);
    else if (record->type == NVTX_RECORD_CATEGORY)
        g_hash_table_insert(stream->categories, key_of(label->domain, label->id), text);
    else if (record->type == NVTX_RECORD_THREAD)
        g_hash_table_insert(stream->ranges->thread_names, key_of(stream->pid, label->id), g_strdup(text));
    else
        g_hash_table_insert(
            stream->names, BY_NUMBER(label->id),
            find_group(stream->ranges, g_hash_table_lookup(stream->domains, BY_NUMBER(label->domain)), text));
    return true;
}

static bool read_path(struct stream *stream, const struct nvtx_path_record *record)
{
    struct nvtx_ranges *ranges = stream->ranges;
    struct group *group = record ? g_hash_table_lookup(stream->names, BY_NUMBER(record->name)) : NULL;
    if (!group)
        return false;
    if (ranges->selective && !nvtx_path_selected(record->path))
        return true;
    const struct path *parent = g_hash_table_lookup(ranges->paths, key_of(stream->pid, record->parent));
    if (parent && parent->depth == MAX_PATH_DEPTH)
        return false;
    struct path *path = g_new(struct path, 1);
    *path = (struct path){.parent = parent, .group = group, .depth = parent ? parent->depth + 1 : 1};
    g_ptr_array_add(ranges->all_paths, path);
    if (!g_hash_table_insert(ranges->paths, key_of(stream->pid, record->path), path) && record->path == 1)
        run_add_gap(ranges->run, RUN_TOTALS, 0,
                    "process %u used NVTX both before and after exec, and the earlier program's numbers may be under "
                    "the later one's ranges",
                    stream->pid);
    return true;
}

static void set_attributes(const struct stream *stream, item_id item, const struct nvtx_event_record *event)
{
    struct run *run = stream->ranges->run;
    const char *category = g_hash_table_lookup(stream->categories, key_of(event->domain, event->category));
    const char *domain = g_hash_table_lookup(stream->domains, BY_NUMBER(event->domain));
    char text[sizeof "18446744073709551615"];
    if (domain)
        run_set_text(run, item, "domain", domain);
    if (event->category) {
        g_snprintf(text, sizeof text, "%u", event->category);
        run_set_text(run, item, "category", category ? category : text);
    }
    if (event->has_color) {
        g_snprintf(text, sizeof text, "#%06x", event->argb & RGB_MASK);
        run_set_text(run, item, "color", text);
    }
    if (event->payload_kind == NVTX_PAYLOAD_REAL) {
        run_set_real(run, item, "payload", event->payload.real_value);
    } else if (event->payload_kind == NVTX_PAYLOAD_UNSIGNED && event->payload.signed_value < 0) {
        g_snprintf(text, sizeof text, "%" PRIu64, event->payload.unsigned_value);
        run_set_text(run, item, "payload", text);
    } else if (event->payload_kind != NVTX_PAYLOAD_NONE) {
        run_set_int(run, item, "payload", event->payload.signed_value);
    }
}

static int64_t run_time(struct nvtx_ranges *ranges, uint64_t time_ns)
{
    int64_t time = MAX((int64_t)(time_ns - (uint64_t)ranges->origin_ns), 0);
    ranges->last_ns = MAX(ranges->last_ns, time);
    return time;
}

static bool read_event(struct stream *stream, const struct record *record)
{
    struct nvtx_ranges *ranges = stream->ranges;
    const struct nvtx_event_record *event = record->payload;
    const char *text = record_text(record, sizeof *event);
    struct group *group = text ? g_hash_table_lookup(stream->names, BY_NUMBER(event->name)) : NULL;
    if (!text || (!group && record->type == NVTX_RECORD_BEGIN))
        return false;

    struct open_span span = {
        .id = event->range,
        .group = group,
        .track = thread_track(ranges, stream->pid, event->thread),
        .start = run_time(ranges, event->time_ns),
    };
    if (record->type == NVTX_RECORD_MARK) {
        span.item = run_add_item(ranges->run, "mark", RUN_TOTALS, text);
        run_set_span(ranges->run, span.item, span.track, span.start, span.start);
    } else {
        span.item = run_add_item(ranges->run, "span", group_item(ranges, group), *text ? text : NULL);
        struct open_span *kept = g_memdup2(&span, sizeof span);
        g_hash_table_replace(stream->open_spans, &kept->id, kept);
    }
    set_attributes(stream, span.item, event);
    return true;
}

static void end_span(struct nvtx_ranges *ranges, const struct open_span *span, int64_t stop)
{
    stop = MAX(stop, span->start);
    run_set_span(ranges->run, span->item, span->track, span->start, stop);
    run_set_int(ranges->run, span->item, "open_time_ns", stop - span->start);
    span->group->count++;
    span->group->time_ns += MIN(stop - span->start, INT64_MAX - span->group->time_ns);
}

static bool read_end(struct stream *stream, const struct nvtx_end_record *record)
{
    const struct open_span *span = record ? g_hash_table_lookup(stream->open_spans, &record->range) : NULL;
    if (!span)
        return false;
    end_span(stream->ranges, span, run_time(stream->ranges, record->time_ns));
    return g_hash_table_remove(stream->open_spans, &record->range);
}

static bool read_record(struct stream *stream, const struct record *record)
{
    switch (record->type) {
    case NVTX_RECORD_DOMAIN:
    case NVTX_RECORD_NAME:
    case NVTX_RECORD_CATEGORY:
    case NVTX_RECORD_THREAD:
        return read_label(stream, record);
    case NVTX_RECORD_PATH:
        return read_path(stream, record_fixed(record, sizeof(struct nvtx_path_record)));
    case NVTX_RECORD_BEGIN:
    case NVTX_RECORD_MARK:
        return read_event(stream, record);
    case NVTX_RECORD_END:
        return read_end(stream, record_fixed(record, sizeof(struct nvtx_end_record)));
    default:
        return false;
    }
}

static void read_stream(struct nvtx_ranges *ranges, struct records_reader *reader)
{
    g_autoptr(GHashTable) domains = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) names = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) categories = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) open_spans = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, g_free);
    struct stream stream = {ranges, records_reader_pid(reader), domains, names, categories, open_spans};
    /* NVTX lets a program name a thread or a category after it has used it. */
    for (struct record record; records_reader_next(reader, &record);)
        if (record.type == NVTX_RECORD_THREAD || record.type == NVTX_RECORD_CATEGORY)
            read_label(&stream, &record);
    records_reader_rewind(reader);
    for (struct record record; records_reader_next(reader, &record);)
        if (!read_record(&stream, &record))
            records_reader_reject(reader, "a record is damaged");

    /* A range that the program never ended lasted as long as the program. */
    GHashTableIter spans;
    g_hash_table_iter_init(&spans, open_spans);
    for (void *span; g_hash_table_iter_next(&spans, NULL, &span);) {
        end_span(ranges, span, ranges->last_ns);
        run_set_int(ranges->run, ((struct open_span *)span)->item, "unfinished", 1);
    }
}

static void group_free(void *data)
{
    struct group *group = data;
    g_free(group->name);
    g_free(group->domain);
    g_free(group);
}

static void path_free(void *path)
{
    g_free(((struct path *)path)->items);
    g_free(path);
}

static void write_groups(const struct nvtx_ranges *ranges, const struct recording *recording)
{
    for (guint i = 0; i < ranges->all_groups->len; i++) {
        const struct group *group = ranges->all_groups->pdata[i];
        if (!group->count)
            continue;
        run_set_int(ranges->run, group->item, "spans", group->count);
        run_set_int(ranges->run, group->item, "open_time_ns", group->time_ns);
    }
    if (ranges->selective && !ranges->all_paths->len)
        run_add_gap(ranges->run, RUN_TOTALS, 0,
                    "the program never entered an NVTX range named '%s'; record it without --range to see their names",
                    options_text(recording->options, "range", ""));
}

struct nvtx_ranges *nvtx_ranges_load(const struct recording *recording, struct run *run, struct error *err)
{
    g_autoptr(GPtrArray) files = records_list(recording->folder, NVTX_STREAM);
    struct nvtx_ranges *ranges = g_new(struct nvtx_ranges, 1);
    *ranges = (struct nvtx_ranges){
        .run = run,
        .selective = options_given(recording->options, "range"),
        .several_processes = files->len > 1,
        .origin_ns = recording_number(recording, "start_monotonic_ns"),
        .last_ns = recording_number(recording, "profiled_time_ns"),
        .groups = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .paths = g_hash_table_new(NULL, NULL),
        .tracks = g_hash_table_new(NULL, NULL),
        .thread_names = g_hash_table_new_full(NULL, NULL, NULL, g_free),
        .all_groups = g_ptr_array_new_with_free_func(group_free),
        .all_paths = g_ptr_array_new_with_free_func(path_free),
    };
    g_ptr_array_extend_and_steal(files, records_list(recording->folder, NVTX_RERUN_STREAM));
    for (guint i = 0; i < files->len; i++) {
        struct records_reader *reader = records_reader_open(files->pdata[i], run, err);
        if (!reader) {
            nvtx_ranges_free(ranges);
            return NULL;
        }
        read_stream(ranges, reader);
        records_reader_close(reader);
    }
    write_groups(ranges, recording);
    return ranges;
}

void nvtx_ranges_free(struct nvtx_ranges *ranges)
{
    if (!ranges)
        return;
    g_hash_table_unref(ranges->groups);
    g_hash_table_unref(ranges->paths);
    g_hash_table_unref(ranges->tracks);
    g_hash_table_unref(ranges->thread_names);
    g_ptr_array_unref(ranges->all_groups);
    g_ptr_array_unref(ranges->all_paths);
    g_free(ranges);
}
