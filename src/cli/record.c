#include <glib.h>
#include <string.h>

#include "base/text.h"
#include "cli/profilers.h"
#include "cli/verb.h"
#include "gpu/host/installation.h"
#include "gpu/host/program.h"
#include "record/record.h"
#include "report/report.h"

#define SUMMARY_ROWS 10

static bool takes_option(const struct profiler *profiler, const char *name)
{
    if (strcmp(name, "time") == 0)
        return profiler->offers_time;
    bool found = options_find(record_options, name);
    for (size_t i = 0; i < G_N_ELEMENTS(profiler->options); i++)
        found |= options_find(profiler->options[i], name) != NULL;
    return found;
}

static const char *default_profiler(const char *program)
{
    struct error no_gpu;
    g_autofree char *path = g_find_program_in_path(program);
    return path && gpu_check(&no_gpu) && gpu_program_may_use(path) ? "gpu-memory" : "cpu-memory";
}

static const struct profiler *choose_profiler(json_t *options, const char *program, struct error *err)
{
    const char *named = options_text(options, "profiler", NULL);
    const struct profiler *profiler = profiler_find(named ? named : default_profiler(program), err);
    if (!profiler)
        return NULL;
    if (!named && !options_given(options, "quiet"))
        text_message("recording with %s; -p chooses another profiler", profiler->name);
    const char *name;
    json_t *values;
    json_object_foreach (options, name, values) {
        if (!takes_option(profiler, name)) {
            error_format(err, "%s does not take --%s; see `memlens record --help`", profiler->name, name);
            return NULL;
        }
    }
    return profiler;
}

static int run_record(json_t *options, char **operands, struct error *err)
{
    const struct profiler *profiler = choose_profiler(options, operands[0], err);
    if (!profiler)
        return EXIT_USAGE;
    int status;
    struct run *run = record_program(profiler, options, operands, &status, err);
    if (!run)
        return status;

    *err = (struct error){""};
    if (!options_given(options, "quiet")) {
        fputc('\n', stderr);
        report_text(stderr, run, &(struct report_request){.top = SUMMARY_ROWS, .brief = true}, err);
        fputc('\n', stderr);
        text_message("wrote %s", run_path(run));
    } else if (!run_complete(run)) {
        text_message("%s is incomplete; `memlens report` says why", run_path(run));
    }
    run_close(run);
    return status;
}

const struct verb record_verb = {
    .name = "record",
    .operands = "-- PROGRAM [ARGS...]",
    .summary = "run a program under a profiler and write a run file",
    .details = "The program keeps its standard streams, and its exit status becomes memlens's; 125 means that memlens "
               "itself failed. `memlens help PROFILER` lists one profiler's options alone.",
    .example = "memlens record -o app.mlens -- ./app --size 1024",
    .options = record_options,
    .min_operands = 1,
    .max_operands = -1,
    .runs_program = true,
    .run = run_record,
};
