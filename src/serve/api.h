/* The calls that the page makes, apart from HTTP. Each takes a JSON object; web/src/api.ts lists them. */
#pragma once

#include "serve/session.h"

struct api {
    struct session *session;
    bool follow; /* whether the page starts out following its files */

    /* The figure last drawn, kept for the values under the pointer. */
    struct scene *scene;
    unsigned scene_generation;
};

struct api_reply {
    GByteArray *body;
    const char *media_type;
};

bool api_call(struct api *api, const char *name, json_t *request, struct api_reply *reply, struct error *err);
void api_clear(struct api *api);
