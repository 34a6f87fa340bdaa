/* Reads the format that cpu/trace_codec.h describes. */
#include <string.h>
#include <zstd.h>

#include "cpu/interpret/trace.h"
#include "cpu/trace_codec.h"

enum { MAX_CODED_BYTES = TRACE_MAX_WORDS * TRACE_MAX_BYTES_PER_WORD };

struct played_thread {
    struct cpu_thread *thread;
    void *state;
    struct trace_codec codec;
};

struct player {
    struct stream_process process; /* first, so that `append` finds the rest */
    const struct cpu_replay *replay;
    bool stopped;
    ZSTD_DCtx *decompressor;
    struct cpu_image *image;
    void *state;
    GHashTable *threads; /* those that have not ended, by index */
    uint8_t coded[MAX_CODED_BYTES];
    uint64_t words[TRACE_MAX_WORDS];
};

struct collector {
    struct stream_output output;
    GByteArray *bytes;
};

struct cursor {
    const char *bytes;
    size_t size, offset;
};

/* False at the end, and at a record that is cut, in which case the offset stays short of the size. */
static bool next_record(struct cursor *cursor, struct record *record)
{
    size_t left = cursor->size - cursor->offset;
    const struct record_head *head = (const void *)(cursor->bytes + cursor->offset);
    if (left < sizeof *head || records_padded(head->size) > left - sizeof *head)
        return false;
    *record = (struct record){head->type, head->size, head + 1};
    cursor->offset += sizeof *head + records_padded(head->size);
    return true;
}

static void append(const struct stream_process *process, const void *data, size_t size)
{
    const struct cpu_replay *replay = ((const struct player *)process)->replay;
    if (replay->append)
        replay->append(replay->context, data, size);
}

static void collect(struct stream_output *output, const void *data, size_t size)
{
    g_byte_array_append(((struct collector *)output)->bytes, data, (guint)size);
}

GByteArray *cpu_consumer_save(const struct stream_consumer *consumer, void *state)
{
    struct collector collector = {{collect}, g_byte_array_new()};
    if (consumer->save)
        consumer->save(state, &collector.output, true);
    return collector.bytes;
}

static void drop_image(struct player *player)
{
    if (player->image && player->replay->consumer->release)
        player->replay->consumer->release(player->state);
    g_hash_table_remove_all(player->threads);
    g_clear_pointer(&player->image, cpu_image_free);
}

static bool finish_image(struct player *player, struct error *err)
{
    const struct cpu_replay *replay = player->replay;
    if (!player->image)
        return true;
    g_autoptr(GByteArray) saved = cpu_consumer_save(replay->consumer, player->state);
    player->image->saved = (struct record){CPU_RECORD_SAVED, saved->len, saved->data};
    bool ok = !replay->finish || replay->finish(replay->context, player->image, err);
    drop_image(player);
    return ok;
}

static bool start_image(struct player *player, const struct record *record)
{
    const struct cpu_replay *replay = player->replay;
    struct cpu_image *image = cpu_image_new();
    if (!cpu_image_describe(image, record)) {
        cpu_image_free(image);
        return false;
    }
    player->image = image;
    player->process = (struct stream_process){image->blocks, replay->settings, replay->settings_size, image->pid,
                                              true,          .append = append};
    player->state = replay->consumer->start(&player->process);
    return true;
}

static bool read_tables(struct player *player, const struct record *frame)
{
    unsigned long long size = ZSTD_getFrameContentSize(frame->payload, frame->size);
    if (size > TRACE_MAX_TABLES_BYTES)
        return false;
    char *bytes = g_malloc(size + 1);
    g_ptr_array_add(player->image->tables, bytes);
    if (ZSTD_decompressDCtx(player->decompressor, bytes, size, frame->payload, frame->size) != size)
        return false;
    struct cursor cursor = {bytes, size};
    for (struct record record; next_record(&cursor, &record);) {
        const struct cpu_block_record *block = record_fixed(&record, sizeof *block);
        if ((record.type == CPU_RECORD_BLOCK && block && !block->has_dependences) ||
            !cpu_image_describe(player->image, &record))
            return false;
    }
    return cursor.offset == size;
}

