/* `nvbit`: gpu-memory, a MEMTRACE line for each launch on standard output, and global_summary.txt. */
#include <math.h>
#include <string.h>

#include "base/draft.h"
#include "cpu/interpret/trace.h"
#include "formats/memsys/memsys.h"
#include "formats/memsys/pattern.h"
#include "memsys/launch_lines.h"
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
    /* A range that takes in everything must not cost the choice of engine. */
    if (end && (!*end || g_ascii_strtoull(end, NULL, 10) >= INT32_MAX))
        end = NULL;
    if (is_on("INSTR_BEGIN") || end)
        memsys_add_option(job, "instructions", "%s:%s", first ? first : "", end ? end : "");
    if (is_on("NVBIT_TRACE_ENABLE"))
        memsys_add_option(job, "trace", "%s", "");
    memsys_pass_flag(job, "time", "time");
    return true;
}

static void add_line(GString *text, const char *label, int decimals, double value)
{
    g_string_append_printf(text, isfinite(value) ? "%-*s%.*f\n" : "%-*sN/A\n", LABEL_WIDTH, label, decimals, value);
}

static bool write_summary(struct memsys_job *job, struct error *err)
{
    json_auto_t *pattern = memsys_nvbit_pattern(job->run);
    double loads = memsys_number(pattern, "total_reads"), stores = memsys_number(pattern, "total_writes");
    double read_bytes = loads == 0 ? 0 : loads * memsys_number(pattern, "read_size");
    double write_bytes = stores == 0 ? 0 : stores * memsys_number(pattern, "write_size");
    double seconds = memsys_number(pattern, "execution_time");
    double working_set = memsys_number(pattern, "workingset_size");
    g_autoptr(GString) text = g_string_new("==== GLOBAL MEMORY ACCESS SUMMARY ====\n");
    add_line(text, "Execution Time (sec):", 6, seconds);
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
    add_line(text, "Access Word Size (bytes):", 0,
             loads + stores > 0 ? (read_bytes + write_bytes) / (loads + stores) : -1);
    add_line(text, "Total Address Events:", 0, run_number(job->run, RUN_TOTALS, "active_lanes"));
    add_line(text, "Single-Access Lines:", 0, NAN);
    add_line(text, MEMSYS_READ_BYTES, 0, read_bytes);
    add_line(text, MEMSYS_WRITE_BYTES, 0, write_bytes);
    if (!isnan(seconds))
        add_line(text, MEMSYS_NATIVE_TIME, 6, seconds);
    memsys_add_gaps(text, job->run);
    return draft_save("global_summary.txt", text->str, text->len, err);
}

static bool write_reports(struct memsys_job *job, struct error *err)
{
    memsys_write_launch_lines(stdout, job->run, is_on("TOOL_VERBOSE"));
    g_autofree char *trace = g_strconcat(run_path(job->run), CPU_TRACE_SUFFIX, NULL);
    return write_summary(job, err) &&
           (!options_given(job->options, "trace") || memsys_write_warp_trace(job->run, trace, "traces.txt", err));
}

const struct memsys_tool memsys_nvbit = {
    .name = "nvbit",
    .profiler = &gpu_memory_profiler,
    .flags = {"time"},
    .source = "report_file",
    .translate = translate,
    .write = write_reports,
};
