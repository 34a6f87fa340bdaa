#include "record/recording.h"

#include <glib.h>
#include <string.h>

#include "base/draft.h"
#include "base/folder.h"
#include "record/ranges.h"

/* Raw records are not kept for the long term: only the memlens whose layout they have reads them. */
#define RECORDS_LAYOUT 1

void recording_set_fact(struct recording *recording, const char *key, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *text = g_strdup_vprintf(format, args);
    va_end(args);
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    json_object_set_new(recording->facts, key, json_string(valid));
}

static const char *fact(const struct recording *recording, const char *key)
{
    return json_string_value(json_object_get(recording->facts, key));
}

int64_t recording_number(const struct recording *recording, const char *key)
{
    const char *text = fact(recording, key);
    return text ? g_ascii_strtoll(text, NULL, 10) : 0;
}

/* An option's value may be a path, which need not be UTF-8. */
static json_t *valid_options(json_t *options)
{
    json_t *valid = json_deep_copy(options), *values;
    const char *name;
    json_object_foreach (valid, name, values) {
        for (size_t i = 0; i < json_array_size(values); i++) {
            g_autofree char *text = g_utf8_make_valid(options_at(valid, name, i), -1);
            json_string_set(json_array_get(values, i), text);
        }
    }
    return valid;
}

bool recording_save_manifest(const struct recording *recording, struct error *err)
{
    json_auto_t *manifest = json_pack("{si ss so sO}", "layout", RECORDS_LAYOUT, "profiler", recording->profiler->name,
                                      "options", valid_options(recording->options), "facts", recording->facts);
    g_autofree char *text = json_dumps(manifest, JSON_INDENT(1));
    g_autofree char *path = g_build_filename(recording->folder, RECORDING_MANIFEST, NULL);
    return draft_save(path, text, strlen(text), err);
}

static bool holds_only_options(json_t *options)
{
    const char *name;
    json_t *values;
    json_object_foreach (options, name, values)
        for (size_t i = 0; i < json_array_size(values); i++)
            if (!options_at(options, name, i))
                return false;
    return true;
}

bool recording_recognizes(const char *folder)
{
    g_autofree char *path = g_build_filename(folder, RECORDING_MANIFEST, NULL);
    json_auto_t *manifest = json_load_file(path, 0, NULL);
    return json_object_get(manifest, "layout") && json_object_get(manifest, "profiler");
}

bool recording_load(struct recording *recording, const char *folder, const struct profiler *const *profilers,
                    struct error *err)
{
    *recording = (struct recording){.folder = folder_absolute(folder)};
    g_autofree char *path = g_build_filename(folder, RECORDING_MANIFEST, NULL);
    json_error_t failure;
    json_auto_t *manifest = json_load_file(path, 0, &failure);
    if (!manifest)
        return error_set(err, "%s:%d: %s", path, failure.line, failure.text);
    int layout;
    const char *name;
    if (json_unpack_ex(manifest, &failure, 0, "{si ss sO sO}", "layout", &layout, "profiler", &name, "options",
                       &recording->options, "facts", &recording->facts) != 0)
        return error_set(err, "%s: %s", path, failure.text);
    if (!holds_only_options(recording->options))
        return error_set(err, "%s: an option's value is not text", path);
    if (layout != RECORDS_LAYOUT)
        return error_set(err, "%s: another version of memlens wrote these records; import them with that one", folder);

    while (*profilers && strcmp((*profilers)->name, name) != 0)
        profilers++;
    recording->profiler = *profilers;
    return recording->profiler || error_set(err, "%s: unknown profiler '%s'", path, name);
}

bool recording_interpret(const struct recording *recording, struct run *run, struct error *err)
{
    const char *key;
    json_t *value;
    run_set_fact(run, "profiler", "%s", recording->profiler->name);
    json_object_foreach (recording->facts, key, value)
        if (json_is_string(value))
            run_set_fact(run, key, "%s", json_string_value(value));

    if (!fact(recording, "exit_status"))
        run_add_gap(run, RUN_TOTALS, 0, "the recording was cut short before the program ended");
    else if (fact(recording, "signal"))
        run_add_gap(run, RUN_TOTALS, 0, "the program was ended by a signal (%s)", fact(recording, "signal"));
    if (fact(recording, "native_time_ns"))
        run_set_int(run, RUN_TOTALS, "native_time_ns", recording_number(recording, "native_time_ns"));
    if (options_given(recording->options, "embed-source"))
        run_embed_sources(run);

    struct recording with_ranges = *recording;
    with_ranges.ranges = nvtx_ranges_load(recording, run, err);
    bool ok = with_ranges.ranges && recording->profiler->interpret(&with_ranges, run, err) && run_ok(run, err);
    nvtx_ranges_free(with_ranges.ranges);
    return ok;
}

void recording_clear(struct recording *recording)
{
    json_decref(recording->options);
    json_decref(recording->facts);
    g_free(recording->folder);
    g_free(recording->program);
    g_strfreev(recording->argv);
    g_strfreev(recording->environment);
    *recording = (struct recording){0};
}
