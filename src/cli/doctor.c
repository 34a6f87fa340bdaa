#include <stdlib.h>

#include "cli/profilers.h"
#include "cli/verb.h"
#include "gpu/host/installation.h"
#include "gpu/verify/verify.h"

static const struct option_spec doctor_options[] = {
    {"verify", 0, NULL, "run test kernels under both of gpu-memory's engines, and compare what they count"},
    {0},
};

static bool examine(const struct profiler *profiler)
{
    struct error problem;
    bool works = profiler->check(&problem);
    printf("%-13s %-4s %s\n", profiler->name, works ? "ok" : "no", works ? profiler->summary : problem.text);
    return works;
}

static int run_doctor(json_t *options, char **operands, struct error *err)
{
    if (options_given(options, "verify"))
        return gpu_verify(stdout, err) ? EXIT_SUCCESS : EXIT_FAILURE;
    if (operands[0]) {
        const struct profiler *profiler = profiler_find(operands[0], err);
        if (!profiler)
            return EXIT_USAGE;
        return examine(profiler) ? EXIT_SUCCESS : EXIT_FAILURE;
    }
    for (const struct profiler *const *profiler = profilers; *profiler; profiler++)
        examine(*profiler);
    gpu_print_diagnosis(stdout);
    return EXIT_SUCCESS;
}

const struct verb doctor_verb = {
    .name = "doctor",
    .operands = "[PROFILER]",
    .summary = "say which profilers work on this machine, and how to fix those that do not",
    .example = "memlens doctor gpu-memory && echo ready",
    .options = doctor_options,
    .max_operands = 1,
    .run = run_doctor,
};
