/*
 * Address traces as text: a CSV whose header names the columns, or the bare rows `timestamp,address,op,size` that
 * MemSysExplorer's reuse_distance.py reads, where spaces may stand for the commas.
 */
#include <inttypes.h>
#include <string.h>

#include "formats/number.h"
#include "formats/trace/trace.h"

#define ADDRESS_NAMES "address|addr"
#define OPERATION_NAMES "mem_op|operation|op|kind|access|type|rw"
#define GAP "[,;\"\\h]"
#define AFTER_TIME GAP "+(0x)?[0-9a-f]+" GAP "+(r|w|read|write|load|store)(" GAP "+[0-9.]+)?" GAP "*$"
#define BARE_ROW "^" GAP "*[0-9][0-9.e+]*" AFTER_TIME

enum field { ADDRESS, OPERATION, SIZE, THREAD, FIELD_COUNT };

static const char *const required[] = {ADDRESS_NAMES, OPERATION_NAMES, NULL};
static const char *const field_names[FIELD_COUNT] = {ADDRESS_NAMES, OPERATION_NAMES, "size|access_size|bytes",
                                                     "thread_id|thread|tid"};

static bool recognizes(const char *head, size_t size)
{
    return import_head_matches(head, BARE_ROW) || csv_has_header(head, required);
}

static uint16_t kind_of(const char *word)
{
    static const struct {
        const char *word;
        uint16_t kind;
    } kinds[] = {{"r", TRACE_READ},
                 {"w", TRACE_WRITE},
                 {"read", TRACE_READ},
                 {"write", TRACE_WRITE},
                 {"load", TRACE_READ},
                 {"store", TRACE_WRITE},
                 {"l", TRACE_READ},
                 {"s", TRACE_WRITE},
                 {"0", TRACE_READ},
                 {"1", TRACE_WRITE},
                 {"rw", TRACE_READ | TRACE_WRITE},
                 {"m", TRACE_READ | TRACE_WRITE}};
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
        size_t at = 0;
        while (word[at] && (word[at] | 0x20) == kinds[i].word[at])
            at++;
        if (word[at] == '\0' && kinds[i].word[at] == '\0')
            return kinds[i].kind;
    }
    return 0;
}

struct reader {
    struct trace *trace;
    const struct input *in;
    unsigned base; /* of addresses without 0x */
    char decimal;
};

static bool add_row(const struct reader *reader, const char *const *fields, struct error *err)
{
    uint64_t address;
    uint64_t size = 0;
    uint64_t thread = 0;
    uint16_t kind = kind_of(fields[OPERATION]);
    if (!number_parse_u64(fields[ADDRESS], reader->base, &address) &&
        (reader->base != 10 || !number_parse_whole(fields[ADDRESS], reader->decimal, &address)))
        return input_error(reader->in, err,
                           "'%.40s' is not an address; write it in full, and with 0x if it is hexadecimal",
                           fields[ADDRESS]);
    if (!kind)
        return input_error(reader->in, err, "'%.40s' is not an operation; expected R or W, READ or WRITE",
                           fields[OPERATION]);
    if (*fields[SIZE] && (!number_parse_whole(fields[SIZE], reader->decimal, &size) || size > TRACE_MAX_ACCESS_BYTES))
        return input_error(reader->in, err, "'%.40s' is not a size of up to %d bytes", fields[SIZE],
                           TRACE_MAX_ACCESS_BYTES);
    if (*fields[THREAD] && (!number_parse_whole(fields[THREAD], reader->decimal, &thread) || thread > UINT32_MAX))
        return input_error(reader->in, err, "'%.40s' is not a thread's number", fields[THREAD]);
    trace_add(reader->trace, &(struct trace_access){address, (uint32_t)thread, (uint16_t)size, kind});
    return true;
}

static bool read_table(struct import *import, struct reader *reader, struct input *in, struct error *err)
{
    struct csv_reader csv = {0};
    bool ok = csv_reader_start(&csv, in, required, err);
    int columns[FIELD_COUNT];
    for (int i = 0; i < FIELD_COUNT; i++)
        columns[i] = csv_column(&csv, field_names[i]);
    reader->decimal = csv.decimal;
    if (csv_column(&csv, "access_size") != CSV_NO_COLUMN)
        reader->base = 16; /* Sniper's traces */
    while (ok && csv_next_row(&csv)) {
        const char *fields[FIELD_COUNT];
        for (int i = 0; i < FIELD_COUNT; i++)
            fields[i] = csv_field(&csv, columns[i]);
        ok = add_row(reader, fields, err);
    }
    import_note_cut_row(import, &csv);
    csv_reader_clear(&csv);
    return ok;
}

static inline bool is_separator(char c)
{
    return c == ',' || c == ' ' || c == '\t' || c == ';' || c == '"';
}

static char *take_field(char **rest)
{
    char *field = *rest;
    while (is_separator(*field))
        field++;
    char *end = field;
    while (*end && !is_separator(*end))
        end++;
    *rest = end + (*end != '\0');
    *end = '\0';
    return field;
}

static bool read_bare_rows(struct import *import, const struct reader *reader, struct input *in, struct error *err)
{
    bool has_begun = false;
    size_t length;
    for (char *line; (line = input_line(in, &length));) {
        has_begun = has_begun || import_head_matches(line, AFTER_TIME);
        const char *time = take_field(&line);
        if (!has_begun || *time == '\0' || *time == '#' || *time == '`')
            continue;
        const char *fields[FIELD_COUNT] = {[THREAD] = ""};
        for (int i = ADDRESS; i <= SIZE; i++)
            fields[i] = take_field(&line);
        if (!input_line_was_ended(in) && !*fields[SIZE] && !kind_of(fields[OPERATION]))
            run_add_gap(import->run, RUN_TOTALS, 0, "the accesses from line %" PRId64 " of %s on, which is cut short",
                        input_line_number(in), input_path(in));
        else if (!add_row(reader, fields, err))
            return false;
    }
    return true;
}

static bool read_text(struct import *import, struct input *in, struct error *err)
{
    size_t size;
    const char *head = input_peek(in, &size);
    bool has_header = csv_has_header(head, required);
    /* A whole field of hexadecimal digits that has both a digit and a letter, and is no number such as 1e5. */
    bool has_bare_hex = import_head_matches(
        head, "(^|[,;\\h\"])(?![0-9]+e[0-9]{1,2}\\b)(?=[a-f]*[0-9])(?=[0-9]*[a-f])[0-9a-f]{4,16}([,;\\h\"]|$)");
    struct reader reader = {trace_new(import, err), in, has_bare_hex ? 16 : 10};
    bool ok =
        reader.trace && (has_header ? read_table(import, &reader, in, err) : read_bare_rows(import, &reader, in, err));
    return trace_finish(reader.trace, in, ok, err);
}

const struct importer trace_text_importer = {
    .name = "address-csv",
    .tool = TRACE_TOOL,
    .summary = "an address trace as CSV, with the columns address and op, and perhaps size and thread_id",
    .role = IMPORT_ONE,
    .options = trace_options,
    .columns = required,
    .recognizes = recognizes,
    .read = read_text,
};
