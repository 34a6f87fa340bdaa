/* `ncu`: gpu-counters. PROG.ncu-rep is the run file itself, and memsys_stats.out has a row for each launch. */
#include <math.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "formats/memsys/memsys.h"
#include "formats/number.h"
#include "memsys/tool.h"

#define CUSTOM_FILE "custom_settings.conf"
#define STATS_FILE "memsys_stats.out"
#define REQUESTS(operation) "lts__t_requests" operation ".sum"
#define SECTORS(operation) "lts__t_sectors" operation ".sum"
#define RATE(operation) SECTORS(operation) ".per_second"
#define SECTORS_PER_REQUEST(operation) "l1tex__average_t_sectors_per_request_pipe_lsu_mem_global_op_" operation ".ratio"
#define TEX "_srcunit_tex"
#define DEVICE_MISSES(operation) SECTORS(TEX "_aperture_device" operation "_lookup_miss")

/* The columns of memsys_stats.out, which users' scripts find by these labels. */
static const struct column {
    const char *level, *label, *metric;
} COLUMNS[] = {
    {"l2", "execution time", "gpu__time_active.sum"},
    {"l2", "total mio requests (l1 + main memory to l2)", REQUESTS("")},
    {"l2", "total mio sectors accessed", SECTORS("")},
    {"l2", "total read requested", REQUESTS("_op_read")},
    {"l2", "total write requested", REQUESTS("_op_write")},
    {"l2", "total atomic alu requested", REQUESTS("_op_atom_dot_alu")},
    {"l2", "total atomic cas requested", REQUESTS("_op_atom_dot_cas")},
    {"l2", "total reduction requested", REQUESTS("_op_red")},
    {"l2", "total l1 to l2 requests", REQUESTS(TEX)},
    {"l2", "l1 to l2 read requests", REQUESTS(TEX "_op_read")},
    {"l2", "l1 to l2 write requests", REQUESTS(TEX "_op_write")},
    {"l2", "l1 to l2 atomic alu requests", REQUESTS(TEX "_op_atom_dot_alu")},
    {"l2", "l1 to l2 atomic cas requests", REQUESTS(TEX "_op_atom_dot_cas")},
    {"l2", "l1 to l2 reduction requests", REQUESTS(TEX "_op_red")},
    {"l2", "l1 to l2 read sectors", SECTORS(TEX "_op_read")},
    {"l2", "l1 to l2 write sectors", SECTORS(TEX "_op_write")},
    {"l2", "l1 to l2 atomic alu sectors", SECTORS(TEX "_op_atom_dot_alu")},
    {"l2", "l1 to l2 atomic cas sectors", SECTORS(TEX "_op_atom_dot_cas")},
    {"l2", "l1 to l2 reduction sectors", SECTORS(TEX "_op_red")},
    {"l2", "total l2 sectors normal read", SECTORS("_op_read")},
    {"l2", "total l2 sectors normal write", SECTORS("_op_write")},
    {"l2", "total l2 sectors atomic alu operation", SECTORS("_op_atom_dot_alu")},
    {"l2", "total l2 sectors atomic cas operation", SECTORS("_op_atom_dot_cas")},
    {"l2", "total l2 sectors reduction", SECTORS("_op_red")},
    {"l2", "l2 normal read throughput", RATE("_op_read")},
    {"l2", "l2 normal write throughput", RATE("_op_write")},
    {"l2", "l2 atomic alu throughput", RATE("_op_atom_dot_alu")},
    {"l2", "l2 atomic cas throughput", RATE("_op_atom_dot_cas")},
    {"l2", "l2 reduction throughput", RATE("_op_red")},
    {"l2", "l2 read hit sectors", SECTORS(TEX "_op_read_lookup_hit")},
    {"l2", "l2 read miss sectors", SECTORS(TEX "_op_read_lookup_miss")},
    {"l2", "l2 write hit sectors", SECTORS(TEX "_op_write_lookup_hit")},
    {"l2", "l2 write miss sectors", SECTORS(TEX "_op_write_lookup_miss")},
    {"l2", "l2 atomic alu hit sectors", SECTORS(TEX "_op_atom_dot_alu_lookup_hit")},
    {"l2", "l2 atomic alu miss sectors", SECTORS(TEX "_op_atom_dot_alu_lookup_miss")},
    {"l2", "l2 atomic cas hit sectors", SECTORS(TEX "_op_atom_dot_cas_lookup_hit")},
    {"l2", "l2 atomic cas miss sectors", SECTORS(TEX "_op_atom_dot_cas_lookup_miss")},
    {"l2", "sectors miss to main memory", DEVICE_MISSES("")},
    {"l2", "atomic alu sectors miss to main memory", DEVICE_MISSES("_op_atom_dot_alu")},
    {"l2", "atomic cas sectors miss to main memory", DEVICE_MISSES("_op_atom_dot_cas")},
    {"l2", "reduction sectors miss to main memory", DEVICE_MISSES("_op_red")},
    {"l2", "read sectors miss to main memory", DEVICE_MISSES("_op_read")},
    {"l2", "write sectors miss to main memory", DEVICE_MISSES("_op_write")},
    {"dram", "dram reads", "dram__sectors_read.sum"},
    {"dram", "dram writes", "dram__sectors_write.sum"},
    {"dram", "dram active read", "dram__cycles_active_read.sum"},
    {"dram", "dram active write", "dram__cycles_active_write.sum"},
    {"dram", "dram sectors", "dram__sectors.sum"},
    {"dram", "execution time", "gpu__time_active.sum"},
    {"custom", "threads launched", "sm__threads_launched.sum"},
    {"custom", "warps launched", "sm__warps_launched.sum"},
    {"custom", "total of warp instructions executed", "sm__inst_executed.sum"},
    {"custom", "total of thread instructions executed", "smsp__thread_inst_executed.sum"},
    {"custom", "average of instructions executed per warp", "smsp__average_inst_executed_per_warp.ratio"},
    {"custom", "total dram bytes read", "dram__bytes_read.sum"},
    {"custom", "total dram bytes write", "dram__bytes_write.sum"},
    {"custom", "gpc cycles elapsed", "gpc__cycles_elapsed.sum"},
    {"custom", "total l2 request", REQUESTS("")},
    {"custom", "total l2 request miss", REQUESTS("_lookup_miss")},
    {"custom", "total l1 request", "l1tex__t_requests.sum"},
    {"custom", "global load transaction per l1 requests", SECTORS_PER_REQUEST("ld")},
    {"custom", "global store transaction per l1 requests", SECTORS_PER_REQUEST("st")},
    {"custom", "thread used", "smsp__thread_inst_executed_per_inst_executed.pct"},
    {"custom", "thread predication", "smsp__thread_inst_executed_pred_on_per_inst_executed.pct"},
    {"custom", "sm clock speed", "smsp__cycles_elapsed.avg.per_second"},
    {"custom", "achieved occupancy", "sm__warps_active.avg.pct_of_peak_sustained_active"},
    {"custom", "compute throughput", "sm__throughput.avg.pct_of_peak_sustained_elapsed"},
};

