#include "sim/settings.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/error.h"
#include "sim/presets.h"

/* The largest configuration that ships with Sniper is 13 KB, and includes go three deep. */
enum { MAX_FILE_BYTES = 1 << 20, MAX_INCLUDE_DEPTH = 16, MAX_INCLUDES = 256 };

static const char INCLUDE[] = "#include";

struct sim_settings {
    GHashTable *by_key;
    unsigned includes;
};

/* A text that is being read. */
struct source {
    const char *name;
    bool built_in;
    unsigned depth;
};

static void setting_free(void *pointer)
{
    struct sim_setting *setting = pointer;
    g_free(setting->key);
    g_free(setting->value);
    g_strfreev(setting->per_core);
    g_free(setting->origin);
    g_free(setting);
}

void sim_settings_free(struct sim_settings *settings)
{
    if (!settings)
        return;
    g_hash_table_destroy(settings->by_key);
    g_free(settings);
}

/* Both work in place. */
static char *unquote(char *text)
{
    size_t length = strlen(g_strstrip(text));
    if (length >= 2 && (text[0] == '"' || text[0] == '\'') && text[length - 1] == text[0]) {
        memmove(text, text + 1, length - 2);
        text[length - 2] = '\0';
    }
    return text;
}

static char *strip_comment(char *line)
{
    bool quoted = false;
    for (char *at = line; *at; at++) {
        quoted ^= *at == '"';
        if (*at == '#' && !quoted) {
            *at = '\0';
            break;
        }
    }
    return g_strstrip(line);
}

static void store(struct sim_settings *settings, const char *path, char *value, const char *origin, bool built_in)
{
    bool is_list = g_str_has_suffix(path, "[]");
    char *key = g_strchomp(g_ascii_strdown(path, (gssize)(strlen(path) - (is_list ? 2 : 0))));
    struct sim_setting *setting = g_new0(struct sim_setting, 1);
    *setting = (struct sim_setting){.key = key, .origin = g_strdup(origin), .built_in = built_in};
    if (is_list) {
        const struct sim_setting *earlier = g_hash_table_lookup(settings->by_key, key);
        setting->value = earlier ? g_strdup(earlier->value) : NULL;
        setting->per_core = g_strsplit(unquote(value), ",", -1);
        for (char **entry = setting->per_core; *entry; entry++)
            unquote(*entry);
    } else {
        setting->value = g_strdup(unquote(value));
    }
    g_hash_table_replace(settings->by_key, key, setting);
}

static bool read_assignments(struct sim_settings *settings, char **lines, struct source source, struct error *err)
{
    const char *section = "";
    for (unsigned i = 0; lines[i]; i++) {
        char *line = strip_comment(lines[i]);
        char *equals = strchr(line, '=');
        if (!*line)
            continue;
        if (*line == '[' && g_str_has_suffix(line, "]")) {
            line[strlen(line) - 1] = '\0';
            section = g_strstrip(line + 1);
            continue;
        }
        if (!equals || equals == line)
            return error_set(err, "%s:%u: expected [section] or key = value, found \"%.60s\"", source.name, i + 1,
                             line);
        *equals = '\0';
        g_autofree char *path = g_strconcat(section, *section ? "/" : "", g_strchomp(line), NULL);
        g_autofree char *origin = g_strdup_printf("%s:%u", source.name, i + 1);
        store(settings, path, equals + 1, source.built_in ? source.name : origin, source.built_in);
    }
    return true;
}

/* NAME or NAME.cfg, in the current directory and then beside the file that asks for it. */
static char *find_file(const char *name, const struct source *includer)
{
    g_autofree char *beside = g_path_get_dirname(includer ? includer->name : ".");
    const char *folders[] = {NULL, beside};
    const char *suffixes[] = {"", ".cfg"};
    for (size_t i = 0; i < G_N_ELEMENTS(folders) * G_N_ELEMENTS(suffixes); i++) {
        const char *folder = folders[i / 2];
        char *path = g_strconcat(folder ? folder : "", folder ? "/" : "", name, suffixes[i % 2], NULL);
        bool is_includer = includer && strcmp(path, includer->name) == 0;
        if (!is_includer && g_file_test(path, G_FILE_TEST_EXISTS) && !g_file_test(path, G_FILE_TEST_IS_DIR))
            return path;
        g_free(path);
    }
    return NULL;
}

static char *read_file(const char *path, struct error *err)
{
    FILE *file = fopen(path, "re");
    if (!file) {
        error_format(err, "%s: %s", path, g_strerror(errno));
        return NULL;
    }
    g_autofree char *text = g_malloc0(MAX_FILE_BYTES + 2);
    size_t bytes = fread(text, 1, MAX_FILE_BYTES + 1, file);
    fclose(file);
    if (bytes > MAX_FILE_BYTES)
        error_format(err, "%s: larger than the %d KiB that a configuration may be", path, MAX_FILE_BYTES >> 10);
    else if (strlen(text) != bytes)
        error_format(err, "%s: not a text file in UTF-8", path);
    else if (!text[strspn(text, " \t\r\n")])
        error_format(err, "%s: the file is empty", path);
    else
        return g_utf8_make_valid(g_str_has_prefix(text, "\uFEFF") ? g_utf8_next_char(text) : text, -1);
    return NULL;
}

static bool load(struct sim_settings *settings, const char *name, const struct source *includer, struct error *err);

