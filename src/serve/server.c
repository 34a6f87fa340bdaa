#include "serve/server.h"

#include <event2/buffer.h>
#include <event2/event.h>
#include <event2/http.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <signal.h>
#include <string.h>
#include <sys/random.h>

#define LOOPBACK "127.0.0.1"
#define API_PREFIX "api/"

enum {
    TOKEN_BYTES = 16,
    TOKEN_LENGTH = 2 * TOKEN_BYTES,
    MAX_HEADER_BYTES = 64 << 10,
    MAX_BODY_BYTES = 1 << 20,
    TICK_MICROSECONDS = 100000,
    HTTP_FORBIDDEN_STATUS = 403,
};

extern const char page_index[], page_script[], page_style[];

static const struct {
    const char *name, *media_type, *text;
} FILES[] = {
    {"", "text/html; charset=utf-8", page_index},
    {"main.js", "text/javascript; charset=utf-8", page_script},
    {"viewer.css", "text/css; charset=utf-8", page_style},
};

/* CodeMirror writes its own styles into the page. */
static const char *const HEADERS[][2] = {
    {"Content-Security-Policy", "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; "
                                "img-src data:; connect-src 'self'; frame-ancestors 'none'; base-uri 'none'"},
    {"Referrer-Policy", "no-referrer"},
    {"X-Content-Type-Options", "nosniff"},
    {"Cache-Control", "no-store"},
};

static const int STOP_SIGNALS[] = {SIGINT, SIGTERM, SIGHUP};

struct server {
    struct api *api;
    struct event_base *events;
    struct evhttp *http;
    struct event *signals[G_N_ELEMENTS(STOP_SIGNALS)];
    char token[TOKEN_LENGTH + 1];
    unsigned port;
    char *url;
    bool (*tick)(void *context);
    void *context;
};

static void respond(struct evhttp_request *request, int status, const char *media_type, const void *body, size_t size)
{
    struct evkeyvalq *headers = evhttp_request_get_output_headers(request);
    evhttp_add_header(headers, "Content-Type", media_type);
    for (size_t i = 0; i < G_N_ELEMENTS(HEADERS); i++)
        evhttp_add_header(headers, HEADERS[i][0], HEADERS[i][1]);
    evbuffer_add(evhttp_request_get_output_buffer(request), body, size);
    evhttp_send_reply(request, status, NULL, NULL);
}

static void refuse(struct evhttp_request *request, int status, const char *reason)
{
    respond(request, status, "text/plain; charset=utf-8", reason, strlen(reason));
}

static bool host_is_loopback(struct evhttp_request *request)
{
    const char *host = evhttp_find_header(evhttp_request_get_input_headers(request), "Host");
    return host && g_regex_match_simple("^(localhost|127\\.0\\.0\\.1|\\[::1\\])(:[0-9]+)?\\z", host,
                                        G_REGEX_CASELESS | G_REGEX_RAW, 0);
}

/* What follows "/TOKEN", or NULL. The comparison takes the same time wherever the first difference is. */
static const char *after_token(const struct server *server, const char *path)
{
    if (!path || path[0] != '/' || strlen(path) < 1 + TOKEN_LENGTH)
        return NULL;
    unsigned difference = 0;
    for (size_t i = 0; i < TOKEN_LENGTH; i++)
        difference |= (unsigned)(path[1 + i] ^ server->token[i]);
    return difference ? NULL : path + 1 + TOKEN_LENGTH;
}

static void serve_call(struct server *server, struct evhttp_request *request, const char *name)
{
    struct evbuffer *input = evhttp_request_get_input_buffer(request);
    json_error_t problem;
    json_auto_t *json = json_loadb((const char *)evbuffer_pullup(input, -1), evbuffer_get_length(input), 0, &problem);
    g_autoptr(GByteArray) body = g_byte_array_new();
    struct api_reply reply = {body};
    struct error err;
    if (json ? api_call(server->api, name, json, &reply, &err) : error_set(&err, "bad request: %s", problem.text))
        respond(request, HTTP_OK, reply.media_type, body->data, body->len);
    else
        refuse(request, HTTP_BADREQUEST, err.text);
}

static void serve_file(struct evhttp_request *request, const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(FILES); i++) {
        if (strcmp(name, FILES[i].name) == 0) {
            respond(request, HTTP_OK, FILES[i].media_type, FILES[i].text, strlen(FILES[i].text));
            return;
        }
    }
    refuse(request, HTTP_NOTFOUND, "No such page.");
}