/* MemSysExplorer has a set of counters for l2, one for dram, and "custom" for everything else. */
static const char *set_of(const struct memsys_job *job)
{
    const char *level = options_text(job->flags, "level", "");
    return strcmp(level, "l2") == 0 || strcmp(level, "dram") == 0 ? level : "custom";
}

static bool translate(struct memsys_job *job, struct error *err)
{
    const char *set = set_of(job), *level = options_text(job->flags, "level", "");
    bool is_custom = strcmp(set, "custom") == 0;
    if (strcmp(level, "l3") == 0)
        text_message("a GPU has no l3, so the pattern files will have no counts");
    memsys_add_option(job, "output", "%s.ncu-rep", job->name);
    memsys_add_option(job, "force", "%s", "");
    const char *settings =
        options_text(job->flags, "config", is_custom && access(CUSTOM_FILE, F_OK) == 0 ? CUSTOM_FILE : NULL);
    if (settings) {
        memsys_add_option(job, "settings", "%s", settings);
        return true;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(COLUMNS); i++)
        if (strcmp(COLUMNS[i].level, set) == 0)
            memsys_add_option(job, "metrics", "%s", COLUMNS[i].metric);
    if (is_custom)
        memsys_add_option(job, "level", "%s", strcmp(level, "l1") == 0 ? "l1" : "l2");
    return true;
}

