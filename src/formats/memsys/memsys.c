#include "formats/memsys/memsys.h"

#include <math.h>
#include <string.h>

#include "formats/number.h"

/* Python writes these where JSON has no such number. A string is passed over. */
#define PYTHONS_NUMBERS "\"(?:[^\"\\\\]++|\\\\.)*+\"?(*SKIP)(*FAIL)|NaN|-?Infinity"

enum { WARP_THREADS = 32, MAX_JSON_BYTES = 8 << 20 };

const char *const memsys_sizes[MEMSYS_SIZE_COUNT] = {"1", "2", "4", "8", "16", "32", "64", "other"};

void memsys_keep(struct import *import, item_id item, const char *key, double value)
{
    g_autofree char *valid = g_utf8_make_valid(key, -1);
    g_autofree char *metric = g_strconcat("memsys.", valid, NULL);
    import_set(import, item, metric, value);
}

void memsys_set_size(struct import *import, item_id item, const char *family, const char *size, double count)
{
    g_autofree char *metric = g_strjoin(".", family, size, NULL);
    import_set(import, item, metric, count);
}

bool memsys_set_profiler(struct import *import, const struct input *in, const char *profiler, struct error *err)
{
    g_autofree char *known = run_fact(import->run, MEMSYS_PROFILER_FACT);
    if (known && strcmp(known, profiler) != 0)
        return error_set(err, "%s is from %s and another of the files from %s; import each profiler's files by name",
                         input_path(in), profiler, known);
    run_set_fact(import->run, MEMSYS_PROFILER_FACT, "%s", profiler);
    return true;
}

double memsys_line_bytes(struct run *run)
{
    g_autofree char *fact = run_fact(run, "line_bytes");
    return fact ? g_ascii_strtod(fact, NULL) : MEMSYS_LINE_BYTES;
}

void memsys_set_nvbit(struct import *import, item_id item, double reads, double writes, double working_set_bytes)
{
    import_set(import, item, "warp_reads", reads);
    import_set(import, item, "warp_writes", writes);
    if (working_set_bytes > 0 && working_set_bytes == WARP_THREADS * (reads + writes))
        run_add_gap(
            import->run, item, 0,
            "the working set: this version of MemSysExplorer wrote 32 times the number of accesses in its place");
    else if (working_set_bytes > 0)
        import_set(import, item, "working_set_bytes", working_set_bytes);
}

/* The start of the brackets that end at `end`, or `end` if there are none. */
static size_t before_brackets(const char *text, size_t end, char open, char close)
{
    int depth = 0;
    for (size_t at = end; at-- > 0 && text[end - 1] == close;) {
        depth += (text[at] == close) - (text[at] == open);
        if (depth == 0)
            return at;
    }
    return end;
}

char *memsys_kernel_name(const char *demangled)
{
    size_t length = strlen(demangled), parameters = before_brackets(demangled, length, '(', ')');
    size_t end = before_brackets(demangled, parameters, '<', '>'), start = end;
    while (start > 0 && !strchr(": ", demangled[start - 1]))
        start--;
    bool is_signature = parameters < length && start < end;
    return is_signature ? g_utf8_make_valid(demangled + start, (gssize)(end - start))
                        : g_utf8_make_valid(demangled, -1);
}

json_t *memsys_load_json(struct input *in, struct error *err)
{
    size_t size;
    input_peek_bytes(in, MAX_JSON_BYTES + 1, &size);
    if (size > MAX_JSON_BYTES) {
        error_format(err, "%s is over %d MiB, the limit for a pattern or metadata file", input_path(in),
                     MAX_JSON_BYTES >> 20);
        return NULL;
    }
    const char *text = input_rest(in, &size, err);
    json_error_t failure;
    json_t *json = text ? json_loadb(text, size, 0, &failure) : NULL;
    if (text && !json) {
        g_autoptr(GRegex) not_json = g_regex_new(PYTHONS_NUMBERS, G_REGEX_RAW, 0, NULL);
        g_autofree char *mended = g_regex_replace_literal(not_json, text, (gssize)size, 0, "null", 0, NULL);
        json = mended && strlen(text) == size ? json_loads(mended, 0, &failure) : NULL;
    }
    if (text && !json)
        error_format(err, "%s:%d: %s", input_path(in), failure.line, failure.text);
    return json;
}

double memsys_number(const json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);
    double quoted;
    if (json_is_string(value) && number_parse(json_string_value(value), '.', &quoted))
        return quoted;
    return json_is_number(value) ? json_number_value(value) : NAN;
}
