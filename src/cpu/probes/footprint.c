#include "cpu/probes/footprint.h"

#include <emmintrin.h>
#include <sys/mman.h>

enum {
    CHUNK_BYTES = 32 << 10,
    STEP_LINES = 64,    /* scanned at once */
    TARGET_CELLS = 512, /* in a window's column of the heat map, if the memory is dense */
    MAX_CHUNKS = 1 << 26,
};

uint8_t *footprint_map;
static size_t map_bytes;
static uint64_t total_lines;

/* The fault handler adds to these with no lock. An entry is a chunk's number plus one, and 0 until it is written. */
static uint32_t *chunks;
static uint32_t chunk_count;
static uint8_t *chunk_listed;

void footprint_start(void)
{
    map_bytes = UINT64_C(1) << (USER_ADDRESS_BITS - measure.line_shift);
    if (footprint_map) {
        SYS(SYS_mmap, footprint_map, map_bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED, -1,
            0);
        SYS(SYS_madvise, footprint_map, map_bytes, MADV_NOHUGEPAGE);
        memory_clear(chunks, MAX_CHUNKS * sizeof *chunks);
        memory_clear(chunk_listed, map_bytes / CHUNK_BYTES);
    } else {
        footprint_map = memory_reserve(map_bytes, PROT_NONE);
        chunks = memory_reserve(MAX_CHUNKS * sizeof *chunks, PROT_READ | PROT_WRITE);
        chunk_listed = memory_reserve(map_bytes / CHUNK_BYTES, PROT_READ | PROT_WRITE);
    }
    chunk_count = 0;
    total_lines = 0;
}

bool probes_fault(uint64_t address)
{
    uint64_t offset = address - (uint64_t)footprint_map;
    if (offset >= map_bytes)
        return false;
    uint32_t chunk = (uint32_t)(offset / CHUNK_BYTES);
    if (sys_failed(SYS(SYS_mprotect, footprint_map + (size_t)chunk * CHUNK_BYTES, CHUNK_BYTES, PROT_READ | PROT_WRITE)))
        engine_fail("the program's memory is too scattered for the working set's map", "raise vm.max_map_count");
    if (!__atomic_exchange_n(&chunk_listed[chunk], 1, __ATOMIC_RELAXED))
        __atomic_store_n(&chunks[__atomic_fetch_add(&chunk_count, 1, __ATOMIC_RELAXED)], chunk + 1, __ATOMIC_RELEASE);
    return true;
}

uint64_t probes_harmless_scratch(void)
{
    static uint8_t spare;
    return (uint64_t)&spare - (uint64_t)footprint_map;
}

void footprint_mark(uint64_t address, uint64_t size)
{
    uint64_t first = address >> measure.line_shift, last = (address + size - 1) >> measure.line_shift;
    for (uint64_t line = first; line <= last && line < map_bytes; line++)
        footprint_mark_line(footprint_map, line);
}

void footprint_mark_run(const struct stream_run *run)
{
    if (run->kind & STREAM_READ)
        footprint_mark(run_start(run, run->read_address), run_bytes(run));
    if (run->kind & STREAM_WRITE)
        footprint_mark(run_start(run, run->write_address), run_bytes(run));
}

/* ---- Scanning ---- */

/* A bit for each of STEP_LINES marks that equals `value`. */
static uint64_t find_marks(const uint8_t *marks, char value)
{
    uint64_t found = 0;
    for (unsigned i = 0; i < STEP_LINES; i += sizeof(__m128i)) {
        __m128i equal = _mm_cmpeq_epi8(_mm_load_si128((const __m128i *)(marks + i)), _mm_set1_epi8(value));
        found |= (uint64_t)_mm_movemask_epi8(equal) << i;
    }
    return found;
}

/* Other threads may be marking, so a mark that was not seen as MARK_NOW must not be written. */
static void age_marks(uint8_t *marks, uint64_t now)
{
    if (now == UINT64_MAX)
        memset(marks, MARK_EARLIER, STEP_LINES);
    else
        for (; now; now &= now - 1)
            marks[__builtin_ctzll(now)] = MARK_EARLIER;
}

static uint8_t *chunk_marks(uint32_t index)
{
    uint32_t entry = __atomic_load_n(&chunks[index], __ATOMIC_ACQUIRE);
    return entry ? footprint_map + (size_t)(entry - 1) * CHUNK_BYTES : NULL;
}

uint64_t footprint_count(void)
{
    uint64_t lines = 0;
    for (uint32_t i = 0; i < chunk_count; i++) {
        const uint8_t *marks = chunk_marks(i);
        for (size_t at = 0; marks && at < CHUNK_BYTES; at += STEP_LINES)
            lines += (uint64_t)__builtin_popcountll(~find_marks(marks + at, 0));
    }
    return lines;
}

static uint64_t close_cell(uint8_t *marks, size_t size, struct cpu_window_record *record)
{
    uint64_t lines = 0;
    for (size_t at = 0; at < size; at += STEP_LINES) {
        uint64_t touched = ~find_marks(marks + at, 0);
        if (!touched)
            continue;
        uint64_t now = find_marks(marks + at, MARK_NOW);
        record->total_lines += (uint64_t)__builtin_popcountll(touched | now);
        lines += (uint64_t)__builtin_popcountll(now);
        age_marks(marks + at, now);
    }
    return lines;
}

void footprint_close_window(struct cpu_window_record *record, struct output *output)
{
    size_t cell_lines = STEP_LINES;
    while (cell_lines < CHUNK_BYTES && cell_lines * TARGET_CELLS < total_lines)
        cell_lines *= 2;
    record->cell_bytes = cell_lines << measure.line_shift;
    for (uint32_t i = 0; i < chunk_count; i++) {
        uint8_t *marks = chunk_marks(i);
        for (size_t at = 0; marks && at < CHUNK_BYTES; at += cell_lines) {
            struct cpu_heat_cell cell = {(uint64_t)(marks + at - footprint_map) << measure.line_shift,
                                         close_cell(marks + at, cell_lines, record)};
            record->window_lines += cell.lines;
            if (cell.lines)
                output_add(output, &cell, sizeof cell);
        }
    }
    total_lines = record->total_lines;
}

size_t footprint_size(void)
{
    return (size_t)chunk_count * CHUNK_BYTES;
}

/* ---- Marking from the stream ---- */

struct marker {
    uint8_t *map;
    unsigned shift;
};

static inline void mark_block(void *context, const struct stream_block *block, const uint64_t *addresses)
{
    const struct marker *marker = context;
    for (unsigned i = 0; i < block->access_count; i++) {
        uint64_t address = addresses[i] & ADDRESS_MASK, size = block->accesses[i].size;
        if (__builtin_expect((address ^ (address + size - 1)) >> marker->shift, 0))
            footprint_mark(address, size);
        else
            footprint_mark_line(marker->map, address >> marker->shift);
    }
}

static inline void mark_event(void *context, uint64_t word, const uint64_t *payload)
{
    if (stream_event_type(word) == STREAM_EVENT_RUN)
        footprint_mark_run((const struct stream_run *)payload);
}

static void mark_words(void *thread, const uint64_t *words, size_t count)
{
    struct marker marker = {footprint_map, measure.line_shift};
    stream_walk(cache.descriptions, words, count, &marker, mark_block, mark_event);
}

const struct stream_consumer footprint_consumer = {.name = "footprint", .drain = mark_words};
