/*
 * A gzipped file may have many members (GPGPU-Sim writes one for each sample). A member's text is held back until its
 * checksum has been verified, so damage never reaches a parser as plausible numbers. Only a member too large to hold
 * is passed on unchecked, and the reason for stopping then says so.
 */
#include "formats/input.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <isa-l/igzip_lib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"

enum {
    CHUNK_BYTES = 128 << 10, /* small enough to be parsed while it is still in the cache */
    PEEK_BYTES = 1 << 20,
    HELD_BACK_BYTES = 4 << 20,
};

static const char gzip_magic[] = "\x1f\x8b";
static const char no_break_space[] = "\u00a0";
static const char byte_order_mark[] = "\xef\xbb\xbf";

struct member {
    int64_t file_offset, text_offset;
};

struct input {
    char *path;
    int fd;
    int64_t file_offset;
    input_watcher *watcher;
    void *watcher_context;

    /* text[at, ready) is for the parser, and text[ready, filled) is held back. */
    char *text;
    size_t at, ready, filled, capacity;
    int64_t text_offset; /* of text[0] */
    char hidden;         /* the byte at text[ready] while a peek's zero stands there */
    bool is_hiding;

    int64_t line_number, line_offset;
    bool line_was_ended, may_have_no_break_space;
    char line_end; /* CR in a file that has no LF, as some spreadsheets save; 0 until the first line is read */

    struct inflate_state *inflate; /* NULL for a plain file */
    uint8_t *packed;
    bool in_member;
    GArray *members; /* those whose text is in the buffer */

    bool has_ended;
    enum input_end ending;
    char *reason;
};

static G_GNUC_PRINTF(3, 4) void stop(struct input *in, enum input_end ending, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_free(in->reason);
    in->reason = g_strdup_vprintf(format, args);
    va_end(args);
    in->ending = ending;
    in->has_ended = true;
}

static size_t read_chunk(struct input *in, void *into)
{
    ssize_t size = pread(in->fd, into, CHUNK_BYTES, in->file_offset);
    if (size < 0)
        stop(in, INPUT_FAILED, "%s", g_strerror(errno));
    else if (in->watcher && !in->watcher(in->watcher_context, size))
        stop(in, INPUT_FAILED, "cancelled");
    in->has_ended |= size == 0;
    if (in->has_ended)
        return 0;
    in->file_offset += size;
    return (size_t)size;
}

static const struct member *last_member(const struct input *in)
{
    return &g_array_index(in->members, struct member, in->members->len - 1);
}

static void start_member(struct input *in)
{
    struct inflate_state *state = in->inflate;
    uint8_t *next = state->next_in;
    uint32_t available = state->avail_in;
    isal_inflate_reset(state);
    state->crc_flag = ISAL_GZIP;
    state->next_in = next;
    state->avail_in = available;
    struct member member = {in->file_offset - available, in->text_offset + (int64_t)in->filled};
    g_array_append_val(in->members, member);
    in->in_member = true;
}

static void stop_at_damage(struct input *in)
{
    bool passed_on = last_member(in)->text_offset < in->text_offset + (int64_t)in->ready;
    in->filled = in->ready;
    stop(in, INPUT_DAMAGED, "the gzip member at byte %" PRId64 " is damaged%s", last_member(in)->file_offset,
         passed_on ? ", and what was read from it before that showed may be wrong" : "");
}

static void inflate_chunk(struct input *in)
{
    struct inflate_state *state = in->inflate;
    bool has_pending_text = in->in_member && state->avail_out == 0;
    if (state->avail_in == 0 && !has_pending_text) {
        state->next_in = in->packed;
        state->avail_in = (uint32_t)read_chunk(in, in->packed);
        if (in->has_ended && in->in_member && in->ending == INPUT_WHOLE) {
            in->ready = in->filled;
            stop(in, INPUT_CUT, "the file ends inside the gzip member at byte %" PRId64, last_member(in)->file_offset);
        }
        if (in->has_ended)
            return;
    }
    if (!in->in_member)
        start_member(in);
    state->next_out = (uint8_t *)in->text + in->filled;
    state->avail_out = CHUNK_BYTES;
    if (isal_inflate(state) != ISAL_DECOMP_OK) {
        stop_at_damage(in);
        return;
    }
    in->filled += CHUNK_BYTES - state->avail_out;
    in->in_member = state->block_state != ISAL_BLOCK_FINISH;
    if (!in->in_member || in->filled - in->ready >= HELD_BACK_BYTES)
        in->ready = in->filled;
}

