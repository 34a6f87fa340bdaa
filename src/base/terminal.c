#include "base/terminal.h"

#include <glib.h>
#include <string.h>
#include <sys/ioctl.h>

enum { USUAL_WIDTH = 120, LEAST_ROOM = 30 };

int terminal_width(FILE *out)
{
    guint64 columns;
    if (g_ascii_string_to_unsigned(g_getenv("COLUMNS") ?: "", 10, 1, G_MAXINT32, &columns, NULL))
        return (int)columns;
    struct winsize size;
    return ioctl(fileno(out), TIOCGWINSZ, &size) == 0 ? size.ws_col : 0;
}

void terminal_print_wrapped(FILE *out, int indent, const char *text, const char *separator)
{
    long room = MAX((terminal_width(out) ?: USUAL_WIDTH) - indent, LEAST_ROOM), used = 0;
    g_auto(GStrv) words = g_strsplit(text, separator, -1);
    for (char **word = words; *word; word++) {
        long length = g_utf8_strlen(*word, -1);
        if (used && used + (long)strlen(separator) + length > room) {
            fprintf(out, "\n%*s", indent, "");
            used = 0;
        }
        if (used)
            used += fprintf(out, "%s", separator);
        fputs(*word, out);
        used += length;
    }
    fputc('\n', out);
}
