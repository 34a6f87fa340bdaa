#include <math.h>
#include <string.h>

#include "formats/sniper/statistics.h"
#include "memsys/sniper.h"

struct sniper_cores *sniper_cores_new(struct run *run)
{
    struct sniper_cores *cores = g_malloc0(sizeof *cores + SNIPER_MAX_CORES * sizeof *cores->items);
    g_autofree char *configured = run_fact(run, "config.cores");
    cores->run = run;
    cores->count = configured ? MIN(g_ascii_strtoull(configured, NULL, 10), SNIPER_MAX_CORES) : 0;
    sqlite3_stmt *query =
        run_statement(run, "SELECT substr(name, 6), id FROM items WHERE kind = 'core' AND name GLOB 'core [0-9]*'");
    while (run_step(run, query)) {
        unsigned core = sqlite3_column_int(query, 0);
        if (core < SNIPER_MAX_CORES) {
            cores->items[core] = sqlite3_column_int64(query, 1);
            cores->count = MAX(cores->count, core + 1);
        }
    }
    return cores;
}

/* A core that never ran did nothing, all the time. */
static double value_of(const struct sniper_cores *cores, unsigned core, const char *level, const char *metric)
{
    g_autofree char *full = g_strconcat(level ? level : "", level ? "." : "", metric, NULL);
    if (cores->items[core])
        return run_number(cores->run, cores->items[core], full);
    if (g_str_has_suffix(metric, "_latency_ns"))
        return NAN;
    if (strcmp(metric, "cycles") == 0)
        return run_number(cores->run, RUN_TOTALS, metric);
    return g_str_has_suffix(metric, "_time_ns") ? run_number(cores->run, RUN_TOTALS, "simulated_time_ns") : 0;
}

double sniper_sum(const struct sniper_cores *cores, unsigned core, const char *level, const char *terms)
{
    double sum = 0;
    for (const char *at = terms; *at;) {
        double sign = *at == '-' ? -1 : 1;
        at += strspn(at, "+-");
        g_autofree char *metric = g_strndup(at, strcspn(at, "+-"));
        sum += sign * value_of(cores, core, strcmp(metric, "instructions") == 0 ? NULL : level, metric);
        at += strlen(metric);
    }
    return sum;
}
