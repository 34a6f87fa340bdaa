/* AerialVision's bookmarks.txt: `key = "value"` lines with nothing escaped. START opens an entry, and each subplot has
 * the keys dataChosenX, dataChosenY, graphChosen and dydx. */
#include <glib.h>
#include <string.h>

#include "figure/description.h"
#include "figure/favourites.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

static const struct {
    const char *name, *type, *units;
} GRAPHS[] = {
    {"Line", "line"},
    {"Histogram", "histogram"},
    {"Bar Chart", "bar"},
    {"Parallel Intensity Plot", "heatmap"},
    {"Parallel Intensity Plot (Sum)", "heatmap", "group"},
    {"Stacked Bar Chart", "stacked"},
    {"Scatter Plot", "scatter"},
};

static bool is(const char *text, const char *word)
{
    return g_ascii_strcasecmp(text, word) == 0;
}

/* A key that the last subplot has already begins the next, so the order of a subplot's keys does not matter. */
static json_t *subplot_for(json_t *entry, const char *key)
{
    json_t *subplots = json_object_get(json_object_get(entry, "figure"), "subplots");
    json_t *last = json_array_get(subplots, json_array_size(subplots) - 1);
    if (!last || json_object_get(last, key))
        json_array_append_new(subplots, last = json_object());
    return last;
}

static bool set_graph(json_t *subplot, const char *name, struct error *err)
{
    for (size_t i = 0; i < G_N_ELEMENTS(GRAPHS); i++)
        if (is(name, GRAPHS[i].name))
            return json_object_update_new(subplot,
                                          json_pack("{ss ss*}", "type", GRAPHS[i].type, "units", GRAPHS[i].units)) == 0;
    return error_set(err, "\"%s\" is not one of AerialVision's plots", name);
}

static bool set_derivative(json_t *subplot, const char *text, struct error *err)
{
    char *end;
    double order = g_ascii_strtod(text, &end);
    if (*end || !(order >= 0 && order <= DERIVATIVE_MAX) || order != floor(order))
        return error_set(err, "dydx must be a whole number from 0 to %d, not \"%s\"", DERIVATIVE_MAX, text);
    return json_object_set_new(subplot, "derivative", json_integer((int)order)) == 0;
}

static bool apply(json_t *entries, const char *key, const char *value, struct error *err)
{
    if (is(key, "START"))
        json_array_append_new(entries, json_pack("{ss ss sb s{s[]}}", "title", "Untitled", "description", "",
                                                 "imported", true, "figure", "subplots"));
    json_t *entry = json_array_get(entries, json_array_size(entries) - 1);
    if (!entry)
        return true;
    if (is(key, "graphChosen"))
        return set_graph(subplot_for(entry, "type"), value, err);
    if (is(key, "dydx"))
        return set_derivative(subplot_for(entry, "derivative"), value, err);
    if (is(key, "title") || is(key, "description"))
        json_object_set_new(entry, is(key, "title") ? "title" : "description", json_string(value));
    else if (is(key, "dataChosenY"))
        json_object_set_new(subplot_for(entry, "metric"), "metric", json_string(value));
    else if (is(key, "dataChosenX"))
        json_object_set_new(subplot_for(entry, "against"), "against",
                            is(value, "globalCycle") ? json_null() : json_string(value));
    return true;
}

static char *unquoted(char *value)
{
    size_t length = strlen(g_strstrip(value));
    if (length < 2 || value[0] != '"' || value[length - 1] != '"')
        return value;
    value[length - 1] = '\0';
    return g_strstrip(value + 1);
}

bool bookmarks_parse(const char *text, const char *path, json_t *list, struct error *err)
{
    g_autofree char *valid =
        g_utf8_make_valid(text + (g_str_has_prefix(text, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0), -1);
    g_auto(GStrv) lines = g_regex_split_simple("\r\n|\r|\n", valid, G_REGEX_RAW, 0);
    json_auto_t *entries = json_array();
    bool ok = true;
    for (size_t i = 0; lines[i]; i++) {
        char *equals = strchr(lines[i], '=');
        if (!equals)
            continue;
        *equals = '\0';
        if (!apply(entries, g_strstrip(lines[i]), unquoted(equals + 1), err))
            ok = error_wrap(err, "%s:%zu", path, i + 1);
    }
    json_array_extend(list, entries);
    return ok;
}
