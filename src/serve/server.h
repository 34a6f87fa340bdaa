/* The viewer's HTTP server.
 *
 * It listens on loopback alone. Other users of the machine are kept out by a random token, which is the first part of
 * every path, and web pages that point a name of their own at 127.0.0.1 by a check of the Host header. Any port passes
 * that check, since an SSH tunnel may use another. There are no cookies: browsers share those between ports. */
#pragma once

#include "serve/api.h"

struct server;

/* Port 0 takes any free one. */
struct server *server_new(struct api *api, unsigned port, struct error *err);
void server_free(struct server *server);

unsigned server_port(const struct server *server);
const char *server_url(const struct server *server);

/* Serves until SIGINT, SIGTERM or SIGHUP, or until `tick`, which is called ten times a second, returns false. */
void server_run(struct server *server, bool (*tick)(void *context), void *context);
