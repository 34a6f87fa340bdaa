#include "base/text.h"

#include <csv.h>
#include <glib.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

char *__cxa_demangle(const char *symbol, char *buffer, size_t *length, int *status);

void text_message(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *text = g_strdup_vprintf(format, args);
    va_end(args);
    g_autofree char *printable = text_printable(text);
    fprintf(stderr, "memlens: %s\n", printable);
}

static bool is_noncharacter(gunichar c)
{
    return (c >= 0xfdd0 && c <= 0xfdef) || (c & 0xfffe) == 0xfffe;
}

char *text_printable(const char *text)
{
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    GString *out = g_string_new(NULL);
    for (const char *at = valid; *at; at = g_utf8_next_char(at)) {
        gunichar c = g_utf8_get_char(at);
        g_string_append_unichar(out, g_unichar_iscntrl(c) || is_noncharacter(c) ? ' ' : c);
    }
    return g_string_free(out, FALSE);
}

char *text_shell_word(const char *text)
{
    if (*text && !text[strspn(text, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_@%+=:,./-")])
        return g_strdup(text);
    g_autofree char *printable = text_printable(text);
    if (strcmp(printable, text) == 0)
        return g_shell_quote(text);
    g_autofree char *escaped = g_strescape(text, NULL);
    g_autoptr(GString) inside = g_string_new(escaped);
    g_string_replace(inside, "'", "\\'", 0);
    return g_strconcat("$'", inside->str, "'", NULL);
}

static char *scaled(double amount, double step, const char *const *units)
{
    size_t unit = 0;
    for (; fabs(amount) >= step && units[unit + 1]; unit++)
        amount /= step;
    int decimals = unit == 0 && amount == floor(amount) ? 0 : 2;
    return g_strdup_printf("%.*f %s", decimals, amount, units[unit]);
}

char *text_bytes(double bytes)
{
    return scaled(bytes, 1024, (const char *[]){"B", "KiB", "MiB", "GiB", "TiB", "PiB", NULL});
}

char *text_duration(double nanoseconds)
{
    return scaled(nanoseconds, 1000, (const char *[]){"ns", "us", "ms", "s", NULL});
}

char *text_count(long long count)
{
    GString *out = g_string_new(NULL);
    g_string_printf(out, "%lld", count);
    for (gssize at = (gssize)out->len - 3; at > (count < 0); at -= 3)
        g_string_insert_c(out, at, ',');
    return g_string_free(out, FALSE);
}

char *text_demangle(const char *symbol)
{
    /* Without the prefix test, a function named "f" would come back as the type "float". */
    char *name = g_str_has_prefix(symbol, "_Z") ? __cxa_demangle(symbol, NULL, NULL, NULL) : NULL;
    return name ? name : g_strdup(symbol);
}

/* Replaces what stands between each outermost `open` and its `close` with "..". */
static char *without_brackets(const char *name, char open, char close)
{
    GString *out = g_string_new(NULL);
    int depth = 0;
    for (; *name; name++) {
        if (*name == close && depth > 0 && --depth == 0)
            g_string_append(out, "..");
        if (depth == 0)
            g_string_append_c(out, *name);
        depth += *name == open;
    }
    return g_string_free(out, FALSE);
}

char *text_shorten(const char *name, long width)
{
    if (g_utf8_strlen(name, -1) <= width)
        return g_strdup(name);
    g_autofree char *no_arguments = without_brackets(name + (g_str_has_prefix(name, "void ") ? 5 : 0), '(', ')');
    if (g_utf8_strlen(no_arguments, -1) <= width)
        return g_steal_pointer(&no_arguments);
    g_autofree char *bare = without_brackets(no_arguments, '<', '>');
    long length = g_utf8_strlen(bare, -1);
    if (length <= width)
        return g_steal_pointer(&bare);
    long head = width / 3, tail = width - head - 2;
    g_autofree char *start = g_utf8_substring(bare, 0, head);
    return g_strconcat(start, "..", g_utf8_offset_to_pointer(bare, length - tail), NULL);
}

void text_write_csv(FILE *out, const char *text)
{
    g_autofree char *guarded = *text && strchr("=+-@\t\r", *text) ? g_strconcat("'", text, NULL) : NULL;
    const char *field = guarded ? guarded : text;
    if (strpbrk(field, ",\"\r\n"))
        csv_fwrite(out, field, strlen(field));
    else
        fputs(field, out);
}
