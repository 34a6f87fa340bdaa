/* What every importer may call. */
#include "formats/importer.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/folder.h"
#include "formats/import_files.h"

item_id import_item(struct import *import, const char *kind, item_id parent, const char *name)
{
    g_autofree char *key = g_strdup_printf("%s %" PRId64 " %s", kind, parent, name);
    item_id item = (item_id)GPOINTER_TO_SIZE(g_hash_table_lookup(import->items, key));
    if (!item) {
        item = run_add_item(import->run, kind, parent, name);
        g_hash_table_insert(import->items, g_steal_pointer(&key), GSIZE_TO_POINTER(item));
    }
    return item;
}

void import_add(struct import *import, item_id item, const char *metric, double value)
{
    import_set(import, item, metric, value + fmax(run_number(import->run, item, metric), 0));
}

void import_define(struct import *import, const struct metric *metric)
{
    if (!metric_find(metric->name))
        run_define_metric(import->run, metric);
}

int64_t import_embed(struct import *import, const char *path, const char *text, size_t size)
{
    g_autofree char *hash = text ? g_compute_checksum_for_data(G_CHECKSUM_SHA256, (const guchar *)text, size) : NULL;
    return run_add_file(import->run, path, hash, text);
}

/* How much of the ends of two paths is the same; 0 unless that covers the file's whole name. */
static size_t shared_tail(const char *a, const char *b)
{
    g_autofree char *a_name = g_path_get_basename(a);
    g_autofree char *b_name = g_path_get_basename(b);
    if (strcmp(a_name, b_name) != 0)
        return 0;
    size_t a_length = strlen(a);
    size_t b_length = strlen(b);
    size_t length = 0;
    while (length < MIN(a_length, b_length) && a[a_length - length - 1] == b[b_length - length - 1])
        length++;
    return length;
}

/* The path comes from a file being imported, so it may only lead to what lies under a folder that the user named. */
static char *find_under(const char *folder, const char *path)
{
    g_autofree char *joined = g_path_is_absolute(path) ? g_strdup(path) : g_build_filename(folder, path, NULL);
    return folder_holds((const char *[]){folder, NULL}, joined) ? g_steal_pointer(&joined) : NULL;
}

int64_t import_claim_source(struct import *import, const char *path)
{
    struct import_file *best = NULL;
    for (guint i = 0; i < import->unknown->len; i++) {
        struct import_file *file = import->unknown->pdata[i];
        /* A run gets passed on, so a link in someone's folder must not bring a file from elsewhere into it. */
        if (shared_tail(file->path, path) > (best ? shared_tail(best->path, path) : 0) &&
            (!file->folder || folder_holds(import->folders, file->path)))
            best = file;
    }
    g_autofree char *found = best ? g_strdup(best->path) : NULL;
    if (best)
        best->is_claimed = true;
    for (const char *const *folder = import->folders; !found && *folder; folder++)
        found = find_under(*folder, path);

    struct error unreadable; /* a source that cannot be read is one that is not shown */
    struct input *in = found ? input_open(found, &unreadable) : NULL;
    size_t size = 0;
    const char *text = in ? input_rest(in, &size, &unreadable) : NULL;
    int64_t id = import_embed(import, path, text, size);
    input_close(in);
    return id;
}

char *import_head(struct input *in, size_t *size)
{
    const char *text = input_peek(in, size);
    char *head = g_memdup2(text, *size + 1);
    if (g_utf8_validate(head, -1, NULL) && strlen(head) == *size)
        *size = input_make_spaces_plain(head, *size);
    return head;
}

bool import_head_matches(const char *head, const char *pattern)
{
    enum { WORTH_COMPILING_BYTES = 16 << 10 };
    GRegexCompileFlags flags = G_REGEX_CASELESS | G_REGEX_MULTILINE | G_REGEX_RAW | G_REGEX_NEWLINE_ANYCRLF;
    bool is_long = strnlen(head, WORTH_COMPILING_BYTES) == WORTH_COMPILING_BYTES;
    g_autoptr(GRegex) regex = g_regex_new(pattern, flags | (is_long ? G_REGEX_OPTIMIZE : 0), 0, NULL);
    return g_regex_match(regex, head, 0, NULL);
}

bool import_gap_line(struct import *import, const char *line)
{
    bool is_gap = g_str_has_prefix(line, IMPORT_GAP_LINE);
    if (is_gap)
        run_add_gap(import->run, RUN_TOTALS, 0, "%s", line + strlen(IMPORT_GAP_LINE));
    return is_gap;
}

void import_note_cut_row(struct import *import, const struct csv_reader *csv)
{
    if (csv->was_cut)
        run_add_gap(import->run, RUN_TOTALS, 0, "the rows from line %" PRId64 " of %s on, which is cut short",
                    input_line_number(csv->in), input_path(csv->in));
}