/* As in Sniper, included files load before the file that names them, wherever the line stands. */
static bool read_text(struct sim_settings *settings, const char *text, struct source source, struct error *err)
{
    g_auto(GStrv) lines = g_regex_split_simple("\r\n|\r|\n", text, 0, 0);
    for (unsigned i = 0; lines[i]; i++) {
        if (!g_str_has_prefix(lines[i], INCLUDE) || !g_ascii_isspace(lines[i][strlen(INCLUDE)]))
            continue;
        if (source.depth >= MAX_INCLUDE_DEPTH || ++settings->includes > MAX_INCLUDES)
            return error_set(err, "%s:%u: includes nest more than %d deep or number more than %d; do they form a loop?",
                             source.name, i + 1, MAX_INCLUDE_DEPTH, MAX_INCLUDES);
        if (!load(settings, unquote(strip_comment(lines[i] + strlen(INCLUDE))), &source, err))
            return false;
    }
    return read_assignments(settings, lines, source, err);
}

/* A bare built-in name on the command line means the built-in one; in an include, a user's file comes first. */
static bool load(struct sim_settings *settings, const char *name, const struct source *includer, struct error *err)
{
    struct source source = {.name = name, .depth = includer ? includer->depth + 1 : 0};
    bool from_file = includer && !includer->built_in;
    g_autofree char *path = from_file || !sim_preset_exists(name) ? find_file(name, includer) : NULL;
    g_autofree char *stem = g_strndup(name, strlen(name) - (g_str_has_suffix(name, ".cfg") ? strlen(".cfg") : 0));
    g_autofree char *text = NULL;
    if (path) {
        source.name = path;
        text = read_file(path, err);
    } else if (sim_preset_exists(stem) && (includer || strcmp(stem, name) == 0)) {
        source.built_in = true;
        text = sim_preset_text(stem, err);
    } else if (includer) {
        error_format(err, "%s: #include %s: no such file here or beside it, and not one of %s", includer->name, name,
                     SIM_PRESET_NAMES);
    } else {
        error_format(err, "%s: no such configuration file, and not one of %s", name, SIM_PRESET_NAMES);
    }
    return text && read_text(settings, text, source, err);
}

struct sim_settings *sim_settings_load(const char *name, struct error *err)
{
    struct sim_settings *settings = g_new0(struct sim_settings, 1);
    settings->by_key = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, setting_free);
    if (load(settings, "base", NULL, err) && load(settings, name, NULL, err))
        return settings;
    sim_settings_free(settings);
    return NULL;
}

bool sim_settings_override(struct sim_settings *settings, const char *assignment, struct error *err)
{
    g_auto(GStrv) parts = g_strsplit(assignment, "=", 2);
    if (g_strv_length(parts) != 2 || !strchr(parts[0], '/'))
        return error_set(err, "--set %s: expected SECTION/KEY=VALUE, as in perf_model/l2_cache/cache_size=1024",
                         assignment);
    store(settings, g_strstrip(parts[0]), parts[1], "--set", false);
    return true;
}

const struct sim_setting *sim_settings_use(struct sim_settings *settings, const char *key)
{
    struct sim_setting *setting = g_hash_table_lookup(settings->by_key, key);
    if (setting)
        setting->used = true;
    return setting;
}

const char *sim_setting_value(const struct sim_setting *setting, unsigned core)
{
    const char *last = "";
    for (unsigned i = 0; setting->per_core && setting->per_core[i]; i++) {
        last = setting->per_core[i];
        if (i == core && *last)
            return last;
        if (i == core)
            break;
    }
    return setting->value ? setting->value : last;
}

static char *section_of(const char *key)
{
    const char *slash = strrchr(key, '/');
    return g_strndup(key, slash ? (size_t)(slash - key) : 0);
}

static int compare_settings(const void *a, const void *b)
{
    const char *left = (*(struct sim_setting *const *)a)->key;
    const char *right = (*(struct sim_setting *const *)b)->key;
    g_autofree char *left_section = section_of(left);
    g_autofree char *right_section = section_of(right);
    int order = strcmp(left_section, right_section);
    return order ? order : strcmp(left, right);
}

GPtrArray *sim_settings_list(const struct sim_settings *settings)
{
    GPtrArray *list = g_ptr_array_new();
    GHashTableIter iterator;
    void *setting = NULL;
    g_hash_table_iter_init(&iterator, settings->by_key);
    while (g_hash_table_iter_next(&iterator, NULL, &setting))
        g_ptr_array_add(list, setting);
    g_ptr_array_sort(list, compare_settings);
    return list;
}

char *sim_settings_format(const struct sim_settings *settings)
{
    g_autoptr(GPtrArray) list = sim_settings_list(settings);
    g_autofree char *open_section = g_strdup("");
    GString *text = g_string_new(NULL);
    for (unsigned i = 0; i < list->len; i++) {
        const struct sim_setting *setting = list->pdata[i];
        char *section = section_of(setting->key);
        const char *name = setting->key + strlen(section) + (*section ? 1 : 0);
        if (strcmp(section, open_section) != 0)
            g_string_append_printf(text, "%s[%s]\n", text->len ? "\n" : "", section);
        g_free(open_section);
        open_section = section;
        if (setting->value) {
            bool is_number = *setting->value && !setting->value[strspn(setting->value, "0123456789.-")];
            g_string_append_printf(text, is_number ? "%s = %s\n" : "%s = \"%s\"\n", name, setting->value);
        }
        if (setting->per_core) {
            g_autofree char *entries = g_strjoinv(",", setting->per_core);
            g_string_append_printf(text, "%s[] = %s\n", name, entries);
        }
    }
    return g_string_free(text, false);
}
