#include "formats/csv_reader.h"

#include <math.h>
#include <string.h>

#include "base/error.h"
#include "formats/number.h"

static const char separators[] = ",;\t|";

enum { MAX_LINES_IN_A_ROW = 64, STRAY_VOTES_ONE_IN = 10, SURELY_GROUPED = 1000000, SURE_VOTES = 1000 };

static inline bool is_padding(char c, char separator)
{
    return (c == ' ' || c == '\t') && c != separator;
}

/* Unquotes the field whose text starts at `*at`, and returns its new end; NULL if the quote is never closed. */
static char *unquote(char **at)
{
    char *from = *at;
    while (*from && *from != '"')
        from++;
    char *to = from;
    while (*from && (*from != '"' || from[1] == '"')) {
        from += *from == '"';
        *to++ = *from++;
    }
    if (!*from)
        return NULL;
    *at = from + 1;
    return to;
}

bool csv_split(struct csv_fields *fields, char *line, char separator)
{
    fields->count = 0;
    for (char *at = line; fields->count < CSV_MAX_COLUMNS; at++) {
        while (is_padding(*at, separator))
            at++;
        bool is_quoted = *at == '"';
        char *start = at += is_quoted;
        char *end = is_quoted ? unquote(&at) : NULL;
        if (is_quoted && !end)
            return false;
        while (*at && *at != separator)
            at++;
        if (!is_quoted)
            end = at;
        while (start < end && is_padding(*start, separator))
            start++;
        while (end > start && is_padding(end[-1], separator))
            end--;
        if (fields->count == fields->capacity) {
            fields->capacity = MAX(16, fields->capacity * 2);
            fields->at = g_renew(char *, fields->at, fields->capacity);
        }
        fields->at[fields->count++] = start;
        bool is_last = *at == '\0';
        *end = '\0';
        if (is_last)
            break;
    }
    return true;
}

static inline char fold(char c)
{
    return c == '_' ? ' ' : g_ascii_tolower(c);
}

static bool is_named(const char *field, const char *names)
{
    for (const char *name = names;; name++) {
        const char *at = field;
        while (*at && *name != '|' && fold(*at) == fold(*name)) {
            at++;
            name++;
        }
        if (*at == '\0' && (*name == '|' || *name == '\0'))
            return true;
        if (!(name = strchr(name, '|')))
            return false;
    }
}

static int find_column(char *const *fields, int count, const char *names)
{
    for (int column = 0; column < count; column++) {
        if (is_named(fields[column], names))
            return column;
    }
    return CSV_NO_COLUMN;
}

/* The separator that makes the line a header with these columns but for `spare` of them, or 0. */
static char header_separator(const char *line, size_t length, const char *const *columns, int spare,
                             const char **missing)
{
    struct csv_fields fields = {0};
    char found = 0;
    for (const char *separator = separators; *separator && !found; separator++) {
        if (!memchr(line, *separator, length))
            continue;
        g_autofree char *copy = g_strndup(line, length);
        int left = csv_split(&fields, copy, *separator) ? spare : -1;
        for (const char *const *column = columns; left >= 0 && *column; column++) {
            if (find_column(fields.at, fields.count, *column) == CSV_NO_COLUMN) {
                *missing = *column;
                left--;
            }
        }
        if (left >= 0)
            found = *separator;
    }
    g_free(fields.at);
    return found;
}

static bool find_header(const char *head, const char *const *columns, int spare, const char **missing)
{
    for (const char *line = head; *line; line += strspn(line, "\r\n")) {
        size_t length = strcspn(line, "\r\n");
        if (header_separator(line, length, columns, spare, missing))
            return true;
        line += length;
    }
    return false;
}

bool csv_has_header(const char *head, const char *const *columns)
{
    return find_header(head, columns, 0, &(const char *){NULL});
}

const char *csv_only_missing_column(const char *head, const char *const *columns)
{
    const char *missing = NULL;
    return find_header(head, columns, 1, &missing) ? missing : NULL;
}

/* A vote, because a text may look like a number of either kind: ncu's CC has a point in every locale, a list a comma.
 */
static char find_decimal_sign(struct csv_reader *csv)
{
    size_t size;
    g_autofree char *head = g_strdup(input_peek(csv->in, &size));
    int version_column = csv_column(csv, "CC");
    int64_t points = 0;
    int64_t commas = 0;
    char *rest = head;
    for (char *line; (line = strsep(&rest, "\r\n"));) {
        csv_split(&csv->row, line, csv->separator);
        for (int column = 0; column < csv->row.count; column++) {
            double value;
            char sign = number_decimal_sign(csv->row.at[column]);
            if (sign && column != version_column && number_parse(csv->row.at[column], sign, &value))
                *(sign == '.' ? &points : &commas) +=
                    value >= SURELY_GROUPED && !strchr(csv->row.at[column], sign) ? SURE_VOTES : 1;
        }
    }
    csv->row.count = 0;
    /* A spreadsheet writes semicolons where its decimal sign is the comma, so there no comma is a stray. */
    if (MIN(points, commas) * STRAY_VOTES_ONE_IN > points + commas ||
        (csv->separator == ';' && commas > 0 && points > commas))
        return 0;
    if (points + commas > 0)
        return points >= commas ? '.' : ',';
    return csv->separator == ',' ? '.' : 0;
}

