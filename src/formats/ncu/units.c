#include "formats/ncu/units.h"

#include <glib.h>
#include <string.h>

static const struct unit_word {
    const char *word, *base;
    double scale;
} unit_words[] = {
    {"byte", "bytes", 1},     {"Kbyte", "bytes", 1e3}, {"Mbyte", "bytes", 1e6}, {"Gbyte", "bytes", 1e9},
    {"Tbyte", "bytes", 1e12}, {"hz", "Hz", 1},         {"Khz", "Hz", 1e3},      {"Mhz", "Hz", 1e6},
    {"Ghz", "Hz", 1e9},       {"ns", "ns", 1},         {"us", "ns", 1e3},       {"ms", "ns", 1e6},
    {"s", "ns", 1e9},         {"nsecond", "ns", 1},    {"usecond", "ns", 1e3},  {"msecond", "ns", 1e6},
    {"second", "ns", 1e9},
};

static const struct unit_word *find_unit_word(const char *word, size_t length)
{
    for (size_t i = 0; i < G_N_ELEMENTS(unit_words); i++) {
        if (g_ascii_tolower(*word) == g_ascii_tolower(*unit_words[i].word) &&
            g_ascii_strncasecmp(word, unit_words[i].word, length) == 0 && unit_words[i].word[length] == '\0')
            return &unit_words[i];
    }
    return NULL;
}

double ncu_unit_scale(const char *unit, char **base)
{
    const char *slash = strchrnul(unit, '/');
    const struct unit_word *over = find_unit_word(unit, (size_t)(slash - unit));
    const struct unit_word *under = *slash ? find_unit_word(slash + 1, strlen(slash + 1)) : NULL;
    bool is_per_time = under && strcmp(under->base, "ns") == 0;
    if (base) {
        g_autofree char *first = over ? g_strdup(over->base) : g_strndup(unit, (size_t)(slash - unit));
        *base = g_strconcat(first, is_per_time ? "/s" : slash, NULL);
    }
    return (over ? over->scale : 1) * (is_per_time ? 1e9 / under->scale : 1);
}
