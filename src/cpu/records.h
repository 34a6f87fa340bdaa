/*
 * What passes between the command and the translator, through the records folder.
 *
 * The command writes the control file, which every process maps. Each address space, or *image*, then has files in the
 * format of guest/records.h: a log, which only grows, and a state, which is replaced about once a second and holds what
 * is still changing. An image ended in good order if its state has CPU_RECORD_END.
 */
#pragma once

#include <sys/stat.h>

#include "cpu/stream.h"

#define CPU_CONTROL_FILE "cpu.control"
#define CPU_LOG_STREAM "cpu"
#define CPU_STATE_STREAM "cpu-state"
#define CPU_TRACE_STREAM "cpu-trace"
#define CPU_APPENDED_STREAM "cpu-appended"

enum { CPU_NAME_BYTES = 16, CPU_MIN_LINE_SHIFT = 3, CPU_MAX_LINE_SHIFT = 21 };

enum cpu_feature {
    CPU_FOOTPRINT = 1, /* the working set and its windows */
    CPU_DETAIL = 2,
    CPU_REUSE = 4,
    CPU_TRACE = 8,
    CPU_SKIP = 16,
    CPU_LIMIT = 32,
    CPU_RANGE = 64, /* only inside the selected NVTX ranges */
    CPU_STOP = 128, /* a process ends, with status 0, when it finds the limit reached */
};

struct cpu_control {
    uint32_t features, line_shift;
    uint64_t window; /* in instructions; 0 lets it grow with the run */
    char consumer[CPU_NAME_BYTES];
    uint64_t settings_size;

    /* All processes change these, atomically. */
    uint64_t skip_left, limit_left;
    uint64_t images;       /* how many there should be logs of */
    uint64_t ended_images; /* of those, how many have saved for the last time */

    alignas(64) uint8_t settings[];
};

enum cpu_record_type {
    /* In the log. */
    CPU_RECORD_IMAGE = 1,     /* struct cpu_image_record and the program's path */
    CPU_RECORD_MODULE,        /* struct cpu_module_record and the path */
    CPU_RECORD_BLOCK,         /* struct cpu_block_record and its tables */
    CPU_RECORD_WINDOW,        /* struct cpu_window_record and struct cpu_heat_cell[] */
    CPU_RECORD_SITE,          /* struct cpu_site_record */
    CPU_RECORD_OBSTACLE,      /* text: why the program of an exec runs unmeasured */
    CPU_RECORD_OBSTACLE_GONE, /* that exec failed */

    /* In the log for a thread that has ended, else in the state. The last three belong to the thread before them. */
    CPU_RECORD_THREAD,   /* struct cpu_thread_record and struct cpu_block_count[] */
    CPU_RECORD_VARIABLE, /* struct cpu_variable_record */
    CPU_RECORD_ACCOUNTS, /* struct cpu_account_record[] */
    CPU_RECORD_LINES,    /* struct cpu_lines_record[] */

    /* In the state. */
    CPU_RECORD_FOOTPRINT, /* uint64_t lines */
    CPU_RECORD_REUSE,     /* struct cpu_distance_count[] */
    CPU_RECORD_SAVED,     /* a piece of what the control file's consumer saved */
    CPU_RECORD_END,

    /* In a trace, with CPU_RECORD_IMAGE. cpu/trace_codec.h describes it. */
    CPU_RECORD_TABLES,
    CPU_RECORD_THREAD_START, /* struct cpu_thread_start_record */
    CPU_RECORD_WORDS,
    CPU_RECORD_THREAD_END, /* uint32_t index */

    CPU_RECORD_APPENDED, /* what a consumer appended, in a file of its own */
};

struct cpu_image_record {
    uint32_t pid, parent_pid;
};

/* Tells whether a file is still the one that ran. */
static inline uint64_t cpu_file_stamp(const struct stat *file)
{
    return ((uint64_t)file->st_mtim.tv_sec * 1000000007 + (uint64_t)file->st_mtim.tv_nsec) * 31 +
           (uint64_t)file->st_size;
}

struct cpu_module_record {
    uint64_t origin, stamp;
    uint32_t id, unused;
};

