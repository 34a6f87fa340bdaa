#include "figure/description.h"

#include <glib.h>
#include <math.h>
#include <string.h>

enum {
    DEFAULT_WIDTH = 1000,
    DEFAULT_HISTOGRAM_BINS = 40,
    MIN_SIDE = 100,
    MAX_SIDE = 16000,
    MAX_SUBPLOTS = 256,
    MAX_HISTOGRAM_BINS = 2000,
    MAX_RANKED = 10000,
    MIN_FONT = 4,
    MAX_FONT = 72,
};

static const struct font_sizes DEFAULT_FONT = {.title = 16, .label = 12.5, .tick = 11};

static const char *const PLOT_TYPES[] = {"auto",    "line",  "heatmap", "stacked", "bar", "histogram",
                                         "scatter", "spans", "source",  "ranking", NULL};
static const char *const UNIT_MODES[] = {"each", "group", "sum", "mean", NULL};

const char *plot_type_name(enum plot_type type)
{
    return PLOT_TYPES[type];
}

/* Reads the keys of one JSON object. The first mistake is kept, so that callers need no check after every key, and
 * keys that nobody asked for are refused at the end: a misspelt setting must not be silently ignored. */
struct reader {
    json_t *unread;
    char *place;
    bool *ok;
    struct error *err;
};

static void reader_fail(struct reader *reader, const char *key, const char *expected)
{
    if (*reader->ok)
        *reader->ok = error_set(reader->err, "%s%s: expected %s", reader->place, key, expected);
}

/* Takes ownership of `place`. */
static struct reader reader_open(json_t *object, char *place, bool *ok, struct error *err)
{
    if (object && !json_is_object(object) && *ok)
        *ok = error_set(err, "%.*s: expected an object", (int)strlen(place) - 1, place);
    return (struct reader){json_is_object(object) ? json_copy(object) : json_object(), place, ok, err};
}

static void reader_close(struct reader *reader)
{
    void *left = json_object_iter(reader->unread);
    if (left && *reader->ok)
        *reader->ok = error_set(reader->err, "%s%s: unknown key", reader->place, json_object_iter_key(left));
    json_decref(reader->unread);
    g_free(reader->place);
}

/* The value stays alive in the figure's JSON. A null counts as left out. */
static json_t *take(struct reader *reader, const char *key)
{
    json_t *value = json_object_get(reader->unread, key);
    json_object_del(reader->unread, key);
    return json_is_null(value) ? NULL : value;
}

static struct reader take_object(struct reader *reader, const char *key)
{
    return reader_open(take(reader, key), g_strconcat(reader->place, key, ".", NULL), reader->ok, reader->err);
}

static const char *take_text(struct reader *reader, const char *key)
{
    json_t *value = take(reader, key);
    if (value && !json_is_string(value))
        reader_fail(reader, key, "a string");
    return json_string_value(value);
}

static int take_flag(struct reader *reader, const char *key, int fallback)
{
    json_t *value = take(reader, key);
    if (value && !json_is_boolean(value))
        reader_fail(reader, key, "true or false");
    return value ? json_is_true(value) : fallback;
}

static double take_number(struct reader *reader, const char *key, double fallback, double min, double max)
{
    json_t *value = take(reader, key);
    if (!value)
        return fallback;
    double number = json_number_value(value);
    if (json_is_number(value) && number >= min && number <= max)
        return number;
    g_autofree char *expected = g_strdup_printf("a number from %g to %g", min, max);
    reader_fail(reader, key, expected);
    return fallback;
}

/* Returns the index of the word in `choices`; the first is the default. */
static int take_choice(struct reader *reader, const char *key, const char *const *choices)
{
    const char *word = take_text(reader, key);
    for (int i = 0; word && choices[i]; i++)
        if (g_ascii_strcasecmp(word, choices[i]) == 0)
            return i;
    if (word) {
        g_autofree char *list = g_strjoinv(", ", (char **)choices);
        g_autofree char *expected = g_strdup_printf("one of %s, not \"%s\"", list, word);
        reader_fail(reader, key, expected);
    }
    return 0;
}

static const struct colormap *take_colormap(struct reader *reader, const struct colormap *fallback)
{
    bool given = json_is_string(json_object_get(reader->unread, "colormap"));
    int index = take_choice(reader, "colormap", colormap_names());
    return given || !fallback ? colormap_at((size_t)index) : fallback;
}

static enum metric_combine take_combine(struct reader *reader, const char *key)
{
    static const char *const WORDS[] = {"auto", "sum", "max", "mean", NULL};
    static const enum metric_combine MODES[] = {COMBINE_NONE, COMBINE_SUM, COMBINE_MAX, COMBINE_MEAN};
    return MODES[take_choice(reader, key, WORDS)];
}

static struct axis_settings take_axis(struct reader *parent, const char *key)
{
    struct reader reader = take_object(parent, key);
    struct axis_settings axis;
    axis.label = take_text(&reader, "label");
    axis.range.min = take_number(&reader, "min", NAN, -SCALE_LIMIT, SCALE_LIMIT);
    axis.range.max = take_number(&reader, "max", NAN, -SCALE_LIMIT, SCALE_LIMIT);
    axis.log = take_flag(&reader, "log", -1);
    if (axis.range.max <= axis.range.min)
        reader_fail(&reader, "max", "a number above min");
    reader_close(&reader);
    return axis;
}

