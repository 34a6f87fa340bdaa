/* `sniper`: cpu-sim, and sim.out, sim.cfg and memsys_stats.out. */
#include <math.h>
#include <string.h>

#include "formats/memsys/memsys.h"
#include "memsys/tool.h"

enum { LABEL_WIDTH = 36, CELL_WIDTH = 10 };

static const struct level {
    const char *ours, *theirs;
} LEVELS[] = {{"l1i", "L1-I"}, {"l1d", "L1-D"}, {"l2", "L2"}, {"l3", "L3"}, {"l4", "L4"}, {"dram", "dram"}};

static const char *results_folder(const struct memsys_job *job)
{
    return options_text(job->flags, "results_dir", ".");
}

static bool translate(struct memsys_job *job, struct error *err)
{
    const char *mode = options_text(job->flags, "roi_mode", "none");
    if (strcmp(mode, "none") != 0 && strcmp(mode, "icount") != 0)
        return error_set(err, "--roi_mode takes none or icount, not '%s'", mode);
    bool has_phases = options_given(job->flags, "fastforward") || options_given(job->flags, "warmup");
    if (strcmp(mode, "icount") == 0 && !options_given(job->flags, "detailed"))
        return error_set(err, "--roi_mode icount needs --detailed");
    if (strcmp(mode, "none") == 0 && (has_phases || options_given(job->flags, "detailed")))
        return error_set(err, "--fastforward, --warmup and --detailed need --roi_mode icount");
    if (g_mkdir_with_parents(results_folder(job), 0777) != 0)
        return error_set(err, "%s: %m", results_folder(job));

    g_auto(GStrv) pieces = g_strsplit(results_folder(job), "%", -1);
    g_autofree char *escaped = g_strjoinv("%%", pieces);
    memsys_add_option(job, "output", "%s/" MEMSYS_SNIPER_RUN, escaped);
    memsys_add_option(job, "force", "%s", "");
    if (options_given(job->flags, "config"))
        memsys_add_option(job, "config", "%s", options_text(job->flags, "config", NULL));
    memsys_pass_flag(job, "fastforward", "fast-forward");
    memsys_pass_flag(job, "warmup", "warmup");
    memsys_pass_flag(job, "detailed", "detailed");
    memsys_pass_flag(job, "no_cache_warming", "no-cache-warming");
    return true;
}

/* The values of one row of a table, a core at a time. */
struct sheet {
    struct run *run;
    unsigned cores;
    GString *text;
};

static struct sheet sheet_new(struct run *run)
{
    sqlite3_stmt *query = run_statement(run, "SELECT count(*) FROM items WHERE kind = 'core'");
    unsigned used = run_step(run, query) ? sqlite3_column_int(query, 0) : 0;
    g_autofree char *cores = run_fact(run, "config.cores");
    return (struct sheet){run, cores ? MIN(g_ascii_strtoull(cores, NULL, 10), G_MAXUINT16) : used, g_string_new(NULL)};
}

/* `level` is NULL for the core's own numbers. A core that never ran did nothing, all the time. */
static double value_of(const struct sheet *sheet, unsigned core, const char *level, const char *metric)
{
    g_autofree char *name = g_strdup_printf("core %u", core);
    g_autofree char *full = g_strconcat(level ? level : "", level ? "." : "", metric, NULL);
    item_id item = memsys_item(sheet->run, "core", name);
    if (item)
        return run_number(sheet->run, item, full);
    if (strcmp(metric, "cycles") == 0)
        return run_number(sheet->run, RUN_TOTALS, metric);
    return g_str_has_suffix(metric, "_time_ns") ? run_number(sheet->run, RUN_TOTALS, "simulated_time_ns") : 0;
}

/* Metrics joined by + and -, such as "reads+writes". */
static double sum_of(const struct sheet *sheet, unsigned core, const char *level, const char *terms)
{
    double sum = 0;
    for (const char *at = terms; *at;) {
        double sign = *at == '-' ? -1 : 1;
        at += strspn(at, "+-");
        g_autofree char *metric = g_strndup(at, strcspn(at, "+-"));
        sum += sign * value_of(sheet, core, strcmp(metric, "instructions") == 0 ? NULL : level, metric);
        at += strlen(metric);
    }
    return sum;
}

