#include "gpu/ring/codec.h"

#include <stdlib.h>
#include <string.h>
#include <zstd.h>

enum {
    MAX_NUMBER_BYTES = 10,
    /* Room for a number from every word of a chunk. Pages that are never used take no memory. */
    COLUMN_BYTES = TRACE_CHUNK_WORDS * MAX_NUMBER_BYTES,
    /* A damaged column is noticed only after a record, which may have read this far past its end. */
    COLUMN_SLACK = TRACE_MAX_RECORD_WORDS * MAX_NUMBER_BYTES,
    PACKED_BYTES = sizeof(struct trace_chunk) + 2 * COLUMN_BYTES,
    PREDICTED_SLOTS = 2048,
    COMPRESSION_LEVEL = 1,
};

enum change { NEW_TAG = 1, NEW_BLOCK = 2, NEW_MASK = 4, NEW_STRIDE = 8 };

struct warp_history {
    uint64_t address;
    uint32_t block_plus_one, slot;
};

struct slot_history {
    uint64_t address, step;
    uint32_t mask;
    int32_t stride;
};

struct trace_coder {
    struct history {
        uint32_t tag, tick, block;
        uint64_t copy_words[TRACE_COPY_WORDS];
        struct warp_history warps[TRACE_SMS][TRACE_WARPS];
        struct slot_history slots[PREDICTED_SLOTS];
    } history;
    ZSTD_CCtx *compressor;
    ZSTD_DCtx *decompressor;
    uint8_t *at[TRACE_COLUMNS], *end[TRACE_COLUMNS];
    uint8_t columns[TRACE_COLUMNS][COLUMN_BYTES + COLUMN_SLACK];
    alignas(struct trace_chunk) uint8_t packed[PACKED_BYTES];
};

struct trace_coder *trace_coder_new(void)
{
    struct trace_coder *coder = calloc(1, sizeof *coder);
    if (coder && (coder->compressor = ZSTD_createCCtx()) && (coder->decompressor = ZSTD_createDCtx()))
        return coder;
    trace_coder_free(coder);
    return NULL;
}

void trace_coder_free(struct trace_coder *coder)
{
    if (!coder)
        return;
    ZSTD_freeCCtx(coder->compressor);
    ZSTD_freeDCtx(coder->decompressor);
    free(coder);
}

static void start_chunk(struct trace_coder *coder)
{
    memset(&coder->history, 0, sizeof coder->history);
    for (unsigned i = 0; i < TRACE_COLUMNS; i++)
        coder->at[i] = coder->columns[i];
}

/* LEB128 of the zigzag code, so that a small difference of either sign is short. */
static inline void put(struct trace_coder *coder, enum trace_column column, uint64_t difference)
{
    uint8_t *at = coder->at[column];
    uint64_t code = difference << 1 ^ -(difference >> 63);
    for (; code >= 0x80; code >>= 7)
        *at++ = (uint8_t)(code | 0x80);
    *at++ = (uint8_t)code;
    coder->at[column] = at;
}

static inline uint64_t get(struct trace_coder *coder, enum trace_column column)
{
    uint8_t *at = coder->at[column];
    uint64_t code = *at & 0x7f;
    for (unsigned shift = 7; *at++ & 0x80 && shift < 64; shift += 7)
        code |= (uint64_t)(*at & 0x7f) << shift;
    coder->at[column] = at;
    return code >> 1 ^ -(code & 1);
}

static inline uint64_t difference_of(uint32_t value, uint32_t prediction)
{
    return (uint64_t)(int64_t)(int32_t)(value - prediction);
}

static inline void remember(struct history *history, const struct trace_head *head, uint64_t address, unsigned changes)
{
    struct warp_history *warp = &history->warps[head->sm][head->warp % TRACE_WARPS];
    struct slot_history *slot = &history->slots[head->slot % PREDICTED_SLOTS];
    *slot = (struct slot_history){address, changes & NEW_BLOCK ? slot->step : address - warp->address, head->mask,
                                  head->stride};
    *warp = (struct warp_history){address, head->block + 1, head->slot};
    history->tag = head->tag;
    history->tick = head->time_ns >> TRACE_TICK_SHIFT;
    history->block = changes & NEW_BLOCK ? head->block : history->block;
}

/* A lane is predicted to be as far from the one before it as that was from its own. */
static void pack_tail(struct trace_coder *coder, const struct trace_head *head, const uint64_t *tail)
{
    if (head->stride == TRACE_COPY) {
        for (unsigned i = 0; i < TRACE_COPY_WORDS; i++)
            put(coder, COLUMN_TAIL, tail[i] - coder->history.copy_words[i]);
        memcpy(coder->history.copy_words, tail, sizeof coder->history.copy_words);
        return;
    }
    uint64_t step = 0;
    for (int i = 1, count = __builtin_popcount(head->mask); i < count; i++) {
        put(coder, COLUMN_TAIL, tail[i] - tail[i - 1] - step);
        step = tail[i] - tail[i - 1];
    }
}

static void unpack_tail(struct trace_coder *coder, struct trace_record *record)
{
    if (record->head.stride == TRACE_COPY) {
        for (unsigned i = 0; i < TRACE_COPY_WORDS; i++)
            record->copy_words[i] = coder->history.copy_words[i] += get(coder, COLUMN_TAIL);
        return;
    }
    uint64_t step = 0;
    record->addresses[0] = trace_head_address(&record->head);
    for (int i = 1, count = __builtin_popcount(record->head.mask); i < count; i++) {
        step += get(coder, COLUMN_TAIL);
        record->addresses[i] = record->addresses[i - 1] + step;
    }
}

