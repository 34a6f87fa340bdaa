#include "run/series_tile.h"

#include <inttypes.h>
#include <string.h>

#include "run/queue.h"

enum { TOKEN_DOUBLE = 1, TOKEN_UNKNOWN = 3, TOKEN_JUMP = 5 };

enum {
    VARINT_MAX_BYTES = 10,
    ENTRY_MAX_BYTES = 5 * VARINT_MAX_BYTES,
    CELL_HEAD_MAX_BYTES = 2 * VARINT_MAX_BYTES,
    TILE_BYTES = 64 << 10,
    TILE_BYTES_PER_TOTALS_BYTE = 8, /* keeps the opening totals a small part of a tile with very many rows */
    ZSTD_LEVEL = 1,
};

constexpr double LARGEST_EXACT_INTEGER = 0x1p53;

static inline bool is_integer(double value)
{
    return fabs(value) <= LARGEST_EXACT_INTEGER && value == (double)(int64_t)value;
}

static inline uint8_t *put_varint(uint8_t *at, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        *at++ = (uint8_t)(value | 0x80);
    *at++ = (uint8_t)value;
    return at;
}

static inline uint8_t *put_number(uint8_t *at, double value, double base)
{
    double step = value - base;
    if (is_integer(step) && base + step == value) {
        int64_t whole = (int64_t)step;
        uint64_t zigzag = whole < 0 ? (uint64_t)-whole * 2 - 1 : (uint64_t)whole * 2;
        return put_varint(at, zigzag * 2);
    }
    *at++ = TOKEN_DOUBLE;
    memcpy(at, &value, sizeof value);
    return at + sizeof value;
}

static inline uint8_t *put_row(uint8_t *at, uint32_t row, uint32_t *expected)
{
    if (row != *expected) {
        *at++ = TOKEN_JUMP;
        at = put_varint(at, row);
    }
    *expected = row + 1;
    return at;
}

static inline uint8_t *start_cell(struct series_tile *tile, int64_t width, uint32_t entries)
{
    size_t needed = tile->size + CELL_HEAD_MAX_BYTES + (size_t)entries * ENTRY_MAX_BYTES;
    if (needed > tile->capacity) {
        tile->capacity = needed + needed / 2;
        tile->bytes = g_realloc(tile->bytes, tile->capacity);
    }
    return put_varint(put_varint(tile->bytes + tile->size, (uint64_t)width), entries);
}

static void put_opening_totals(struct series_tile *tile, uint32_t row_count)
{
    uint8_t *at = start_cell(tile, 0, row_count);
    for (uint32_t row = 0; row < row_count; row++)
        at = put_number(at, tile->totals[row], 0);
    tile->size = (size_t)(at - tile->bytes);
}

void series_tile_put(struct series_tile *tile, int64_t x_end, const struct series_entry *entries, uint32_t count,
                     uint32_t row_count)
{
    if (tile->cells == 0) {
        if (tile->totals)
            put_opening_totals(tile, row_count);
        tile->full_size = MAX(TILE_BYTES, tile->size * TILE_BYTES_PER_TOTALS_BYTE);
    }
    uint8_t *at = start_cell(tile, x_end - tile->x_end, count);
    double *totals = tile->totals;
    int level = tile->level;
    uint32_t expected = 0;
    for (const struct series_entry *entry = entries; entry < entries + count; entry++) {
        at = put_row(at, entry->row, &expected);
        if (entry->cell.count == 0) {
            *at++ = TOKEN_UNKNOWN;
            continue;
        }
        at = put_number(at, entry->value, totals ? totals[entry->row] : 0);
        if (totals)
            totals[entry->row] = entry->value;
        if (level > 0) {
            at = put_number(at, entry->cell.min, 0);
            at = put_number(at, entry->cell.max, entry->cell.min);
            at = put_varint(at, (uint64_t)(series_cell_samples(level) - (int64_t)entry->cell.count));
        }
    }
    tile->size = (size_t)(at - tile->bytes);
    tile->x_end = x_end;
    tile->cells++;
}

