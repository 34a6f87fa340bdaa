#include <stdlib.h>

#include "base/text.h"
#include "cli/trace.h"
#include "cli/verb.h"
#include "gpu/trace/reader.h"
#include "report/report.h"
#include "sim/gpu/replay.h"
#include "sim/images.h"

enum { SUMMARY_ROWS = 10 };

static bool simulate_cpu(struct run *run, const char *trace, const json_t *options, struct error *err)
{
    struct sim_plan plan;
    bool ok = sim_plan_from_options(&plan, options, err);
    if (ok && plan.skipped)
        ok = error_set(err, "--no-cache-warming needs a running program; record the trace with --skip instead");
    if (ok) {
        json_auto_t *facts =
            json_pack("{ss ss?}", "profiler", "cpu-sim", "trace", g_utf8_validate(trace, -1, NULL) ? trace : NULL);
        const char *key = NULL;
        json_t *value = NULL;
        sim_plan_describe(&plan, facts);
        json_object_foreach (facts, key, value)
            run_set_fact(run, key, "%s", json_string_value(value) ?: "");
        ok = sim_replay(trace, &plan, run, err);
    }
    sim_plan_clear(&plan);
    return ok;
}

static bool simulate(struct run *run, const char *trace, const json_t *options, struct error *err)
{
    bool ok =
        gpu_trace_is_at(trace) ? gpu_sim_replay(trace, options, run, err) : simulate_cpu(run, trace, options, err);
    return ok && run_commit(run, err);
}

static int run_simulate(json_t *options, char **operands, struct error *err)
{
    g_autofree char *trace = trace_path_for(operands[0], err);
    if (!trace)
        return EXIT_FAILURE;
    struct run *run =
        run_create(options_text(options, "output", "simulated.mlens"), options_given(options, "force"), err);
    bool ok = run && simulate(run, trace, options, err) &&
              report_text(stdout, run, &(struct report_request){.top = SUMMARY_ROWS}, err);
    if (ok)
        text_message("wrote %s", run_path(run));
    run_close(run);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}

const struct verb simulate_verb = {
    .name = "simulate",
    .operands = "RUN|TRACE",
    .summary = "simulate caches on the CPU or GPU accesses that `record --trace` saved",
    .details = "For a GPU's trace, the machine is h100 or a file that changes it.",
    .example = "memlens simulate traced.mlens --config skylake -o skylake.mlens",
    .options =
        (const struct option_spec[]){
            {"output", 'o', "RUN", "the new run file; simulated.mlens by default"},
            {"force", 'f', NULL, "replace it if it exists"},
            {0},
        },
    .shared_options = sim_options,
    .min_operands = 1,
    .max_operands = 1,
    .run = run_simulate,
};
