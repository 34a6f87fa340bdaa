/* The visualiser log: puts each sample on one axis of cycles that runs through all the kernels. */
#include <inttypes.h>
#include <math.h>

#include "formats/gpgpusim/gpgpusim.h"
#include "formats/gpgpusim/log_ahead.h"
#include "formats/gpgpusim/tags.h"

#define STOP_GAP "the log stops after "

struct reader {
    struct import *import;
    GPtrArray *stored;
    struct gpgpusim_columns *columns;
    struct gpgpusim_cflog *cflog;
    GArray *launches;
    guint next_launch;

    int64_t samples; /* in the run */
    int64_t x, last_cycle;
    bool is_resuming; /* the next sample is the last one stored */
    struct input_mark last_start;
};

static bool recognizes(const char *head, size_t size)
{
    return import_head_matches(head, "^\\h*(" GPGPUSIM_CYCLE_TAG "|CFLog00|shaderinsncount)\\h*:\\h*[0-9]");
}

/*
 * The log leaves out each kernel's last cycles, and short kernels altogether. The instructions that came before a
 * kernel tell which of stdout's launches it is; without one, it starts where the last sample ended.
 */
static int64_t kernel_start(struct reader *reader, int64_t cycle, double earlier)
{
    for (guint i = reader->next_launch; i < reader->launches->len; i++) {
        const struct gpgpusim_launch *launch = &g_array_index(reader->launches, struct gpgpusim_launch, i);
        if (!(launch->instructions_before <= earlier))
            break;
        reader->next_launch = i + 1;
        if (launch->instructions_before == earlier && launch->cycles >= cycle && launch->start_cycle >= reader->x)
            return launch->start_cycle;
    }
    if (reader->next_launch < reader->launches->len)
        run_add_gap(reader->import->run, RUN_TOTALS, 1,
                    "kernels of the log that fit no launch in the simulator's stdout, which may be another run's");
    return reader->x;
}

static bool add_cflog(struct reader *reader, const struct gpgpusim_sample *sample, const struct gpgpusim_step *step,
                      struct error *err)
{
    for (const struct gpgpusim_line *line = sample->lines; line < sample->lines + sample->line_count; line++) {
        if (line->tag->cflog_core < 0)
            continue;
        if (!reader->cflog && !(reader->cflog = gpgpusim_cflog_new(reader->import, reader->stored, step->x_begin, err)))
            return false;
        gpgpusim_cflog_add(reader->cflog, line->tag->cflog_core, sample->numbers + line->first, line->count);
    }
    return !reader->cflog || gpgpusim_cflog_advance(reader->cflog, step->x_end, err);
}

static bool add_sample(struct reader *reader, const struct gpgpusim_sample *sample, struct error *err)
{
    struct gpgpusim_step step = {.x_begin = reader->x, .x_end = reader->x, .is_stored = reader->is_resuming};
    if (!step.is_stored) {
        step.starts_kernel = reader->samples++ == 0 || sample->cycle <= reader->last_cycle;
        step.earlier_instructions =
            step.starts_kernel ? gpgpusim_sample_value(sample, GPGPUSIM_EARLIER_INSTRUCTIONS_TAG) : NAN;
        step.x_end =
            sample->cycle + (step.starts_kernel ? kernel_start(reader, sample->cycle, step.earlier_instructions)
                                                : reader->x - reader->last_cycle);
    }
    reader->x = step.x_end;
    reader->last_cycle = sample->cycle;
    reader->last_start = sample->start;
    reader->is_resuming = false;
    return gpgpusim_columns_add(reader->columns, sample, &step, err) &&
           (step.is_stored || add_cflog(reader, sample, &step, err));
}

static bool note_end(struct reader *reader, struct input *in, const char *problem, struct error *err)
{
    struct run *run = reader->import->run;
    if (reader->is_resuming)
        return error_set(err, "%s has changed since it was imported; import it anew with --force", input_path(in));
    if (reader->samples == 0)
        return error_set(err, "%s has no whole sample%s%s", input_path(in), problem ? ": " : "",
                         problem ? problem : "");
    import_set_resume(reader->import, in, reader->last_start);
    run_step(run, run_statement(run, "DELETE FROM gaps WHERE reason GLOB '" STOP_GAP "*'"));
    if (problem)
        run_add_gap(run, RUN_TOTALS, 0, STOP_GAP "%" PRId64 " whole samples, at cycle %" PRId64 ": in %s, %s",
                    reader->samples, reader->x, input_path(in), problem);
    return true;
}

static bool read_samples(struct reader *reader, struct input *in, struct error *err)
{
    const struct series *cycles = series_find(reader->stored, gpgpusim_tag_meaning(GPGPUSIM_CYCLE_TAG)->metric);
    if (cycles) {
        reader->samples = cycles->samples;
        reader->x = cycles->x_end;
        reader->is_resuming = true;
    }
    struct gpgpusim_log *log = gpgpusim_log_new(in);
    bool ok = (reader->columns = gpgpusim_columns_new(reader->import, reader->stored, err));
    struct gpgpusim_ahead *ahead = gpgpusim_ahead_start(log);
    for (const struct gpgpusim_sample *sample; ok && (sample = gpgpusim_ahead_next(ahead));)
        ok = add_sample(reader, sample, err);
    gpgpusim_ahead_stop(ahead);
    ok = ok && note_end(reader, in, gpgpusim_log_problem(log), err);

    struct error later;
    ok = gpgpusim_columns_finish(reader->columns, ok ? err : &later) && ok;
    ok = gpgpusim_cflog_finish(reader->cflog, ok ? err : &later) && ok;
    gpgpusim_log_free(log);
    return ok;
}

static bool read_log(struct import *import, struct input *in, struct error *err)
{
    if (!import->is_appending)
        gpgpusim_add_sites_of_only_ptx(import);
    g_autoptr(GPtrArray) stored = series_list(import->run, err);
    g_autoptr(GArray) launches = gpgpusim_launches(import->run);
    struct reader reader = {.import = import, .stored = stored, .launches = launches};
    return stored && read_samples(&reader, in, err) && gpgpusim_derive(import, err);
}

const struct importer gpgpusim_log_importer = {
    .name = "gpgpu-sim",
    .tool = GPGPUSIM_TOOL,
    .summary = "GPGPU-Sim's visualiser log, versions 2.x to 4.x and forks, whole or still growing",
    .role = IMPORT_GROWING,
    .recognizes = recognizes,
    .read = read_log,
};
