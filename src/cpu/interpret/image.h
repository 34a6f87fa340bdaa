/* The records of one address space, read back and checked. They may be cut or damaged. */
#pragma once

#include "cpu/records.h"
#include "record/records_reader.h"

struct cpu_module {
    char *path; /* empty for anonymous memory */
    uint64_t origin, stamp;
};

/* The arrays lie in the image's files. Every block that they name is in its table. */
struct cpu_thread {
    struct cpu_thread_record id; /* its pid is not the image's if it is a child between vfork and exec */
    uint64_t drained_ns;         /* in a replay: when its latest words were saved, on CLOCK_MONOTONIC */
    const struct cpu_block_count *counts;
    size_t count_count;
    GPtrArray *variables; /* of const struct cpu_variable_record */
    const struct cpu_account_record *accounts;
    size_t account_count;
    const struct cpu_lines_record *lines;
    size_t line_count;
};

struct cpu_image {
    uint32_t pid, parent_pid;
    char *program;
    bool ended;                  /* in good order; if not, the run has a gap already */
    struct stream_block *blocks; /* STREAM_MAX_BLOCKS, by id; those that never ran are zeros */
    uint32_t block_count;        /* one more than the highest id */
    GArray *modules;             /* of struct cpu_module, by id */
    GPtrArray *threads;          /* of struct cpu_thread, by index */

    GArray *windows;  /* of struct record */
    GPtrArray *sites; /* of const struct cpu_site_record */
    bool has_footprint;
    uint64_t footprint_lines;
    struct record reuse;
    struct record saved; /* what the profiler's consumer saved last; its payload is NULL if nothing was */
    char *appended_path; /* a stream of CPU_RECORD_APPENDED, if the file exists */

    struct records_reader *log, *state;
    GPtrArray *tables; /* memory that a trace's blocks point into */
};

/* Called with the images of one process, oldest first: there are several if it called exec. They are freed after. */
typedef bool cpu_process_visitor(void *context, struct cpu_image *const *images, size_t count, struct error *err);

/* Visits each process that has records in the folder, by rising id, and adds a gap to `run` for whatever is missing. */
bool cpu_images_visit(const char *folder, struct run *run, cpu_process_visitor *visit, void *context,
                      struct error *err);

/* For readers of traces. */
struct cpu_image *cpu_image_new(void);
void cpu_image_free(struct cpu_image *image);
/* Takes a CPU_RECORD_IMAGE, CPU_RECORD_MODULE or CPU_RECORD_BLOCK, whose payload must outlive the image. False if it
 * makes no sense. */
bool cpu_image_describe(struct cpu_image *image, const struct record *record);
struct cpu_thread *cpu_image_add_thread(struct cpu_image *image, const struct cpu_thread_record *id);
