#include "formats/memsys/pattern_files.h"

#include <errno.h>
#include <string.h>

enum { MAX_NAME_BYTES = 200 };

/* Tries the names from `*number` on, and leaves there the one after that used. */
static bool write_numbered(const json_t *json, const char *stem, unsigned *number, struct error *err)
{
    for (;;) {
        g_autofree char *path =
            *number ? g_strdup_printf("%s_%u.json", stem, *number) : g_strconcat(stem, ".json", NULL);
        ++*number;
        FILE *out = fopen(path, "wxe");
        if (!out && errno == EEXIST)
            continue;
        if (!out)
            return error_set(err, "%s: %m", path);
        bool is_written = json_dumpf(json, out, MEMSYS_JSON_STYLE) == 0 && fputc('\n', out) != EOF;
        if (fclose(out) == 0 && is_written)
            return true;
        error_format(err, "%s: %m", path);
        remove(path);
        return false;
    }
}

bool memsys_write_json(const json_t *json, const char *stem, struct error *err)
{
    return write_numbered(json, stem, &(unsigned){0}, err);
}

struct folder {
    const char *path, *name; /* no name for files named after their kernels */
    GHashTable *numbers;     /* by stem, so that a kernel's later launches do not try all the names before theirs */
};

static bool write_pattern(void *context, const json_t *pattern, struct error *err)
{
    const struct folder *folder = context;
    g_autofree char *name = g_strndup(
        folder->name ? folder->name : json_string_value(json_object_get(pattern, "benchmark_name")), MAX_NAME_BYTES);
    if (!folder->name)
        g_strcanon(name, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "._-+", '_');
    char *stem = g_strdup_printf("%s/memsyspatternconfig_%s", folder->path, name);
    unsigned number = GPOINTER_TO_UINT(g_hash_table_lookup(folder->numbers, stem));
    bool ok = write_numbered(pattern, stem, &number, err);
    g_hash_table_insert(folder->numbers, stem, GUINT_TO_POINTER(number));
    return ok;
}

bool memsys_write_patterns(struct run *run, const char *level, const char *folder, const char *name, struct error *err)
{
    g_autoptr(GHashTable) numbers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    struct folder into = {folder, memsys_profiler_of(run) == MEMSYS_NCU ? NULL : name, numbers};
    return memsys_each_pattern(run, level, write_pattern, &into, err);
}