bool series_tile_store(struct series_tile *tile, struct run *run, int64_t series_id, struct error *err)
{
    if (tile->cells == 0)
        return true;
    size_t bound = ZSTD_compressBound(tile->size);
    g_autofree void *packed = g_malloc(bound);
    size_t size = ZSTD_compress(packed, bound, tile->bytes, tile->size, ZSTD_LEVEL);
    if (ZSTD_isError(size))
        return error_set(err, "cannot compress a series: %s", ZSTD_getErrorName(size));

    static const struct queue_table tiles = {"INSERT INTO series_tiles SELECT c0, c1, c2, c3, c4, c5 FROM queued(?)",
                                             6};
    struct queue_cell *row = queue_row(run, &tiles);
    row[0] = queue_integer(series_id);
    row[1] = queue_integer(tile->level);
    row[2] = queue_integer(tile->first_cell);
    row[3] = queue_integer(tile->cells);
    row[4] = queue_integer(tile->x_begin);
    row[5] = queue_blob(run, packed, size);

    tile->first_cell += tile->cells;
    tile->cells = 0;
    tile->size = 0;
    tile->x_begin = tile->x_end;
    return run_ok(run, err);
}

/*
 * The decoder checks its position once for each entry. That is safe because zeros follow the tile, enough for the
 * longest entry, and a zero ends any varint.
 */
static inline uint64_t get_varint(const uint8_t **at)
{
    uint64_t value = *(*at)++;
    if (value < 0x80)
        return value;
    value &= 0x7f;
    for (int shift = 7; shift < 64; shift += 7) {
        uint64_t byte = *(*at)++;
        value |= (byte & 0x7f) << shift;
        if (byte < 0x80)
            break;
    }
    return value;
}

static inline double get_number(const uint8_t **at, double base)
{
    uint64_t token = get_varint(at);
    if (token % 2 == 0)
        return base + (double)((int64_t)(token >> 2) ^ -(int64_t)(token >> 1 & 1));
    if (token != TOKEN_DOUBLE)
        return NAN;
    double value;
    memcpy(&value, *at, sizeof value);
    *at += sizeof value;
    return value;
}

static bool decode_cell(struct series_cursor *cursor, int level)
{
    const uint8_t *at = cursor->at;
    uint64_t width = get_varint(&at);
    uint64_t count = get_varint(&at);
    uint32_t row_count = cursor->series->row_count;
    if (at > cursor->end || width > (uint64_t)(cursor->series->x_end - cursor->x_end) || count > row_count)
        return false;

    double *totals = cursor->totals;
    uint64_t row = 0;
    for (struct series_entry *entry = cursor->entries; entry < cursor->entries + count; entry++, row++) {
        if (*at == TOKEN_JUMP) {
            at++;
            row = get_varint(&at);
        }
        if (row >= row_count)
            return false;
        double before = totals ? totals[row] : 0;
        entry->row = (uint32_t)row;
        entry->value = get_number(&at, before);
        entry->cell = series_cell_of(entry->value, before);
        if (totals && entry->cell.count > 0)
            totals[row] = entry->value;
        if (level > 0 && entry->cell.count > 0) {
            entry->cell.min = get_number(&at, 0);
            entry->cell.max = get_number(&at, entry->cell.min);
            entry->cell.count = (double)series_cell_samples(level) - (double)(get_varint(&at) & INT64_MAX);
        }
        if (at > cursor->end)
            return false;
    }
    cursor->at = at;
    cursor->entry_count = (uint32_t)count;
    cursor->x_begin = cursor->x_end;
    cursor->x_end += (int64_t)width;
    return true;
}

/* A tile is full, and one cell more, at most. Without this bound a few bytes could unpack to gigabytes. */
static int64_t most_tile_bytes(uint32_t rows)
{
    int64_t totals = CELL_HEAD_MAX_BYTES + (int64_t)rows * VARINT_MAX_BYTES;
    return TILE_BYTES + totals * TILE_BYTES_PER_TOTALS_BYTE + CELL_HEAD_MAX_BYTES + (int64_t)rows * ENTRY_MAX_BYTES;
}

