/*
 * An imported run notes where it came from in four facts, so that it can be brought up to date. They are only compared
 * with what the caller names, and never lead to a file: a run file is untrusted.
 */
#include "formats/import.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "base/folder.h"
#include "base/text.h"
#include "formats/import_files.h"
#include "record/recording.h"

#define FACT_PATHS "import.paths"     /* a hash of the paths named */
#define FACT_SETTLED "import.settled" /* a hash of the files' names, and of all but a growing one's size and time */
#define FACT_GROWN "import.grown"     /* the growing file's size and time */
#define FACT_RESUME "import.resume"   /* a mark in it, and a hash of the bytes that end there */

enum { RESUME_CHECK_BYTES = 64 << 10 };
enum { RESUME_OFFSET, RESUME_SKIP, RESUME_LINES, RESUME_HASH, RESUME_FIELDS };

const struct option_spec import_options[] = {
    {"block", 0, "N", "for perf stat: the command whose counts become the totals; by default the first"},
    {"line-size", 0, "BYTES", "for an address trace: the unit of working set and reuse distance; by default 64"},
    {"config", 'c', "FILE|NAME", "for an address trace: also simulate these caches, as cpu-sim does; may be repeated"},
    {"set", 0, "KEY=VALUE", "override a key of that configuration"},
    {0},
};

struct job {
    const struct import_request *request;
    struct import_files files;
    const struct import_file *growing;
    char *paths, *settled, *grown;
    int64_t done, total;
};

static char *hash_of(const void *data, size_t size)
{
    return g_compute_checksum_for_data(G_CHECKSUM_MD5, data, size);
}

static void describe_inputs(struct job *job)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (const char *const *path = job->request->paths; *path; path++) {
        g_autofree char *absolute = folder_absolute(*path);
        g_string_append_printf(text, "%s\n", absolute);
    }
    job->paths = hash_of(text->str, text->len);

    for (guint i = 0; i < job->files.known->len; i++) {
        const struct import_file *file = job->files.known->pdata[i];
        g_autofree char *name = g_path_get_basename(file->path);
        g_autofree char *state = g_strdup_printf("%" PRId64 " %" PRId64, file->size, file->modified_ns);
        if (file->importer->role == IMPORT_GROWING) {
            job->growing = file;
            job->grown = g_steal_pointer(&state);
        }
        g_string_append_printf(text, "%s %s\n", name, state ? state : "");
        job->total += file->size;
    }
    job->settled = hash_of(text->str, text->len);
}

static char *hash_before(const char *path, int64_t offset)
{
    g_autofree char *bytes = g_malloc(RESUME_CHECK_BYTES);
    int64_t wanted = CLAMP(offset, 0, RESUME_CHECK_BYTES);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return NULL;
    bool ok = pread(fd, bytes, (size_t)wanted, offset - wanted) == wanted;
    close(fd);
    return ok ? hash_of(bytes, (size_t)wanted) : NULL;
}

void import_set_resume(struct import *import, const struct input *in, struct input_mark mark)
{
    g_autofree char *hash = hash_before(input_path(in), mark.file_offset);
    run_set_fact(import->run, FACT_RESUME, "%" PRId64 " %" PRId64 " %" PRId64 " %s", mark.file_offset, mark.skip,
                 mark.lines_before, hash ? hash : "");
}

/* A simulator that is started again empties its log, so the bytes before the mark must be the ones read before. */
static bool find_resume(struct run *run, const char *path, struct input_mark *mark)
{
    g_autofree char *fact = run_fact(run, FACT_RESUME);
    g_auto(GStrv) fields = g_strsplit(fact ? fact : "", " ", RESUME_FIELDS);
    if (g_strv_length(fields) != RESUME_FIELDS)
        return false;
    *mark = (struct input_mark){.file_offset = g_ascii_strtoll(fields[RESUME_OFFSET], NULL, 10),
                                .skip = g_ascii_strtoll(fields[RESUME_SKIP], NULL, 10),
                                .lines_before = g_ascii_strtoll(fields[RESUME_LINES], NULL, 10)};
    g_autofree char *hash = hash_before(path, mark->file_offset);
    return mark->file_offset > 0 && g_strcmp0(hash, fields[RESUME_HASH]) == 0;
}

static bool watch(void *context, int64_t bytes)
{
    struct job *job = context;
    job->done += bytes;
    return job->request->progress(job->request->context, MIN(job->done, job->total), job->total);
}

static bool read_file(struct job *job, struct import *import, const struct import_file *file, struct input_mark mark,
                      struct error *err)
{
    struct input *in = input_open_at(file->path, mark, err);
    if (!in)
        return false;
    if (job->request->progress)
        input_watch(in, watch, job);
    bool ok = file->importer->read(import, in, err);
    if (!ok && !strstr(err->text, file->path) && run_ok(import->run, &(struct error){""}))
        error_prepend(err, "%s", file->path);
    const char *reason;
    enum input_end ending = input_ending(in, &reason);
    if (ending == INPUT_FAILED)
        ok = error_set(err, "%s: %s", file->path, reason);
    else if (ending != INPUT_WHOLE && file->importer->role != IMPORT_GROWING)
        run_add_gap(import->run, RUN_TOTALS, 0, "the rest of %s, as %s", file->path, reason);
    input_close(in);
    return ok && run_ok(import->run, err);
}

