/*
 * Tables in CSV as tools write them and spreadsheets save them again: any separator, either decimal sign, any letter
 * case in the header, empty rows, and other text above the header. Lines are split here, in place: libcsv's copying
 * parser alone would take a quarter of the time that an import at 100 MB/s has.
 */
#pragma once

#include "formats/input.h"

enum { CSV_NO_COLUMN = -1, CSV_MAX_COLUMNS = 1 << 16 };

/* The fields of one line. They point into it, unquoted and trimmed. */
struct csv_fields {
    char **at;
    int count, capacity;
};

/* Splits a line in place. Returns false if it ends inside quotes. */
bool csv_split(struct csv_fields *fields, char *line, char separator);

/*
 * Whether a line of `head` is a header with all these columns. The list ends with NULL, and an element may give
 * alternatives as "address|addr". A space and an underscore count as the same.
 */
bool csv_has_header(const char *head, const char *const *columns);

/* If a line would be that header but for one column, that element of the list. */
const char *csv_only_missing_column(const char *head, const char *const *columns);

struct csv_reader {
    struct input *in;
    char separator;
    char decimal; /* 0 if the file does not show it */
    GPtrArray *header;
    struct csv_fields row;
    bool was_cut; /* the last line lacked its end and some of its fields, and was left out */

    /* Optional: sees each line above the header. */
    void (*on_preamble)(void *context, const char *line);
    void *context;

    GString *joined;
    int last_count;
};

/* Reads up to and including the header. Clear the reader whatever the result. */
bool csv_reader_start(struct csv_reader *csv, struct input *in, const char *const *columns, struct error *err);
void csv_reader_clear(struct csv_reader *csv);

/* Moves to the next row that holds data. */
bool csv_next_row(struct csv_reader *csv);

int csv_column(const struct csv_reader *csv, const char *names);

/* Empty for CSV_NO_COLUMN and beyond the end of a short row. */
static inline const char *csv_field(const struct csv_reader *csv, int column)
{
    return column >= 0 && column < csv->row.count ? csv->row.at[column] : "";
}

enum csv_value { CSV_NUMBER, CSV_TEXT, CSV_AMBIGUOUS };

/* An empty field, "n/a" or "nan" is the number NAN. An ambiguous number, such as 1.234 in some files, sets `err`. */
enum csv_value csv_value(const struct csv_reader *csv, int column, double *value, struct error *err);

/* As csv_value, where text is an error too. */
bool csv_number(const struct csv_reader *csv, int column, double *value, struct error *err);
