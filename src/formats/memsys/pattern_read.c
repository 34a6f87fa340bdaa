/* MemSysExplorer's pattern and metadata files. */
#include <math.h>
#include <string.h>

#include "formats/memsys/memsys.h"
#include "formats/memsys/pattern.h"

#define PATTERN_FACT "pattern_file"

/* Older files write -1 or 0 for what was not measured. */
static double positive(const json_t *pattern, const char *key)
{
    return memsys_number(pattern, key) > 0 ? memsys_number(pattern, key) : NAN;
}

static void set_accesses(struct import *import, item_id item, const json_t *pattern)
{
    import_set(import, item, "reads", memsys_number(pattern, "total_reads"));
    import_set(import, item, "writes", memsys_number(pattern, "total_writes"));
    for (int i = 0; i < MEMSYS_SIZE_COUNT; i++) {
        const char *size = memsys_sizes[i];
        memsys_set_size(import, item, "read_sizes", size,
                        memsys_number(json_object_get(pattern, "read_size_histogram"), size));
        memsys_set_size(import, item, "write_sizes", size,
                        memsys_number(json_object_get(pattern, "write_size_histogram"), size));
    }
}

static void add_accesses(struct import *import, item_id item, const json_t *pattern)
{
    import_add(import, item, "reads", memsys_number(pattern, "total_reads"));
    import_add(import, item, "writes", memsys_number(pattern, "total_writes"));
}

/* Returns the item that the pattern describes. */
static item_id add_pattern(struct import *import, const json_t *pattern, enum memsys_profiler profiler)
{
    const char *name = json_string_value(json_object_get(pattern, "benchmark_name"));
    double time = positive(pattern, "execution_time");
    item_id item = RUN_TOTALS;
    if (profiler == MEMSYS_NVBIT) {
        memsys_set_nvbit(import, item, memsys_number(pattern, "total_reads"), memsys_number(pattern, "total_writes"),
                         positive(pattern, "workingset_size"));
        import_set(import, item, "instrumented_time_ns", round(time * 1e9));
        return item;
    }
    if (profiler == MEMSYS_DYNAMORIO) {
        import_set(import, item, "working_set_bytes",
                   positive(pattern, "workingset_size") * memsys_line_bytes(import->run));
        import_set(import, item, "instrumented_time_ns", round(time * 1e3));
    } else if (profiler == MEMSYS_PERF) {
        import_set(import, item, "native_time_ns", round(time * 1e9));
        import_set(import, item, "read_misses", positive(pattern, "load_misses"));
        import_set(import, item, "write_misses", positive(pattern, "store_misses"));
    } else if (profiler == MEMSYS_NCU) {
        item_id kernel = import_item(import, "kernel", RUN_TOTALS, name ? name : "(unnamed)");
        item = run_add_item(import->run, "launch", kernel, NULL);
        import_add(import, kernel, "launches", 1);
        add_accesses(import, kernel, pattern);
    } else {
        g_autofree char *core = g_strdelimit(g_strdup(name ? name : "core"), "_", ' ');
        item = run_add_item(import->run, "core", RUN_TOTALS, core);
        import_set(import, item, "working_set_bytes", positive(pattern, "workingset_size"));
    }
    set_accesses(import, item, pattern);
    if (item != RUN_TOTALS)
        add_accesses(import, RUN_TOTALS, pattern);
    return item;
}

static bool read_one_pattern(struct import *import, const struct input *in, json_t *pattern, bool is_first_of_file,
                             struct error *err)
{
    const char *experiment = json_string_value(json_object_get(pattern, "exp_name"));
    enum memsys_profiler profiler = 0;
    while (profiler < MEMSYS_OTHER && g_strcmp0(memsys_profilers[profiler].experiment, experiment) != 0)
        profiler++;
    if (profiler == MEMSYS_OTHER)
        return error_set(err, "%s: exp_name is not one of MemSysExplorer's profilers", input_path(in));
    g_autofree char *earlier = run_fact(import->run, PATTERN_FACT);
    if (earlier && is_first_of_file && profiler != MEMSYS_NCU)
        return error_set(err, "%s and %s are patterns of two runs; import each by name", earlier, input_path(in));
    run_set_fact(import->run, PATTERN_FACT, "%s", input_path(in));
    if (!memsys_set_profiler(import, in, memsys_profilers[profiler].name, err))
        return false;

