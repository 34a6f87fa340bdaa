#include "gpu/host/metric_list.h"

#include <string.h>

#include "gpu/host/inject.h"
#include "gpu/settings.h"

#define NAME_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_."
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

static const struct metric_set *find_set(const struct metric_set *sets, const char *name)
{
    for (; sets && sets->name; sets++)
        if (g_ascii_strcasecmp(sets->name, name) == 0)
            return sets;
    return NULL;
}

/* NVIDIA's names are in lower case from the unit on; a few have a prefix in capitals, as in "TPC.TriageCompute.sm__".
 */
static char *normal_name(const char *word)
{
    char *name = g_strdup(word);
    char *at = strstr(name, "__");
    while (at && at > name && at[-1] != '.')
        at--;
    for (; at && *at; at++)
        *at = g_ascii_tolower(*at);
    return name;
}

static bool add_name(GPtrArray *list, const char *word, const struct metric_set *sets, struct error *err)
{
    if (!strstr(word, "__") || word[strspn(word, NAME_CHARACTERS)]) {
        g_autoptr(GString) known = g_string_new(NULL);
        for (; sets && sets->name; sets++)
            g_string_append_printf(known, "%s%s", known->len ? ", " : ", nor one of the sets ", sets->name);
        return error_set(err, "'%s' is not a metric's name, such as dram__bytes_read.sum%s", word, known->str);
    }
    g_autofree char *name = normal_name(word);
    if (g_ptr_array_find_with_equal_func(list, name, g_str_equal, NULL))
        return true;
    if (list->len == METRIC_LIST_MAX)
        return error_set(err, "more than %d metrics; split them over several runs", METRIC_LIST_MAX);
    g_ptr_array_add(list, g_steal_pointer(&name));
    return true;
}

static bool add_set(GPtrArray *list, const struct metric_set *set, struct error *err)
{
    g_auto(GStrv) names = g_strsplit(set->metrics, ",", -1);
    for (char **name = names; *name; name++)
        if (!add_name(list, *name, NULL, err))
            return false;
    return true;
}

bool metric_list_add(GPtrArray *list, const char *text, const struct metric_set *sets, struct error *err)
{
    g_auto(GStrv) words = g_strsplit(text, ",", -1);
    for (char **word = words; *word; word++) {
        const struct metric_set *set = find_set(sets, g_strstrip(*word));
        if (**word && !(set ? add_set(list, set, err) : add_name(list, *word, sets, err)))
            return false;
    }
    return true;
}

/* "label = metric" or "label: metric", perhaps with a comment after it; or the metric alone. */
static bool read_entry(GPtrArray *list, char *line, struct recording *recording, struct error *err)
{
    char *separator = strchr(line, '=') ? strchr(line, '=') : strchr(line, ':');
    char *value = separator ? separator + 1 : line;
    value[strcspn(value, "#;")] = '\0';
    if (!add_name(list, g_strstrip(value), NULL, err))
        return false;
    if (separator) {
        *separator = '\0';
        g_autofree char *name = normal_name(value);
        g_autofree char *key = g_strconcat("label.", name, NULL);
        recording_set_fact(recording, key, "%s", g_strstrip(line));
    }
    return true;
}

bool metric_list_read(GPtrArray *list, const char *path, struct recording *recording, struct error *err)
{
    g_autofree char *text = NULL;
    gsize size;
    g_autoptr(GError) failure = NULL;
    if (!g_file_get_contents(path, &text, &size, &failure))
        return error_set(err, "%s", failure->message);
    if (strlen(text) != size)
        return error_set(err, "%s: it has zero bytes, as UTF-16 does; save it as UTF-8", path);

    char *rest = text + (g_str_has_prefix(text, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0);
    const char *line_end = strchr(rest, '\n') ? "\n" : "\r";
    bool in_section = false;
    size_t entries = 0;
    for (size_t number = 1; rest; number++) {
        char *line = g_strstrip(strsep(&rest, line_end));
        if (*line == '[') {
            line[strcspn(line, "]")] = '\0';
            in_section = g_ascii_strcasecmp(g_strstrip(line + 1), "Metrics") == 0;
        } else if (in_section && *line && *line != '#' && *line != ';') {
            if (!read_entry(list, line, recording, err))
                return error_wrap(err, "%s:%zu", path, number);
            entries++;
        }
    }
    return entries ||
           error_set(err, "%s: no [Metrics] section with lines such as `reads = dram__bytes_read.sum`", path);
}

void metric_list_pass(GPtrArray *list, struct recording *recording)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (guint i = 0; i < list->len; i++)
        g_string_append_printf(text, "%s%s", i ? "," : "", (char *)list->pdata[i]);
    gpu_pass(recording, GPU_METRICS_VARIABLE, text->str);
    recording_set_fact(recording, METRIC_LIST_FACT, "%s", text->str);
}
