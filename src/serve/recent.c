#include "serve/recent.h"

#include <string.h>

#include "figure/favourites.h"

#define RECENT_FILE "recent.json"

enum { MAX_RECENT = 12 };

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
