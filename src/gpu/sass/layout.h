/* The device memory that probes write and the fold kernels (gpu/collect/memory/fold.cu) read. Valid C and CUDA.
 *
 * Working sets. The address space is cut into granules. A *lane*, which serves one launch at a time, has a directory
 * with an entry for every granule, and the first probe to touch a granule takes a page for it from a pool that all
 * lanes share. A page has a pair of 32-bit words for each KiB: one bit for each sector read, and one for each written.
 * Whoever sets a bit also stamps its chunk of the page with the launch's stamp, so the fold visits only those chunks.
 *
 * Counters. Each access that an instruction can make is a *slot*. A lane has several copies of a table of 64-bit
 * counters, [copy][counter][slot], and the SM's number picks the copy.
 *
 * Bulk and tensor copies are too large to mark inside a probe. They are counted in a hash table, each distinct one is
 * logged, and a kernel that runs before the fold works out their footprints. An atomic's answer queues behind the
 * copy's own data, so while there is room a probe only appends the copy to a *journal*, and the counting too is done
 * afterwards. */
#pragma once

#include <stdint.h>

enum {
    ADDRESS_BITS = 47, /* all of a Linux process */
    SECTOR_SHIFT = 5,
    PAIR_SHIFT = 10,
    GRANULE_SHIFT = 27,
    GRANULES = 1 << (ADDRESS_BITS - GRANULE_SHIFT),

    /* A directory entry is the index in the pool of its page's first word. */
    PAGE_WORDS_SHIFT = GRANULE_SHIFT - PAIR_SHIFT + 1,
    PAGE_WORDS = 1 << PAGE_WORDS_SHIFT,
    PAGE_ABSENT = 0,     /* page 0 is never written, so a probe may read through such an entry */
    PAGE_ON_ITS_WAY = 2, /* an entry while a probe fetches the page; also inside page 0 */
    SINK_PAGE = 1,       /* stands in for every page that the pool could not give */
    FIRST_PAGE = 2,
    MAX_PAGES = 8192,

    CHUNK_WORDS_SHIFT = 14,
    CHUNKS_PER_PAGE = PAGE_WORDS >> CHUNK_WORDS_SHIFT,
};

struct probe_stamp {
    uint32_t value;
    uint32_t padding[7]; /* a sector each, or the stamps of a streaming kernel would contend */
};

/* One for each context. */
struct probe_pool {
    uint32_t pages_taken, page_limit;
    uint32_t cells_taken, cell_limit; /* the fold's */
    uint32_t granule_of_page[MAX_PAGES];
    uint32_t padding[4];
    struct probe_stamp stamps[MAX_PAGES * CHUNKS_PER_PAGE];
};

enum probe_counter {
    COUNTER_REQUESTS,   /* warp instructions with an active lane, or copies */
    COUNTER_UNITS,      /* sectors; in shared memory, bank conflicts */
    COUNTER_IDLE_LANES, /* in those requests */
    COUNTER_BYTES,      /* of copies; for other accesses, bytes that were zero-filled rather than read */
    COUNTER_COUNT,
};

/* In SLOT_STARTED: set when a function is called that has no probed copy. */
#define COUNTER_STRAY_CALLS COUNTER_UNITS

enum {
    SLOT_STARTED = 0, /* its first counter is set when the probed kernel starts, as proof that it ran */
    MAX_SLOTS = 32768,
    LANE_COUNTERS = 2 * MAX_SLOTS * COUNTER_COUNT,
    MAX_COUNTER_COPIES = 64,
};

struct probe_lane {
    uint32_t copies_logged; /* COPIES_OVERFLOWED is set if the table was too crowded */
    uint32_t journal_chunks_taken;
    uint32_t padding[30];
    uint64_t counters[LANE_COUNTERS];
    uint32_t directory[GRANULES];
};

enum { COPIES_OVERFLOWED = 1 << 30, COPY_TABLE_PROBES = 256, TENSOR_MAX_RANK = 5, TENSOR_MAP_WORDS = 16 };

struct probe_copy_count {
    uint64_t key, count;
};

enum probe_copy_form {
    COPY_BULK,        /* map[0..1] is the global address; the low 16 bits of operands[0] count 16-byte units */
    COPY_BULK_SHARED, /* the same within shared memory */
    COPY_TILE,        /* operands are coordinates */
    COPY_IM2COL,      /* likewise, and the last operand holds the filter offsets */
};

/* Its counts go to two slots: `slot` for the side that is not, or need not be, shared memory, and the next. */
struct probe_copy {
    uint64_t count_address; /* of its struct probe_copy_count, or 0 if it was made once */
    uint32_t slot;
    uint16_t form, direction; /* of the first slot */
    int32_t operands[TENSOR_MAX_RANK + 1];
    uint32_t map[TENSOR_MAP_WORDS]; /* the start of the CUtensorMap */
};

enum { JOURNAL_MAPS = 1024, TENSOR_MAP_ALIGNMENT_SHIFT = 6, JOURNAL_CHUNK = 64, JOURNAL_CHUNKS = 8192 };

/* A tensor map's contents, which may be gone once the kernel has ended. */
struct probe_journal_map {
    uint64_t address;
    uint32_t words[TENSOR_MAP_WORDS];
};

struct probe_journal_entry {
    uint64_t address; /* of the map, or of a bulk copy's global side */
    uint16_t slot;    /* 0 in an entry that is not used */
    uint8_t form, direction;
    int32_t operands[TENSOR_MAX_RANK + 1];
    uint32_t counted_at; /* not the probes': see gpu/collect/memory/journal.cuh */
};

struct probe_journal {
    struct probe_journal_map maps[JOURNAL_MAPS];                        /* by address */
    struct probe_journal_entry entries[JOURNAL_CHUNKS * JOURNAL_CHUNK]; /* a warp takes a chunk at a time */
};

/* A last parameter that the rewriter adds to the kernel. Probes use its fields as constant operands. */
struct probe_parameters {
    uint64_t pool;       /* struct probe_pool */
    uint64_t pages;      /* uint32_t[] */
    uint64_t lane;       /* struct probe_lane */
    uint64_t directory;  /* of that lane */
    uint64_t copy_table; /* struct probe_copy_count[copy_table_size + COPY_TABLE_PROBES] */
    uint64_t copy_log;   /* struct probe_copy[copy_log_size] */
    uint64_t journal;    /* struct probe_journal */
    uint32_t copy_table_size, copy_log_size;
    uint32_t stamp;
    uint32_t releases_fold, padding; /* if set, the kernel lets its fold be launched at once, to wait on the GPU */

    /* See trace_layout.h. The lane is 0 unless the launch is traced. */
    uint32_t trace_lane;
    uint64_t trace_ring, trace_control, trace_serial;
};
