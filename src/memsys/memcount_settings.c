#include "memsys/memcount_settings.h"

#include <stddef.h>
#include <string.h>

#include "base/text.h"
#include "formats/input.h"
#include "formats/number.h"

enum type { NUMBER, FLAG, NAME };

#define KEY(name, type, field) {name, type, offsetof(struct memcount_settings, field)}

static const struct key {
    const char *name;
    enum type type;
    size_t offset;
} KEYS[] = {
    KEY("cache_line_size", NUMBER, line_bytes),
    KEY("sample_window_refs", NUMBER, window_accesses),
    KEY("instruction_threshold", NUMBER, threshold),
    KEY("hll_bits", NUMBER, ignored),
    KEY("sample_hll_bits", NUMBER, ignored),
    KEY("max_mem_refs", NUMBER, ignored),
    KEY("enable_trace", FLAG, traces),
    KEY("wss_stat_tracking", FLAG, has_windows),
    KEY("wss_hll_tracking", FLAG, estimates),
    KEY("wss_exact_tracking", FLAG, ignored_flag),
    KEY("enable_instruction_threshold", FLAG, has_threshold),
    KEY("pb_trace_output", NAME, trace_stem),
    KEY("pb_timeseries_output", NAME, windows_stem),
};

static bool set_value(void *field, enum type type, const char *text, struct error *err)
{
    if (type == NAME)
        return (*text && g_strlcpy(field, text, PATH_MAX) < PATH_MAX) || error_set(err, "expected a file's name");
    if (type == NUMBER)
        return (number_parse_whole(text, '.', field) && *(uint64_t *)field > 0) ||
               error_set(err, "expected a whole number above 0, not '%.40s'", text);
    *(bool *)field = g_ascii_strcasecmp(text, "true") == 0 || strcmp(text, "1") == 0;
    return *(bool *)field || g_ascii_strcasecmp(text, "false") == 0 || strcmp(text, "0") == 0 ||
           error_set(err, "expected true or false, not '%.40s'", text);
}

static bool read_line(struct memcount_settings *settings, char *line, struct error *err)
{
    line[strcspn(line, "#")] = '\0';
    char *name = g_strstrip(strsep(&line, "="));
    if (!line)
        return !*name || error_set(err, "expected key=value, found '%.40s'", name);
    for (const struct key *key = KEYS; key < KEYS + G_N_ELEMENTS(KEYS); key++)
        if (g_ascii_strcasecmp(key->name, name) == 0)
            return set_value((char *)settings + key->offset, key->type, g_strstrip(g_strdelimit(line, "\"'", ' ')),
                             err) ||
                   error_wrap(err, "%s", key->name);
    text_message("the setting '%.40s' is unknown, and has no effect", name);
    return true;
}

bool memcount_settings_read(struct memcount_settings *settings, const char *path, struct error *err)
{
    *settings = (struct memcount_settings){
        .line_bytes = 64,
        .window_accesses = 1000,
        .threshold = 100000000,
        .has_windows = true,
        .estimates = true,
        .trace_stem = "memtrace",
        .windows_stem = "timeseries",
    };
    if (!path)
        return true;
    struct input *in = input_open(path, err);
    bool ok = in != NULL;
    size_t length = 0, number = 1;
    for (char *line = NULL; ok && (line = input_line(in, &length)); number++)
        ok = read_line(settings, line, err) || error_wrap(err, "%s:%zu", path, number);
    const char *reason;
    if (ok && input_ending(in, &reason) != INPUT_WHOLE)
        ok = error_set(err, "%s: %s", path, reason);
    input_close(in);
    return ok;
}
