#include <glib.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "analysis/table.h"
#include "base/draft.h"
#include "base/text.h"
#include "cli/verb.h"
#include "figure/favourites.h"
#include "figure/output.h"
#include "figure/overview.h"
#include "report/gaps.h"
#include "serve/session.h"

#define DEFAULT_SCALE 2

enum { POLL_MICROSECONDS = 2000, MAX_SCALE = 8 };

/* An option is a shorthand for one key of the description, of the figure or of its every subplot. */
static const struct shorthand {
    const char *option, *key;
    bool of_subplots;
    enum { TEXT, NUMBER, FLAG } type;
    const char *axis; /* the object that holds the key, if any */
} SHORTHANDS[] = {
    {"title", "title"},
    {"colormap", "colormap"},
    {"theme", "theme"},
    {"width", "width", false, NUMBER},
    {"height", "height", false, NUMBER},
    {"shared-scale", "shared_scale", false, FLAG},
    {"from", "min", false, NUMBER, "x"},
    {"to", "max", false, NUMBER, "x"},
    {"type", "type", true},
    {"units", "units", true},
    {"against", "against", true},
    {"by", "by", true},
    {"file", "file", true},
    {"per", "per", true},
    {"derivative", "derivative", true, NUMBER},
};

static bool apply_shorthand(json_t *target, const struct shorthand *shorthand, const char *text, struct error *err)
{
    char *end = NULL;
    json_t *value = shorthand->type == FLAG ? json_true() : NULL;
    if (!value)
        value = shorthand->type == TEXT ? json_string(text) : json_real(g_ascii_strtod(text, &end));
    if (!value || (end && (end == text || *end))) {
        json_decref(value);
        return error_set(err, "--%s takes %s, not '%s'", shorthand->option, end ? "a number" : "UTF-8 text", text);
    }
    if (shorthand->axis && !json_object_get(target, shorthand->axis))
        json_object_set_new(target, shorthand->axis, json_object());
    json_object_set_new(shorthand->axis ? json_object_get(target, shorthand->axis) : target, shorthand->key, value);
    return true;
}

static bool apply_options(json_t *figure, json_t *options, struct error *err)
{
    json_t *subplots = json_object_get(figure, "subplots");
    for (const struct shorthand *each = SHORTHANDS; each < SHORTHANDS + G_N_ELEMENTS(SHORTHANDS); each++) {
        size_t targets = each->of_subplots ? json_array_size(subplots) : 1;
        for (size_t i = 0; options_given(options, each->option) && i < targets; i++)
            if (!apply_shorthand(each->of_subplots ? json_array_get(subplots, i) : figure, each,
                                 options_text(options, each->option, ""), err))
                return false;
    }
    return true;
}

static json_t *figure_of_metrics(json_t *options)
{
    const char *type = options_given(options, "file") ? "source" : (options_given(options, "by") ? "ranking" : NULL);
    json_t *subplots = json_array();
    for (size_t i = 0; i < options_given(options, "metric"); i++) {
        g_autofree char *metric = g_utf8_make_valid(options_at(options, "metric", i), -1);
        json_array_append_new(subplots, g_ascii_strcasecmp(metric, "timeline") == 0
                                            ? json_pack("{ss}", "type", "spans")
                                            : json_pack("{ss ss*}", "metric", metric, "type", type));
    }
    return json_pack("{so}", "subplots", subplots);
}

/* For a run that has nothing else, such as an imported summary: a bar for each metric named, or for the main ones. */
static json_t *figure_of_totals(struct dataset *dataset, json_t *options, struct error *err)
{
    enum { MAIN_TOTALS = 3 };
    json_auto_t *subplots = json_array();
    struct table *table = table_open(dataset->run, "run");
    g_autofree int *columns = overview_columns(table);
    size_t named = options_given(options, "metric");
    for (size_t i = 0; named ? i < named : i < MAIN_TOTALS && columns[i] >= 0; i++) {
        g_autofree char *metric = g_utf8_make_valid(
            named ? options_at(options, "metric", i) : table_column(table, (size_t)columns[i])->name, -1);
        json_array_append_new(subplots, json_pack("{ss ss ss}", "type", "ranking", "by", "run", "metric", metric));
    }
    table_close(table);
    if (json_array_size(subplots))
        return json_pack("{sO}", "subplots", subplots);
    error_format(err, "%s has no numbers to plot", dataset->name);
    return NULL;
}

