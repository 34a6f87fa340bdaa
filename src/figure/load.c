#include "figure/load.h"

#include <string.h>

enum notation notation_for_unit(const char *unit)
{
    if (strcmp(unit, "ns") == 0)
        return NOTATION_TIME;
    return strcmp(unit, "bytes") == 0 ? NOTATION_BYTES : NOTATION_PLAIN;
}

void set_missing(struct panel *panel, const char *message)
{
    panel->message = message;
    panel->missing = true;
}

void set_time_axis(struct loader *loader, struct panel *panel, const char *unit, struct interval extent)
{
    if (!loader->shared_unit)
        loader->shared_unit = unit;
    panel->shares_x = strcmp(loader->shared_unit, unit) == 0;
    panel->x_extent = extent;
    panel->x_unit = unit;
    panel->x_notation = notation_for_unit(unit) == NOTATION_PLAIN ? NOTATION_WHOLE : notation_for_unit(unit);
    panel->x_label = unit;
    if (panel->x_notation != NOTATION_WHOLE)
        panel->x_label = panel->x_notation == NOTATION_TIME ? "time" : "size";
}

static void set_x_scale(struct panel *panel, const struct axis_settings *settings, struct interval extent)
{
    bool log = settings->log < 0 ? panel->prefers_log_x : settings->log;
    panel->x_extent = scale_make(extent, log, panel->x_notation).range;
    panel->x = scale_make(interval_or(settings->range, extent), log, panel->x_notation);
}

void set_own_axis(struct panel *panel, struct interval extent)
{
    panel->shares_x = false;
    set_x_scale(panel, &panel->subplot->x, extent);
}

void set_rows(struct panel *panel, size_t count)
{
    double all = (double)MAX(count, 1);
    struct interval wanted = interval_or(panel->subplot->y.range, (struct interval){0, all});
    double first = CLAMP(floor(wanted.min), 0, all - 1);
    panel->rows_on_y = true;
    panel->row_extent = all;
    panel->row_span = (struct interval){first, CLAMP(ceil(wanted.max), first + 1, all)};
}

static bool open_panel(struct loader *loader, struct panel *panel)
{
    const struct subplot *subplot = panel->subplot;
    panel->type = subplot->type == PLOT_AUTO ? PLOT_LINE : subplot->type;
    panel->title = subplot->metric ? subplot->metric : "Timeline";
    panel->x_label = panel->x_unit = panel->value_label = panel->value_unit = panel->row_label = "";
    panel->x_extent = INTERVAL_EMPTY;
    if (!panel->dataset)
        set_missing(panel, scene_text(loader->scene, "run %d is not loaded", subplot->run));
    else if (subplot->type == PLOT_SOURCE)
        load_source_graph(loader, panel);
    else if (subplot->type == PLOT_RANKING)
        load_ranking(loader, panel);
    else if (subplot->type != PLOT_SPANS)
        return open_series(loader, panel);
    return true;
}

/* Timelines open last, to take the axis of the figure's series where the run has spans on several. */
static bool open_panels(struct loader *loader)
{
    struct scene *scene = loader->scene;
    for (size_t i = 0; i < scene->panel_count; i++)
        if (!open_panel(loader, &scene->panels[i]))
            return false;
    for (size_t i = 0; i < scene->panel_count; i++)
        if (scene->panels[i].type == PLOT_SPANS && !scene->panels[i].message)
            open_spans(loader, &scene->panels[i]);
    return true;
}

static void choose_x_scales(struct scene *scene)
{
    struct interval shared = INTERVAL_EMPTY;
    for (size_t i = 0; i < scene->panel_count; i++) {
        if (scene->panels[i].shares_x) {
            interval_include(&shared, scene->panels[i].x_extent.min);
            interval_include(&shared, scene->panels[i].x_extent.max);
        }
    }
    for (size_t i = 0; i < scene->panel_count; i++) {
        struct panel *panel = &scene->panels[i];
        if (panel->shares_x)
            set_x_scale(panel, &scene->figure->x, shared);
        else
            set_own_axis(panel, panel->x_extent);
    }
}

static bool load_panel(struct loader *loader, struct panel *panel)
{
    if (panel->message)
        return !panel->dataset || run_ok(panel->dataset->run, loader->err);
    if (panel->series && !load_series(loader, panel))
        return false;
    if (panel->type == PLOT_SPANS)
        load_spans(loader, panel);
    if (loader->scene->figure->boundaries && *panel->x_unit && !panel->subplot->against &&
        panel->type != PLOT_HISTOGRAM)
        load_launches(loader, panel);
    return run_ok(panel->dataset->run, loader->err);
}

static void apply_labels(struct scene *scene)
{
    bool several_runs = false;
    for (size_t i = 0; i < scene->panel_count; i++)
        several_runs |= scene->panels[i].dataset != scene->panels[0].dataset;
    for (size_t i = 0; i < scene->panel_count; i++) {
        struct panel *panel = &scene->panels[i];
        const char *x_label = panel->shares_x ? scene->figure->x.label : panel->subplot->x.label;
        panel->x_label = x_label ? x_label : panel->x_label;
        if (panel->subplot->title)
            panel->title = panel->subplot->title;
        else if (several_runs && panel->dataset)
            panel->title = scene_text(scene, "%s — %s", panel->title, panel->dataset->name);
    }
}

struct scene *scene_load(json_t *description, struct dataset *const *runs, size_t run_count, enum scene_detail detail,
                         struct error *err)
{
    struct figure *figure = figure_parse(description, err);
    if (!figure)
        return NULL;
    struct scene *scene = g_new(struct scene, 1);
    *scene = (struct scene){figure, figure->subplot_count, g_new0(struct panel, figure->subplot_count),
                            g_string_chunk_new(1024)};
    for (size_t i = 0; i < scene->panel_count; i++) {
        const struct subplot *subplot = &figure->subplots[i];
        scene->panels[i].subplot = subplot;
        scene->panels[i].dataset = (size_t)subplot->run < run_count ? runs[subplot->run] : NULL;
    }

    struct loader loader = {.scene = scene, .detail = detail, .err = err};
    bool ok = open_panels(&loader);
    choose_x_scales(scene);
    for (size_t i = 0; ok && i < scene->panel_count; i++)
        ok = load_panel(&loader, &scene->panels[i]);
    if (!ok) {
        scene_free(scene);
        return NULL;
    }
    apply_labels(scene);
    scene_choose_scales(scene);
    if (isnan(figure->height))
        figure->height = scene_fitting_height(scene);
    return scene;
}
