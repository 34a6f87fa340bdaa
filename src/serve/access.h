/* Which files the viewer may open: those under the directories that its command line named or implied. */
#pragma once

#include <glib.h>
#include <jansson.h>

#include "base/error.h"

/* Adds a directory, or a file's directory, to `roots`: real paths, ended by NULL. */
bool access_allow(GArray *roots, const char *path, struct error *err);

/* The real path, with links followed, if that is under a root. The caller frees it. */
char *access_resolve(const char *const *roots, const char *path, struct error *err);

/* A directory's entries; for "" the one root's, or the list of several roots. */
json_t *access_browse(const char *const *roots, const char *path, struct error *err);