static json_t *find_favourite(struct session *session, const char *title, struct error *err)
{
    json_auto_t *favourites = json_array();
    struct error problem;
    bool all_read = favourites_load(favourites, session_folders(session), &problem);
    for (size_t i = 0; i < json_array_size(favourites); i++) {
        json_t *favourite = json_array_get(favourites, i);
        if (g_ascii_strcasecmp(json_string_value(json_object_get(favourite, "title")), title) == 0)
            return json_incref(json_object_get(favourite, "figure"));
    }
    error_format(err, "no favourite is called '%s'; %s", title,
                 all_read ? "`memlens view` saves and lists them" : problem.text);
    return NULL;
}

static json_t *choose_figure(struct session *session, json_t *options, struct error *err)
{
    const char *path = options_text(options, "figure", NULL);
    if (path) {
        json_error_t problem;
        json_t *figure = json_load_file(path, 0, &problem);
        if (!figure && problem.line > 0)
            error_format(err, "%s:%d: %s", path, problem.line, problem.text);
        else if (!figure)
            error_format(err, "%s", problem.text);
        return figure;
    }
    if (options_given(options, "favourite"))
        return find_favourite(session, options_text(options, "favourite", ""), err);
    struct dataset *first = g_ptr_array_index(session->datasets, 0);
    g_auto(GStrv) kinds = first->series->len ? NULL : table_kinds(first->run);
    if (kinds && !kinds[0] && !options_given(options, "type"))
        return figure_of_totals(first, options, err);
    if (options_given(options, "metric") || options_given(options, "type"))
        return figure_of_metrics(options);
    json_auto_t *overview = overview_figure(first);
    return json_array_size(json_object_get(overview, "subplots")) ? json_incref(overview)
                                                                  : figure_of_totals(first, options, err);
}

/* A figure of one run is repeated for each run given, subplot by subplot, so that like stands above like. */
static void repeat_for_runs(json_t *figure, size_t run_count)
{
    json_t *subplots = json_object_get(figure, "subplots");
    json_auto_t *repeated = json_array();
    for (size_t i = 0; i < json_array_size(subplots); i++) {
        json_t *subplot = json_array_get(subplots, i);
        if (!json_is_object(subplot) || json_number_value(json_object_get(subplot, "run")) != 0)
            return;
        for (size_t run = 0; run < run_count; run++) {
            json_t *copy = json_copy(subplot);
            json_object_set_new(copy, "run", json_integer((json_int_t)run));
            json_array_append_new(repeated, copy);
        }
    }
    json_object_set(figure, "subplots", repeated);
}

static volatile sig_atomic_t interrupted;

static void note_interruption(int signal)
{
    interrupted = true;
}

/* An interruption is caught, so that the scratch files are removed. */
static bool wait_for_imports(struct session *session, struct error *err)
{
    signal(SIGINT, note_interruption);
    signal(SIGTERM, note_interruption);
    int shown = 0;
    for (double progress; !interrupted && (progress = session_poll(session)) >= 0; g_usleep(POLL_MICROSECONDS))
        if (isatty(STDERR_FILENO) && (int)(100 * progress) > shown)
            fprintf(stderr, "memlens: importing, %d%%\r", shown = (int)(100 * progress));
    if (shown)
        fputs("\033[K", stderr);
    if (interrupted)
        return error_set(err, "interrupted");
    for (guint i = 0; i < session->runs->len; i++) {
        const struct session_run *run = g_ptr_array_index(session->runs, i);
        if (run->failure.text[0])
            return error_set(err, "%s", run->failure.text);
    }
    return true;
}

/* In a script, a grey box where a plot should be is a failure. */
static bool all_found(const struct scene *scene, struct error *err)
{
    for (const struct panel *panel = scene->panels; panel < scene->panels + scene->panel_count; panel++) {
        if (!panel->missing)
            continue;
        g_autoptr(GString) hint = g_string_new(NULL);
        const GPtrArray *names = panel->dataset && panel->type < PLOT_SPANS ? panel->dataset->series_names : NULL;
        for (guint i = 0; names && i < names->len; i++)
            g_string_append_printf(hint, "%s%s", i ? ", " : "; it has ", (char *)g_ptr_array_index(names, i));
        return error_set(err, "%s%s", panel->message, names && !names->len ? "; for totals, add --by KIND" : hint->str);
    }
    return true;
}

