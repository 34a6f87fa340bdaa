#include "serve/api.h"

#include <string.h>

#include "figure/favourites.h"
#include "figure/output.h"
#include "serve/access.h"
#include "serve/describe.h"
#include "serve/recent.h"

/* Exported images have twice the screen's pixels each way: about 200 dots per inch. */
static const double EXPORT_DENSITY = 2;

static bool unpack(json_t *request, struct error *err, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    json_error_t problem;
    int result = json_vunpack_ex(request, &problem, 0, format, arguments);
    va_end(arguments);
    return result == 0 || error_set(err, "bad request: %s", problem.text);
}

static json_t *call_session(struct api *api, json_t *request, struct error *err)
{
    json_t *colormaps = json_array(), *favourites = json_array();
    for (const char *const *name = colormap_names(); *name; name++)
        json_array_append_new(colormaps, json_string(*name));
    struct error warning;
    bool all_read = favourites_load(favourites, session_folders(api->session), &warning);
    return json_pack("{so so so so sb so*}", "runs", session_describe(api->session), "recent", recent_list(),
                     "favourites", favourites, "colormaps", colormaps, "follow", api->follow, "warning",
                     all_read ? NULL : json_text(warning.text));
}

static json_t *call_open(struct api *api, json_t *request, struct error *err)
{
    const char *path;
    bool ok = unpack(request, err, "{ss}", "path", &path) && session_add(api->session, path, err);
    return ok ? call_session(api, request, err) : NULL;
}

static json_t *change_run(struct api *api, json_t *request, void (*change)(struct session *, size_t), struct error *err)
{
    json_int_t number;
    if (!unpack(request, err, "{sI}", "run", &number) || !session_find(api->session, number, err))
        return NULL;
    change(api->session, (size_t)number);
    return call_session(api, request, err);
}

static json_t *call_close(struct api *api, json_t *request, struct error *err)
{
    return change_run(api, request, session_remove, err);
}

static json_t *call_refresh(struct api *api, json_t *request, struct error *err)
{
    return change_run(api, request, session_refresh, err);
}

static json_t *call_browse(struct api *api, json_t *request, struct error *err)
{
    const char *path;
    return unpack(request, err, "{ss}", "path", &path) ? access_browse(session_folders(api->session), path, err) : NULL;
}

static json_t *call_save_favourite(struct api *api, json_t *request, struct error *err)
{
    const char *title, *description;
    json_t *json;
    if (!unpack(request, err, "{ss ss so!}", "title", &title, "description", &description, "figure", &json))
        return NULL;
    struct figure *figure = figure_parse(json, err);
    bool ok =
        figure && (*title || error_set(err, "a favourite needs a title")) && favourites_store(title, request, err);
    figure_free(figure);
    return ok ? call_session(api, request, err) : NULL;
}

static json_t *call_delete_favourite(struct api *api, json_t *request, struct error *err)
{
    const char *title;
    bool ok = unpack(request, err, "{ss}", "title", &title) && favourites_store(title, NULL, err);
    return ok ? call_session(api, request, err) : NULL;
}

static struct dataset *dataset_numbered(struct api *api, json_int_t number, struct error *err)
{
    struct session_run *run = session_find(api->session, number, err);
    struct dataset *dataset = run ? g_ptr_array_index(api->session->datasets, number) : NULL;
    if (run && !dataset)
        error_format(err, "%s is not imported yet", run->name);
    return dataset;
}

static struct dataset *dataset_under(struct api *api, json_t *request, const char *key, struct error *err)
{
    json_int_t number;
    return unpack(request, err, "{sI}", key, &number) ? dataset_numbered(api, number, err) : NULL;
}

static json_t *call_contents(struct api *api, json_t *request, struct error *err)
{
    struct dataset *dataset = dataset_under(api, request, "run", err);
    return dataset ? describe_contents(dataset, err) : NULL;
}

static json_t *call_summary(struct api *api, json_t *request, struct error *err)
{
    struct dataset *dataset = dataset_under(api, request, "run", err);
    return dataset ? describe_summary(dataset, err) : NULL;
}

static json_t *call_compare(struct api *api, json_t *request, struct error *err)
{
    const char *kind;
    struct dataset *a = unpack(request, err, "{ss}", "by", &kind) ? dataset_under(api, request, "a", err) : NULL;
    struct dataset *b = a ? dataset_under(api, request, "b", err) : NULL;
    return b ? describe_comparison(a, b, kind, err) : NULL;
}

