#include "report/grid.h"

#include <math.h>
#include <string.h>

#include "base/text.h"

struct cell {
    struct value value;
    const char *shown; /* for people */
};

struct grid {
    GPtrArray *columns;
    GHashTable *column_numbers; /* by name, from 1 */
    GPtrArray *rows;            /* each a GArray of struct cell, which may be short */
    GStringChunk *texts;
};

bool grid_format_find(const char *name, enum grid_format *format, struct error *err)
{
    static const char *const names[] = {[GRID_TEXT] = "text", [GRID_CSV] = "csv", [GRID_JSON] = "json"};
    for (*format = 0; *format < G_N_ELEMENTS(names); ++*format) {
        if (g_ascii_strcasecmp(name, names[*format]) == 0)
            return true;
    }
    return error_set(err, "unknown format '%s'; for more than one run, the formats are text, csv and json", name);
}

struct grid *grid_new(void)
{
    struct grid *grid = g_new(struct grid, 1);
    *grid = (struct grid){g_ptr_array_new(), g_hash_table_new(g_str_hash, g_str_equal),
                          g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref), g_string_chunk_new(BUFSIZ)};
    return grid;
}

void grid_free(struct grid *grid)
{
    g_ptr_array_unref(grid->columns);
    g_hash_table_unref(grid->column_numbers);
    g_ptr_array_unref(grid->rows);
    g_string_chunk_free(grid->texts);
    g_free(grid);
}

size_t grid_row_count(const struct grid *grid)
{
    return grid->rows->len;
}

void grid_add_row(struct grid *grid)
{
    g_ptr_array_add(grid->rows, g_array_new(false, true, sizeof(struct cell)));
}

static const char *keep(struct grid *grid, const char *text)
{
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    return g_string_chunk_insert_const(grid->texts, valid);
}

void grid_set(struct grid *grid, const char *column, struct value value, const struct metric *metric)
{
    guint number = GPOINTER_TO_UINT(g_hash_table_lookup(grid->column_numbers, column));
    if (!number) {
        g_ptr_array_add(grid->columns, (char *)keep(grid, column));
        number = grid->columns->len;
        g_hash_table_insert(grid->column_numbers, g_string_chunk_insert(grid->texts, column), GUINT_TO_POINTER(number));
    }
    GArray *row = grid->rows->pdata[grid->rows->len - 1];
    g_array_set_size(row, MAX(row->len, number));
    g_autofree char *shown = value_text(value, metric);
    if (value.type == VALUE_TEXT)
        value.text = keep(grid, value.text);
    g_array_index(row, struct cell, number - 1) = (struct cell){value, keep(grid, shown)};
}

void grid_set_number(struct grid *grid, const char *column, double number, const struct metric *metric)
{
    struct value value = {VALUE_UNKNOWN};
    if (run_is_whole(number))
        value = (struct value){VALUE_INT, .integer = (int64_t)number};
    else if (isfinite(number))
        value = (struct value){VALUE_REAL, .real = number};
    grid_set(grid, column, value, metric);
}

void grid_set_text(struct grid *grid, const char *column, const char *text)
{
    grid_set(grid, column, (struct value){VALUE_TEXT, .text = text}, NULL);
}

static struct cell cell_at(const struct grid *grid, guint row, guint column)
{
    const GArray *cells = grid->rows->pdata[row];
    struct cell cell = column < cells->len ? g_array_index(cells, struct cell, column) : (struct cell){0};
    return cell.shown ? cell : (struct cell){.shown = "-"};
}

static void write_padded(FILE *out, const char *text, long width, bool to_left, bool is_last)
{
    int padding = (int)(width - g_utf8_strlen(text, -1));
    fprintf(out, "%*s%s%*s%s", to_left ? 0 : padding, "", text, to_left && !is_last ? padding : 0, "",
            is_last ? "\n" : "  ");
}

static void write_text(FILE *out, const struct grid *grid)
{
    guint count = grid->columns->len;
    g_autofree long *widths = g_new0(long, count + 1);
    g_autofree bool *is_text = g_new0(bool, count + 1);
    for (guint column = 0; column < count; column++) {
        g_autofree char *title = text_printable(grid->columns->pdata[column]);
        widths[column] = g_utf8_strlen(title, -1);
        for (guint row = 0; row < grid->rows->len; row++) {
            struct cell cell = cell_at(grid, row, column);
            widths[column] = MAX(widths[column], g_utf8_strlen(cell.shown, -1));
            is_text[column] |= cell.value.type == VALUE_TEXT;
        }
        write_padded(out, title, widths[column], is_text[column], column + 1 == count);
    }
    for (guint row = 0; row < grid->rows->len; row++) {
        for (guint column = 0; column < count; column++)
            write_padded(out, cell_at(grid, row, column).shown, widths[column], is_text[column], column + 1 == count);
    }
}

static void write_csv(FILE *out, const struct grid *grid)
{
    guint count = grid->columns->len;
    for (guint column = 0; column < count; column++) {
        text_write_csv(out, grid->columns->pdata[column]);
        fputc(column + 1 == count ? '\n' : ',', out);
    }
    for (guint row = 0; row < grid->rows->len; row++) {
        for (guint column = 0; column < count; column++) {
            report_csv_value(out, cell_at(grid, row, column).value);
            fputc(column + 1 == count ? '\n' : ',', out);
        }
    }
}

static void write_json(FILE *out, const struct grid *grid)
{
    fputc('[', out);
    for (guint row = 0; row < grid->rows->len; row++) {
        json_auto_t *object = json_object();
        for (guint column = 0; column < grid->columns->len; column++) {
            struct value value = cell_at(grid, row, column).value;
            const char *name = grid->columns->pdata[column];
            if (value.type != VALUE_UNKNOWN)
                json_object_set_new(object, name, report_json_value(value, name));
        }
        fputs(row ? ",\n  " : "\n  ", out);
        json_dumpf(object, out, JSON_REAL_PRECISION(15));
    }
    fputc(']', out);
}

void grid_write(FILE *out, const struct grid *grid, enum grid_format format)
{
    (format == GRID_TEXT ? write_text : format == GRID_CSV ? write_csv : write_json)(out, grid);
}