static struct played_thread *thread_of(struct player *player, uint32_t index)
{
    return g_hash_table_lookup(player->threads, GUINT_TO_POINTER(index));
}

static bool start_thread(struct player *player, const struct record *record)
{
    const struct cpu_thread_start_record *start = record_fixed(record, sizeof *start);
    if (!start || thread_of(player, start->index))
        return false;
    struct played_thread *parent = thread_of(player, start->parent), *played = g_new0(struct played_thread, 1);
    played->thread = cpu_image_add_thread(player->image, &(struct cpu_thread_record){start->index, player->image->pid});
    played->state = player->replay->consumer->thread_start(player->state, start->index, parent ? parent->state : NULL);
    g_hash_table_insert(player->threads, GUINT_TO_POINTER(start->index), played);
    return true;
}

static bool end_thread(struct player *player, const struct record *record)
{
    const uint32_t *index = record_fixed(record, sizeof *index);
    struct played_thread *played = index ? thread_of(player, *index) : NULL;
    if (played && player->replay->consumer->thread_end)
        player->replay->consumer->thread_end(played->state);
    return played && g_hash_table_remove(player->threads, GUINT_TO_POINTER(*index));
}

static bool play_words(struct player *player, const struct record *record)
{
    const struct cpu_replay *replay = player->replay;
    const struct trace_words_record *head = record_fixed(record, sizeof *head);
    struct played_thread *played = head ? thread_of(player, head->index) : NULL;
    if (!played)
        return false;
    size_t count, size = ZSTD_decompressDCtx(player->decompressor, player->coded, sizeof player->coded, head + 1,
                                             record->size - sizeof *head);
    if (ZSTD_isError(size) ||
        !trace_decode(&played->codec, player->image->blocks, player->coded, size, player->words, &count))
        return false;
    played->thread->id.tid = head->tid;
    played->thread->drained_ns = head->time_ns;
    player->image->ended = false;
    player->stopped = replay->before_drain && !replay->before_drain(replay->context, player->image, played->thread);
    if (!player->stopped)
        replay->consumer->drain(played->state, player->words, count);
    return true;
}

static bool play_record(struct player *player, const struct record *record)
{
    if (!player->image)
        return start_image(player, record);
    switch (record->type) {
    case CPU_RECORD_TABLES:
        return read_tables(player, record);
    case CPU_RECORD_THREAD_START:
        return start_thread(player, record);
    case CPU_RECORD_THREAD_END:
        return end_thread(player, record);
    case CPU_RECORD_WORDS:
        return play_words(player, record);
    case CPU_RECORD_END:
        return player->image->ended = true;
    default:
        return false;
    }
}

static bool play(struct player *player, struct cursor *cursor, const char *path, struct error *err)
{
    size_t offset = cursor->offset;
    for (struct record record; !player->stopped && next_record(cursor, &record); offset = cursor->offset) {
        if (record.type == CPU_RECORD_IMAGE && !finish_image(player, err))
            return false;
        if (!play_record(player, &record))
            return error_set(err, "%s: the record at byte %zu is damaged", path, offset);
    }
    if (player->stopped)
        return true;
    if (offset < cursor->size)
        return error_set(err, "%s: the file is cut at byte %zu", path, offset);
    return finish_image(player, err);
}

bool cpu_trace_replay(const char *path, const struct cpu_replay *replay, struct error *err)
{
    g_autoptr(GError) failure = NULL;
    g_autoptr(GMappedFile) file = g_mapped_file_new(path, FALSE, &failure);
    if (!file)
        return error_set(err, "%s", failure->message);
    struct cursor cursor = {g_mapped_file_get_contents(file), g_mapped_file_get_length(file),
                            sizeof(struct records_header)};
    if (!cpu_trace_recognizes(cursor.bytes, cursor.size))
        return error_set(err, "%s: not a trace of `memlens record -p cpu-memory --trace`", path);

    struct player *player = g_new0(struct player, 1);
    player->replay = replay;
    player->decompressor = ZSTD_createDCtx();
    player->threads = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    bool ok = play(player, &cursor, path, err);
    drop_image(player);
    g_hash_table_unref(player->threads);
    ZSTD_freeDCtx(player->decompressor);
    g_free(player);
    return ok;
}