bool csv_reader_start(struct csv_reader *csv, struct input *in, const char *const *columns, struct error *err)
{
    csv->in = in;
    csv->header = g_ptr_array_new_with_free_func(g_free);
    csv->joined = g_string_new(NULL);
    size_t length;
    char *line;
    const char *missing;
    while ((line = input_line(in, &length)) &&
           !(csv->separator = header_separator(line, length, columns, 0, &missing))) {
        if (csv->on_preamble)
            csv->on_preamble(csv->context, line);
    }
    if (!line) {
        g_autofree char *names = g_strjoinv(", ", (char **)columns);
        return error_set(err, "%s: no header line has the columns %s", input_path(in), names);
    }
    csv_split(&csv->row, line, csv->separator);
    while (csv->row.count > 0 && csv->row.at[csv->row.count - 1][0] == '\0')
        csv->row.count--;
    for (int column = 0; column < csv->row.count; column++)
        g_ptr_array_add(csv->header, g_strdup(csv->row.at[column]));
    csv->last_count = csv->row.count;
    csv->decimal = find_decimal_sign(csv);
    return true;
}

void csv_reader_clear(struct csv_reader *csv)
{
    g_clear_pointer(&csv->header, g_ptr_array_unref);
    g_clear_pointer(&csv->row.at, g_free);
    if (csv->joined)
        g_string_free(g_steal_pointer(&csv->joined), true);
}

static bool has_open_quote(const char *line, size_t length)
{
    typedef char block __attribute__((vector_size(16)));
    block flips = {0};
    size_t at = 0;
    for (block bytes; at + sizeof bytes <= length; at += sizeof bytes) {
        memcpy(&bytes, line + at, sizeof bytes);
        flips ^= bytes == '"';
    }
    bool is_open = false;
    for (size_t i = 0; i < sizeof flips; i++)
        is_open ^= (flips[i] != 0) ^ (at + i < length && line[at + i] == '"');
    return is_open;
}

/* A quoted field may hold line breaks. */
static char *join_quoted_lines(struct csv_reader *csv, const char *first)
{
    g_string_assign(csv->joined, first);
    size_t length;
    const char *line;
    for (int lines = 1; lines < MAX_LINES_IN_A_ROW && (line = input_line(csv->in, &length)); lines++) {
        g_string_append_len(g_string_append_c(csv->joined, '\n'), line, (gssize)length);
        if (has_open_quote(line, length))
            break;
    }
    return csv->joined->str;
}

static bool is_dashes(const char *field)
{
    return *field == '-' && field[strspn(field, "-")] == '\0';
}

/* Empty rows, the header again, a row of units such as "(bytes)" or "-", and Markdown's fences and rules. */
static bool holds_no_data(const struct csv_reader *csv)
{
    int filler = 0;
    while (filler < csv->row.count && (strchr("([`", csv->row.at[filler][0]) || is_dashes(csv->row.at[filler])))
        filler++;
    int same = 0;
    while (same < (int)csv->header->len && strcmp(csv_field(csv, same), csv->header->pdata[same]) == 0)
        same++;
    return filler == csv->row.count || same == (int)csv->header->len;
}

bool csv_next_row(struct csv_reader *csv)
{
    size_t length;
    for (char *line; (line = input_line(csv->in, &length));) {
        for (char *zero = line; (zero = memchr(zero, '\0', (size_t)(line + length - zero)));)
            *zero = ' ';
        if (memchr(line, '"', length) && memchr(line, csv->separator, length) && has_open_quote(line, length))
            line = join_quoted_lines(csv, line);
        bool is_split = csv_split(&csv->row, line, csv->separator);
        if (is_split && holds_no_data(csv))
            continue;
        csv->was_cut = !input_line_was_ended(csv->in) &&
                       (!is_split || csv->row.count < MIN(csv->last_count, (int)csv->header->len));
        csv->last_count = csv->row.count;
        return !csv->was_cut;
    }
    return false;
}

int csv_column(const struct csv_reader *csv, const char *names)
{
    return find_column((char *const *)csv->header->pdata, (int)csv->header->len, names);
}

static bool means_unknown(const char *field)
{
    return *field == '\0' || is_named(field, "n/a|#n/a|na|nan|-nan|inf|-inf|none|null|-|(!) n/a|(!) nan");
}

enum csv_value csv_value(const struct csv_reader *csv, int column, double *value, struct error *err)
{
    const char *field = csv_field(csv, column);
    if (csv->decimal && number_parse(field, csv->decimal, value))
        return CSV_NUMBER;
    double with_comma;
    bool reads_with_point = number_parse(field, '.', value);
    bool reads_with_comma = number_parse(field, ',', &with_comma);
    if (reads_with_point && reads_with_comma && *value != with_comma) {
        input_error(csv->in, err,
                    "'%s' could be %g or %g, and no other number in the file shows which; save it without thousands "
                    "separators, or with commas between the columns",
                    field, *value, with_comma);
        return CSV_AMBIGUOUS;
    }
    if (!reads_with_point)
        *value = reads_with_comma ? with_comma : NAN;
    return reads_with_point || reads_with_comma || means_unknown(field) ? CSV_NUMBER : CSV_TEXT;
}

bool csv_number(const struct csv_reader *csv, int column, double *value, struct error *err)
{
    enum csv_value kind = csv_value(csv, column, value, err);
    if (kind == CSV_TEXT)
        input_error(csv->in, err, "'%.60s' in the column %s is not a number", csv_field(csv, column),
                    column < (int)csv->header->len ? (char *)csv->header->pdata[column] : "after the last");
    return kind == CSV_NUMBER;
}
