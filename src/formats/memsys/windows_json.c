/*
 * timeseries_parser.py's JSON. The file may have millions of samples, of which a JSON library would build a tree six
 * times the file's size, at 40 MB/s. Its objects are flat, so this only looks for their members and closing braces.
 */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "formats/memsys/windows.h"
#include "formats/number.h"

struct reader {
    struct windows *windows;
    double fields[WINDOW_FIELDS];
    uint64_t exact_us;
    bool is_in_sample;
    json_t *metadata;
    const char *key; /* whose value comes next, if it is one of those read */
    int field, depth;
};

static void clear_fields(struct reader *reader)
{
    for (int i = 0; i < WINDOW_FIELDS; i++)
        reader->fields[i] = NAN;
    reader->exact_us = 0;
    reader->is_in_sample = false;
}

static void take_key(struct reader *reader, const char *key)
{
    static const char *const of_metadata[] = {"command", "pid", "sample_window_refs", "cache_line_size", NULL};
    reader->key = NULL;
    for (reader->field = 0; reader->field < WINDOW_FIELDS; reader->field++) {
        if (*key == *window_field_names[reader->field] && strcmp(key, window_field_names[reader->field]) == 0)
            return;
    }
    for (const char *const *known = of_metadata; *known; known++)
        reader->key = *key == **known && strcmp(key, *known) == 0 ? *known : reader->key;
}

/* Without its quotes, if it had any. */
static void take_value(struct reader *reader, const char *text)
{
    if (reader->field == WINDOW_TIME && number_parse_whole(text, '.', &reader->exact_us)) {
        reader->is_in_sample = true;
    } else if (reader->field < WINDOW_FIELDS) {
        reader->is_in_sample = true;
        if (!number_parse(text, '.', &reader->fields[reader->field]))
            reader->fields[reader->field] = NAN;
    } else if (reader->key) {
        g_autofree char *quoted = g_strconcat("\"", text, "\"", NULL);
        json_object_set_new(reader->metadata, reader->key, json_loads(quoted, JSON_DECODE_ANY, NULL));
    }
    reader->field = WINDOW_FIELDS;
    reader->key = NULL;
}

static inline bool ends_word(char c)
{
    return c <= ' ' || c == ',' || c == '}' || c == ']';
}

/* These two return what follows. */
static char *read_string(struct reader *reader, char *start)
{
    char *end = start;
    while (*end && *end != '"')
        end += 1 + (*end == '\\' && end[1]);
    if (!*end)
        return end;
    *end++ = '\0';
    while (*end == ' ')
        end++;
    (*end == ':' ? take_key : take_value)(reader, start);
    return end;
}

static char *read_word(struct reader *reader, char *start)
{
    char *end = start + 1;
    while (!ends_word(*end))
        end++;
    char after = *end;
    *end = '\0';
    take_value(reader, start);
    *end = after;
    return end;
}

static bool read_line(struct reader *reader, char *at)
{
    while (*at) {
        if (*at == '}' && reader->is_in_sample) {
            if (!windows_add(reader->windows, reader->fields, reader->exact_us))
                return false;
            clear_fields(reader);
        }
        reader->depth += (*at == '{') - (*at == '}');
        if (*at == '"')
            at = read_string(reader, at + 1);
        else if (ends_word(*at) || *at == ':' || *at == '{' || *at == '[')
            at++;
        else
            at = read_word(reader, at);
    }
    return true;
}

bool windows_read_json(struct windows *windows, struct input *in, struct error *err)
{
    json_auto_t *metadata = json_object();
    struct reader reader = {windows, .metadata = metadata, .field = WINDOW_FIELDS};
    clear_fields(&reader);
    size_t length;
    for (char *line; (line = input_line(in, &length));) {
        if (!read_line(&reader, line))
            return input_error(in, err, "a window needs its thread and its counts of reads and writes");
    }
    if (reader.depth != 0)
        run_add_gap(windows->import->run, RUN_TOTALS, 0,
                    "the windows from line %" PRId64 " of %s on, which is cut short", input_line_number(in),
                    input_path(in));
    windows_set_metadata(windows->import->run, json_string_value(json_object_get(metadata, "command")),
                         memsys_number(metadata, "pid"), memsys_number(metadata, "sample_window_refs"),
                         memsys_number(metadata, "cache_line_size"));
    return true;
}