static void drop_consumed_text(struct input *in)
{
    if (in->at == 0)
        return;
    memmove(in->text, in->text + in->at, in->filled - in->at);
    in->text_offset += (int64_t)in->at;
    in->ready -= in->at;
    in->filled -= in->at;
    in->at = 0;
    guint gone = 0;
    while (gone + 1 < in->members->len &&
           g_array_index(in->members, struct member, gone + 1).text_offset <= in->text_offset)
        gone++;
    g_array_remove_range(in->members, 0, gone);
}

static inline void end_peek(struct input *in)
{
    if (in->is_hiding)
        in->text[in->ready] = in->hidden;
    in->is_hiding = false;
}

/* Makes `wanted` bytes ready, if the file has them. */
static bool fill(struct input *in, size_t wanted)
{
    end_peek(in);
    if (in->ready - in->at >= wanted)
        return true;
    drop_consumed_text(in);
    while (in->ready < wanted && !in->has_ended) {
        if (in->ready > INPUT_MAX_PIECE_BYTES) {
            stop(in, INPUT_FAILED, "what follows line %" PRId64 " is a line, record or document of over %d MiB",
                 in->line_number, INPUT_MAX_PIECE_BYTES >> 20);
            in->at = in->ready;
            return false;
        }
        if (in->filled + CHUNK_BYTES >= in->capacity) {
            in->capacity = 2 * (in->filled + CHUNK_BYTES);
            in->text = g_realloc(in->text, in->capacity);
        }
        size_t before = in->filled;
        if (in->inflate)
            inflate_chunk(in);
        else
            in->ready = in->filled += read_chunk(in, in->text + in->filled);
        if (in->filled > before && memchr(in->text + before, *no_break_space, in->filled - before))
            in->may_have_no_break_space = true;
    }
    return in->ready >= wanted;
}

struct input *input_open_at(const char *path, struct input_mark mark, struct error *err)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    struct stat status;
    bool is_open = fd >= 0 && fstat(fd, &status) == 0;
    if (!is_open || !S_ISREG(status.st_mode)) {
        error_format(err, "%s: %s", path, is_open ? "not a regular file" : g_strerror(errno));
        if (fd >= 0)
            close(fd);
        return NULL;
    }
    struct input *in = g_new0(struct input, 1);
    in->path = g_strdup(path);
    in->fd = fd;
    in->file_offset = mark.file_offset;
    in->line_number = mark.lines_before;
    in->capacity = CHUNK_BYTES;
    in->text = g_malloc0(in->capacity);
    in->members = g_array_new(false, false, sizeof(struct member));

    char magic[sizeof gzip_magic] = "";
    if (pread(fd, magic, sizeof magic - 1, 0) > 0 && strcmp(magic, gzip_magic) == 0) {
        in->inflate = g_new0(struct inflate_state, 1);
        in->packed = g_malloc(CHUNK_BYTES);
        isal_inflate_init(in->inflate);
    } else {
        g_array_append_val(in->members, ((struct member){.file_offset = mark.file_offset}));
    }
    for (int64_t left = mark.skip; left > 0 && input_take(in, (size_t)MIN(left, CHUNK_BYTES));)
        left -= CHUNK_BYTES;
    return in;
}

struct input *input_open(const char *path, struct error *err)
{
    return input_open_at(path, (struct input_mark){0}, err);
}

void input_close(struct input *in)
{
    if (!in)
        return;
    close(in->fd);
    g_array_unref(in->members);
    g_free(in->inflate);
    g_free(in->packed);
    g_free(in->text);
    g_free(in->reason);
    g_free(in->path);
    g_free(in);
}

const char *input_path(const struct input *in)
{
    return in->path;
}

void input_watch(struct input *in, input_watcher *watcher, void *context)
{
    in->watcher = watcher;
    in->watcher_context = context;
}

