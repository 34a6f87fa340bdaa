/* From a trace record to the memory that it touched. */
#pragma once

#include "gpu/ring/codec.h"
#include "gpu/trace/reader.h"

/* A copy must fit in shared memory, and its rows have at least 16 bytes. Only a damaged record is cut short here. */
enum { TRACE_MAX_PIECES = 1 << 14, TRACE_MAX_SECTORS = 1 << 15 };

struct trace_pieces {
    struct gpu_trace_piece pieces[TRACE_MAX_PIECES];
    uint64_t sectors[TRACE_MAX_SECTORS];
};

/* See gpu_trace_pieces and gpu_trace_sectors. */
size_t trace_list_pieces(struct trace_pieces *result, const struct trace_record *record, const struct probe_slot *slot);
size_t trace_list_sectors(struct trace_pieces *result, const struct trace_record *record,
                          const struct probe_slot *slot);
