#include "cpu/interpret/trace.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/draft.h"
#include "cpu/trace_codec.h"
#include "record/workplace.h"

bool cpu_trace_check(const struct recording *recording, struct error *err)
{
    g_autofree char *run = g_strndup(recording->folder, strlen(recording->folder) - strlen(RECORDING_SUFFIX));
    g_autofree char *path = g_strconcat(run, CPU_TRACE_SUFFIX, NULL);
    return options_given(recording->options, "force") || access(path, F_OK) != 0 ||
           error_set(err, "%s exists; --force replaces it", path);
}

bool cpu_trace_recognizes(const void *head, size_t size)
{
    return size >= sizeof(struct records_header) && memcmp(head, TRACE_MAGIC, strlen(TRACE_MAGIC)) == 0;
}

/* Record by record, so that a piece which was cut does not spoil those after it. */
static bool copy_piece(const char *path, FILE *out, struct run *run, struct error *err)
{
    struct records_reader *reader = records_reader_open(path, run, err);
    if (!reader)
        return false;
    for (struct record record; records_reader_next(reader, &record);) {
        static const char padding[RECORDS_ALIGNMENT];
        fwrite(&(struct record_head){record.type, (uint32_t)record.size}, sizeof(struct record_head), 1, out);
        fwrite(record.payload, 1, record.size, out);
        fwrite(padding, 1, records_padded(record.size) - record.size, out);
    }
    records_reader_close(reader);
    return true;
}

bool cpu_trace_assemble(const char *folder, struct run *run, struct error *err)
{
    g_autofree char *path = g_strconcat(run_path(run), CPU_TRACE_SUFFIX, NULL);
    struct draft *draft = draft_open(path, true, err);
    if (!draft)
        return false;
    FILE *out = draft_stream(draft);
    struct records_header header = {0};
    memcpy(header.magic, TRACE_MAGIC, sizeof header.magic);
    fwrite(&header, sizeof header, 1, out);

    g_autoptr(GPtrArray) pieces = records_list(folder, CPU_TRACE_STREAM);
    bool ok = true;
    for (guint i = 0; ok && i < pieces->len; i++)
        ok = copy_piece(pieces->pdata[i], out, run, err);
    ok = ok && draft_commit(draft, err);
    draft_close(draft);
    g_autofree char *name = g_path_get_basename(path);
    run_set_fact(run, "trace", "%s", name);
    return ok;
}
