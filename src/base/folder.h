#pragma once

#include <glib.h>

#include "base/error.h"

/* The names in a folder, but for hidden ones, with numbers in their natural order. */
GPtrArray *folder_list(const char *folder, struct error *err);

/* The path from the root. Unlike GLib's, it leaves "link/.." alone, which is not the folder that holds the link. */
char *folder_absolute(const char *path);

/* Whether a path leads to one of the folders or under it, with all links followed. `folders` ends with NULL. */
bool folder_holds(const char *const *folders, const char *path);

/* Removes a file, or a folder with all in it. Links are not followed. */
void folder_remove(const char *path);
