#include "cpu/trace_codec.h"

enum { EVENT_MARK = 1, DIGIT_BITS = 7, MORE = 1 << DIGIT_BITS };

struct writer {
    struct trace_codec *codec;
    const struct stream_block *blocks;
    uint8_t *at;
};

struct reader {
    const uint8_t *at, *end;
    bool failed;
};

static uint64_t zigzag(uint64_t difference)
{
    return difference << 1 ^ -(difference >> 63);
}

static uint64_t unzigzag(uint64_t number)
{
    return number >> 1 ^ -(number & 1);
}

static uint64_t *slot_of(struct trace_codec *codec, unsigned position)
{
    return &codec->addresses[(codec->block * 7 + position) % TRACE_SLOTS];
}

static void put(struct writer *writer, uint64_t number)
{
    for (; number >= MORE; number >>= DIGIT_BITS)
        *writer->at++ = (uint8_t)(number | MORE);
    *writer->at++ = (uint8_t)number;
}

static inline void put_block(void *context, const struct stream_block *block, const uint64_t *addresses)
{
    struct writer *writer = context;
    put(writer, zigzag(addresses[-1] - writer->codec->block) << 1);
    writer->codec->block = addresses[-1];
    for (unsigned i = 0; i < block->access_count; i++) {
        uint64_t *slot = slot_of(writer->codec, i);
        put(writer, zigzag(addresses[i] - *slot));
        *slot = addresses[i];
    }
}

static inline void put_event(void *context, uint64_t word, const uint64_t *payload)
{
    put(context, EVENT_MARK);
    put(context, word);
    for (unsigned i = 0; i < stream_event_words(word); i++)
        put(context, payload[i]);
}

size_t trace_encode(struct trace_codec *codec, const struct stream_block *blocks, const uint64_t *words, size_t count,
                    uint8_t *out)
{
    struct writer writer = {codec, blocks, out};
    stream_walk(blocks, words, count, &writer, put_block, put_event);
    return (size_t)(writer.at - out);
}

static uint64_t get(struct reader *reader)
{
    uint64_t number = 0;
    for (unsigned shift = 0; shift < 64 && reader->at < reader->end; shift += DIGIT_BITS) {
        uint8_t byte = *reader->at++;
        number |= (uint64_t)(byte & (MORE - 1)) << shift;
        if (byte < MORE)
            return number;
    }
    reader->failed = true;
    return 0;
}

static bool is_sound_event(uint64_t word, const uint64_t *payload)
{
    enum { ADDRESS_BITS = 57 };
    static const uint8_t payload_words[] = {
        [STREAM_EVENT_RUN] = sizeof(struct stream_run) / sizeof(uint64_t),
        [STREAM_EVENT_SYSCALL] = 4,
        [STREAM_EVENT_SYSCALL_END] = 1,
        [STREAM_EVENT_ALLOCATE] = 3,
        [STREAM_EVENT_FREE] = 1,
    };
    unsigned type = stream_event_type(word);
    if (type == 0 || (type < sizeof payload_words && stream_event_words(word) != payload_words[type]))
        return false;
    const struct stream_run *run = (const void *)payload;
    return type != STREAM_EVENT_RUN || (run->size > 0 && run->size <= 64 && run->count >> ADDRESS_BITS == 0);
}

bool trace_decode(struct trace_codec *codec, const struct stream_block *blocks, const uint8_t *bytes, size_t size,
                  uint64_t *words, size_t *count)
{
    struct reader reader = {bytes, bytes + size, false};
    size_t used = 0;
    while (reader.at < reader.end && !reader.failed) {
        if (TRACE_MAX_WORDS - used <= UINT8_MAX + 1)
            return false;
        uint64_t head = get(&reader);
        if (head == EVENT_MARK) {
            uint64_t *event = &words[used];
            words[used++] = get(&reader);
            for (unsigned i = 0; i < stream_event_words(*event); i++)
                words[used++] = get(&reader);
            reader.failed |= !is_sound_event(*event, event + 1);
            continue;
        }
        codec->block += unzigzag(head >> 1);
        if (codec->block >= STREAM_MAX_BLOCKS || !blocks[codec->block].instruction_count)
            return false;
        words[used++] = codec->block;
        for (unsigned i = 0; i < blocks[codec->block].access_count; i++)
            words[used++] = *slot_of(codec, i) += unzigzag(get(&reader));
    }
    *count = used;
    return !reader.failed;
}