static json_t *call_source(struct api *api, json_t *request, struct error *err)
{
    struct figure *figure = figure_parse(json_object_get(request, "figure"), err);
    struct dataset *dataset = figure ? dataset_numbered(api, figure->subplots[0].run, err) : NULL;
    bool ok = dataset && (figure->subplots[0].metric || error_set(err, "bad request: no metric"));
    json_t *reply = ok ? describe_source(dataset, &figure->subplots[0], err) : NULL;
    figure_free(figure);
    return reply;
}

static struct scene *load_scene(struct api *api, json_t *request, enum scene_detail detail, struct error *err)
{
    const GPtrArray *datasets = api->session->datasets;
    return scene_load(json_object_get(request, "figure"), (struct dataset *const *)datasets->pdata, datasets->len,
                      detail, err);
}

/* Makes api->scene the requested figure, loading it unless it is that already. */
static bool keep_scene(struct api *api, json_t *request, struct error *err)
{
    if (api->scene && api->scene_generation == api->session->generation &&
        json_equal(api->scene->figure->json, json_object_get(request, "figure")))
        return true;
    scene_free(api->scene);
    api->scene = load_scene(api, request, SCENE_PIXELS, err);
    api->scene_generation = api->session->generation;
    return api->scene != NULL;
}

static int append_json(const char *text, size_t size, void *body)
{
    g_byte_array_append(body, (const guint8 *)text, (guint)size);
    return 0;
}

/* The reply is a line of JSON and then the PNG: one round trip through a tunnel, and nothing to decode. */
static bool draw_figure(struct api *api, json_t *request, struct api_reply *reply, struct error *err)
{
    double density;
    g_autoptr(GByteArray) png = g_byte_array_new();
    if (!unpack(request, err, "{sF}", "density", &density) || !keep_scene(api, request, err) ||
        !scene_write_quick_png(api->scene, density, png, err))
        return false;
    const struct figure *figure = api->scene->figure;
    json_auto_t *drawing =
        json_pack("{sf sf so}", "width", figure->width, "height", figure->height, "panels", scene_geometry(api->scene));
    json_dump_callback(drawing, append_json, reply->body, JSON_COMPACT);
    g_byte_array_append(reply->body, (const guint8 *)"\n", 1);
    g_byte_array_append(reply->body, png->data, png->len);
    reply->media_type = "application/octet-stream";
    return true;
}

static json_t *call_probe(struct api *api, json_t *request, struct error *err)
{
    double x, y;
    if (!unpack(request, err, "{sF sF}", "x", &x, "y", &y) || !keep_scene(api, request, err))
        return NULL;
    return scene_probe(api->scene, x, y);
}

static bool export_figure(struct api *api, json_t *request, struct api_reply *reply, struct error *err)
{
    const char *name;
    const struct output_format *format =
        unpack(request, err, "{ss}", "format", &name) ? output_format_find(name, err) : NULL;
    struct scene *scene = format ? load_scene(api, request, format->detail, err) : NULL;
    bool ok = scene && format->write(scene, EXPORT_DENSITY, reply->body, err);
    if (ok)
        reply->media_type = format->media_type;
    scene_free(scene);
    return ok;
}

static const struct {
    const char *name;
    json_t *(*call)(struct api *api, json_t *request, struct error *err);
} CALLS[] = {
    {"session", call_session},
    {"open", call_open},
    {"close", call_close},
    {"refresh", call_refresh},
    {"browse", call_browse},
    {"save-favourite", call_save_favourite},
    {"delete-favourite", call_delete_favourite},
    {"contents", call_contents},
    {"summary", call_summary},
    {"source", call_source},
    {"compare", call_compare},
    {"probe", call_probe},
};

static bool dispatch(struct api *api, const char *name, json_t *request, struct api_reply *reply, struct error *err)
{
    if (strcmp(name, "draw") == 0)
        return draw_figure(api, request, reply, err);
    if (strcmp(name, "export") == 0)
        return export_figure(api, request, reply, err);
    for (size_t i = 0; i < G_N_ELEMENTS(CALLS); i++) {
        if (strcmp(name, CALLS[i].name) != 0)
            continue;
        error_format(err, "cannot build the reply to \"%s\"", name);
        json_auto_t *result = CALLS[i].call(api, request, err);
        reply->media_type = "application/json";
        return result && json_dump_callback(result, append_json, reply->body, JSON_COMPACT) == 0;
    }
    return error_set(err, "no such call: %s", name);
}

bool api_call(struct api *api, const char *name, json_t *request, struct api_reply *reply, struct error *err)
{
    bool ok = dispatch(api, name, request, reply, err);
    session_release(api->session);
    return ok;
}

void api_clear(struct api *api)
{
    g_clear_pointer(&api->scene, scene_free);
}
