#include "serve/report_html.h"

#include "figure/output.h"
#include "figure/overview.h"
#include "serve/describe.h"

enum { FIGURE_WIDTH = 1220, FIGURE_DENSITY = 2 };

extern const char report_script[], report_style[];

static bool add_overview(struct dataset *dataset, json_t *figures, struct error *err)
{
    json_auto_t *description = overview_figure(dataset);
    if (json_array_size(json_object_get(description, "subplots")) == 0)
        return true;
    json_object_set_new(description, "width", json_integer(FIGURE_WIDTH));
    struct scene *scene = scene_load(description, &dataset, 1, SCENE_PIXELS, err);
    const struct output_format *format = output_format_find("png", err);
    g_autoptr(GByteArray) png = g_byte_array_new();
    bool ok = scene && format->write(scene, FIGURE_DENSITY, png, err);
    scene_free(scene);
    g_autofree char *encoded = g_base64_encode(png->data, png->len);
    json_array_append_new(figures,
                          json_pack("{ss ss+}", "title", "Overview", "image", "data:image/png;base64,", encoded));
    return ok;
}

/* With "<" escaped, no name in the run can end the script element that holds the data. */
static int write_escaped(const char *text, size_t size, void *out)
{
    for (size_t i = 0; i < size; i++) {
        if (text[i] == '<')
            fputs("\\u003c", out);
        else
            fputc(text[i], out);
    }
    return 0;
}

bool report_html(FILE *out, struct run *run, const struct report_request *request, struct error *err)
{
    if (request->by)
        return error_set(err, "the HTML report holds every table; leave out --by");
    struct dataset *dataset = dataset_open(run_path(run), NULL, err);
    json_auto_t *summary = dataset ? describe_summary(dataset, err) : NULL;
    json_auto_t *figures = json_array();
    bool ok = summary && add_overview(dataset, figures, err);
    dataset_close(dataset);
    if (!ok)
        return false;

    json_auto_t *data = json_pack("{sO sO}", "summary", summary, "figures", figures);
    fprintf(out,
            "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
            "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
            "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; img-src data:; "
            "style-src 'unsafe-inline'; script-src 'unsafe-inline'\">\n"
            "<title>memlens</title>\n<style>%s</style>\n<body>\n"
            "<noscript>This report needs JavaScript. It loads nothing from the network.</noscript>\n"
            "<script type=\"application/json\" id=\"report\">",
            report_style);
    json_dump_callback(data, write_escaped, out, JSON_COMPACT);
    fprintf(out, "</script>\n<script>%s</script>\n</body>\n</html>\n", report_script);
    return true;
}