static void read_subplot(struct reader *reader, struct subplot *subplot, const struct colormap *colormap)
{
    subplot->run = (int)take_number(reader, "run", 0, 0, G_MAXINT);
    subplot->type = take_choice(reader, "type", PLOT_TYPES);
    subplot->metric = take_text(reader, "metric");
    subplot->title = take_text(reader, "title");
    subplot->weight = take_number(reader, "height", NAN, 0.1, 20);
    subplot->derivative = (int)take_number(reader, "derivative", DERIVATIVE_AUTO, 0, DERIVATIVE_MAX);
    subplot->units = take_choice(reader, "units", UNIT_MODES);
    subplot->against = take_text(reader, "against");
    subplot->bins = (int)take_number(reader, "bins", DEFAULT_HISTOGRAM_BINS, 1, MAX_HISTOGRAM_BINS);
    subplot->x = take_axis(reader, "x");
    subplot->y = take_axis(reader, "y");
    subplot->color = take_axis(reader, "color");
    subplot->colormap = take_colormap(reader, colormap);
    subplot->file = take_text(reader, "file");
    subplot->by = take_text(reader, "by");
    subplot->per = take_text(reader, "per");
    subplot->combine = take_combine(reader, "combine");
    subplot->per_combine = take_combine(reader, "per_combine");
    subplot->top = (int)take_number(reader, "top", 0, 1, MAX_RANKED);
    subplot->during = take_axis(reader, "during").range;
    if (!subplot->metric && subplot->type != PLOT_SPANS)
        reader_fail(reader, "metric", "a metric's name");
}

static void read_subplots(struct reader *reader, struct figure *figure)
{
    const struct colormap *colormap = take_colormap(reader, NULL);
    json_t *list = take(reader, "subplots");
    if (json_array_size(list) == 0 || json_array_size(list) > MAX_SUBPLOTS) {
        g_autofree char *expected = g_strdup_printf("a list of 1 to %d subplots", MAX_SUBPLOTS);
        reader_fail(reader, "subplots", expected);
        return;
    }
    figure->subplot_count = json_array_size(list);
    figure->subplots = g_new0(struct subplot, figure->subplot_count);
    for (size_t i = 0; i < figure->subplot_count; i++) {
        char *place = g_strdup_printf("%ssubplots[%zu].", reader->place, i);
        struct reader inner = reader_open(json_array_get(list, i), place, reader->ok, reader->err);
        read_subplot(&inner, &figure->subplots[i], colormap);
        reader_close(&inner);
    }
}

static void read_style(struct reader *reader, struct figure *figure)
{
    struct reader font = take_object(reader, "font");
    figure->font.title = take_number(&font, "title", DEFAULT_FONT.title, MIN_FONT, MAX_FONT);
    figure->font.label = take_number(&font, "label", DEFAULT_FONT.label, MIN_FONT, MAX_FONT);
    figure->font.tick = take_number(&font, "tick", DEFAULT_FONT.tick, MIN_FONT, MAX_FONT);
    reader_close(&font);

    struct reader margins = take_object(reader, "margins");
    figure->margins.left = take_number(&margins, "left", NAN, 0, MAX_SIDE);
    figure->margins.right = take_number(&margins, "right", NAN, 0, MAX_SIDE);
    figure->margins.top = take_number(&margins, "top", NAN, 0, MAX_SIDE);
    figure->margins.bottom = take_number(&margins, "bottom", NAN, 0, MAX_SIDE);
    figure->margins.spacing = take_number(&margins, "spacing", NAN, 0, MAX_SIDE);
    reader_close(&margins);

    struct reader ticks = take_object(reader, "ticks");
    figure->x_tick_density = take_number(&ticks, "x", 1, 0.1, 10);
    figure->y_tick_density = take_number(&ticks, "y", 1, 0.1, 10);
    reader_close(&ticks);

    static const char *const THEMES[] = {"light", "dark", NULL};
    figure->theme = take_choice(reader, "theme", THEMES) ? &THEME_DARK : &THEME_LIGHT;
    figure->grid = take_flag(reader, "grid", true);
    figure->boundaries = take_flag(reader, "boundaries", true);
    figure->shared_scale = take_flag(reader, "shared_scale", false);
}

struct figure *figure_parse(json_t *json, struct error *err)
{
    struct figure *figure = g_new0(struct figure, 1);
    figure->json = json_incref(json);

    bool ok = true;
    struct reader reader = reader_open(json, g_strdup("figure."), &ok, err);
    read_subplots(&reader, figure);
    read_style(&reader, figure);
    figure->title = take_text(&reader, "title");
    figure->width = take_number(&reader, "width", DEFAULT_WIDTH, MIN_SIDE, MAX_SIDE);
    figure->height = take_number(&reader, "height", NAN, MIN_SIDE, MAX_SIDE);
    figure->x = take_axis(&reader, "x");
    reader_close(&reader);
    if (ok)
        return figure;
    figure_free(figure);
    return NULL;
}

void figure_free(struct figure *figure)
{
    if (!figure)
        return;
    json_decref(figure->json);
    g_free(figure->subplots);
    g_free(figure);
}