/* A counter that two sets have goes by its label in the one asked for. */
static char *label_of(const struct memsys_job *job, const char *metric)
{
    g_autofree char *key = g_strconcat("label.", metric, NULL);
    g_autofree char *own = run_fact(job->run, key);
    const char *label = NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(COLUMNS); i++)
        if (strcmp(COLUMNS[i].metric, metric) == 0 && (!label || strcmp(COLUMNS[i].level, set_of(job)) == 0))
            label = COLUMNS[i].label;
    return g_ascii_strdown(own ? own : label ? label : metric, -1);
}

static void write_header(FILE *out, const struct memsys_job *job, char **metrics)
{
    fputs("Kernel", out);
    for (char **metric = metrics; *metric; metric++) {
        g_autofree char *label = label_of(job, *metric);
        fputc(',', out);
        text_write_csv(out, label);
    }
    fputs("\r\n", out);
}

static void write_rows(FILE *out, struct run *run, char **metrics)
{
    sqlite3_stmt *query =
        run_statement(run, "SELECT l.id, ifnull(k.name, '') FROM items l JOIN items k ON k.id = l.parent "
                           "WHERE l.kind = 'launch' ORDER BY l.id");
    while (run_step(run, query)) {
        g_autofree char *kernel = memsys_kernel_name((const char *)sqlite3_column_text(query, 1));
        text_write_csv(out, kernel);
        for (char **metric = metrics; *metric; metric++) {
            g_autofree char *name = g_strconcat(METRIC_COUNTER_PREFIX, *metric, NULL);
            double value = run_number(run, sqlite3_column_int64(query, 0), name);
            char text[1 + NUMBER_TEXT_BYTES] = ",";
            fwrite(text, 1, isnan(value) ? 1 : number_format(text + 1, value) - text, out);
        }
        fputs("\r\n", out);
    }
}

/* The counters that the run has, in the order that it first used them. */
static GStrv counters_of(struct run *run)
{
    g_autoptr(GStrvBuilder) names = g_strv_builder_new();
    sqlite3_stmt *query = run_statement(run, "SELECT name FROM metrics WHERE name GLOB 'counters.*' ORDER BY id");
    while (run_step(run, query))
        g_strv_builder_add(names, (const char *)sqlite3_column_text(query, 0) + strlen(METRIC_COUNTER_PREFIX));
    return g_strv_builder_end(names);
}

/* Later runs append, as they did. A header is added whenever the columns change, so that no row lies under a wrong one.
 */
static bool write_stats(struct memsys_job *job, struct error *err)
{
    g_auto(GStrv) metrics = counters_of(job->run);
    g_autofree char *header = NULL, *before = NULL;
    size_t size = 0;
    FILE *memory = open_memstream(&header, &size);
    write_header(memory, job, metrics);
    fclose(memory);
    g_file_get_contents(STATS_FILE, &before, NULL, NULL);
    const char *last_header = before ? g_strrstr(before, "\nKernel,") : NULL;

    FILE *out = fopen(STATS_FILE, "ae");
    if (!out)
        return error_set(err, STATS_FILE ": %m");
    if (!before || !g_str_has_prefix(last_header ? last_header + 1 : before, header))
        fputs(header, out);
    write_rows(out, job->run, metrics);
    bool written = !ferror(out);
    return (fclose(out) == 0 && written) || error_set(err, STATS_FILE ": %m");
}

const struct memsys_tool memsys_ncu = {
    .name = "ncu",
    .profiler = &gpu_counters_profiler,
    .flags = {"config"},
    .source = "report_file",
    .translate = translate,
    .extract = write_stats,
};
