/* Reads the streams that guest/records.h writes. They may be cut or damaged. */
#pragma once

#include <glib.h>

#include "guest/records.h"
#include "run/run.h"

struct record {
    uint32_t type;
    size_t size;
    const void *payload; /* 8-byte aligned; valid until the reader is closed */
};

struct records_reader;

/* The paths of a folder's files of one stream, by process id and then by age. */
GPtrArray *records_list(const char *folder, const char *stream);

/* Whatever the stream says that it lost, and any damage, becomes a gap in `run`. A file that its writer could not even
 * start reads as empty. */
struct records_reader *records_reader_open(const char *path, struct run *run, struct error *err);
bool records_reader_next(struct records_reader *reader, struct record *record);

/* Starts again at the first record, for a pass that ends where the last one did and adds no gaps. */
void records_reader_rewind(struct records_reader *reader);

uint32_t records_reader_pid(const struct records_reader *reader);
void records_reader_close(struct records_reader *reader);

/* Ends the stream at the record just read, which makes no sense, and says so in a gap. */
void records_reader_reject(struct records_reader *reader, const char *cause);

/* The payload if it has at least `size` bytes, and the text after `offset` bytes if it is NUL-ended. Else NULL. */
const void *record_fixed(const struct record *record, size_t size);
const char *record_text(const struct record *record, size_t offset);
