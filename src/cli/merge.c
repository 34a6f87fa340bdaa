#include <glib.h>
#include <stdlib.h>

#include "base/text.h"
#include "cli/verb.h"
#include "merge/merge.h"
#include "report/gaps.h"

static int run_merge(json_t *options, char **operands, struct error *err)
{
    struct merge_request request = {
        .paths = (const char *const *)operands,
        .output = options_text(options, "output", "merged.mlens"),
        .overwrite = options_given(options, "force"),
        .mark = options_text(options, "mark", NULL),
    };
    struct run *run = merge_runs(&request, err);
    if (!run)
        return EXIT_FAILURE;
    g_autofree char *ranks = run_fact(run, "ranks");
    g_autofree char *alignment = run_fact(run, "alignment");
    text_message("wrote %s: %s rank%s, aligned %s", request.output, ranks, g_strcmp0(ranks, "1") ? "s" : "", alignment);
    gaps_print(run);
    run_close(run);
    return EXIT_SUCCESS;
}

const struct verb merge_verb = {
    .name = "merge",
    .operands = "RUN...",
    .summary = "join the run files of a job's ranks",
    .example = "memlens merge -o job.mlens run.*.mlens",
    .options =
        (const struct option_spec[]){
            {"output", 'o', "RUN", "the merged run file; by default merged.mlens"},
            {"force", 'f', NULL, "replace it if it exists"},
            {"mark", 0, "NAME", "align on the first NVTX mark or range of this name, not on the wall clock"},
            {0},
        },
    .min_operands = 1,
    .max_operands = -1,
    .run = run_merge,
};
