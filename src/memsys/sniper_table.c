/* sim.out: a column for each core, under labels that nest by their indentation. */
#include <math.h>
#include <string.h>

#include "formats/sniper/statistics.h"
#include "memsys/sniper.h"

enum { LABEL_WIDTH = 36, CELL_WIDTH = 10 };

/* A heading if it has no terms; a ratio if it has a denominator. */
struct row {
    const char *label, *terms, *denominator;
    double scale;
    const char *format;
};

#define COUNT_ROW(label, terms) {label, terms, NULL, 1, "%.0f"}
#define PERCENT_ROW(label, terms, whole) {label, terms, whole, 100, "%.2f%%"}
#define MPKI_ROW(indent, terms) {indent "mpki", terms, "instructions", 1000, "%.2f"}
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

/* As in Sniper, a ratio of nothing is inf at a level and 0 elsewhere. A row that was not simulated is left out. */
static void add_rows(GString *text, const struct sniper_cores *cores, const struct row *row, const char *level)
{
    for (; row->label; row++) {
        if (row->terms && isnan(sniper_sum(cores, 0, level, row->terms)))
            continue;
        g_string_append_printf(text, "%-*s", LABEL_WIDTH, row->label);
        for (unsigned core = 0; core < cores->count; core++) {
            double value = row->terms ? row->scale * sniper_sum(cores, core, level, row->terms) : 0;
            value /= row->denominator ? sniper_sum(cores, core, level, row->denominator) : 1;
            g_autofree char *cell = row->terms ? g_strdup_printf(row->format, !isnan(value) ? value
                                                                              : level       ? INFINITY
                                                                                            : 0)
                                               : NULL;
            g_string_append_printf(text, " | %*s", CELL_WIDTH, cell ? cell : "");
        }
        g_string_append_c(text, '\n');
    }
}

GString *sniper_table(const struct sniper_cores *cores)
{
    GString *text = g_string_new(NULL);
    g_string_printf(text, "%*s", LABEL_WIDTH, "");
    for (unsigned core = 0; core < cores->count; core++)
        g_string_append_printf(text, " | Core %-*u", CELL_WIDTH - (int)strlen("Core "), core);
    g_string_append_c(text, '\n');
    add_rows(text, cores, CORE_ROWS, NULL);
    for (const struct sniper_level *level = sniper_levels; level->ours; level++) {
        if (isnan(sniper_sum(cores, 0, level->ours, MISSES)))
            continue;
        g_autofree char *heading = g_strconcat("  Cache ", level->theirs, NULL);
        add_rows(text, cores, (struct row[]){{heading}, {0}}, NULL);
        add_rows(text, cores, CACHE_ROWS, level->ours);
    }
    add_rows(text, cores, DRAM_ROWS, "dram");
    return text;
}
