#include <glib.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "analysis/table.h"
#include "base/text.h"

double value_number(struct value value)
{
    if (value.type == VALUE_INT)
        return (double)value.integer;
    return value.type == VALUE_REAL ? value.real : NAN;
}

char *value_text(struct value value, const struct metric *metric)
{
    double number = value_number(value);
    if (value.type == VALUE_UNKNOWN)
        return g_strdup("-");
    if (value.type == VALUE_TEXT)
        return text_printable(value.text);
    if (strcmp(metric->unit, "bytes") == 0)
        return text_bytes(number);
    if (strcmp(metric->unit, "bytes/s") == 0) {
        g_autofree char *bytes = text_bytes(number);
        return g_strconcat(bytes, "/s", NULL);
    }
    if (strcmp(metric->unit, "ns") == 0)
        return text_duration(number);
    if (strcmp(metric->unit, "%") == 0)
        return g_strdup_printf("%.1f%%", number);
    if (value.type == VALUE_REAL)
        return fabs(number) >= 1e3 && fabs(number) < 1e18 ? text_count(llround(number))
                                                          : g_strdup_printf("%.4g", number);
    if (strcmp(metric->unit, "address") == 0)
        return g_strdup_printf("0x%" PRIx64, value.integer);
    return metric->kind == METRIC_LABEL ? g_strdup_printf("%" PRId64, value.integer) : text_count(value.integer);
}