/* A heading if it has no terms; a ratio if it has a denominator. */
struct row {
    const char *label, *terms, *denominator;
    double scale;
    const char *format;
};

#define COUNT_ROW(label, terms)       \
    {                                 \
        label, terms, NULL, 1, "%.0f" \
    }
#define PERCENT_ROW(label, terms, whole)   \
    {                                      \
        label, terms, whole, 100, "%.2f%%" \
    }
#define MPKI_ROW(indent, terms)                            \
    {                                                      \
        indent "mpki", terms, "instructions", 1000, "%.2f" \
    }
#define MISSES "read_misses+write_misses-upgrades" /* Sniper's table leaves upgrades out */

static const struct row CORE_ROWS[] = {
    COUNT_ROW("  Instructions", "instructions"),
    COUNT_ROW("  Cycles", "cycles"),
    {"  IPC", "instructions", "cycles", 1, "%.2f"},
    COUNT_ROW("  Time (ns)", "simulated_time_ns"),
    COUNT_ROW("  Idle time (ns)", "idle_time_ns"),
    {"  Idle time (%)", "idle_time_ns", "simulated_time_ns", 100, "%.1f%%"},
    {"Branch predictor stats"},
    COUNT_ROW("  num correct", "branches-branch_misses"),
    COUNT_ROW("  num incorrect", "branch_misses"),
    PERCENT_ROW("  misprediction rate", "branch_misses", "branches"),
    MPKI_ROW("  ", "branch_misses"),
    {"TLB Summary"},
    {"  I-TLB"},
    COUNT_ROW("    num misses", "tlb_misses.itlb"),
    MPKI_ROW("    ", "tlb_misses.itlb"),
    {"  D-TLB"},
    COUNT_ROW("    num accesses", "reads+writes"),
    COUNT_ROW("    num misses", "tlb_misses.dtlb"),
    PERCENT_ROW("    miss rate", "tlb_misses.dtlb", "reads+writes"),
    MPKI_ROW("    ", "tlb_misses.dtlb"),
    {"  L2 TLB"},
    COUNT_ROW("    num misses", "tlb_misses.stlb"),
    MPKI_ROW("    ", "tlb_misses.stlb"),
    {"Cache Summary"},
    {0},
};

static const struct row CACHE_ROWS[] = {
    COUNT_ROW("    num cache accesses", "reads+writes"),
    COUNT_ROW("    num cache misses", MISSES),
    PERCENT_ROW("    miss rate", MISSES, "reads+writes"),
    MPKI_ROW("    ", MISSES),
    {0},
};

static const struct row DRAM_ROWS[] = {
    {"DRAM summary"},
    COUNT_ROW("  num dram accesses", "reads+writes"),
    {"  average dram access latency (ns)", "read_latency_ns", NULL, 1, "%.2f"},
    {"  average dram queueing delay", "queue_delay_ns", NULL, 1, "%.2f"},
    {0},
};

/* As in Sniper, a ratio of nothing is inf. A row that was not simulated is left out. */
static void add_rows(struct sheet *sheet, const struct row *row, const char *level)
{
    for (; row->label; row++) {
        if (row->terms && isnan(sum_of(sheet, 0, level, row->terms)))
            continue;
        g_string_append_printf(sheet->text, "%-*s", LABEL_WIDTH, row->label);
        for (unsigned core = 0; core < sheet->cores; core++) {
            double value = row->terms ? row->scale * sum_of(sheet, core, level, row->terms) : 0;
            value /= row->denominator ? sum_of(sheet, core, level, row->denominator) : 1;
            g_autofree char *cell = row->terms ? g_strdup_printf(row->format, isnan(value) ? INFINITY : value) : NULL;
            g_string_append_printf(sheet->text, " | %*s", CELL_WIDTH, cell ? cell : "");
        }
        g_string_append_c(sheet->text, '\n');
    }
}

