#include "base/options.h"

#include <getopt.h>
#include <glib.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/spelling.h"
#include "base/terminal.h"

enum { FIRST_LONG_ONLY = 256, HELP_COLUMN = 29 };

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

/* getopt answers '?' alike to an unknown option, to a short form of several, and to a flag that was given a value. */
static void explain_refusal(const GArray *longs, const char *word, struct error *err)
{
    g_autofree char *typed = g_strndup(word + strspn(word, "-"), strcspn(word + strspn(word, "-"), "="));
    g_autoptr(GString) longer = g_string_new(NULL);
    struct spelling spelling = {typed};
    for (const struct option *option = (const struct option *)longs->data; option->name; option++) {
        if (optopt && option->val == optopt) {
            error_format(err, "--%s takes no value", option->name);
            return;
        }
        if (g_str_has_prefix(option->name, typed))
            g_string_append_printf(longer, "%s--%s", longer->len ? ", " : "", option->name);
        spelling_offer(&spelling, option->name);
    }
    g_autofree char *hint = spelling_hint(&spelling, "--");
    if (optopt)
        error_format(err, g_ascii_isgraph(optopt) ? "unknown option -%c" : "unknown option", optopt);
    else if (longer->len)
        error_format(err, "--%s could be any of %s", typed, longer->str);
    else
        error_format(err, "unknown option --%s%s", typed, hint);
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
        if (code == ':')
            error_format(err, "%s needs a value", argv[optind - 1]);
        if (code == '?')
            explain_refusal(longs, argv[optind - 1], err);
        if (code == ':' || code == '?')
            return NULL;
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
        int used = fprintf(out, "  %3s --%s %s", table->letter ? letter : "", table->name, table->argument ?: "");
        if (used >= HELP_COLUMN) {
            fputc('\n', out);
            used = 0;
        }
        fprintf(out, "%*s", HELP_COLUMN - used, "");
        terminal_print_wrapped(out, HELP_COLUMN, table->help, " ");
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

/* Counts of instructions are long, and people write them as 2.5e9. */
static bool read_with_exponent(const char *text, uint64_t min, uint64_t max, uint64_t *value)
{
    if (!g_regex_match_simple("^\\d+(\\.\\d+)?e\\+?\\d+$", text, G_REGEX_CASELESS | G_REGEX_RAW, 0))
        return false;
    double number = g_ascii_strtod(text, NULL);
    if (number != floor(number) || number >= 0x1p64 || (uint64_t)number < min || (uint64_t)number > max)
        return false;
    *value = (uint64_t)number;
    return true;
}

bool options_number(const json_t *options, const char *name, uint64_t min, uint64_t max, uint64_t *value,
                    struct error *err)
{
    const char *text = options_text(options, name, NULL);
    if (text && !g_ascii_string_to_unsigned(text, 10, min, max, value, NULL) &&
        !read_with_exponent(text, min, max, value))
        return error_set(err, "--%s takes a whole number from %" PRIu64 " to %" PRIu64 ", not '%s'", name, min, max,
                         text);
    return true;
}
