/* What the page needs to know of a drawn scene: where the panels are, and the values under the pointer. */
#include "analysis/table.h"
#include "figure/draw.h"
#include "figure/output.h"

/* The pointer finds a narrow span or a dot within this many pixels. */
static const double REACH = 3;

enum { MAX_LISTED_ROWS = 12, MAX_SPAN_DETAILS = 12 };

static json_t *scale_json(const struct scale *scale)
{
    return json_pack("{sf sf sb}", "min", scale->range.min, "max", scale->range.max, "log", scale->log);
}

json_t *scene_geometry(const struct scene *scene)
{
    json_t *panels = json_array();
    for (const struct panel *panel = scene->panels; panel < scene->panels + scene->panel_count; panel++) {
        const struct rect *area = &panel->area;
        struct scale extent = panel->type == PLOT_RANKING ? panel->x : (struct scale){panel->x_extent};
        json_array_append_new(panels, json_pack("{sf sf sf sf ss ss si sb sb sb ss so so so sf}", "left", area->x,
                                                "top", area->y, "width", area->width, "height", area->height, "type",
                                                plot_type_name(panel->type), "title", panel->title, "derivative",
                                                panel->derivative, "empty", panel->missing, "shares_x", panel->shares_x,
                                                "rows_on_y", panel->rows_on_y, "x_unit", panel->x_unit, "x",
                                                scale_json(&panel->x), "y", scale_json(&panel->y), "x_extent",
                                                scale_json(&extent), "row_extent", panel->row_extent));
    }
    return panels;
}

struct probe {
    const struct scene *scene;
    double x, y;
    json_t *result;
};

static json_t *add_reading(json_t *readings, const char *label, double value, const char *unit)
{
    json_t *reading = json_pack("{ss so ss}", "label", label, "value", isfinite(value) ? json_real(value) : json_null(),
                                "unit", unit);
    json_array_append_new(readings, reading);
    return reading;
}

static void set_color(json_t *reading, rgb color)
{
    json_object_set_new(reading, "color", json_sprintf("#%06x", color));
}

static void set_range(struct probe *probe, double min, double max, const char *unit)
{
    json_object_set_new(probe->result, "x", json_pack("{sf sf ss}", "min", min, "max", max, "unit", unit));
}

static size_t row_at(const struct panel *panel, double y)
{
    double row = (y - panel->area.y) / panel->area.height * (double)panel->grid.rows;
    return (size_t)CLAMP(row, 0, (double)panel->grid.rows - 1);
}

/* A point stands at its bin's end; a bar or a cell covers its bin. Returns -1 if the pointer is on none. */
static ptrdiff_t bin_at(const struct probe *probe, const struct panel *panel, bool nearest_point)
{
    const struct grid *grid = &panel->grid;
    ptrdiff_t best = -1;
    double least = nearest_point ? INFINITY : REACH;
    for (size_t bin = 0; bin < grid->bins; bin++) {
        double right = panel_x(panel, grid->end[bin]);
        double distance = fmax(fmax(panel_x(panel, grid->begin[bin]) - probe->x, probe->x - right), 0);
        if (nearest_point)
            distance = hypot(right - probe->x, panel_y(panel, grid->values[bin]) - probe->y);
        if (distance < least) {
            least = distance;
            best = (ptrdiff_t)bin;
        }
    }
    return best;
}

static void read_all_rows(const struct probe *probe, const struct panel *panel, size_t bin, json_t *readings)
{
    const struct grid *grid = &panel->grid;
    for (size_t row = grid->rows; row-- > 0 && json_array_size(readings) < MAX_LISTED_ROWS;) {
        double value = grid_row(grid, row)[bin];
        if (grid->rows <= MAX_LISTED_ROWS || fabs(value) > 0)
            set_color(add_reading(readings, grid_label(grid, row), value, panel->value_unit),
                      panel_row_color(probe->scene->figure, panel, row));
    }
}

static void read_mean(const struct panel *panel, size_t bin, json_t *readings)
{
    double sum = 0, count = 0;
    for (size_t row = 0; row < panel->grid.rows; row++) {
        double value = grid_row(&panel->grid, row)[bin];
        sum += isfinite(value) ? value : 0;
        count += isfinite(value) != 0;
    }
    bool stacks = panel->type == PLOT_STACKED || panel->type == PLOT_BAR;
    add_reading(readings, stacks ? "total" : "mean", stacks && count ? sum : sum / count, panel->value_unit);
}

static void read_grid(struct probe *probe, const struct panel *panel, bool hovered, json_t *readings)
{
    const struct grid *grid = &panel->grid;
    bool against = panel->series && !*panel->x_unit && panel->type != PLOT_HISTOGRAM;
    ptrdiff_t bin = bin_at(probe, panel, against);
    if (bin < 0)
        return;
    if (hovered && panel->type == PLOT_SOURCE)
        set_range(probe, grid->begin[bin] + 0.5, grid->end[bin] - 0.5, "line");
    else if ((hovered || !json_object_get(probe->result, "x")) && isfinite(grid->end[bin]))
        set_range(probe, grid->begin[bin], grid->end[bin], *panel->x_unit ? panel->x_unit : panel->x_label);

    if (grid->rows == 1) {
        add_reading(readings, "", grid->values[bin], panel->value_unit);
        if (hovered && grid->low) {
            add_reading(readings, "lowest", grid->low[bin], panel->value_unit);
            add_reading(readings, "highest", grid->high[bin], panel->value_unit);
            json_object_set_new(json_array_get(readings, 0), "label", json_string("mean"));
        }
    } else if (hovered && panel->rows_on_y) {
        size_t row = row_at(panel, probe->y);
        double folded = (panel->row_span.max - panel->row_span.min) / (double)grid->rows;
        g_autofree char *label = g_strdup_printf("%s %s%s", panel->row_label, grid_label(grid, row),
                                                 folded > 1 ? " and its neighbours" : "");
        add_reading(readings, label, grid_row(grid, row)[bin], panel->value_unit);
    } else {
        if (hovered)
            read_all_rows(probe, panel, (size_t)bin, readings);
        read_mean(panel, (size_t)bin, readings);
    }
}