static inline void pack_record(struct trace_coder *coder, const struct trace_head *head, const uint64_t *tail)
{
    struct history *history = &coder->history;
    const struct warp_history *warp = &history->warps[head->sm][head->warp % TRACE_WARPS];
    const struct slot_history *slot = &history->slots[head->slot % PREDICTED_SLOTS];
    uint64_t address = head->stride == TRACE_SCATTERED && head->mask ? tail[0] : trace_head_address(head);
    unsigned changes = (head->tag != history->tag ? NEW_TAG : 0) |
                       (head->block + 1 != warp->block_plus_one ? NEW_BLOCK : 0) |
                       (head->mask != slot->mask ? NEW_MASK : 0) | (head->stride != slot->stride ? NEW_STRIDE : 0);
    *coder->at[COLUMN_CHANGES]++ = (uint8_t)changes;
    *coder->at[COLUMN_SM]++ = head->sm;
    *coder->at[COLUMN_WARP]++ = head->warp;
    put(coder, COLUMN_SLOT, difference_of(head->slot, changes & NEW_BLOCK ? 0 : warp->slot));
    put(coder, COLUMN_TIME, difference_of(head->time_ns >> TRACE_TICK_SHIFT, history->tick));
    if (changes & NEW_TAG)
        put(coder, COLUMN_SHAPE, head->tag);
    if (changes & NEW_MASK)
        put(coder, COLUMN_SHAPE, difference_of(head->mask, 0));
    if (changes & NEW_STRIDE)
        put(coder, COLUMN_SHAPE, difference_of((uint32_t)head->stride, 0));
    if (changes & NEW_BLOCK) {
        put(coder, COLUMN_BLOCK, difference_of(head->block, history->block));
        put(coder, COLUMN_ADDRESS, address - slot->address);
    } else {
        put(coder, COLUMN_STEP, address - warp->address - slot->step);
    }
    if (head->stride < TRACE_LEAST_STRIDE)
        pack_tail(coder, head, tail);
    remember(history, head, address, changes);
}

struct trace_chunk *trace_pack(struct trace_coder *coder, const uint64_t *words, size_t count, size_t *bytes)
{
    struct trace_chunk *chunk = (struct trace_chunk *)coder->packed;
    struct trace_head head = {0};
    *chunk = (struct trace_chunk){0};
    start_chunk(coder);
    for (size_t i = 0; i < count; i += trace_record_words(head.mask, head.stride), chunk->records++) {
        memcpy(&head, words + i, sizeof head);
        pack_record(coder, &head, words + i + TRACE_CELL_WORDS);
    }
    chunk->last_time_ns = head.time_ns;

    *bytes = sizeof *chunk;
    for (unsigned i = 0; i < TRACE_COLUMNS; i++) {
        size_t size =
            ZSTD_compressCCtx(coder->compressor, coder->packed + *bytes, sizeof coder->packed - *bytes,
                              coder->columns[i], (size_t)(coder->at[i] - coder->columns[i]), COMPRESSION_LEVEL);
        if (ZSTD_isError(size))
            return NULL;
        chunk->column_bytes[i] = (uint32_t)size;
        *bytes += size;
    }
    return chunk;
}

bool trace_unpack_chunk(struct trace_coder *coder, const struct trace_chunk *chunk, size_t bytes)
{
    size_t offset = sizeof *chunk;
    start_chunk(coder);
    for (unsigned i = 0; i < TRACE_COLUMNS; i++) {
        if (offset > bytes || chunk->column_bytes[i] > bytes - offset)
            return false;
        size_t size = ZSTD_decompressDCtx(coder->decompressor, coder->columns[i], COLUMN_BYTES,
                                          (const uint8_t *)chunk + offset, chunk->column_bytes[i]);
        if (ZSTD_isError(size))
            return false;
        coder->end[i] = coder->columns[i] + size;
        offset += chunk->column_bytes[i];
    }
    return true;
}

bool trace_unpack(struct trace_coder *coder, struct trace_record *record)
{
    struct history *history = &coder->history;
    struct trace_head *head = &record->head;
    unsigned changes = *coder->at[COLUMN_CHANGES]++;
    head->sm = *coder->at[COLUMN_SM]++;
    head->warp = *coder->at[COLUMN_WARP]++ % TRACE_WARPS;
    const struct warp_history *warp = &history->warps[head->sm][head->warp];
    head->slot = (uint16_t)(get(coder, COLUMN_SLOT) + (changes & NEW_BLOCK ? 0 : warp->slot));
    const struct slot_history *slot = &history->slots[head->slot % PREDICTED_SLOTS];
    head->time_ns = (uint32_t)(get(coder, COLUMN_TIME) + history->tick) << TRACE_TICK_SHIFT;
    head->tag = changes & NEW_TAG ? (uint32_t)get(coder, COLUMN_SHAPE) : history->tag;
    head->mask = changes & NEW_MASK ? (uint32_t)get(coder, COLUMN_SHAPE) : slot->mask;
    head->stride = changes & NEW_STRIDE ? (int32_t)get(coder, COLUMN_SHAPE) : slot->stride;
    head->block = changes & NEW_BLOCK ? (uint32_t)get(coder, COLUMN_BLOCK) + history->block : warp->block_plus_one - 1;
    uint64_t address = changes & NEW_BLOCK ? get(coder, COLUMN_ADDRESS) + slot->address
                                           : get(coder, COLUMN_STEP) + warp->address + slot->step;
    head->address_low = (uint32_t)address;
    head->address_high = (uint16_t)(address >> 32);
    if (head->stride < TRACE_LEAST_STRIDE)
        unpack_tail(coder, record);
    remember(history, head, address, changes);

    bool past_end = false;
    for (unsigned i = 0; i < TRACE_COLUMNS; i++)
        past_end |= coder->at[i] > coder->end[i];
    return !past_end;
}
