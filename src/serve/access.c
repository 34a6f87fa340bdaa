#include "serve/access.h"

#include <stdlib.h>
#include <string.h>

#include "base/folder.h"
#include "figure/favourites.h"

#define RECENT_FILE "recent.json"

enum { MAX_RECENT = 12, MAX_LISTED = 5000 };

bool access_allow(GPtrArray *roots, const char *path, struct error *err)
{
    char real[PATH_MAX];
    if (!realpath(path, real))
        return error_set(err, "%s: %m", path);
    g_autofree char *folder = g_file_test(real, G_FILE_TEST_IS_DIR) ? g_strdup(real) : g_path_get_dirname(real);
    if (!g_ptr_array_find_with_equal_func(roots, folder, g_str_equal, NULL))
        g_ptr_array_add(roots, g_steal_pointer(&folder));
    return true;
}

static bool is_under_root(const GPtrArray *roots, const char *real)
{
    for (guint i = 0; i < roots->len; i++) {
        const char *root = g_ptr_array_index(roots, i);
        size_t length = strcmp(root, "/") == 0 ? 0 : strlen(root);
        if (strncmp(real, root, length) == 0 && (real[length] == '/' || real[length] == '\0'))
            return true;
    }
    return false;
}

/* One message for both causes, so that it does not tell which files exist elsewhere. */
char *access_resolve(const GPtrArray *roots, const char *path, struct error *err)
{
    char real[PATH_MAX];
    if (realpath(path, real) && is_under_root(roots, real))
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

json_t *access_browse(const GPtrArray *roots, const char *path, struct error *err)
{
    json_auto_t *entries = json_array();
    if (!*path && roots->len > 1) {
        for (guint i = 0; i < roots->len; i++)
            add_entry(entries, g_ptr_array_index(roots, i), g_ptr_array_index(roots, i));
        return json_pack("{ss sO}", "path", "", "entries", entries);
    }
    g_autofree char *folder = access_resolve(roots, *path ? path : g_ptr_array_index(roots, 0), err);
    g_autoptr(GPtrArray) names = folder ? folder_list(folder, err) : NULL;
    if (!names)
        return NULL;
    for (guint i = 0; i < MIN(names->len, MAX_LISTED); i++) {
        g_autofree char *child = g_build_filename(folder, g_ptr_array_index(names, i), NULL);
        add_entry(entries, g_ptr_array_index(names, i), child);
    }
    g_autofree char *above = g_path_get_dirname(folder);
    const char *parent = is_under_root(roots, above) ? above : (roots->len > 1 ? "" : NULL);
    g_autofree char *shown = g_filename_display_name(folder);
    return json_pack("{ss ss* sO}", "path", shown, "parent", parent, "entries", entries);
}

json_t *recent_list(void)
{
    struct error unused;
    json_auto_t *stored = config_read_list(RECENT_FILE, &unused);
    json_t *paths = json_array();
    for (size_t i = 0; i < json_array_size(stored); i++)
        if (json_is_string(json_array_get(stored, i)))
            json_array_append(paths, json_array_get(stored, i));
    return paths;
}

void recent_add(const char *path)
{
    json_auto_t *before = recent_list();
    json_auto_t *paths = json_array();
    json_array_append_new(paths, json_string(path));
    for (size_t i = 0; i < json_array_size(before) && json_array_size(paths) < MAX_RECENT; i++)
        if (strcmp(json_string_value(json_array_get(before, i)), path) != 0)
            json_array_append(paths, json_array_get(before, i));
    struct error unused;
    config_write_list(RECENT_FILE, paths, &unused);
}
