#include "record/records_reader.h"

#include <string.h>
#include <sys/mman.h>

#include "base/folder.h"

enum { RESIDENT_BYTES = 8 << 20 };

struct records_reader {
    struct run *run;
    char *name;
    GMappedFile *file;
    const char *bytes;
    size_t size;
    size_t current, next; /* offsets of records */
    uint32_t pid;
    bool rewound;
};

GPtrArray *records_list(const char *folder, const char *stream)
{
    GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *prefix = g_strconcat(stream, ".", NULL);
    struct error ignored;
    g_autoptr(GPtrArray) names = folder_list(folder, &ignored);
    for (guint i = 0; names && i < names->len; i++)
        if (g_str_has_prefix(names->pdata[i], prefix) && g_str_has_suffix(names->pdata[i], RECORDS_SUFFIX))
            g_ptr_array_add(paths, g_build_filename(folder, names->pdata[i], NULL));
    return paths;
}

struct records_reader *records_reader_open(const char *path, struct run *run, struct error *err)
{
    g_autoptr(GError) failure = NULL;
    GMappedFile *file = g_mapped_file_new(path, FALSE, &failure);
    if (!file) {
        error_format(err, "%s", failure->message);
        return NULL;
    }
    struct records_reader *reader = g_new(struct records_reader, 1);
    *reader = (struct records_reader){
        .run = run,
        .name = g_path_get_basename(path),
        .file = file,
        .bytes = g_mapped_file_get_contents(file),
        .size = g_mapped_file_get_length(file),
        .next = sizeof(struct records_header),
    };

    const struct records_header *header = (const void *)reader->bytes;
    if (reader->size < sizeof *header || !header->magic[0]) {
        run_add_gap(run, RUN_TOTALS, 0,
                    "%s is empty: its process was just starting when it was killed or the recording ended, or found "
                    "no room on the disk",
                    reader->name);
        reader->size = 0;
        return reader;
    }
    if (memcmp(header->magic, RECORDS_MAGIC, sizeof header->magic) != 0) {
        records_reader_reject(reader, "it is not a file of records");
        return reader;
    }
    reader->pid = header->pid;
    if (header->lost_errno)
        run_add_gap(run, RUN_TOTALS, 0, "process %u stopped recording early: %s", header->pid,
                    g_strerror((int)header->lost_errno));
    return reader;
}

void records_reader_reject(struct records_reader *reader, const char *cause)
{
    run_add_gap(reader->run, RUN_TOTALS, 0, "%s could not be read past byte %zu: %s", reader->name, reader->current,
                cause);
    reader->size = reader->current;
    reader->next = reader->size;
}

void records_reader_rewind(struct records_reader *reader)
{
    reader->next = sizeof(struct records_header);
    reader->rewound = true;
}

static bool read_record(struct records_reader *reader, struct record *record)
{
    if (reader->next >= reader->size)
        return false;
    reader->current = reader->next;
    size_t left = reader->size - reader->current;
    const struct record_head *head = (const void *)(reader->bytes + reader->current);
    if (left >= sizeof *head && head->type == 0)
        return false;
    if (left < sizeof *head || head->size > left - sizeof *head) {
        records_reader_reject(reader, "the file is cut");
        return false;
    }
    *record = (struct record){head->type, head->size, head + 1};
    reader->next += sizeof *head + records_padded(head->size);
    /* Lets go of pages already read, so that a long stream takes no more memory. They come back if touched. */
    if (reader->next / RESIDENT_BYTES != reader->current / RESIDENT_BYTES)
        madvise((void *)reader->bytes, reader->current, MADV_DONTNEED);
    return true;
}

bool records_reader_next(struct records_reader *reader, struct record *record)
{
    while (read_record(reader, record)) {
        if (record->type != RECORD_GAP)
            return true;
        if (reader->rewound)
            continue;
        const char *reason = record_text(record, sizeof(int64_t));
        if (reason)
            run_add_gap(reader->run, RUN_TOTALS, *(const int64_t *)record->payload, "%s", reason);
        else
            records_reader_reject(reader, "a record is damaged");
    }
    return false;
}

uint32_t records_reader_pid(const struct records_reader *reader)
{
    return reader->pid;
}

void records_reader_close(struct records_reader *reader)
{
    g_mapped_file_unref(reader->file);
    g_free(reader->name);
    g_free(reader);
}

const void *record_fixed(const struct record *record, size_t size)
{
    return record->size >= size ? record->payload : NULL;
}

const char *record_text(const struct record *record, size_t offset)
{
    const char *bytes = record->payload;
    return record->size > offset && memchr(bytes + offset, '\0', record->size - offset) ? bytes + offset : NULL;
}