static struct import import_new(const struct job *job, struct run *run)
{
    return (struct import){.run = run,
                           .options = job->request->options,
                           .unknown = job->files.unknown,
                           .folders = job->request->paths,
                           .items = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
}

static bool is_source_name(const char *path)
{
    return g_regex_match_simple("\\.(cu|cuh|cl|c|cc|cpp|cxx|h|hpp)$", path, G_REGEX_RAW, 0);
}

static bool check_all_used(const struct job *job, struct error *err)
{
    for (guint i = 0; i < job->files.unknown->len; i++) {
        const struct import_file *file = job->files.unknown->pdata[i];
        if (file->folder || file->is_claimed)
            continue;
        if (!is_source_name(file->path))
            return import_files_refuse(file, err);
        text_message("%s is left out: no PTX file names it; build with -lineinfo and import the PTX too", file->path);
    }
    for (guint i = 0; i < job->files.notes->len; i++)
        text_message("%s", (char *)job->files.notes->pdata[i]);
    return true;
}

static bool import_whole(struct job *job, bool overwrite, struct error *err)
{
    struct run *run = run_create(job->request->output, overwrite, err);
    if (!run)
        return false;
    g_autofree char *source = g_strjoinv(" ", (char **)job->request->paths);
    run_set_fact(run, "profiler", "%s", job->files.tool);
    run_set_fact(run, "imported_from", "%s", source);
    run_set_fact(run, FACT_PATHS, "%s", job->paths);
    run_set_fact(run, FACT_SETTLED, "%s", job->settled);
    if (job->grown)
        run_set_fact(run, FACT_GROWN, "%s", job->grown);

    struct import import = import_new(job, run);
    bool ok = true;
    for (guint i = 0; ok && i < job->files.known->len; i++)
        ok = read_file(job, &import, job->files.known->pdata[i], (struct input_mark){0}, err);
    ok = ok && check_all_used(job, err) && run_commit(run, err);
    g_hash_table_unref(import.items);
    run_close(run);
    return ok;
}

static bool import_rest(struct job *job, struct input_mark mark, struct error *err)
{
    struct run *run = run_reopen(job->request->output, err);
    if (!run)
        return false;
    struct import import = import_new(job, run);
    import.is_appending = true;
    job->total = job->growing->size - mark.file_offset;
    run_set_fact(run, FACT_GROWN, "%s", job->grown);
    bool ok = read_file(job, &import, job->growing, mark, err) && run_commit(run, err);
    g_hash_table_unref(import.items);
    run_close(run);
    return ok;
}

static bool fact_is(struct run *run, const char *key, const char *value)
{
    g_autofree char *fact = run ? run_fact(run, key) : NULL;
    return g_strcmp0(fact, value) == 0;
}

static bool import_job(struct job *job, bool *changed, struct error *err)
{
    struct error absent;
    struct run *run = job->request->update ? run_open(job->request->output, &absent) : NULL;
    bool is_ours = fact_is(run, FACT_PATHS, job->paths);
    bool is_settled = is_ours && fact_is(run, FACT_SETTLED, job->settled);
    *changed = !is_settled || !fact_is(run, FACT_GROWN, job->grown);
    struct input_mark mark;
    bool can_append = is_settled && job->growing && find_resume(run, job->growing->path, &mark);
    run_close(run);
    if (!*changed)
        return true;
    return can_append ? import_rest(job, mark, err) : import_whole(job, is_ours || job->request->overwrite, err);
}

static bool check_options(const struct job *job, struct error *err)
{
    for (const struct option_spec *option = import_options; option->name; option++) {
        bool is_taken = !options_given(job->request->options, option->name);
        for (guint i = 0; i < job->files.known->len; i++) {
            const char *const *taken = ((const struct import_file *)job->files.known->pdata[i])->importer->options;
            is_taken |= taken && g_strv_contains(taken, option->name);
        }
        if (!is_taken)
            return error_set(err, "--%s does not apply to files of %s; see `memlens import --help`", option->name,
                             job->files.tool);
    }
    return true;
}

static bool import_recording(const struct import_request *request, struct error *err)
{
    if (request->paths[1] || !request->profilers)
        return error_set(err, "%s holds raw records; give it alone to `memlens import`", request->paths[0]);
    struct recording recording = {0};
    struct run *run = NULL;
    bool ok = recording_load(&recording, request->paths[0], request->profilers, err) &&
              (run = run_create(request->output, request->overwrite, err)) &&
              recording_interpret(&recording, run, err) && run_commit(run, err);
    run_close(run);
    recording_clear(&recording);
    return ok;
}

bool import_run(const struct import_request *request, bool *changed, struct error *err)
{
    bool unused;
    changed = changed ? changed : &unused;
    *changed = true;
    if (recording_recognizes(request->paths[0]))
        return import_recording(request, err);

    struct job job = {.request = request};
    bool ok = import_files_find(&job.files, request, err) && check_options(&job, err);
    if (ok)
        describe_inputs(&job);
    ok = ok && import_job(&job, changed, err);
    import_files_clear(&job.files);
    g_free(job.paths);
    g_free(job.settled);
    g_free(job.grown);
    return ok;
}
