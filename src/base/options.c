#include "base/options.h"

#include <getopt.h>
#include <glib.h>
#include <inttypes.h>
#include <string.h>

enum { FIRST_LONG_ONLY = 256 };

static void add_table(GArray *longs, GString *shorts, const struct option_spec *table)
{
    for (const struct option_spec *spec = table; spec->name; spec++) {
        bool known = false;
        for (guint i = 0; i < longs->len; i++)
            known |= strcmp(g_array_index(longs, struct option, i).name, spec->name) == 0;
        if (known)
            continue;
        struct option option = {spec->name, spec->argument ? required_argument : no_argument, NULL,
                                spec->letter ? spec->letter : FIRST_LONG_ONLY + (int)longs->len};
        g_array_append_val(longs, option);
        if (spec->letter)
            g_string_append_printf(shorts, "%c%s", spec->letter, spec->argument ? ":" : "");
    }
}

static void remember(json_t *options, const GArray *longs, int code)
{
    const struct option *option = (const struct option *)longs->data;
    while (option->val != code)
        option++;
    if (!json_object_get(options, option->name))
        json_object_set_new(options, option->name, json_array());
    json_array_append_new(json_object_get(options, option->name), json_string_nocheck(option->has_arg ? optarg : ""));
}

json_t *options_parse(const struct option_spec *const *tables, int argc, char **argv, bool stop_at_operand,
                      int *first_operand, struct error *err)
{
    g_autoptr(GArray) longs = g_array_new(TRUE, TRUE, sizeof(struct option));
    g_autoptr(GString) shorts = g_string_new(stop_at_operand ? "+:" : ":");
    for (; *tables; tables++)
        add_table(longs, shorts, *tables);

    json_auto_t *options = json_object();
    optind = 0;
    for (int code; (code = getopt_long(argc, argv, shorts->str, (struct option *)longs->data, NULL)) != -1;) {
        if (code == ':' || code == '?') {
            error_format(err, code == ':' ? "%s needs a value" : "unknown option %s", argv[optind - 1]);
            return NULL;
        }
        remember(options, longs, code);
    }
    *first_operand = optind;
    return json_incref(options);
}

const struct option_spec *options_find(const struct option_spec *table, const char *name)
{
    for (; table && table->name; table++)
        if (strcmp(table->name, name) == 0)
            return table;
    return NULL;
}

void options_print(FILE *out, const struct option_spec *table)
{
    for (; table && table->name; table++) {
        char letter[] = {'-', table->letter, ',', '\0'};
        g_autofree char *form = g_strdup_printf("--%s %s", table->name, table->argument ? table->argument : "");
        fprintf(out, "  %3s %-22s %s\n", table->letter ? letter : "", form, table->help);
    }
}

size_t options_given(const json_t *options, const char *name)
{
    return json_array_size(json_object_get(options, name));
}

const char *options_at(const json_t *options, const char *name, size_t index)
{
    return json_string_value(json_array_get(json_object_get(options, name), index));
}

const char **options_list(const json_t *options, const char *name)
{
    size_t count = options_given(options, name);
    const char **values = count ? g_new0(const char *, count + 1) : NULL;
    for (size_t i = 0; i < count; i++)
        values[i] = options_at(options, name, i);
    return values;
}

const char *options_text(const json_t *options, const char *name, const char *otherwise)
{
    const char *text = options_at(options, name, options_given(options, name) - 1);
    return text ? text : otherwise;
}

bool options_number(const json_t *options, const char *name, uint64_t min, uint64_t max, uint64_t *value,
                    struct error *err)
{
    const char *text = options_text(options, name, NULL);
    if (text && !g_ascii_string_to_unsigned(text, 10, min, max, value, NULL))
        return error_set(err, "--%s takes a whole number from %" PRIu64 " to %" PRIu64 ", not '%s'", name, min, max,
                         text);
    return true;
}