/* Followed by its dependences if it has them, then its instructions, then its accesses. */
struct cpu_block_record {
    uint64_t address;
    uint32_t id, module;
    uint8_t instruction_count, access_count;
    uint8_t has_dependences, unused[5];
};

/*
 * Windows double in length as a run goes on, so that there are never more than CPU_MAX_WINDOWS of the present length.
 * The earlier ones are joined afterwards, which needs to know for each line whether it is new to the joined window.
 */
enum { CPU_WINDOW_LEVELS = 9, CPU_MAX_WINDOWS = 254 };

/* Counts are since the image began. */
struct cpu_window_record {
    uint64_t instructions, reads, writes;
    uint64_t total_lines;
    uint64_t cell_bytes;
    uint64_t index;     /* among windows of its length */
    uint64_t doublings; /* of the length so far */
};

struct cpu_heat_cell {
    uint64_t address;
    /* [n]: lines touched in the window and not earlier in the aligned group of 2^n windows. The last is for any more.
     */
    uint16_t lines[CPU_WINDOW_LEVELS];
    uint16_t unused[3];
};

struct cpu_site_record {
    uint64_t return_address;
    uint32_t index, module;
};

struct cpu_thread_record {
    uint32_t index, pid, tid, unused;
    char name[CPU_NAME_BYTES];
};

struct cpu_block_count {
    uint64_t block, count;
};

/* Sizes of 1, 2, 4 ... 64 bytes, and all others. */
enum { CPU_SIZE_CLASSES = 8, CPU_OTHER_SIZES = CPU_SIZE_CLASSES - 1 };

static inline unsigned cpu_size_class(uint64_t size)
{
    return size & (size - 1) || size - 1 >= 64 ? CPU_OTHER_SIZES : (unsigned)__builtin_ctzll(size);
}

struct cpu_traffic {
    uint64_t reads[CPU_SIZE_CLASSES], writes[CPU_SIZE_CLASSES];
    uint64_t read_bytes, write_bytes;
};

static inline void cpu_traffic_add(struct cpu_traffic *traffic, unsigned kind, uint64_t size, uint64_t count)
{
    if (kind & STREAM_READ) {
        traffic->reads[cpu_size_class(size)] += count;
        traffic->read_bytes += size * count;
    }
    if (kind & STREAM_WRITE) {
        traffic->writes[cpu_size_class(size)] += count;
        traffic->write_bytes += size * count;
    }
}

/* The accesses of a block's last instruction, when that is STREAM_VARIABLE. */
struct cpu_variable_record {
    uint64_t block;
    struct cpu_traffic traffic;
};

/* An account is something that accesses are charged to: its kind << CPU_ACCOUNT_INDEX_BITS | an index. */
enum cpu_account_kind { CPU_ACCOUNT_READ, CPU_ACCOUNT_WRITTEN, CPU_ACCOUNT_SITE, CPU_ACCOUNT_PATH };
enum { CPU_ACCOUNT_INDEX_BITS = 24, CPU_MAX_SITES = 1 << 15 };

static inline uint32_t cpu_account(enum cpu_account_kind kind, uint32_t index)
{
    return (uint32_t)kind << CPU_ACCOUNT_INDEX_BITS | (index & ((1U << CPU_ACCOUNT_INDEX_BITS) - 1));
}

struct cpu_account_totals {
    uint64_t reads, writes, read_bytes, write_bytes;
    uint64_t instructions;
    uint64_t allocations, allocated_bytes;
};

struct cpu_account_record {
    uint32_t account;
    uint32_t path; /* of a CPU_ACCOUNT_PATH, as the injector gave it */
    struct cpu_account_totals totals;
};

/* A bitmap of neighbouring lines that were charged to one account. */
enum { CPU_GROUP_LINE_BITS = 9, CPU_GROUP_WORDS = (1 << CPU_GROUP_LINE_BITS) / 64, CPU_GROUP_BITS = 36 };

struct cpu_lines_record {
    uint64_t key; /* account << CPU_GROUP_BITS | line >> CPU_GROUP_LINE_BITS */
    uint64_t bits[CPU_GROUP_WORDS];
};

struct cpu_distance_count {
    uint64_t distance, count;
};

struct cpu_thread_start_record {
    uint32_t index;
    uint32_t parent; /* its own index for an image's first thread */
};