static void serve(struct evhttp_request *request, void *context)
{
    struct server *server = context;
    const char *rest = after_token(server, evhttp_uri_get_path(evhttp_request_get_evhttp_uri(request)));
    if (!host_is_loopback(request)) {
        refuse(request, HTTP_FORBIDDEN_STATUS,
               "The viewer answers only as localhost. From elsewhere, use an SSH tunnel.");
    } else if (!rest || (*rest && *rest != '/')) {
        refuse(request, HTTP_FORBIDDEN_STATUS, "Open the whole address that `memlens view` printed, with its token.");
    } else if (!*rest) {
        g_autofree char *location = g_strdup_printf("/%s/", server->token);
        evhttp_add_header(evhttp_request_get_output_headers(request), "Location", location);
        refuse(request, HTTP_MOVETEMP, "");
    } else if (evhttp_request_get_command(request) == EVHTTP_REQ_POST && g_str_has_prefix(rest + 1, API_PREFIX)) {
        serve_call(server, request, rest + 1 + strlen(API_PREFIX));
    } else {
        serve_file(request, rest + 1);
    }
}

static bool make_token(struct server *server, struct error *err)
{
    unsigned char bytes[TOKEN_BYTES];
    if (getrandom(bytes, sizeof bytes, 0) != sizeof bytes)
        return error_set(err, "cannot get random bytes for the token: %m");
    for (size_t i = 0; i < sizeof bytes; i++)
        g_snprintf(server->token + 2 * i, 3, "%02x", bytes[i]);
    return true;
}

static bool listen_on(struct server *server, unsigned port, struct error *err)
{
    struct evhttp_bound_socket *bound = evhttp_bind_socket_with_handle(server->http, LOOPBACK, (ev_uint16_t)port);
    struct sockaddr_in address = {0};
    socklen_t size = sizeof address;
    if (!bound || getsockname(evhttp_bound_socket_get_fd(bound), (struct sockaddr *)&address, &size) != 0)
        return error_set(err, "cannot listen on port %u: %m; choose another with --port", port);
    /* Connections inherit this. Without it the last piece of an image waits 40 ms for an acknowledgement. */
    setsockopt(evhttp_bound_socket_get_fd(bound), IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    server->port = ntohs(address.sin_port);
    server->url = g_strdup_printf("http://" LOOPBACK ":%u/%s/", server->port, server->token);
    return true;
}

static void stop(evutil_socket_t signal, short what, void *events)
{
    event_base_loopbreak(events);
}

struct server *server_new(struct api *api, unsigned port, struct error *err)
{
    struct server *server = g_new(struct server, 1);
    *server = (struct server){.api = api, .events = event_base_new()};
    server->http = evhttp_new(server->events);
    evhttp_set_allowed_methods(server->http, EVHTTP_REQ_GET | EVHTTP_REQ_POST);
    evhttp_set_max_headers_size(server->http, MAX_HEADER_BYTES);
    evhttp_set_max_body_size(server->http, MAX_BODY_BYTES);
    evhttp_set_gencb(server->http, serve, server);
    signal(SIGPIPE, SIG_IGN);
    for (size_t i = 0; i < G_N_ELEMENTS(STOP_SIGNALS); i++) {
        server->signals[i] = evsignal_new(server->events, STOP_SIGNALS[i], stop, server->events);
        event_add(server->signals[i], NULL);
    }
    if (make_token(server, err) && listen_on(server, port, err))
        return server;
    server_free(server);
    return NULL;
}

void server_free(struct server *server)
{
    for (size_t i = 0; i < G_N_ELEMENTS(STOP_SIGNALS); i++)
        event_free(server->signals[i]);
    evhttp_free(server->http);
    event_base_free(server->events);
    g_free(server->url);
    g_free(server);
}

unsigned server_port(const struct server *server)
{
    return server->port;
}

const char *server_url(const struct server *server)
{
    return server->url;
}

static void on_tick(evutil_socket_t fd, short what, void *context)
{
    struct server *server = context;
    if (!server->tick(server->context))
        event_base_loopbreak(server->events);
}

void server_run(struct server *server, bool (*tick)(void *context), void *context)
{
    server->tick = tick;
    server->context = context;
    struct event *timer = event_new(server->events, -1, EV_PERSIST, on_tick, server);
    event_add(timer, &(struct timeval){.tv_usec = TICK_MICROSECONDS});
    event_base_dispatch(server->events);
    event_free(timer);
}
