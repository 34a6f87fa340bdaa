/* A file being imported, plain or gzipped, read once from front to back in bounded memory. */
#pragma once

#include <glib.h>
#include <stddef.h>
#include <stdint.h>

struct error;
struct input;

enum { INPUT_MAX_PIECE_BYTES = 256 << 20 }; /* the longest line, frame or file that is read whole */

/* A place to come back to in a file that has since grown. */
struct input_mark {
    int64_t file_offset; /* in a gzipped file, of the member that holds the place */
    int64_t skip;        /* text between there and the place */
    int64_t lines_before;
};

struct input *input_open(const char *path, struct error *err);
struct input *input_open_at(const char *path, struct input_mark mark, struct error *err);
void input_close(struct input *in);

const char *input_path(const struct input *in);

/* Called now and then with the bytes of the file read since the last call. Returning false cancels the reading. */
typedef bool input_watcher(void *context, int64_t bytes);
void input_watch(struct input *in, input_watcher *watcher, void *context);

/* The next megabyte or so, without consuming it. A zero follows it. Valid until the next call on the input. */
const char *input_peek(struct input *in, size_t *size);

/* Web pages and mail turn spaces into no-break spaces. Turns them back in a text that a zero follows, and returns its
 * new length. */
size_t input_make_spaces_plain(char *text, size_t length);

/* The next line with plain spaces and without its line end, or NULL at the end. The caller may change it; valid until
 * the next call. */
char *input_line(struct input *in, size_t *length);

/* Facts about the line last returned. */
int64_t input_line_number(const struct input *in);
bool input_line_was_ended(const struct input *in);
struct input_mark input_line_mark(const struct input *in);

/* At least `wanted` bytes if the file has them, without consuming them. */
const void *input_peek_bytes(struct input *in, size_t wanted, size_t *size);

/* The next `size` bytes, or NULL if there are fewer. */
const void *input_take(struct input *in, size_t size);

/* All that is left, with a zero after it; NULL if the input stops before its end. */
const char *input_rest(struct input *in, size_t *size, struct error *err);

enum input_end {
    INPUT_WHOLE,   /* so far, at least */
    INPUT_CUT,     /* it ends inside a gzip member */
    INPUT_DAMAGED, /* what came before the damage was returned */
    INPUT_FAILED,  /* it could not be read, or reading was cancelled */
};

/* How the input ended and, unless whole, why and where. */
enum input_end input_ending(const struct input *in, const char **reason);

/* Sets an error that starts with the file and the line last returned. Returns false. */
bool input_error(const struct input *in, struct error *err, const char *format, ...) G_GNUC_PRINTF(3, 4);
