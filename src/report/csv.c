#include <glib.h>
#include <inttypes.h>

#include "base/text.h"
#include "report/report.h"

void report_csv_value(FILE *out, struct value value)
{
    char digits[REPORT_MAX_DIGITS];
    size_t length = report_whole_digits(value, digits);
    if (length)
        fwrite_unlocked(digits, 1, length, out);
    else if (value.type == VALUE_INT)
        fprintf(out, "%" PRId64, value.integer);
    else if (value.type == VALUE_REAL)
        fprintf(out, "%.15g", value.real);
    else if (value.type == VALUE_TEXT)
        text_write_csv(out, value.text);
}

/* With no --by, one table has to do: the first of the overview's that the run has, else the totals. */
static const char *default_kind(struct run *run)
{
    g_auto(GStrv) kinds = table_kinds(run);
    for (const char *const *kind = report_overview_kinds; *kind; kind++)
        if (g_strv_contains((const char *const *)kinds, *kind))
            return *kind;
    return "run";
}

bool report_csv(FILE *out, struct run *run, const struct report_request *request, struct error *err)
{
    struct table *table = table_open(run, request->by ? request->by : default_kind(run));
    g_autofree int *columns = report_columns(table, request, err);
    for (const int *column = columns; column && *column >= 0; column++) {
        text_write_csv(out, table_column(table, *column)->name);
        fputc(column[1] < 0 ? '\n' : ',', out);
    }
    for (const struct value *row; columns && (row = table_next(table));) {
        for (const int *column = columns; *column >= 0; column++) {
            report_csv_value(out, row[*column]);
            fputc_unlocked(column[1] < 0 ? '\n' : ',', out);
        }
    }
    table_close(table);
    return columns && run_ok(run, err);
}