static bool unpack_tile(struct series_cursor *cursor, sqlite3_stmt *select, int64_t cell)
{
    const struct series *series = cursor->series;
    int64_t first_cell = sqlite3_column_int64(select, 0);
    int64_t cells = sqlite3_column_int64(select, 1);
    int64_t x_begin = sqlite3_column_int64(select, 2);
    const void *packed = sqlite3_column_blob(select, 3);
    size_t packed_size = (size_t)sqlite3_column_bytes(select, 3);
    unsigned long long size = ZSTD_getFrameContentSize(packed, packed_size);
    int64_t most = most_tile_bytes(series->row_count);
    if (first_cell < 0 || first_cell > cell || cells <= cell - first_cell || cells > most || size > (uint64_t)most ||
        x_begin < -SERIES_MAX_X || x_begin > series->x_end - series->x_shift)
        return false;

    cursor->bytes = g_realloc(cursor->bytes, size + ENTRY_MAX_BYTES);
    memset(cursor->bytes + size, 0, ENTRY_MAX_BYTES);
    if (ZSTD_decompressDCtx(cursor->zstd, cursor->bytes, size, packed, packed_size) != size)
        return false;
    cursor->at = cursor->bytes;
    cursor->end = cursor->bytes + size;
    cursor->x_end = x_begin + series->x_shift;
    cursor->next_cell = first_cell;
    cursor->end_cell = first_cell + cells;
    if (!cursor->totals)
        return true;
    memset(cursor->totals, 0, series->row_count * sizeof *cursor->totals);
    return decode_cell(cursor, 0);
}

static bool damaged(const struct series_cursor *cursor, int64_t cell, struct error *err)
{
    run_fail(cursor->run, "the series %s is damaged near sample %" PRId64, cursor->series->spec.metric,
             cell * series_cell_samples(cursor->level));
    run_ok(cursor->run, err);
    return false;
}

static bool load_tile(struct series_cursor *cursor, int64_t cell, struct error *err)
{
    if (!cursor->zstd) {
        size_t rows = MAX(cursor->series->row_count, 1);
        cursor->zstd = ZSTD_createDCtx();
        cursor->entries = g_new(struct series_entry, rows);
        cursor->totals = cursor->series->spec.kind == SERIES_TOTAL ? g_new(double, rows) : NULL;
    }
    sqlite3_stmt *select = run_statement(
        cursor->run, "SELECT first_cell, cells, x_begin, data FROM series_tiles "
                     "WHERE series = ? AND level = ? AND first_cell <= ? ORDER BY first_cell DESC LIMIT 1");
    sqlite3_bind_int64(select, 1, cursor->series->id);
    sqlite3_bind_int(select, 2, cursor->level);
    sqlite3_bind_int64(select, 3, cell);
    bool ok = run_step(cursor->run, select) && unpack_tile(cursor, select, cell);
    sqlite3_reset(select);
    return ok || damaged(cursor, cell, err);
}

void series_cursor_init(struct series_cursor *cursor, struct run *run, const struct series *series, int level)
{
    *cursor = (struct series_cursor){.run = run, .series = series, .level = level};
}

bool series_cursor_read(struct series_cursor *cursor, int64_t cell, struct error *err)
{
    bool in_reach = cell >= cursor->next_cell - 1 && cell < cursor->end_cell;
    if (!in_reach && !load_tile(cursor, cell, err))
        return false;
    for (; cursor->next_cell <= cell; cursor->next_cell++) {
        if (!decode_cell(cursor, cursor->level))
            return damaged(cursor, cell, err);
    }
    return true;
}

void series_cursor_clear(struct series_cursor *cursor)
{
    ZSTD_freeDCtx(cursor->zstd);
    g_free(cursor->entries);
    g_free(cursor->totals);
    g_free(cursor->bytes);
}
