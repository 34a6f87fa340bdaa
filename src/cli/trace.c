#include "cli/trace.h"

#include <glib.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/verb.h"
#include "cpu/interpret/trace.h"
#include "cpu/interpret/trace_print.h"
#include "gpu/trace/print.h"
#include "gpu/trace/reader.h"

char *trace_path_for(const char *operand, struct error *err)
{
    g_autofree char *beside = g_strconcat(operand, CPU_TRACE_SUFFIX, NULL);
    if (access(beside, F_OK) == 0)
        return g_steal_pointer(&beside);
    if (!g_str_has_suffix(operand, ".mlens") || access(operand, F_OK) != 0)
        return g_strdup(operand);
    error_format(err, "%s has no trace beside it (%s); record with --trace, under cpu-memory or gpu-memory", operand,
                 beside);
    return NULL;
}

static int run_trace(json_t *options, char **operands, struct error *err)
{
    uint64_t limit = UINT64_MAX;
    if (!options_number(options, "top", 1, UINT64_MAX, &limit, err))
        return EXIT_USAGE;
    g_autofree char *path = trace_path_for(operands[0], err);
    bool ok = path && (gpu_trace_is_at(path) ? gpu_trace_print : cpu_trace_print)(path, limit, stdout, err);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}

const struct verb trace_verb = {
    .name = "trace",
    .operands = "RUN|TRACE",
    .summary = "print the accesses that `record --trace` saved, as CSV",
    .example = "memlens trace traced.mlens --top 1000",
    .options = (const struct option_spec[]){{"top", 0, "N", "stop after this many accesses"}, {0}},
    .min_operands = 1,
    .max_operands = 1,
    .run = run_trace,
};
