/* Records on their way to the image's files. No descriptor stays open, so the program cannot see or close one. */
#pragma once

#include "cpu/stream.h"
#include "cpu/translate/regions.h"

/* Starts as zeros. */
struct output {
    char *data;
    size_t size, capacity;
    size_t record; /* where the open one starts */
};

/* Chooses the names of a new image's files, and makes its log. */
void output_start(const char *folder);

void output_open(struct output *output, uint32_t type);
void output_add(struct output *output, const void *data, size_t size);
/* Room for `size` bytes, which the caller may fill and then add to `output->size`. */
void *output_room(struct output *output, size_t size);
void output_close(struct output *output);
/* A whole record. `text` may be NULL. */
void output_record(struct output *output, uint32_t type, const void *data, size_t size, const char *text);

void output_image(struct output *output, const char *program);
void output_module(struct output *output, const struct module *module);
void output_block(struct output *output, uint32_t id, bool with_dependences);

/* Appends to the stream's file and empties the output. What could not be written is kept, up to a limit. */
bool output_flush(struct output *output, const char *stream);
/* Replaces the stream's file. */
void output_replace(struct output *output, const char *stream);
/* Adds a gap to the log at once. It neither allocates nor locks. */
void output_gap(const char *reason, const char *detail);
/* Whether anything has been dropped, so that the image cannot end in good order. */
bool output_lost(void);