static bool write_sheet(struct sheet *sheet, const char *folder, const char *name, struct error *err)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    bool ok = memsys_write_file(path, sheet->text, err);
    g_string_free(sheet->text, true);
    return ok;
}

static bool write_results(struct memsys_job *job, struct error *err)
{
    struct sheet sheet = sheet_new(job->run);
    g_string_printf(sheet.text, "%*s", LABEL_WIDTH, "");
    for (unsigned core = 0; core < sheet.cores; core++)
        g_string_append_printf(sheet.text, " | Core %-*u", CELL_WIDTH - (int)strlen("Core "), core);
    g_string_append_c(sheet.text, '\n');
    add_rows(&sheet, CORE_ROWS, NULL);
    for (const struct level *level = LEVELS; level < LEVELS + G_N_ELEMENTS(LEVELS) - 1; level++) {
        if (!memsys_item(job->run, "level", level->ours))
            continue;
        g_autofree char *heading = g_strconcat("  Cache ", level->theirs, NULL);
        add_rows(&sheet, (struct row[]){{heading}, {0}}, NULL);
        add_rows(&sheet, CACHE_ROWS, level->ours);
    }
    add_rows(&sheet, DRAM_ROWS, "dram");
    g_autofree char *config = run_fact(job->run, "config.text");
    return write_sheet(&sheet, results_folder(job), "sim.out", err) &&
           write_sheet(&(struct sheet){.text = g_string_new(config)}, results_folder(job), "sim.cfg", err);
}

static void add_statistic(struct sheet *sheet, const struct level *level, const char *name, const char *metric)
{
    g_string_append_printf(sheet->text, "%s.%s,", level->theirs, name);
    if (isnan(value_of(sheet, 0, level->ours, metric))) {
        g_string_append(sheet->text, "N/A\r\n");
        return;
    }
    for (unsigned core = 0; core < sheet->cores; core++)
        g_string_append_printf(sheet->text, "%s%.0f", core ? ", " : "\"[", value_of(sheet, core, level->ours, metric));
    g_string_append(sheet->text, "]\"\r\n");
}

static bool write_stats(struct memsys_job *job, struct error *err)
{
    static const char *const statistics[][2] = {
        {"loads", "reads"},
        {"stores", "writes"},
        {"load-misses", "read_misses"},
        {"store-misses", "write_misses"},
        {"workingset-size", "working_set_bytes"},
    };
    const char *wanted = options_text(job->flags, "level", "l1");
    const struct level *level = LEVELS + 1, *first = level;
    while (level < LEVELS + G_N_ELEMENTS(LEVELS) - 1 && !g_str_has_prefix(level->ours, wanted))
        level++;

    struct sheet sheet = sheet_new(job->run);
    g_string_append(sheet.text, "Statistic,Value\r\n");
    for (size_t i = 0; i < G_N_ELEMENTS(statistics); i++)
        add_statistic(&sheet, level, statistics[i][0], statistics[i][1]);
    for (size_t i = 0; i < 2 * MEMSYS_SIZE_COUNT; i++) {
        bool stores = i >= MEMSYS_SIZE_COUNT;
        const char *size = memsys_sizes[i % MEMSYS_SIZE_COUNT];
        g_autofree char *name = g_strconcat(stores ? "store" : "load", "-size-", size, NULL);
        g_autofree char *metric = g_strconcat(stores ? "write" : "read", "_sizes.", size, NULL);
        add_statistic(&sheet, first, name, metric);
    }
    g_autofree char *config = run_fact(job->run, "config.text");
    json_object_set_new(job->extras, "sniper_config_path",
                        json_string(options_text(job->flags, "config", NULL)) ?: json_null());
    json_object_set_new(job->extras, "sniper_config_contents", json_string(config) ?: json_null());
    return write_sheet(&sheet, ".", "memsys_stats.out", err);
}

const struct memsys_tool memsys_sniper = {
    "sniper",
    &cpu_sim_profiler,
    {"config", "roi_mode", "fastforward", "warmup", "detailed", "no_cache_warming", "results_dir"},
    translate,
    write_results,
    write_stats,
};
