#include "cpu/probes/footprint.h"

#include <emmintrin.h>
#include <sys/mman.h>

enum {
    CHUNK_BYTES = 32 << 10,
    STEP_LINES = 64,    /* scanned at once */
    TARGET_CELLS = 256, /* in a window's column of the heat map, if the memory is dense */
    MAX_CHUNKS = 1 << 26,
};

constexpr uint64_t NO_CHUNK = UINT64_MAX;

uint8_t *footprint_map;
/* For each line, one more than the last closed window that touched it, or 0. */
static uint8_t *stamps;
static size_t map_bytes;
static uint64_t total_lines; /* that have a stamp */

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
        memory_clear(stamps, map_bytes);
        memory_clear(chunks, MAX_CHUNKS * sizeof *chunks);
        memory_clear(chunk_listed, map_bytes / CHUNK_BYTES);
    } else {
        footprint_map = memory_reserve(map_bytes, PROT_NONE);
        stamps = memory_reserve(map_bytes, PROT_READ | PROT_WRITE);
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

enum { VECTORS = STEP_LINES / sizeof(__m128i) };

/* A bit for each of STEP_LINES bytes that is at most `limit`. */
static uint64_t find_up_to(const uint8_t *bytes, uint8_t limit)
{
    uint64_t found = 0;
    for (unsigned i = 0; i < VECTORS; i++) {
        __m128i values = _mm_load_si128((const __m128i *)bytes + i);
        __m128i within = _mm_cmpeq_epi8(_mm_min_epu8(values, _mm_set1_epi8((char)limit)), values);
        found |= (uint64_t)_mm_movemask_epi8(within) << i * sizeof values;
    }
    return found;
}

static bool any_marked(const uint8_t *marks)
{
    const __m128i *vectors = (const __m128i *)marks;
    __m128i all = _mm_or_si128(_mm_or_si128(vectors[0], vectors[1]), _mm_or_si128(vectors[2], vectors[3]));
    return _mm_movemask_epi8(_mm_cmpeq_epi8(all, _mm_set1_epi8(MARKED))) != 0;
}

/* The chunk's first line, or NO_CHUNK. */
static uint64_t chunk_start(uint32_t index)
{
    uint32_t entry = __atomic_load_n(&chunks[index], __ATOMIC_ACQUIRE);
    return entry ? (uint64_t)(entry - 1) * CHUNK_BYTES : NO_CHUNK;
}

uint64_t footprint_count(void)
{
    uint64_t lines = total_lines;
    for (uint32_t i = 0; i < chunk_count; i++) {
        uint64_t start = chunk_start(i);
        for (uint64_t line = start; start != NO_CHUNK && line < start + CHUNK_BYTES; line += STEP_LINES)
            if (any_marked(footprint_map + line))
                lines +=
                    (uint64_t)__builtin_popcountll(~find_up_to(footprint_map + line, 0) & find_up_to(stamps + line, 0));
    }
    return lines;
}

/* Other threads may be marking, so only marks that were seen may be cleared. */
static void move_to_stamps(uint64_t line, uint64_t marked, uint8_t stamp)
{
    if (marked == UINT64_MAX) {
        memset(footprint_map + line, 0, STEP_LINES);
        memset(stamps + line, stamp, STEP_LINES);
        return;
    }
    uint8_t *marks = footprint_map + line, *ages = stamps + line;
    for (; marked; marked &= marked - 1) {
        marks[__builtin_ctzll(marked)] = 0;
        ages[__builtin_ctzll(marked)] = stamp;
    }
}

static void close_cell(struct cpu_heat_cell *cell, uint64_t start, size_t size, unsigned window)
{
    for (uint64_t line = start; line < start + size; line += STEP_LINES) {
        if (!any_marked(footprint_map + line))
            continue;
        uint64_t marked = ~find_up_to(footprint_map + line, 0), fresh = marked;
        cell->lines[0] += (uint16_t)__builtin_popcountll(marked);
        /* A group of windows starts earlier than the smaller one only where the index has a bit set. */
        for (unsigned level = 1; level < CPU_WINDOW_LEVELS && fresh; level++) {
            if (window >> (level - 1) & 1 || level == CPU_WINDOW_LEVELS - 1)
                fresh &= find_up_to(stamps + line, (uint8_t)(window >> level << level));
            cell->lines[level] += (uint16_t)__builtin_popcountll(fresh);
        }
        move_to_stamps(line, marked, (uint8_t)(window + 1));
    }
}

void footprint_close_window(struct cpu_window_record *record, struct output *output)
{
    size_t cell_lines = STEP_LINES;
    while (cell_lines < CHUNK_BYTES && cell_lines * TARGET_CELLS < total_lines)
        cell_lines *= 2;
    record->cell_bytes = cell_lines << measure.line_shift;
    for (uint32_t i = 0; i < chunk_count; i++) {
        uint64_t start = chunk_start(i);
        for (uint64_t line = start; start != NO_CHUNK && line < start + CHUNK_BYTES; line += cell_lines) {
            struct cpu_heat_cell cell = {line << measure.line_shift};
            close_cell(&cell, line, cell_lines, (unsigned)(record->index % CPU_MAX_WINDOWS));
            total_lines += cell.lines[CPU_WINDOW_LEVELS - 1];
            if (cell.lines[0])
                output_add(output, &cell, sizeof cell);
        }
    }
    record->total_lines = total_lines;
}

void footprint_join_windows(void)
{
    for (uint32_t i = 0; i < chunk_count; i++) {
        uint64_t start = chunk_start(i);
        for (uint64_t line = start; start != NO_CHUNK && line < start + CHUNK_BYTES; line += STEP_LINES) {
            __m128i *vectors = (__m128i *)(stamps + line);
            if (~find_up_to(stamps + line, 0))
                for (unsigned j = 0; j < VECTORS; j++)
                    vectors[j] = _mm_avg_epu8(vectors[j], _mm_setzero_si128()); /* halves, rounding up */
        }
    }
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

static inline void mark_access(void *context, struct stream_access access, uint64_t address)
{
    const struct marker *marker = context;
    if (__builtin_expect((address ^ ((address + access.size - 1) & ADDRESS_MASK)) >> marker->shift, 0))
        footprint_mark(address, access.size);
    else
        footprint_mark_line(marker->map, address >> marker->shift);
}

static inline void mark_event(void *context, uint64_t word, const uint64_t *payload)
{
    if (stream_event_type(word) == STREAM_EVENT_RUN)
        footprint_mark_run((const struct stream_run *)payload);
}

static void mark_words(void *thread, const uint64_t *words, size_t count)
{
    struct marker marker = {footprint_map, measure.line_shift};
    stream_walk_accesses(cache.descriptions, words, count, &marker, mark_access, mark_event);
}

const struct stream_consumer footprint_consumer = {.name = "footprint", .drain = mark_words};
