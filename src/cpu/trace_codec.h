/*
 * A saved stream. The file is a records_header with TRACE_MAGIC and then, for each image in turn, the records of its
 * cpu-trace stream: CPU_RECORD_IMAGE, and in the order in which they happened
 *   - CPU_RECORD_TABLES: a zstd frame of CPU_RECORD_MODULE and CPU_RECORD_BLOCK records,
 *   - CPU_RECORD_THREAD_START and CPU_RECORD_THREAD_END,
 *   - CPU_RECORD_WORDS: struct trace_words_record and a zstd frame of one drain's words, coded as below.
 * CPU_RECORD_END follows if the image ended in good order.
 *
 * Words become LEB128 numbers. A block is its id's difference from the block before, zigzag-coded and shifted left by
 * one. Each address is its difference from the last address that had the same slot, a hash of block and position. An
 * event is the number 1 and then its words as they are. A loop thus repeats the same bytes, which zstd takes out.
 */
#pragma once

#include "cpu/stream.h"

#define TRACE_MAGIC "mlenstr1"

enum {
    TRACE_SLOTS = 1 << 14,
    TRACE_MAX_WORDS = 1 << 14,        /* in one drain */
    TRACE_MAX_BYTES_PER_WORD = 11,    /* an event's mark and a full word */
    TRACE_MAX_TABLES_BYTES = 1 << 20, /* of one frame, unpacked */
};

struct trace_words_record {
    uint32_t index, tid; /* of the thread */
    uint64_t time_ns;    /* of the drain, on CLOCK_MONOTONIC */
};

/* One thread's state, on either side. It starts as zeros. */
struct trace_codec {
    uint64_t block;
    uint64_t addresses[TRACE_SLOTS];
};

/* Returns the size. */
size_t trace_encode(struct trace_codec *codec, const struct stream_block *blocks, const uint64_t *words, size_t count,
                    uint8_t *out);

/* Writes at most TRACE_MAX_WORDS. False unless the bytes are whole records of blocks that have instructions. */
bool trace_decode(struct trace_codec *codec, const struct stream_block *blocks, const uint8_t *bytes, size_t size,
                  uint64_t *words, size_t *count);
