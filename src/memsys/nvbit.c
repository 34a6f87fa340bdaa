/* `nvbit`: gpu-memory, a MEMTRACE line for each launch on standard output, and global_summary.txt. */
#include <math.h>
#include <string.h>

#include "analysis/table.h"
#include "base/text.h"
#include "cpu/interpret/trace.h"
#include "formats/memsys/memsys.h"
#include "formats/memsys/pattern.h"
#include "memsys/tool.h"
#include "memsys/warp_trace.h"

enum { LABEL_WIDTH = 29, SECTOR_BYTES = 32 };

static bool is_on(const char *variable)
{
    const char *value = g_getenv(variable);
    return value && *value && strcmp(value, "0") != 0;
}

static bool translate(struct memsys_job *job, struct error *err)
{
    const char *first = g_getenv("INSTR_BEGIN"), *end = g_getenv("INSTR_END");
    if (is_on("INSTR_BEGIN") || end)
        memsys_add_option(job, "instructions", "%s:%s", first ? first : "", end ? end : "");
    if (is_on("NVBIT_TRACE_ENABLE"))
        memsys_add_option(job, "trace", "%s", "");
    memsys_pass_flag(job, "time", "time");
    return true;
}

static struct value cell(const struct table *table, const struct value *row, const char *metric)
{
    int column = table_find(table, metric);
    return column < 0 ? (struct value){VALUE_UNKNOWN} : row[column];
}

static long whole(const struct table *table, const struct value *row, const char *metric)
{
    struct value value = cell(table, row, metric);
    return value.type == VALUE_INT ? value.integer : -1;
}

/* "4x2x1" as "4,2,1". */
static char *shape(const struct table *table, const struct value *row, const char *metric)
{
    struct value value = cell(table, row, metric);
    return g_strdelimit(text_printable(value.type == VALUE_TEXT ? value.text : "-1x-1x-1"), "x", ',');
}

/* Contexts and streams go by their numbers, not their handles, and a kernel's address is not recorded. */
static void print_launches(struct run *run)
{
    struct table *table = table_open(run, "launch");
    for (const struct value *row; (row = table_next(table));) {
        g_autofree char *name = text_printable(row[0].type == VALUE_TEXT ? row[0].text : "");
        g_autofree char *grid = shape(table, row, "grid"), *block = shape(table, row, "block");
        printf(
            "MEMTRACE: CTX 0x%016lx - LAUNCH - Kernel pc 0x%016lx - Kernel name %s - grid launch id %ld - grid size %s "
            "- block size %s - nregs %ld - shmem %ld - cuda stream id %ld\n",
            whole(table, row, "context"), 0L, name, whole(table, row, "launch_index"), grid, block,
            whole(table, row, "registers"), whole(table, row, "shared_memory_bytes"), whole(table, row, "stream"));
    }
    table_close(table);
}

static void add_line(GString *text, const char *label, int decimals, double value)
{
    g_string_append_printf(text, isfinite(value) ? "%-*s%.*f\n" : "%-*sN/A\n", LABEL_WIDTH, label, decimals, value);
}

static bool write_summary(struct memsys_job *job, struct error *err)
{
    json_auto_t *patterns = memsys_patterns(job->run, NULL, err);
    if (!patterns)
        return false;
    const json_t *pattern = json_array_get(patterns, 0);
    double loads = memsys_number(pattern, "total_reads"), stores = memsys_number(pattern, "total_writes");
    double bytes =
        fmax(loads * memsys_number(pattern, "read_size"), 0) + fmax(stores * memsys_number(pattern, "write_size"), 0);
    double working_set = memsys_number(pattern, "workingset_size");
    g_autoptr(GString) text = g_string_new("==== GLOBAL MEMORY ACCESS SUMMARY ====\n");
    add_line(text, "Execution Time (sec):", 6, memsys_number(pattern, "execution_time"));
    add_line(text, "Total Memory Accesses:", 0, loads + stores);
    add_line(text, "Global Load Count:", 0, loads);
    add_line(text, "Global Store Count:", 0, stores);
    add_line(text, "Read Ratio:", 6, loads / (loads + stores));
    add_line(text, "Write Ratio:", 6, stores / (loads + stores));
    add_line(text, "Read Rate (ops/sec):", 2, memsys_number(pattern, "read_freq"));
    add_line(text, "Write Rate (ops/sec):", 2, memsys_number(pattern, "write_freq"));
    add_line(text, "Working Set Size (lines):", 0, working_set / SECTOR_BYTES);
    add_line(text, "Working Set Size (bytes):", 0, working_set);
    add_line(text, "Cache Line Size (bytes):", 0, SECTOR_BYTES);
    add_line(text, "Access Word Size (bytes):", 0, loads + stores > 0 ? bytes / (loads + stores) : -1);
    add_line(text, "Total Address Events:", 0, run_number(job->run, RUN_TOTALS, "active_lanes"));
    add_line(text, "Single-Access Lines:", 0, NAN);
    print_launches(job->run);
    g_autofree char *trace = g_strconcat(run_path(job->run), CPU_TRACE_SUFFIX, NULL);
    return memsys_write_file("global_summary.txt", text, err) &&
           (!options_given(job->options, "trace") || memsys_write_warp_trace(trace, "traces.txt", err));
}

const struct memsys_tool memsys_nvbit = {"nvbit", &gpu_memory_profiler, {"time"}, translate, write_summary};
