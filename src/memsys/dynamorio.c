/* `dynamorio`: cpu-memory, the memcount report on standard output and in PROG.drio-rep, and the protobuf files. */
#include <inttypes.h>
#include <math.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/draft.h"
#include "cpu/interpret/trace.h"
#include "formats/memsys/memsys.h"
#include "memsys/protobuf_files.h"

static bool translate(struct memsys_job *job, struct error *err)
{
    struct memcount_settings *settings = job->state = g_new(struct memcount_settings, 1);
    if (!memcount_settings_read(settings, options_text(job->flags, "config", NULL), err))
        return false;
    if (settings->has_threshold && options_given(job->flags, "time"))
        return error_set(err,
                         "--time takes the time of the whole program, so it gives no rates with instruction_threshold");
    memsys_add_option(job, "line-size", "%" PRIu64, settings->line_bytes);
    memsys_pass_flag(job, "time", "time");
    if (settings->traces || settings->has_windows)
        memsys_add_option(job, "trace", "%s", "");
    if (settings->has_threshold) {
        memsys_add_option(job, "limit", "%" PRIu64, settings->threshold);
        memsys_add_option(job, "stop", "%s", "");
    }
    return true;
}

static void add_sizes(GString *text, struct run *run, const char *title, const char *word)
{
    g_autofree char *total = g_strconcat(word, "s", NULL);
    double left = run_number(run, RUN_TOTALS, total);
    g_string_append_printf(text, "%s size breakdown:\n", title);
    for (int i = 0; i < MEMSYS_SIZE_COUNT - 1; i++) {
        g_autofree char *metric = g_strdup_printf("%s_sizes.%s", word, memsys_sizes[i]);
        double count = fmax(run_number(run, RUN_TOTALS, metric), 0);
        g_string_append_printf(text, "  %s-byte %ss: %.0f\n", memsys_sizes[i], word, count);
        left -= count;
    }
    g_string_append_printf(text, "  other-size %ss: %.0f\n\n", word, left);
}

static void add_report(GString *text, struct run *run, const struct memcount_settings *settings)
{
    double reads = run_number(run, RUN_TOTALS, "reads"), writes = run_number(run, RUN_TOTALS, "writes");
    double lines = run_number(run, RUN_TOTALS, "working_set_bytes") / (double)settings->line_bytes;
    double us = run_number(run, RUN_TOTALS, "native_time_ns") / 1e3;
    g_string_append_printf(text,
                           "Instrumentation results:\n  saw %.0f memory references\n  number of reads: %.0f\n"
                           "  number of writes: %.0f\n  working set size: %.0f\n",
                           reads + writes, reads, writes, lines);
    if (isnan(us))
        g_string_append(text, "  execution time: not measured; add --time\n\n");
    else
        g_string_append_printf(text,
                               "  execution time (us): %.0f\n  execution time (ms): %.3f\n  execution time (s): %.6f\n"
                               "  " MEMSYS_NATIVE_TIME " %.6f\n\n",
                               us, us / 1e3, us / 1e6, us / 1e6);
    add_sizes(text, run, "Read", "read");
    add_sizes(text, run, "Write", "write");
    if (settings->estimates)
        g_string_append_printf(text, "Instrumentation results (HLL estimate):\n  estimated unique lines: %.0f\n\n",
                               lines);
}

static void add_memory_stats(GString *text, struct run *run)
{
    struct rusage usage;
    getrusage(RUSAGE_CHILDREN, &usage);
    run_set_int(run, RUN_TOTALS, "peak_memory_bytes", usage.ru_maxrss * 1024);
    g_autofree char *elapsed_ns = run_fact(run, "profiled_time_ns");
    double seconds = elapsed_ns ? g_ascii_strtod(elapsed_ns, NULL) / 1e9 : 0;
    g_string_append_printf(text, "DynamoRIO Stats:\nTIMESTAT: Peak_Memory=%ldKB Elapsed=%d:%05.2f\n", usage.ru_maxrss,
                           (int)seconds / 60, fmod(seconds, 60));
}

/* The trace is kept only if the user asked for one. */
static bool convert_trace(struct memsys_job *job, const struct memcount_settings *settings, struct error *err)
{
    g_autofree char *trace = g_strconcat(run_path(job->run), CPU_TRACE_SUFFIX, NULL);
    if (!options_given(job->options, "trace"))
        return true;
    if (!memsys_write_protobuf(job, settings, trace, err))
        return false;
    if (!settings->traces) {
        unlink(trace);
        run_step(job->run, run_statement(job->run, "DELETE FROM facts WHERE key = 'trace'"));
    }
    return true;
}

static bool write_report(struct memsys_job *job, struct error *err)
{
    static const char heading[] = "Profiling output:\n";
    if (isnan(run_number(job->run, RUN_TOTALS, "reads")))
        return error_set(err, "nothing was measured; `memlens report %s` says why", run_path(job->run));
    g_autoptr(GString) text = g_string_new(heading);
    add_report(text, job->run, job->state);
    memsys_add_gaps(text, job->run);
    fputs(text->str + sizeof heading - 1, stdout);
    if (options_given(job->flags, "enable-memory-stats"))
        add_memory_stats(text, job->run);
    g_autofree char *path = g_strconcat(job->name, ".drio-rep", NULL);
    return draft_save(path, text->str, text->len, err) && convert_trace(job, job->state, err) &&
           run_commit(job->run, err);
}

static void describe(const struct memsys_job *job, json_t *metadata)
{
    json_object_set(metadata, "protobuf_outputs", job->protobuf_outputs);
}

const struct memsys_tool memsys_dynamorio = {
    .name = "dynamorio",
    .profiler = &cpu_memory_profiler,
    .flags = {"config", "time"},
    .source = "report_file",
    .format = "memsys-memcount",
    .translate = translate,
    .write = write_report,
    .describe = describe,
};