static bool draw(struct session *session, json_t *options, const struct output_format *format, double scale,
                 struct error *err)
{
    json_auto_t *figure = choose_figure(session, options, err);
    if (!figure || !apply_options(figure, options, err))
        return false;
    repeat_for_runs(figure, session->datasets->len);
    struct scene *scene = scene_load(figure, (struct dataset *const *)session->datasets->pdata, session->datasets->len,
                                     format->detail, err);
    g_autoptr(GByteArray) bytes = g_byte_array_new();
    bool ok = scene && all_found(scene, err) && format->write(scene, scale, bytes, err);
    scene_free(scene);
    for (guint i = 0; ok && i < session->datasets->len; i++)
        gaps_print(((struct dataset *)g_ptr_array_index(session->datasets, i))->run);
    return ok && draft_save(options_text(options, "output", ""), bytes->data, bytes->len, err);
}

static bool is_an_input(const char *output, char **inputs)
{
    struct stat written, read;
    for (; *inputs && stat(output, &written) == 0; inputs++)
        if (stat(*inputs, &read) == 0 && read.st_dev == written.st_dev && read.st_ino == written.st_ino)
            return true;
    return false;
}

static const struct output_format *check_options(json_t *options, char **operands, struct error *err)
{
    const char *extension = strrchr(options_text(options, "output", ""), '.');
    if (!extension)
        error_format(err, "name the figure's file with -o, ending in .png, .svg, .pdf or .csv");
    else if (is_an_input(options_text(options, "output", ""), operands))
        error_format(err, "%s is an input, and would be lost; choose another name with -o",
                     options_text(options, "output", ""));
    else if (!!options_given(options, "metric") + !!options_given(options, "figure") +
                 !!options_given(options, "favourite") >
             1)
        error_format(err, "give only one of --metric, --figure and --favourite");
    else
        return output_format_find(extension + 1, err);
    return NULL;
}

static int run_plot(json_t *options, char **operands, struct error *err)
{
    const struct output_format *format = check_options(options, operands, err);
    uint64_t scale = DEFAULT_SCALE;
    if (!format || !options_number(options, "scale", 1, MAX_SCALE, &scale, err))
        return EXIT_USAGE;
    struct session *session = session_new();
    bool ok = session_add_operands(session, operands, err) && wait_for_imports(session, err) &&
              draw(session, options, format, (double)scale, err);
    session_free(session);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}

const struct verb plot_verb = {
    .name = "plot",
    .operands = "RUN|FILE|DIR...",
    .summary = "draw the viewer's figures with no browser",
    .example = "memlens plot sim.mlens --metric IPC --metric shaderInsn -o ipc.pdf",
    .options =
        (const struct option_spec[]){
            {"output", 'o', "FILE", "the figure: .png, .svg, .pdf, or .csv for its numbers"},
            {"metric", 'm', "METRIC",
             "a subplot for this metric, or for \"timeline\"; may be repeated; by default the overview"},
            {"figure", 0, "FILE", "draw this JSON description, which can hold every setting"},
            {"favourite", 0, "TITLE", "draw a favourite of the viewer, or a bookmark of AerialVision"},
            {"type", 0, "TYPE", "line, heatmap, stacked, bar, histogram, scatter, source or ranking",
             "line, heatmap, stacked, bar, histogram, scatter, source, ranking"},
            {"derivative", 0, "N", "1 for dy/dx, 0 for the values as recorded; by default as suits the metric"},
            {"units", 0, "MODE", "each (the default), group (banks by channel), sum or mean", "each, group, sum, mean"},
            {"against", 0, "METRIC", "use this metric as x in a line or scatter plot"},
            {"by", 0, "KIND", "rank kernels, functions, objects, ranks... by the metric"},
            {"file", 0, "NAME", "graph the metric over the lines of this source file"},
            {"per", 0, "METRIC", "divide each line's value by this metric"},
            {"from", 0, "X", "start of the x axis, in its own unit: cycles, ns..."},
            {"to", 0, "X", "end of the x axis"},
            {"title", 0, "TEXT", "the figure's title"},
            {"colormap", 0, "NAME", "viridis, cividis, magma, inferno, plasma, blues, heat, gray or diverging",
             "viridis, cividis, magma, inferno, plasma, blues, heat, gray, diverging"},
            {"shared-scale", 0, NULL, "one scale across subplots"},
            {"theme", 0, "NAME", "light (the default) or dark", "light, dark"},
            {"width", 0, "N", "the figure's width, in units of 1/96 inch"},
            {"height", 0, "N", "its height, in the same units"},
            {"scale", 0, "N", "a PNG's pixels per unit: " G_STRINGIFY(DEFAULT_SCALE) " by default"},
            {0},
        },
    .min_operands = 1,
    .max_operands = -1,
    .run = run_plot,
};
