/* Raw records: how code inside the profiled program hands data to the command.
 *
 * Each collector in each process appends to its own file in the folder that RECORDS_FOLDER_VARIABLE names. The file is
 * mapped into memory, so a record survives a crash or kill -9 as soon as it is written, and no descriptor stays open
 * for the program to trip over. Disk space is claimed before it is mapped: a full disk ends the stream, is noted in its
 * header and never raises SIGBUS.
 *
 * A file is a records_header and then records, each a record_head and its payload, padded to 8 bytes. A head of type 0
 * ends it. record/records_reader.h reads them back. */
#pragma once

#include <pthread.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/uio.h>

#define GUEST_EXPORT __attribute__((visibility("default")))

#define RECORDS_FOLDER_VARIABLE "MEMLENS_RECORDS"
#define RECORDS_MAGIC "mlensrec"
#define RECORDS_SUFFIX ".rec"
#define RECORDS_ALIGNMENT 8

/* Types from 1 up to these are each collector's own. */
enum {
    RECORD_GAP = 0xffff0001, /* a uint64_t count and a NUL-ended reason, which the reader adds to the run */
};

struct records_header {
    char magic[8];
    uint32_t pid;
    uint32_t lost_errno; /* why the stream ended early, or 0 */
};

struct record_head {
    uint32_t type;
    uint32_t size; /* of the payload, without padding */
};

struct records {
    pthread_mutex_t lock;
    char *path;
    struct records_header *header; /* NULL unless open */
    char *window;
    size_t window_start, window_size; /* in the file */
    size_t end;
};

/* Starts the file STREAM.PID.N.rec. False when the program is not being recorded, or the file cannot be made. In a
 * forked child, call records_forget first. */
bool records_open(struct records *records, const char *stream);

/* Lets go of the parent's stream in a forked child, after which writes do nothing until records_open. */
void records_forget(struct records *records);

/* These are thread-safe, keep errno, and do nothing on a stream that is not open. */
void records_write(struct records *records, uint32_t type, const void *payload, size_t size);
void records_write_parts(struct records *records, uint32_t type, const struct iovec *parts, int part_count);

/* A fixed part followed by NUL-ended text. */
void records_write_named(struct records *records, uint32_t type, const void *payload, size_t size, const char *text);

/* Says that something is missing from the run: see run_add_gap. */
void records_write_gap(struct records *records, uint64_t count, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

static inline size_t records_padded(size_t size)
{
    return (size + RECORDS_ALIGNMENT - 1) & ~(size_t)(RECORDS_ALIGNMENT - 1);
}
