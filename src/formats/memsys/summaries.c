/* MemSysExplorer's text summaries: NVBit's global_summary.txt, and the memcount report of DynamoRIO (.drio-rep). */
#include <math.h>
#include <string.h>

#include "formats/memsys/memsys.h"
#include "formats/number.h"

#define PEAK_MEMORY "Peak_Memory="

/* A label as a key: in lower case, and without its colon. */
static char *key_of(const char *label)
{
    return g_strstrip(g_ascii_strdown(label, (gssize)strlen(label) - g_str_has_suffix(label, ":")));
}

static void add_value(GHashTable *values, const char *label, double value)
{
    g_hash_table_insert(values, key_of(label), g_memdup2(&value, sizeof value));
}

/* Reads every `label: number` into a table of doubles. The last value of a label wins. */
static GHashTable *read_labels(struct import *import, struct input *in)
{
    GHashTable *values = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    size_t length;
    for (char *line; (line = input_line(in, &length));) {
        double value;
        const char *peak = strcasestr(line, PEAK_MEMORY);
        if (peak && number_scan(peak + strlen(PEAK_MEMORY), '.', &value))
            add_value(values, PEAK_MEMORY, value);
        char *colon = import_gap_line(import, line) ? NULL : strrchr(line, ':');
        char *text = colon ? g_strstrip(colon + 1) : NULL;
        if (!text || !number_parse(text, number_decimal_sign(text) == ',' ? ',' : '.', &value))
            continue;
        *colon = '\0';
        add_value(values, line, value);
    }
    return values;
}

static double value_of(GHashTable *values, const char *label)
{
    g_autofree char *key = key_of(label);
    const double *value = g_hash_table_lookup(values, key);
    return value ? *value : NAN;
}

/* The time in MemSysExplorer's own reports is that under its instrumentation. */
static void set_time(struct import *import, GHashTable *values, double execution_ns)
{
    bool is_native = !isnan(value_of(values, MEMSYS_NATIVE_TIME));
    import_set(import, RUN_TOTALS, is_native ? "native_time_ns" : "instrumented_time_ns", round(execution_ns));
}

struct kept {
    const char *label, *key;
};

/* The first two labels are required. */
static bool keep_all(struct import *import, const struct input *in, GHashTable *values, const struct kept *kept,
                     struct error *err)
{
    for (int i = 0; kept[i].label; i++) {
        if (i < 2 && isnan(value_of(values, kept[i].label)))
            return error_set(err, "%s has no line '%s: NUMBER'; it may be cut short", input_path(in), kept[i].label);
        memsys_keep(import, RUN_TOTALS, kept[i].key, value_of(values, kept[i].label));
    }
    return true;
}

static bool recognizes_nvbit(const char *head, size_t size)
{
    return strcasestr(head, "==== GLOBAL MEMORY ACCESS SUMMARY ====");
}

static bool read_nvbit(struct import *import, struct input *in, struct error *err)
{
    static const struct kept kept[] = {{"global load count", "total_reads"},
                                       {"global store count", "total_writes"},
                                       {"execution time (sec)", "execution_time"},
                                       {"read rate (ops/sec)", "read_freq"},
                                       {"write rate (ops/sec)", "write_freq"},
                                       {"working set size", "workingset_size"},
                                       {"working set size (bytes)", "workingset_size"},
                                       {"access word size (bytes)", "read_size"},
                                       {"total address events", "address_events"},
                                       {"single-access lines", "single_access_lines"},
                                       {0}};
    g_autoptr(GHashTable) values = read_labels(import, in);
    if (!memsys_set_profiler(import, in, "nvbit", err) || !keep_all(import, in, values, kept, err))
        return false;
    memsys_set_nvbit(import, RUN_TOTALS, value_of(values, "global load count"), value_of(values, "global store count"),
                     fmax(value_of(values, "working set size"), value_of(values, "working set size (bytes)")));
    import_set(import, RUN_TOTALS, "read_bytes", value_of(values, MEMSYS_READ_BYTES));
    import_set(import, RUN_TOTALS, "write_bytes", value_of(values, MEMSYS_WRITE_BYTES));
    set_time(import, values, value_of(values, "execution time (sec)") * 1e9);
    return true;
}

const struct importer memsys_nvbit_importer = {
    .name = "memsys-nvbit",
    .tool = MEMSYS_TOOL,
    .summary = "MemSysExplorer's global_summary.txt",
    .role = IMPORT_ONE,
    .recognizes = recognizes_nvbit,
    .read = read_nvbit,
};

static bool recognizes_memcount(const char *head, size_t size)
{
    return strcasestr(head, "Instrumentation results:") && strcasestr(head, "number of reads");
}

static bool read_memcount(struct import *import, struct input *in, struct error *err)
{
    static const struct kept kept[] = {{"number of reads", "total_reads"},
                                       {"number of writes", "total_writes"},
                                       {"working set size", "workingset_size"},
                                       {"execution time (us)", "execution_time"},
                                       {"estimated unique lines", "estimated_lines"},
                                       {0}};
    g_autoptr(GHashTable) values = read_labels(import, in);
    if (!memsys_set_profiler(import, in, "dynamorio", err) || !keep_all(import, in, values, kept, err))
        return false;
    import_set(import, RUN_TOTALS, "reads", value_of(values, "number of reads"));
    import_set(import, RUN_TOTALS, "writes", value_of(values, "number of writes"));
    if (value_of(values, "working set size") > 0)
        import_set(import, RUN_TOTALS, "working_set_bytes",
                   value_of(values, "working set size") * memsys_line_bytes(import->run));
    set_time(import, values, value_of(values, "execution time (us)") * 1e3);
    import_set(import, RUN_TOTALS, "peak_memory_bytes", value_of(values, PEAK_MEMORY) * 1024);
    for (int i = 0; i < MEMSYS_SIZE_COUNT; i++) {
        const char *word = g_ascii_isdigit(*memsys_sizes[i]) ? "byte" : "size";
        g_autofree char *reads = g_strdup_printf("%s-%s reads", memsys_sizes[i], word);
        g_autofree char *writes = g_strdup_printf("%s-%s writes", memsys_sizes[i], word);
        memsys_set_size(import, RUN_TOTALS, "read_sizes", memsys_sizes[i], value_of(values, reads));
        memsys_set_size(import, RUN_TOTALS, "write_sizes", memsys_sizes[i], value_of(values, writes));
    }
    return true;
}

const struct importer memsys_memcount_importer = {
    .name = "memsys-memcount",
    .tool = MEMSYS_TOOL,
    .summary = "MemSysExplorer's memcount report, or .drio-rep",
    .role = IMPORT_ONE,
    .recognizes = recognizes_memcount,
    .read = read_memcount,
};
