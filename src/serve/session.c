#include "serve/session.h"

#include <fcntl.h>
#include <glib/gstdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/folder.h"
#include "formats/import.h"
#include "serve/import_job.h"

enum { MAX_OPEN_RUNS = 64, HEAD_BYTES = 100 };

static void free_run(void *pointer)
{
    struct session_run *run = pointer;
    g_clear_pointer(&run->job, import_job_free);
    g_free(run->name);
    g_strfreev(run->paths);
    g_free(run->scratch);
    g_free(run);
}

struct session *session_new(void)
{
    struct session *session = g_new(struct session, 1);
    *session = (struct session){g_ptr_array_new_with_free_func(free_run),
                                g_ptr_array_new_with_free_func((GDestroyNotify)dataset_close),
                                g_array_sized_new(TRUE, TRUE, sizeof(char *), 1)};
    return session;
}

void session_free(struct session *session)
{
    g_ptr_array_unref(session->runs);
    g_ptr_array_unref(session->datasets);
    g_strfreev((char **)g_array_free(session->roots, FALSE));
    if (session->scratch_folder)
        folder_remove(session->scratch_folder);
    g_free(session->scratch_folder);
    g_free(session);
}

static const char *file_of(const struct session_run *run)
{
    return run->scratch ? run->scratch : run->paths[0];
}

static void replace_dataset(struct session *session, size_t number, struct dataset *dataset)
{
    dataset_close(g_ptr_array_index(session->datasets, number));
    g_ptr_array_index(session->datasets, number) = dataset;
    session->generation++;
}

static bool reopen(struct session *session, size_t number)
{
    struct session_run *run = g_ptr_array_index(session->runs, number);
    stat(file_of(run), &run->opened);
    struct dataset *dataset = dataset_open(file_of(run), run->name, &run->failure);
    if (dataset) {
        replace_dataset(session, number, dataset);
        run->version++;
    }
    return dataset != NULL;
}

bool session_names_run_file(const char *path)
{
    char head[HEAD_BYTES];
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    ssize_t size = fd < 0 ? -1 : read(fd, head, sizeof head);
    if (fd >= 0)
        close(fd);
    return (size > 0 && run_recognizes(head, (size_t)size)) || g_str_has_suffix(path, SESSION_RUN_SUFFIX);
}

/* Sweeps keep files of one name in many folders, so a name that is taken gets its folder's in front. */
static char *name_for(const struct session *session, const char *path)
{
    char *name = g_filename_display_basename(path);
    for (guint i = 0; i < session->runs->len; i++) {
        const struct session_run *other = g_ptr_array_index(session->runs, i);
        if (!other->removed && strcmp(other->name, name) == 0) {
            g_autofree char *folder = g_path_get_dirname(path);
            g_autofree char *folder_name = g_filename_display_basename(folder);
            g_autofree char *taken = name;
            return g_build_filename(folder_name, taken, NULL);
        }
    }
    return name;
}

static struct import_request request_for(const struct session *session, const struct session_run *run)
{
    return (struct import_request){.paths = (const char *const *)run->paths,
                                   .output = run->scratch,
                                   .overwrite = true,
                                   .roots = session_folders(session)};
}

static bool start_import(struct session *session, size_t number, struct error *err)
{
    struct session_run *run = g_ptr_array_index(session->runs, number);
    g_autoptr(GError) problem = NULL;
    if (!session->scratch_folder && !(session->scratch_folder = g_dir_make_tmp("memlens-view-XXXXXX", &problem)))
        return error_set(err, "%s; set TMPDIR to a directory with room", problem->message);
    if (!run->scratch)
        run->scratch = g_strdup_printf("%s/%zu" SESSION_RUN_SUFFIX, session->scratch_folder, number);
    run->job = import_job_start(request_for(session, run), err);
    return run->job != NULL;
}

