/* Which runs the paths that a user names stand for. */
#include <string.h>

#include "base/folder.h"
#include "formats/import.h"
#include "formats/importer.h"
#include "serve/access.h"
#include "serve/recent.h"
#include "serve/session.h"

#define SIMULATOR_LOG_PREFIX "gpgpusim_visualizer"

static char **only(const char *path)
{
    return g_strdupv((char *[]){(char *)path, NULL});
}

/* A directory stands for the run files in it, and for one import of all else if it has none or holds a simulation. */
static bool add_directory(struct session *session, const char *folder, struct error *err)
{
    g_autoptr(GPtrArray) names = folder_list(folder, err);
    if (!names)
        return false;
    g_autoptr(GPtrArray) run_files = g_ptr_array_new_with_free_func(g_free);
    bool has_log = false;
    for (guint i = 0; i < names->len; i++) {
        const char *name = g_ptr_array_index(names, i);
        has_log |= g_str_has_prefix(name, SIMULATOR_LOG_PREFIX);
        if (g_str_has_suffix(name, SESSION_RUN_SUFFIX))
            g_ptr_array_add(run_files, g_build_filename(folder, name, NULL));
    }
    bool ok = (!has_log && run_files->len) || session_add_run(session, only(folder), err);
    for (guint i = 0; ok && i < run_files->len; i++) {
        g_autofree char *real = access_resolve(session_folders(session), g_ptr_array_index(run_files, i), err);
        ok = real && session_add_run(session, only(real), err);
    }
    return ok;
}

static bool add_paths(struct session *session, char **paths, struct error *err)
{
    if (!paths[1] && g_file_test(paths[0], G_FILE_TEST_IS_DIR))
        return add_directory(session, paths[0], err);
    return session_add_run(session, g_strdupv(paths), err);
}

bool session_add(struct session *session, const char *path, struct error *err)
{
    g_autofree char *real = access_resolve(session_folders(session), path, err);
    if (!real || !add_paths(session, (char *[]){real, NULL}, err))
        return false;
    recent_add(real);
    return true;
}

/* Files that are to make one run. */
struct group {
    GPtrArray *paths;     /* the first one names the run */
    GPtrArray *importers; /* of the files that hold measurements */
};

static bool add_group(struct session *session, struct group *group, struct error *err)
{
    g_ptr_array_add(group->paths, NULL);
    bool ok = group->paths->len == 1 || add_paths(session, (char **)group->paths->pdata, err);
    g_ptr_array_set_size(group->paths, 0);
    g_ptr_array_set_size(group->importers, 0);
    return ok;
}

static bool fits_group(const struct group *group, const struct importer *importer)
{
    for (guint i = 0; i < group->importers->len; i++) {
        const struct importer *other = g_ptr_array_index(group->importers, i);
        bool other_tool = other->tool && importer->tool && strcmp(other->tool, importer->tool) != 0;
        if (other_tool || (other == importer && importer->role != IMPORT_SEVERAL))
            return false;
    }
    return true;
}

/* A log, its line statistics, its PTX and its source make one run; a second log starts the next. */
static bool add_to_group(struct session *session, struct group *group, const char *path, struct error *err)
{
    if (g_file_test(path, G_FILE_TEST_IS_DIR) || session_names_run_file(path))
        return add_group(session, group, err) && add_paths(session, (char *[]){(char *)path, NULL}, err);
    const struct importer *importer = import_detect(path);
    bool measures = importer && importer->role != IMPORT_COMPANION;
    if (measures && !fits_group(group, importer) && !add_group(session, group, err))
        return false;
    g_ptr_array_insert(group->paths, measures && group->importers->len == 0 ? 0 : -1, g_strdup(path));
    if (measures)
        g_ptr_array_add(group->importers, (void *)importer);
    return true;
}

bool session_add_operands(struct session *session, char **paths, struct error *err)
{
    g_autoptr(GPtrArray) group_paths = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) group_importers = g_ptr_array_new();
    struct group group = {group_paths, group_importers};
    for (char **path = paths; *path; path++)
        if (!access_allow(session->roots, *path, err))
            return false;
    for (; *paths; paths++) {
        g_autofree char *real = access_resolve(session_folders(session), *paths, err);
        if (!real || !add_to_group(session, &group, real, err))
            return false;
    }
    return add_group(session, &group, err);
}