/* For the calls that return text. */
static void skip_byte_order_mark(struct input *in)
{
    size_t size = sizeof byte_order_mark - 1;
    if (in->text_offset == 0 && in->at == 0 && fill(in, size) && memcmp(in->text, byte_order_mark, size) == 0)
        in->at = size;
}

static const char *peek(struct input *in, size_t wanted, size_t *size)
{
    skip_byte_order_mark(in);
    fill(in, wanted);
    in->hidden = in->text[in->ready];
    in->is_hiding = true;
    in->text[in->ready] = '\0';
    *size = in->ready - in->at;
    return in->text + in->at;
}

const char *input_peek(struct input *in, size_t *size)
{
    return peek(in, PEEK_BYTES, size);
}

const char *input_rest(struct input *in, size_t *size, struct error *err)
{
    const char *text = peek(in, SIZE_MAX, size);
    if (in->ending == INPUT_WHOLE)
        return text;
    error_format(err, "%s: %s", in->path, in->reason);
    return NULL;
}

/* Returns the line's LF, or the end of a last line that has none. */
static char *find_line_end_slowly(struct input *in)
{
    skip_byte_order_mark(in);
    if (!in->line_end) {
        fill(in, CHUNK_BYTES);
        size_t size = in->ready - in->at;
        bool has_cr = size > 1 && memchr(in->text + in->at, '\r', size - 1);
        in->line_end = has_cr && !memchr(in->text + in->at, '\n', size) ? '\r' : '\n';
    }
    for (size_t searched = 0; fill(in, searched + 1); searched = in->ready - in->at) {
        char *end = memchr(in->text + in->at + searched, in->line_end, in->ready - in->at - searched);
        if (end)
            return end;
    }
    return in->at < in->ready ? in->text + in->ready : NULL;
}

size_t input_make_spaces_plain(char *text, size_t length)
{
    char *to = memchr(text, *no_break_space, length);
    if (!to)
        return length;
    for (const char *from = to; from < text + length;) {
        bool is_space = from[0] == no_break_space[0] && from[1] == no_break_space[1];
        *to++ = is_space ? ' ' : *from;
        from += is_space ? strlen(no_break_space) : 1;
    }
    *to = '\0';
    return (size_t)(to - text);
}

char *input_line(struct input *in, size_t *length)
{
    char *end = in->line_end && !in->is_hiding ? memchr(in->text + in->at, in->line_end, in->ready - in->at) : NULL;
    if (G_UNLIKELY(!end) && !(end = find_line_end_slowly(in)))
        return NULL;
    char *line = in->text + in->at;
    in->line_offset = in->text_offset + (int64_t)in->at;
    in->line_number++;
    in->line_was_ended = end < in->text + in->ready;
    in->at = (size_t)(end - in->text) + in->line_was_ended;
    if (end > line && end[-1] == '\r')
        end--;
    *end = '\0';
    *length = (size_t)(end - line);
    if (G_UNLIKELY(in->may_have_no_break_space))
        *length = input_make_spaces_plain(line, *length);
    return line;
}

int64_t input_line_number(const struct input *in)
{
    return in->line_number;
}

bool input_line_was_ended(const struct input *in)
{
    return in->line_was_ended;
}

struct input_mark input_line_mark(const struct input *in)
{
    const struct member *member = last_member(in);
    while (member->text_offset > in->line_offset)
        member--;
    struct input_mark mark = {member->file_offset, in->line_offset - member->text_offset, in->line_number - 1};
    if (!in->inflate) {
        mark.file_offset += mark.skip;
        mark.skip = 0;
    }
    return mark;
}

const void *input_peek_bytes(struct input *in, size_t wanted, size_t *size)
{
    fill(in, wanted);
    *size = in->ready - in->at;
    return in->text + in->at;
}

const void *input_take(struct input *in, size_t size)
{
    if (!fill(in, size))
        return NULL;
    in->at += size;
    return in->text + in->at - size;
}

enum input_end input_ending(const struct input *in, const char **reason)
{
    *reason = in->reason;
    return in->ending;
}

bool input_error(const struct input *in, struct error *err, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *cause = g_strdup_vprintf(format, args);
    va_end(args);
    return error_set(err, "%s:%" PRId64 ": %s", in->path, in->line_number, cause);
}
