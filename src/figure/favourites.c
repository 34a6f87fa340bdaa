#include "figure/favourites.h"

#include <glib.h>
#include <stdlib.h>
#include <string.h>

#define FAVOURITES_FILE "favourites.json"
#define BOOKMARKS_FILE "bookmarks.txt"

static char *config_path(const char *name)
{
    return g_build_filename(g_get_user_config_dir(), "memlens", name, NULL);
}

json_t *config_read_list(const char *name, struct error *err)
{
    g_autofree char *path = config_path(name);
    if (!g_file_test(path, G_FILE_TEST_EXISTS))
        return json_array();
    json_error_t problem;
    json_auto_t *list = json_load_file(path, 0, &problem);
    if (json_is_array(list))
        return json_incref(list);
    error_format(err, "%s:%d: %s", path, MAX(problem.line, 1), list ? "expected a list" : problem.text);
    return NULL;
}

bool config_write_list(const char *name, const json_t *list, struct error *err)
{
    g_autofree char *path = config_path(name);
    g_autofree char *folder = g_path_get_dirname(path);
    if (g_mkdir_with_parents(folder, 0700) != 0)
        return error_set(err, "%s: %m", folder);
    char *text = json_dumps(list, JSON_INDENT(2));
    g_autoptr(GError) problem = NULL;
    bool ok = g_file_set_contents(path, text, -1, &problem) || error_set(err, "%s", problem->message);
    free(text);
    return ok;
}

static const char *title_of(const json_t *favourite)
{
    return json_string_value(json_object_get(favourite, "title"));
}

bool favourites_store(const char *title, json_t *favourite, struct error *err)
{
    /* Read afresh, as another viewer may have saved since; and a file that cannot be read is never written over. */
    json_auto_t *list = config_read_list(FAVOURITES_FILE, err);
    if (!list)
        return false;
    size_t index = 0;
    while (index < json_array_size(list) && g_strcmp0(title_of(json_array_get(list, index)), title) != 0)
        index++;
    json_array_remove(list, index);
    if (favourite)
        json_array_insert(list, index, favourite);
    return config_write_list(FAVOURITES_FILE, list, err);
}

static bool load_own(json_t *list, struct error *err)
{
    json_auto_t *own = config_read_list(FAVOURITES_FILE, err);
    size_t index;
    json_t *favourite;
    json_array_foreach (own, index, favourite) {
        json_t *subplots = json_object_get(json_object_get(favourite, "figure"), "subplots");
        if (!title_of(favourite) || !json_is_array(subplots))
            return error_set(err, FAVOURITES_FILE ": entry %zu needs a title and a figure with subplots", index + 1);
        if (!json_is_string(json_object_get(favourite, "description")))
            json_object_set_new(favourite, "description", json_string(""));
        json_array_append(list, favourite);
    }
    return own != NULL;
}

static bool load_bookmarks(json_t *list, const char *folder, struct error *err)
{
    g_autofree char *path = g_build_filename(folder, BOOKMARKS_FILE, NULL);
    g_autofree char *text = NULL;
    g_autoptr(GError) problem = NULL;
    if (!g_file_test(path, G_FILE_TEST_IS_REGULAR))
        return true;
    if (!g_file_get_contents(path, &text, NULL, &problem))
        return error_set(err, "%s", problem->message);
    return bookmarks_parse(text, path, list, err);
}

bool favourites_load(json_t *list, const char *const *folders, struct error *err)
{
    g_autofree char *home = g_build_filename(g_get_home_dir(), ".gpgpu_sim", "aerialvision", NULL);
    bool ok = load_own(list, err);
    ok &= load_bookmarks(list, home, err);
    for (; *folders; folders++)
        ok &= load_bookmarks(list, *folders, err);
    return ok;
}
