/* The recently opened paths, latest first. A list that cannot be kept is no reason to stop, so these do not fail. */
#pragma once

#include <jansson.h>

json_t *recent_list(void);
void recent_add(const char *path);
