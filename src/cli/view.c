#include <glib.h>
#include <stdlib.h>

#include "base/text.h"
#include "cli/verb.h"
#include "serve/access.h"
#include "serve/recent.h"
#include "serve/server.h"

/* Remembered from one session to the next, an SSH tunnel keeps working. If the port is taken, any other will do. */
#define DEFAULT_PORT 8471

struct viewing {
    struct api api;
    bool started; /* whether the first imports have ended */
    struct error *err;
};

/* With nothing to show and nothing to wait for, the command fails as `import` would. */
static bool watch_first_imports(void *context)
{
    struct viewing *viewing = context;
    struct session *session = viewing->api.session;
    if (session_poll(session) >= 0 || viewing->started)
        return true;
    viewing->started = true;
    const struct session_run *only = g_ptr_array_index(session->runs, 0);
    if (session->runs->len == 1 && only->failure.text[0] && !viewing->api.follow) {
        *viewing->err = only->failure;
        return false;
    }
    for (guint i = 0; i < session->runs->len; i++) {
        const struct session_run *run = g_ptr_array_index(session->runs, i);
        if (run->failure.text[0])
            text_message("%s", run->failure.text);
    }
    return true;
}

/* The address goes through a private file: on the browser's command line, every user could read the token. */
static char *open_browser(const char *url)
{
    char *path = g_strdup_printf("%s/memlens-view-%d.html", g_get_user_runtime_dir(), getpid());
    g_autofree char *page = g_strdup_printf("<!doctype html><meta http-equiv=\"refresh\" content=\"0;url=%s\">\n", url);
    if (g_file_set_contents_full(path, page, -1, G_FILE_SET_CONTENTS_CONSISTENT, 0600, NULL))
        g_spawn_async(NULL, (char *[]){"xdg-open", path, NULL}, NULL,
                      G_SPAWN_SEARCH_PATH | G_SPAWN_STDOUT_TO_DEV_NULL | G_SPAWN_STDERR_TO_DEV_NULL, NULL, NULL, NULL,
                      NULL);
    return path;
}

static void serve(struct server *server, struct viewing *viewing, bool wants_browser)
{
    printf("%s\n", server_url(server));
    fflush(stdout);
    bool has_desktop = (g_getenv("DISPLAY") || g_getenv("WAYLAND_DISPLAY")) && !g_getenv("SSH_CONNECTION");
    if (!has_desktop)
        text_message("from another machine, first run: ssh -N -L %u:127.0.0.1:%u %s@%s", server_port(server),
                     server_port(server), g_get_user_name(), g_get_host_name());
    text_message("open the address above in a browser; Ctrl-C stops the viewer");
    g_autofree char *launcher = has_desktop && wants_browser ? open_browser(server_url(server)) : NULL;
    server_run(server, watch_first_imports, viewing);
    if (launcher)
        unlink(launcher);
}

static bool load(struct session *session, json_t *options, char **operands, struct error *err)
{
    for (size_t i = 0; i < options_given(options, "allow"); i++)
        if (!access_allow(session->roots, options_at(options, "allow", i), err))
            return false;
    if (!session_add_operands(session, operands, err))
        return false;
    for (guint i = 0; i < session->runs->len; i++)
        recent_add(((struct session_run *)g_ptr_array_index(session->runs, i))->paths[0]);
    return true;
}

static int run_view(json_t *options, char **operands, struct error *err)
{
    uint64_t port = DEFAULT_PORT;
    if (!options_number(options, "port", 0, G_MAXUINT16, &port, err))
        return EXIT_USAGE;
    struct viewing viewing = {{session_new(), options_given(options, "follow")}, .err = err};
    struct error unused;
    struct server *server = NULL;
    if (load(viewing.api.session, options, operands, err)) {
        server = server_new(&viewing.api, (unsigned)port, options_given(options, "port") ? err : &unused);
        if (!server && !options_given(options, "port"))
            server = server_new(&viewing.api, 0, err);
    }
    if (server) {
        serve(server, &viewing, !options_given(options, "no-browser"));
        server_free(server);
    }
    api_clear(&viewing.api);
    session_free(viewing.api.session);
    return err->text[0] ? EXIT_FAILURE : EXIT_SUCCESS;
}

const struct verb view_verb = {
    .name = "view",
    .operands = "RUN|FILE|DIR...",
    .summary = "explore runs, or a simulator's files, in a browser",
    .example = "memlens view app.mlens",
    .options =
        (const struct option_spec[]){
            {"follow", 'f', NULL, "keep reading files that are still growing"},
            {"port", 0, "N",
             "listen on this port of 127.0.0.1; by default " G_STRINGIFY(DEFAULT_PORT) " or any free one"},
            {"allow", 0, "DIR", "let the page open files under this directory too; may be repeated"},
            {"no-browser", 0, NULL, "only print the address"},
            {0},
        },
    .min_operands = 1,
    .max_operands = -1,
    .run = run_view,
};
