#include "serve/access.h"

#include <stdlib.h>

#include "base/folder.h"

enum { MAX_LISTED = 5000 };

bool access_allow(GArray *roots, const char *path, struct error *err)
{
    char real[PATH_MAX];
    if (!realpath(path, real))
        return error_set(err, "%s: %m", path);
    char *folder = g_file_test(real, G_FILE_TEST_IS_DIR) ? g_strdup(real) : g_path_get_dirname(real);
    if (g_strv_contains((const char *const *)roots->data, folder))
        g_free(folder);
    else
        g_array_append_val(roots, folder);
    return true;
}

/* One message for both causes, so that it does not tell which files exist elsewhere. */
char *access_resolve(const char *const *roots, const char *path, struct error *err)
{
    char real[PATH_MAX];
    if (realpath(path, real) && folder_holds(roots, real))
        return g_strdup(real);
    error_format(err, "%s is gone, or outside the directories on the command line. Name its directory with --allow.",
                 path);
    return NULL;
}

/* A name that is not UTF-8 cannot travel in JSON, and is left out. */
static void add_entry(json_t *entries, const char *name, const char *path)
{
    json_array_append_new(entries, json_pack("{ss ss sb}", "name", name, "path", path, "directory",
                                             g_file_test(path, G_FILE_TEST_IS_DIR)));
}

json_t *access_browse(const char *const *roots, const char *path, struct error *err)
{
    json_auto_t *entries = json_array();
    if (!*path && roots[1]) {
        for (size_t i = 0; roots[i]; i++)
            add_entry(entries, roots[i], roots[i]);
        return json_pack("{ss sO}", "path", "", "entries", entries);
    }
    g_autofree char *folder = access_resolve(roots, *path ? path : roots[0], err);
    g_autoptr(GPtrArray) names = folder ? folder_list(folder, err) : NULL;
    if (!names)
        return NULL;
    for (guint i = 0; i < MIN(names->len, MAX_LISTED); i++) {
        g_autofree char *child = g_build_filename(folder, g_ptr_array_index(names, i), NULL);
        add_entry(entries, g_ptr_array_index(names, i), child);
    }
    g_autofree char *above = g_path_get_dirname(folder);
    const char *parent = folder_holds(roots, above) ? above : (roots[1] ? "" : NULL);
    g_autofree char *shown = g_filename_display_name(folder);
    return json_pack("{ss ss* sO}", "path", shown, "parent", parent, "entries", entries);
}
