#include "gpu/trace/pieces.h"

#include <stdlib.h>
#include <string.h>

#include "base/order.h"
#include "gpu/sass/tensor_map.h"

/* A generic address has its window's base above these bits, and a cluster's shared address its block's rank. */
enum { WINDOW_MASK = (1 << 24) - 1 };

static size_t list_copy(struct gpu_trace_piece *pieces, const struct trace_record *record)
{
    uint32_t halves[TRACE_COPY_WORDS];
    for (unsigned i = 0; i < TRACE_COPY_WORDS; i++)
        halves[i] = (uint32_t)record->copy_words[i];
    struct trace_copy traced;
    memcpy(&traced, halves, sizeof traced);
    struct probe_copy copy = {.form = (uint16_t)traced.form};
    memcpy(copy.operands, traced.operands, sizeof copy.operands);
    memcpy(copy.map, traced.map, sizeof copy.map);

    if (copy.form == COPY_BULK) {
        *pieces = (struct gpu_trace_piece){trace_head_address(&record->head), bulk_copy_bytes(&copy)};
        return pieces->bytes != 0;
    }
    if ((copy.form != COPY_TILE && copy.form != COPY_IM2COL) || !tensor_is_understood(copy.map))
        return 0;
    size_t count = 0;
    unsigned rows = tensor_rows(&copy), bytes = tensor_row_bytes(&copy);
    for (unsigned row = 0; bytes && row < rows && row < TRACE_MAX_PIECES; row++) {
        pieces[count].bytes = bytes;
        count += tensor_locate_row(&copy, row, &pieces[count].address);
    }
    return count;
}

size_t trace_list_pieces(struct trace_pieces *result, const struct trace_record *record, const struct probe_slot *slot)
{
    const struct trace_head *head = &record->head;
    if (head->stride == TRACE_COPY)
        return list_copy(result->pieces, record);

    /* Accesses are aligned, so the low bits are zero, but for cp.async, where they count the bytes that it leaves. */
    uint64_t unread_mask = slot->space == SPACE_GLOBAL ? slot->bytes - 1U : 0;
    uint64_t address_mask = slot->space == SPACE_GLOBAL ? ~unread_mask : WINDOW_MASK;
    size_t count = 0;
    for (uint32_t lanes = head->mask; lanes; lanes &= lanes - 1, count++) {
        uint32_t low = head->address_low + (uint32_t)__builtin_ctz(lanes) * (uint32_t)head->stride;
        uint64_t address =
            head->stride == TRACE_SCATTERED ? record->addresses[count] : (uint64_t)head->address_high << 32 | low;
        result->pieces[count] =
            (struct gpu_trace_piece){address & address_mask, slot->bytes - (uint32_t)(address & unread_mask)};
    }
    return count;
}

/* For a warp's few, counting each one's rank takes no branch, and is several times faster than qsort. */
static void sort_sectors(uint64_t *sectors, size_t count)
{
    if (count > WARP_LANES) {
        qsort(sectors, count, sizeof *sectors, order_by_uint64);
        return;
    }
    uint64_t keys[WARP_LANES];
    for (size_t i = 0; i < count; i++)
        keys[i] = sectors[i] * WARP_LANES + i;
    for (size_t i = 0; i < count; i++) {
        size_t rank = 0;
        for (size_t j = 0; j < count; j++)
            rank += keys[j] < keys[i];
        sectors[rank] = keys[i] / WARP_LANES;
    }
}

static size_t sort_distinct(uint64_t *sectors, size_t count)
{
    size_t kept = 1;
    sort_sectors(sectors, count);
    for (size_t i = 1; i < count; i++)
        if (sectors[i] != sectors[kept - 1])
            sectors[kept++] = sectors[i];
    return kept;
}

/* Whether a whole warp walks up global memory and skips no sector, as most do. */
static bool is_dense(const struct trace_head *head, const struct probe_slot *slot)
{
    return head->mask == UINT32_MAX && slot->space == SPACE_GLOBAL && head->stride >= 0 &&
           head->stride <= 1 << SECTOR_SHIFT && head->address_low <= UINT32_MAX - (WARP_LANES << SECTOR_SHIFT);
}

size_t trace_list_sectors(struct trace_pieces *result, const struct trace_record *record, const struct probe_slot *slot)
{
    uint64_t *sectors = result->sectors;
    size_t count = 0;
    if (is_dense(&record->head, slot)) {
        uint64_t first = trace_head_address(&record->head);
        uint64_t last = first + (WARP_LANES - 1) * (uint64_t)record->head.stride;
        for (uint64_t sector = first >> SECTOR_SHIFT; sector <= last >> SECTOR_SHIFT; sector++)
            sectors[count++] = sector;
        return count;
    }
    bool rising = true;
    const struct gpu_trace_piece *end = result->pieces + trace_list_pieces(result, record, slot);
    for (const struct gpu_trace_piece *piece = result->pieces; piece < end; piece++) {
        uint64_t last = (piece->address + piece->bytes - 1) >> SECTOR_SHIFT;
        for (uint64_t sector = piece->address >> SECTOR_SHIFT; sector <= last && count < TRACE_MAX_SECTORS; sector++) {
            if (count && sector == sectors[count - 1])
                continue;
            rising &= !count || sector > sectors[count - 1];
            sectors[count++] = sector;
        }
    }
    return rising ? count : sort_distinct(sectors, count);
}
