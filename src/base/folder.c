#include "base/folder.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int compare_names(const void *a, const void *b)
{
    return strverscmp(*(const char *const *)a, *(const char *const *)b);
}

GPtrArray *folder_list(const char *folder, struct error *err)
{
    g_autoptr(GError) problem = NULL;
    g_autoptr(GDir) dir = g_dir_open(folder, 0, &problem);
    if (!dir) {
        error_format(err, "%s", problem->message);
        return NULL;
    }
    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
    for (const char *name; (name = g_dir_read_name(dir));)
        if (name[0] != '.')
            g_ptr_array_add(names, g_strdup(name));
    g_ptr_array_sort(names, compare_names);
    return names;
}

char *folder_absolute(const char *path)
{
    g_autofree char *here = g_path_is_absolute(path) ? g_strdup("") : g_get_current_dir();
    return g_build_filename(here, path, NULL);
}

bool folder_holds(const char *const *folders, const char *path)
{
    g_autofree char *real = realpath(path, NULL);
    for (; real && *folders; folders++) {
        g_autofree char *root = realpath(*folders, NULL);
        size_t length = root && root[1] ? strlen(root) : 0;
        if (root && strncmp(real, root, length) == 0 && (real[length] == '/' || !real[length]))
            return true;
    }
    return false;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    remove(path);
    return 0;
}

void folder_remove(const char *path)
{
    enum { OPEN_FOLDERS = 8 };
    nftw(path, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
}
