#include "sim/config_reader.h"

#include "base/error.h"
#include "sim/settings.h"

static const struct sim_setting *find(struct config_reader *reader, const char *name)
{
    g_autofree char *key = g_strconcat(reader->section, "/", name, NULL);
    return sim_settings_use(reader->settings, key);
}

const char *config_text(struct config_reader *reader, const char *name)
{
    const struct sim_setting *setting = find(reader, name);
    return setting ? sim_setting_value(setting, reader->core) : NULL;
}

void config_refuse(struct config_reader *reader, const char *name, const char *format, ...)
{
    if (reader->failed)
        return;
    reader->failed = true;
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *reason = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    const struct sim_setting *setting = find(reader, name);
    if (setting)
        error_format(reader->err, "%s: %s = %.60s: %s", setting->origin, setting->key, config_text(reader, name),
                     reason);
    else
        error_format(reader->err, "%s/%s is not set: %s", reader->section, name, reason);
}

double config_number(struct config_reader *reader, const char *name, double fallback, double min, double max)
{
    const char *text = config_text(reader, name);
    if (!text && !isnan(fallback))
        return fallback;
    char *end = NULL;
    double value = text ? g_ascii_strtod(text, &end) : NAN;
    if (text && end != text && !*end && value >= min && value <= max)
        return value;
    config_refuse(reader, name, "expected a number from %.10g to %.10g, with no unit and a point for decimals", min,
                  max);
    return min;
}

int config_integer(struct config_reader *reader, const char *name, double fallback, int min, int max)
{
    double value = config_number(reader, name, fallback, min, max);
    if (value != floor(value))
        config_refuse(reader, name, "expected a whole number");
    return (int)value;
}

static int index_of(const char *text, const char *const *choices)
{
    for (int i = 0; choices[i]; i++)
        if (g_ascii_strcasecmp(text, choices[i]) == 0)
            return i;
    return -1;
}

/* 0 or 1, and -1 for other text. */
static int truth_of(const char *text)
{
    static const char *const words[] = {"false", "true", "0", "1", "no", "yes", "off", "on", NULL};
    return index_of(text, words) % 2;
}

bool config_flag(struct config_reader *reader, const char *name, bool fallback)
{
    const char *text = config_text(reader, name);
    if (text && truth_of(text) < 0)
        config_refuse(reader, name, "expected true or false");
    return text ? truth_of(text) > 0 : fallback;
}

int config_choice(struct config_reader *reader, const char *name, const char *const *choices)
{
    const char *text = config_text(reader, name);
    int index = text ? index_of(text, choices) : 0;
    if (index < 0) {
        g_autofree char *list = g_strjoinv(", ", (char **)choices);
        config_refuse(reader, name, "expected one of %s", list);
    }
    return MAX(index, 0);
}

static void note(struct config_reader *reader, const char *name, const char *stand_in)
{
    char *text = g_strdup_printf("%s/%s = %s (%s is used)", reader->section, name, config_text(reader, name), stand_in);
    if (g_ptr_array_find_with_equal_func(reader->unmodelled, text, g_str_equal, NULL))
        g_free(text);
    else
        g_ptr_array_add(reader->unmodelled, text);
}

int config_nearest(struct config_reader *reader, const char *name, const char *const *choices, int stand_in)
{
    const char *text = config_text(reader, name);
    int index = text ? index_of(text, choices) : 0;
    if (index >= 0)
        return index;
    note(reader, name, choices[stand_in]);
    return stand_in;
}

void config_expect(struct config_reader *reader, const char *name, const char *neutral)
{
    const char *text = config_text(reader, name);
    if (!text || g_ascii_strcasecmp(text, neutral) == 0)
        return;
    if (truth_of(text) < 0 || truth_of(text) != truth_of(neutral))
        note(reader, name, neutral);
}