static const struct box *box_at(const struct probe *probe, const struct panel *panel, const GArray *boxes, size_t lane)
{
    const struct box *best = NULL;
    double least = REACH;
    for (guint i = 0; i < boxes->len; i++) {
        const struct box *box = &g_array_index(boxes, struct box, i);
        double distance = fmax(fmax(panel_x(panel, box->begin) - probe->x, probe->x - panel_x(panel, box->end)), 0);
        if (box->lane == lane && distance <= least) {
            least = distance;
            best = box;
        }
    }
    return best;
}

/* Whatever the span carries: an NVTX category and payload, a launch's grid, a copy's bytes. */
static void read_span_values(const struct probe *probe, const struct panel *panel, item_id item, json_t *readings)
{
    struct run *run = panel->dataset->run;
    sqlite3_stmt *query =
        run_statement(run, "SELECT m.name, coalesce(m.unit, ''), v.value FROM item_values v JOIN "
                           "metrics m ON m.id = v.metric WHERE v.item = ? AND m.name != 'color' LIMIT ?");
    sqlite3_bind_int64(query, 1, item);
    sqlite3_bind_int(query, 2, MAX_SPAN_DETAILS);
    GStringChunk *texts = probe->scene->texts;
    while (run_step(run, query)) {
        json_t *reading = add_reading(readings, column_text(texts, query, 0), sqlite3_column_double(query, 2),
                                      column_text(texts, query, 1));
        if (sqlite3_column_type(query, 2) == SQLITE_TEXT)
            json_object_set_new(reading, "value", json_string(column_text(texts, query, 2)));
    }
}

static void name_box(const struct box *box, json_t *readings)
{
    json_t *reading =
        json_pack("{so}", "label",
                  box->count > 1 ? json_sprintf("%s and %zu more", box->name, box->count - 1) : json_string(box->name));
    set_color(reading, box->color);
    json_array_append_new(readings, reading);
}

static void read_span(struct probe *probe, const struct panel *panel, json_t *readings)
{
    const struct box *box = box_at(probe, panel, panel->boxes, row_at(panel, probe->y));
    if (!box)
        return;
    set_range(probe, box->begin, box->end, panel->x_unit);
    name_box(box, readings);
    if (box->count > 1)
        return;
    if (box->end > box->begin)
        add_reading(readings, "length", box->end - box->begin, panel->x_unit);
    read_span_values(probe, panel, box->item, readings);
}

static void add_section(struct probe *probe, const char *title, bool hovered, json_t *readings)
{
    if (json_array_size(readings))
        json_array_append_new(json_object_get(probe->result, "panels"),
                              json_pack("{ss sb sO}", "title", title, "hovered", hovered, "readings", readings));
}

static void read_panel(struct probe *probe, const struct panel *panel, bool hovered)
{
    json_auto_t *readings = json_array();
    if (panel->type == PLOT_RANKING) {
        size_t row = row_at(panel, probe->y);
        add_reading(readings, grid_label(&panel->grid, row), panel->grid.values[row], panel->value_unit);
    } else if (panel->type != PLOT_SPANS) {
        read_grid(probe, panel, hovered, readings);
    } else if (hovered) {
        read_span(probe, panel, readings);
    }
    add_section(probe, panel->title, hovered, readings);
}

static void lay_out(struct scene *scene)
{
    cairo_surface_t *surface = cairo_image_surface_create(CAIRO_FORMAT_RGB24, 1, 1);
    struct canvas canvas = canvas_open(surface, 1, 1);
    scene_layout(scene, &canvas);
    canvas_close(&canvas);
    cairo_surface_destroy(surface);
}

json_t *scene_probe(struct scene *scene, double x, double y)
{
    if (scene->panels[0].area.width == 0)
        lay_out(scene);
    struct probe probe = {scene, x, y, json_pack("{s[]}", "panels")};
    const struct panel *end = scene->panels + scene->panel_count, *hovered = scene->panels;
    while (hovered < end && !(y >= hovered->area.y && y <= hovered->area.y + hovered->area.height))
        hovered++;
    if (hovered == end)
        return probe.result;

    const struct box *launch = hovered->launches ? box_at(&probe, hovered, hovered->launches, 0) : NULL;
    if (launch && hovered->type != PLOT_SPANS) {
        json_auto_t *readings = json_array();
        name_box(launch, readings);
        add_section(&probe, "", false, readings);
    }
    for (const struct panel *panel = scene->panels; panel < end; panel++)
        if (!panel->message && (panel == hovered || (panel->shares_x && hovered->shares_x)))
            read_panel(&probe, panel, panel == hovered);
    return probe.result;
}
