#include "record/record.h"

#include <glib.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "guest/records.h"
#include "record/child.h"
#include "record/facts.h"
#include "record/injector.h"
#include "record/recording.h"
#include "record/workplace.h"

const struct option_spec record_options[] = {
    {"profiler", 'p', "NAME", "the profiler; by default gpu-memory for a CUDA program, else cpu-memory"},
    {"output", 'o', "RUN", "the run file, PROGRAM.mlens by default; %h is the host, %r the rank, %p memlens's pid"},
    {"force", 'f', NULL, "replace the run file, and records left beside it"},
    {"time", 0, NULL, "run the program again without probes, for native times and rates"},
    {"range", 0, "NAME", "record only inside NVTX ranges of this name, which may hold * or start with DOMAIN@"},
    {"embed-source", 0, NULL, "store the text of source files in the run"},
    {"keep-records", 0, NULL, "keep the raw records, in RUN" RECORDING_SUFFIX},
    {"quiet", 'q', NULL, "print no summary"},
    {0},
};

/* Runs the program under the profiler, as many times as it asks. Each run reads a seekable stdin from `input_start`. */
static bool run_program(struct recording *recording, const char *program, char **argv, off_t input_start,
                        struct child_result *result, struct error *err)
{
    const struct profiler *profiler = recording->profiler;
    for (bool again = true; again;) {
        g_free(recording->program);
        g_strfreev(recording->argv);
        g_strfreev(recording->environment);
        recording->program = g_strdup(program);
        recording->argv = g_strdupv(argv);
        recording->environment = g_environ_setenv(g_get_environ(), RECORDS_FOLDER_VARIABLE, recording->entrance, TRUE);
        if (input_start >= 0)
            lseek(STDIN_FILENO, input_start, SEEK_SET);

        *result = (struct child_result){.status = EXIT_OWN_FAILURE};
        if (!nvtx_inject(recording, err) || !profiler->prepare(recording, err))
            return false;
        bool ran = recording_save_manifest(recording, err) && child_run(recording, result, err);
        recording->runs++;
        again = profiler->detach && profiler->detach(recording) && result->status == 0;
        if (!ran)
            return false;
    }
    return true;
}

static void time_natively(struct recording *recording, const char *program, char **argv, off_t input_start, int status)
{
    struct error err;
    struct child_result result;
    text_message("running the program again without probes, for --time");
    recording->native = true;
    if (!run_program(recording, program, argv, input_start, &result, &err))
        text_message("no native times: %s", err.text);
    else if (result.status != status)
        text_message("no native times: the second run ended with status %d, and the first with %d", result.status,
                     status);
    else
        recording_set_fact(recording, "native_time_ns", "%" PRId64, result.wall_ns);
}

static bool collect(struct recording *recording, const char *program, char **argv, int *status, struct error *err)
{
    off_t input_start = lseek(STDIN_FILENO, 0, SEEK_CUR);
    struct child_result result = {.status = EXIT_OWN_FAILURE};
    facts_collect(recording, argv);
    /* The manifest comes first, so that whatever a kill leaves is known for records. */
    bool ran =
        recording_save_manifest(recording, err) && run_program(recording, program, argv, input_start, &result, err);
    *status = result.status;
    if (!ran)
        return false;

    recording_set_fact(recording, "exit_status", "%d", result.status);
    recording_set_fact(recording, "profiled_time_ns", "%" PRId64, result.wall_ns);
    if (result.signal)
        recording_set_fact(recording, "signal", "%s", strsignal(result.signal));
    else if (options_given(recording->options, "time"))
        time_natively(recording, program, argv, input_start, result.status);

    /* Only a later `import` reads this, and a full disk is reported when the run is written. */
    struct error ignored;
    recording_save_manifest(recording, &ignored);
    return true;
}

static struct run *write_run(const struct recording *recording, const char *path, struct error *err)
{
    struct run *run = run_create(path, options_given(recording->options, "force"), err);
    if (run && recording_interpret(recording, run, err) && run_commit(run, err))
        return run;
    run_close(run);
    struct error cause = *err;
    g_autofree char *word = text_shell_word(recording->folder);
    if (recording_recognizes(recording->folder))
        error_format(err, "%s. The raw records are kept, and `memlens import %s` reads them", cause.text, word);
    else
        error_format(err, "%s was deleted while the program ran; with -o, record where it will be left alone",
                     recording->folder);
    return NULL;
}

struct run *record_program(const struct profiler *profiler, json_t *options, char **argv, int *status,
                           struct error *err)
{
    *status = EXIT_OWN_FAILURE;
    g_autofree char *program = child_find_program(argv[0], status, err);
    if (!program)
        return NULL;
    if (!profiler->checks_itself && !profiler->check(err)) {
        error_prepend(err, "%s cannot run here", profiler->name);
        return NULL;
    }

    struct workplace place;
    if (!workplace_open(&place, options, program, err))
        return NULL;
    struct recording recording = {.profiler = profiler,
                                  .folder = g_strdup(place.folder),
                                  .options = json_incref(options),
                                  .facts = json_object(),
                                  .entrance = place.entrance};
    bool collected = collect(&recording, program, argv, status, err);
    workplace_shut_entrance(&place);
    struct run *run = collected ? write_run(&recording, place.run, err) : NULL;
    if (!run && *status == 0)
        *status = EXIT_OWN_FAILURE;
    if (recording.state && profiler->release)
        profiler->release(&recording);
    recording_clear(&recording);
    workplace_close(&place, collected && (!run || options_given(options, "keep-records")));
    return run;
}
