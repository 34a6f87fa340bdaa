/* Saved figures. Each is {"title", "description", "figure"}; those from AerialVision also have "imported": true. */
#pragma once

#include <jansson.h>

#include "base/error.h"

/* Appends the user's own favourites, then AerialVision's from the home directory and from each of `folders`, which ends
 * with NULL. After a failure the list still holds all that could be read. */
bool favourites_load(json_t *list, const char *const *folders, struct error *err);

/* Replaces or adds the favourite with that title; a NULL `favourite` deletes it. */
bool favourites_store(const char *title, json_t *favourite, struct error *err);

/* Appends the entries of the text of a bookmarks.txt. `path` is for messages. */
bool bookmarks_parse(const char *text, const char *path, json_t *list, struct error *err);

/* A JSON list in memlens's folder of the user's configuration; empty if the file is absent. */
json_t *config_read_list(const char *name, struct error *err);
bool config_write_list(const char *name, const json_t *list, struct error *err);
