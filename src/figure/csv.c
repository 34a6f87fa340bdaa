/* A figure's numbers as one tidy table: a line for each known value of each subplot. */
#include <stdlib.h>

#include "base/text.h"
#include "figure/output.h"

static void write_number(FILE *out, double value)
{
    fprintf(out, ",%.15g", value);
}

static void write_names(FILE *out, const struct panel *panel, const char *row)
{
    text_write_csv(out, panel->title);
    fputc(',', out);
    text_write_csv(out, row);
}

static void write_grid(FILE *out, const struct panel *panel)
{
    const struct grid *grid = &panel->grid;
    /* A line's bar reaches half a line to each side of its number. */
    double inset = panel->type == PLOT_SOURCE ? 0.5 : 0;
    for (size_t row = 0; row < grid->rows; row++) {
        for (size_t bin = 0; bin < grid->bins; bin++) {
            if (!isfinite(grid_row(grid, row)[bin]))
                continue;
            write_names(out, panel, grid_label(grid, row));
            if (panel->type == PLOT_RANKING) {
                fputs(",,", out);
            } else {
                write_number(out, grid->begin[bin] + inset);
                write_number(out, grid->end[bin] - inset);
            }
            write_number(out, grid_row(grid, row)[bin]);
            fputc('\n', out);
        }
    }
}

static void write_boxes(FILE *out, const struct panel *panel)
{
    for (guint i = 0; i < panel->boxes->len; i++) {
        const struct box *box = &g_array_index(panel->boxes, struct box, i);
        write_names(out, panel, box->name);
        write_number(out, box->begin);
        write_number(out, box->end);
        write_number(out, box->end - box->begin);
        fputc('\n', out);
    }
}

bool scene_write_csv(struct scene *scene, double density, GByteArray *out, struct error *err)
{
    char *text = NULL;
    size_t size = 0;
    FILE *file = open_memstream(&text, &size);
    if (!file)
        return error_set(err, "cannot make the table: %m");
    fputs("subplot,row,x_begin,x_end,value\n", file);
    for (size_t i = 0; i < scene->panel_count; i++) {
        write_grid(file, &scene->panels[i]);
        if (scene->panels[i].boxes)
            write_boxes(file, &scene->panels[i]);
    }
    bool ok = fclose(file) == 0 || error_set(err, "cannot make the table: %m");
    g_byte_array_append(out, (const guint8 *)text, (guint)size);
    free(text);
    return ok;
}