    item_id item = add_pattern(import, pattern, profiler);
    const char *key;
    json_t *value;
    json_object_foreach (pattern, key, value) {
        memsys_keep(import, item, key, memsys_number(pattern, key));
    }
    if (profiler == MEMSYS_SNIPER && is_first_of_file)
        run_add_gap(import->run, RUN_TOTALS, 0,
                    "misses and time, which MemSysExplorer takes wrongly from Sniper's results; import "
                    "sim.stats.sqlite3 for them");
    return true;
}

static bool read_patterns(struct import *import, struct input *in, struct error *err)
{
    json_auto_t *json = memsys_load_json(in, err);
    if (!json_is_array(json))
        return json && read_one_pattern(import, in, json, true, err);
    for (size_t i = 0; i < json_array_size(json); i++) {
        if (!read_one_pattern(import, in, json_array_get(json, i), i == 0, err))
            return false;
    }
    return true;
}

static bool recognizes_patterns(const char *head, size_t size)
{
    return import_head_matches(head, "\\A\\s*[[{]") && strstr(head, "\"exp_name\"") && strstr(head, "\"total_reads\"");
}

const struct importer memsys_pattern_importer = {
    .name = "memsys-pattern",
    .tool = MEMSYS_TOOL,
    .summary = "MemSysExplorer's memsyspatternconfig_*.json",
    .role = IMPORT_SEVERAL,
    .recognizes = recognizes_patterns,
    .read = read_patterns,
};

/* ---- Metadata. The file holds the whole environment, so only what is listed here is taken. */

static const struct {
    const char *object, *key, *fact;
} metadata_facts[] = {
    {NULL, "gpu_name", "gpu"},
    {NULL, "driver_version", "driver_version"},
    {NULL, "gpu_memory_MB", "gpu_memory_MB"},
    {NULL, "dram_size_MB", "dram_size_MB"},
    {"cpu_info", "Model name", "cpu"},
    {"cpu_info", "CPU(s)", "cpu_count"},
    {"cpu_cache", "L1d", "cpu_cache.L1d"},
    {"cpu_cache", "L1i", "cpu_cache.L1i"},
    {"cpu_cache", "L2", "cpu_cache.L2"},
    {"cpu_cache", "L3", "cpu_cache.L3"},
    {"software_info", "OS", "system"},
    {"software_info", "gcc_version", "gcc_version"},
    {NULL, "cuda_version", "cuda_version"},
    {NULL, "nvbit_version", "nvbit_version"},
    {NULL, "nsight_version", "nsight_version"},
    {NULL, "dynamorio_version", "dynamorio_version"},
    {NULL, "perf_version", "perf_version"},
    {NULL, "sniper_version", "sniper_version"},
};

static bool read_metadata(struct import *import, struct input *in, struct error *err)
{
    json_auto_t *json = memsys_load_json(in, err);
    for (size_t i = 0; json && i < G_N_ELEMENTS(metadata_facts); i++) {
        const json_t *object = metadata_facts[i].object ? json_object_get(json, metadata_facts[i].object) : json;
        const json_t *value = json_object_get(object, metadata_facts[i].key);
        const char *text = json_string_value(value);
        /* A probe that failed leaves its error in place of the value, or NVBit's banner. */
        if (json_is_number(value))
            run_set_fact(import->run, metadata_facts[i].fact, "%.15g", json_number_value(value));
        else if (text && !g_str_has_prefix(text, "Error") && !strchr(text, '\n') && !strstr(text, "NVBit ("))
            run_set_fact(import->run, metadata_facts[i].fact, "%s", text);
    }
    return json;
}

static bool recognizes_metadata(const char *head, size_t size)
{
    return import_head_matches(head, "\\A\\s*\\{") && strstr(head, "\"cpu_cache\"") && strstr(head, "\"dram_size_MB\"");
}

const struct importer memsys_metadata_importer = {
    .name = "memsys-metadata",
    .summary = "MemSysExplorer's memsysmetadata_*.json, less the environment; goes with any tool's files",
    .role = IMPORT_COMPANION,
    .recognizes = recognizes_metadata,
    .read = read_metadata,
};