bool session_add_run(struct session *session, char **paths, struct error *err)
{
    size_t open_count = 0;
    for (guint i = 0; i < session->runs->len; i++)
        open_count += !((struct session_run *)g_ptr_array_index(session->runs, i))->removed;
    struct session_run *run = g_new(struct session_run, 1);
    *run = (struct session_run){.name = name_for(session, paths[0]), .paths = paths};
    size_t number = session->runs->len;
    g_ptr_array_add(session->runs, run);
    g_ptr_array_add(session->datasets, NULL);

    bool ok;
    if (open_count >= MAX_OPEN_RUNS)
        ok = error_set(err, "%s: at most %d runs can be open; `memlens merge` joins many", paths[0], MAX_OPEN_RUNS);
    else if (!paths[1] && session_names_run_file(paths[0]))
        ok = reopen(session, number) || error_set(err, "%s", run->failure.text);
    else
        ok = start_import(session, number, err);
    run->removed = !ok;
    return ok;
}

struct session_run *session_find(struct session *session, json_int_t number, struct error *err)
{
    struct session_run *run =
        number >= 0 && number < session->runs->len ? g_ptr_array_index(session->runs, number) : NULL;
    if (run && !run->removed)
        return run;
    error_format(err, "run %" JSON_INTEGER_FORMAT " is not loaded", number);
    return NULL;
}

void session_remove(struct session *session, size_t number)
{
    struct session_run *run = g_ptr_array_index(session->runs, number);
    g_clear_pointer(&run->job, import_job_free);
    replace_dataset(session, number, NULL);
    if (run->scratch)
        g_unlink(run->scratch);
    run->removed = true;
}

static bool file_changed(const struct session_run *run)
{
    struct stat now;
    return stat(file_of(run), &now) != 0 || now.st_ino != run->opened.st_ino || now.st_size != run->opened.st_size ||
           memcmp(&now.st_mtim, &run->opened.st_mtim, sizeof now.st_mtim) != 0;
}

/* An update runs in this process: it is short, and no figure can then see the file half changed. */
void session_refresh(struct session *session, size_t number)
{
    struct session_run *run = g_ptr_array_index(session->runs, number);
    if (run->job)
        return;
    run->failure.text[0] = '\0';
    struct import_request request = request_for(session, run);
    request.update = true;
    bool changed = false;
    if (run->scratch && run->version == 0)
        start_import(session, number, &run->failure);
    else if (run->scratch ? import_run(&request, &changed, &run->failure) && changed : file_changed(run))
        reopen(session, number);
}

double session_poll(struct session *session)
{
    double least = INFINITY;
    for (guint number = 0; number < session->runs->len; number++) {
        struct session_run *run = g_ptr_array_index(session->runs, number);
        if (run->job && import_job_ended(run->job, &run->failure)) {
            g_clear_pointer(&run->job, import_job_free);
            if (!run->failure.text[0])
                reopen(session, number);
        }
        if (run->job)
            least = fmin(least, import_job_progress(run->job));
    }
    return isinf(least) ? -1 : least;
}

void session_release(struct session *session)
{
    for (guint i = 0; i < session->datasets->len; i++)
        if (g_ptr_array_index(session->datasets, i))
            dataset_release(g_ptr_array_index(session->datasets, i));
}

json_t *session_describe(struct session *session)
{
    session_poll(session);
    json_t *list = json_array();
    for (guint number = 0; number < session->runs->len; number++) {
        const struct session_run *run = g_ptr_array_index(session->runs, number);
        if (run->removed)
            continue;
        g_autofree char *path = g_filename_display_name(run->paths[0]);
        g_autofree char *failure = g_utf8_make_valid(run->failure.text, -1);
        const char *status = run->job ? "importing" : (*failure ? "failed" : "ready");
        json_array_append_new(list,
                              json_pack("{si ss ss ss sf ss si}", "id", number, "name", run->name, "path", path,
                                        "status", status, "progress", run->job ? import_job_progress(run->job) : 1,
                                        "error", failure, "version", run->version));
    }
    return list;
}

const char *const *session_folders(const struct session *session)
{
    return (const char *const *)session->roots->data;
}
