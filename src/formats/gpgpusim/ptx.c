#include "formats/gpgpusim/ptx.h"

#include <stdio.h>
#include <string.h>

/* A place as .loc gives it. The column tells two calls on one line apart. */
struct location {
    uint32_t file, line, column;
};

struct parser {
    struct ptx *ptx;
    struct ptx_line state;
    GHashTable *call_sites; /* the outermost call of each location so far; both are struct location */
};

static guint hash_location(const void *pointer)
{
    const struct location *location = pointer;
    return (location->file * 8191 + location->line) * 131 + location->column;
}

static gboolean same_location(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(struct location)) == 0;
}

static uint32_t next_number(const char **text)
{
    return (uint32_t)g_ascii_strtoull(*text, (char **)text, 10);
}

static struct location read_location(const char *text)
{
    struct location location;
    location.file = next_number(&text);
    location.line = next_number(&text);
    location.column = next_number(&text);
    return location;
}

/* The text after `word`, if the line starts with it. */
static const char *after_directive(const char *line, const char *word)
{
    size_t length = strlen(word);
    return strncmp(line, word, length) == 0 && g_ascii_isspace(line[length]) ? line + length : NULL;
}

static void read_loc(struct parser *parser, const char *text)
{
    struct location location = read_location(text);
    struct location outermost = location;
    const char *inlined = strstr(text, "inlined_at");
    if (inlined) {
        outermost = read_location(inlined + strlen("inlined_at"));
        const struct location *further = g_hash_table_lookup(parser->call_sites, &outermost);
        if (further)
            outermost = *further;
    }
    g_hash_table_insert(parser->call_sites, g_memdup2(&location, sizeof location),
                        g_memdup2(&outermost, sizeof outermost));
    parser->state.source = (struct ptx_place){location.file, location.line};
    parser->state.call_site = (struct ptx_place){outermost.file, outermost.line};
}

static void read_file(struct ptx *ptx, const char *text)
{
    uint32_t number = next_number(&text);
    const char *open = strchr(text, '"');
    const char *close = open ? strchr(open + 1, '"') : NULL;
    if (close)
        g_hash_table_insert(ptx->files, GUINT_TO_POINTER(number),
                            g_string_chunk_insert_len(ptx->strings, open + 1, close - open - 1));
}

/* A function's name follows `.entry`, or `.func` and its results in brackets. */
static void read_function(struct parser *parser, const char *line)
{
    const char *word = strstr(line, ".entry");
    if (!word && !(word = strstr(line, ".func")))
        return;
    const char *name = word + strcspn(word, " \t(");
    name += strspn(name, " \t");
    if (*name == '(')
        name = strchrnul(name, ')');
    name += strspn(name, ") \t");
    size_t length = strcspn(name, " \t(;");
    if (length > 0)
        parser->state =
            (struct ptx_line){.kernel = g_string_chunk_insert_len(parser->ptx->strings, name, (gssize)length)};
}

static void read_line(struct parser *parser, const char *line)
{
    const char *rest;
    if ((rest = after_directive(line, ".loc")))
        read_loc(parser, rest);
    else if ((rest = after_directive(line, ".file")))
        read_file(parser->ptx, rest);
    else if (after_directive(line, ".section"))
        parser->state = (struct ptx_line){0};
    else if (*line == '.')
        read_function(parser, line);

    parser->state.text = line;
    parser->state.is_instruction =
        parser->state.kernel && (g_ascii_islower(*line) || *line == '@') && !g_str_has_suffix(line, ":");
    g_array_append_val(parser->ptx->lines, parser->state);
}

struct ptx *ptx_parse(const char *text)
{
    struct ptx *ptx = g_new(struct ptx, 1);
    ptx->text = g_strdup(text);
    ptx->lines = g_array_new(false, false, sizeof(struct ptx_line));
    ptx->files = g_hash_table_new(NULL, NULL);
    ptx->strings = g_string_chunk_new(BUFSIZ);
    struct parser parser = {.ptx = ptx,
                            .call_sites = g_hash_table_new_full(hash_location, same_location, g_free, g_free)};
    char *rest = ptx->text;
    for (char *line; (line = strsep(&rest, "\n"));)
        read_line(&parser, g_strstrip(line));
    g_hash_table_unref(parser.call_sites);
    return ptx;
}

void ptx_free(struct ptx *ptx)
{
    if (!ptx)
        return;
    g_free(ptx->text);
    g_array_unref(ptx->lines);
    g_hash_table_unref(ptx->files);
    g_string_chunk_free(ptx->strings);
    g_free(ptx);
}

const struct ptx_line *ptx_line_at(const struct ptx *ptx, int64_t line)
{
    return line >= 1 && line <= ptx->lines->len ? &g_array_index(ptx->lines, struct ptx_line, line - 1) : NULL;
}

const char *ptx_file_path(const struct ptx *ptx, uint32_t file)
{
    return g_hash_table_lookup(ptx->files, GUINT_TO_POINTER(file));
}
