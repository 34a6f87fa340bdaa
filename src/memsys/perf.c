/* `perf`: cpu-counters, and PROG.perf-rep in the layout of `perf stat`. */
#include <math.h>

#include "base/draft.h"
#include "base/text.h"
#include "memsys/tool.h"

static bool translate(struct memsys_job *job, struct error *err)
{
    const char *arch = options_text(job->flags, "arch", "generic");
    if (!g_strv_contains((const char *[]){"intel", "amd", "generic", NULL}, arch))
        return error_set(err, "--arch takes intel or amd, not '%s'", arch);
    /* The events follow the processor itself, so --arch cannot choose the wrong ones. */
    memsys_pass_flag(job, "level", "level");
    memsys_pass_flag(job, "events", "events");
    memsys_add_option(job, "repeat", "%s", options_text(job->flags, "repeat", "3"));
    return true;
}

static void add_event(GString *text, struct run *run, item_id event, const char *name)
{
    g_autofree char *count = text_count(llround(run_number(run, event, "event_count")));
    double spread = run_number(run, event, "spread"), share = run_number(run, event, "counted_share");
    g_string_append_printf(text, "%18s      %-48s", count, name);
    if (!isnan(spread))
        g_string_append_printf(text, "  ( +- %5.2f%% )", spread);
    if (share < 100)
        g_string_append_printf(text, "  (%.2f%%)", share);
    g_string_append_c(text, '\n');
}

static bool write_report(struct memsys_job *job, struct error *err)
{
    g_autofree char *command = run_fact(job->run, "command");
    g_autofree char *runs = run_fact(job->run, "runs");
    g_autofree char *printable = text_printable(command);
    g_autoptr(GString) text = g_string_new(NULL);
    g_string_printf(text, "Profiling output:\n\n Performance counter stats for '%s' (%s runs):\n\n", printable, runs);
    sqlite3_stmt *query = run_statement(job->run, "SELECT id, name FROM items WHERE kind = 'event' ORDER BY id");
    while (run_step(job->run, query))
        add_event(text, job->run, sqlite3_column_int64(query, 0), (const char *)sqlite3_column_text(query, 1));
    g_string_append_printf(text, "\n%18.9f seconds time elapsed\n\n",
                           run_number(job->run, RUN_TOTALS, "native_time_ns") / 1e9);
    memsys_add_gaps(text, job->run);
    g_autofree char *path = g_strconcat(job->name, ".perf-rep", NULL);
    return draft_save(path, text->str, text->len, err);
}

const struct memsys_tool memsys_perf = {
    .name = "perf",
    .profiler = &cpu_counters_profiler,
    .flags = {"arch", "repeat", "events"},
    .source = "report_file",
    .format = "perf-stat",
    .translate = translate,
    .write = write_report,
};
