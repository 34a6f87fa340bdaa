#include "figure/code_map.h"

#include <string.h>
#include <sys/stat.h>

#define VALUE_OF(item, metric)                                                                                        \
    "(SELECT value FROM item_values WHERE item = " item " AND metric = (SELECT id FROM metrics WHERE name = '" metric \
    "'))"

static void add_places(struct code_map *map, struct run *run, sqlite3_stmt *query)
{
    enum { ITEM, OWNER, CODE, FUNCTION, LISTING, FILE_PATH, POSITION, LINE };
    while (run_step(run, query)) {
        int64_t line = sqlite3_column_int64(query, LINE);
        bool has_line = line > 0 && line <= CODE_MAX_LINE;
        struct place place = {
            .item = sqlite3_column_int64(query, ITEM),
            .owner = sqlite3_column_int64(query, OWNER),
            .code = column_text(map->texts, query, CODE),
            .function = column_text(map->texts, query, FUNCTION),
            .listing = column_text(map->texts, query, LISTING),
            .file = has_line ? column_text(map->texts, query, FILE_PATH) : NULL,
            .position = sqlite3_column_int64(query, POSITION),
            .line = has_line ? (int)line : 0,
        };
        if (place.position < 1 || place.position > CODE_MAX_LINE)
            place.listing = NULL;
        g_array_append_val(map->places, place);
    }
}

static void count_for_page(GHashTable *counts, const char *page)
{
    if (page)
        g_hash_table_insert(counts, (char *)page, (char *)g_hash_table_lookup(counts, page) + 1);
}

static int by_falling_count(const void *a, const void *b, void *counts)
{
    const char *first = *(const char *const *)a, *second = *(const char *const *)b;
    size_t in_first = GPOINTER_TO_SIZE(g_hash_table_lookup(counts, first));
    size_t in_second = GPOINTER_TO_SIZE(g_hash_table_lookup(counts, second));
    return in_first == in_second ? strcmp(first, second) : (in_first < in_second ? 1 : -1);
}

static void append_pages(struct code_map *map, GHashTable *counts)
{
    GPtrArray *pages = g_ptr_array_new();
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, counts);
    for (void *page; g_hash_table_iter_next(&iterator, &page, NULL);)
        g_ptr_array_add(pages, page);
    g_ptr_array_sort_with_data(pages, by_falling_count, counts);
    g_ptr_array_extend_and_steal(map->pages, pages);
}

/* Source files come first. A function has a page of its own only if no source file's page shows it. */
static void list_pages(struct code_map *map)
{
    g_autoptr(GHashTable) sources = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) others = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) with_source = g_hash_table_new(NULL, NULL);
    const struct place *places = (const struct place *)map->places->data;
    for (guint i = 0; i < map->places->len; i++) {
        count_for_page(sources, places[i].file);
        if (places[i].file)
            g_hash_table_add(with_source, GSIZE_TO_POINTER(places[i].owner));
    }
    for (guint i = 0; i < map->places->len; i++) {
        if (places[i].listing)
            count_for_page(others, places[i].listing);
        else if (places[i].code && !g_hash_table_contains(with_source, GSIZE_TO_POINTER(places[i].owner)))
            count_for_page(others, places[i].function);
    }
    append_pages(map, sources);
    append_pages(map, others);
}

struct code_map *code_map_load(struct run *run)
{
    struct code_map *map = g_new(struct code_map, 1);
    *map = (struct code_map){g_array_new(FALSE, FALSE, sizeof(struct place)), g_hash_table_new(NULL, NULL),
                             g_ptr_array_new(), g_string_chunk_new(4096)};
    add_places(map, run,
               run_statement(
                   run,
                   "SELECT s.item, i.parent, iif(i.kind = 'line', NULL, coalesce(i.name, '')), "
                   "coalesce(p.name, '(unknown)'), " VALUE_OF(
                       "i.parent", "listing") ", "
                                              "f.path, s.position, s.line FROM sites s JOIN items i ON i.id = s.item "
                                              "LEFT JOIN items p ON p.id = i.parent LEFT JOIN files f ON f.id = s.file "
                                              "ORDER BY i.parent, s.position"));
    add_places(map, run,
               run_statement(run, "SELECT i.id, 0, NULL, '', NULL, " VALUE_OF("i.id", "file") ", 0, " VALUE_OF(
                                      "i.id", "line") " FROM items i WHERE i.kind = 'line' "
                                                      "AND i.id NOT IN (SELECT item FROM sites)"));
    for (guint i = 0; i < map->places->len; i++) {
        struct place *place = &g_array_index(map->places, struct place, i);
        g_hash_table_insert(map->by_item, GSIZE_TO_POINTER(place->item), place);
    }
    list_pages(map);
    return map;
}

void code_map_free(struct code_map *map)
{
    g_array_unref(map->places);
    g_hash_table_unref(map->by_item);
    g_ptr_array_unref(map->pages);
    g_string_chunk_free(map->texts);
    g_free(map);
}

const char *code_map_find_page(const struct code_map *map, const char *name)
{
    g_autofree char *ending = g_strconcat("/", name, NULL);
    const char *nearest = NULL;
    for (guint i = map->pages->len; i-- > 0;) {
        const char *page = g_ptr_array_index(map->pages, i);
        if (g_strcmp0(page, name) == 0)
            return page;
        if (!name || g_str_has_suffix(page, ending))
            nearest = page;
    }
    return nearest;
}

const struct place *code_map_place(const struct code_map *map, item_id item)
{
    return g_hash_table_lookup(map->by_item, GSIZE_TO_POINTER(item));
}

bool code_map_covers_series(struct dataset *dataset, const struct series *series)
{
    sqlite3_stmt *query = run_statement(dataset->run, "SELECT 1 FROM series_rows r JOIN items i ON i.id = r.item "
                                                      "WHERE r.series = ? AND i.kind IN ('instruction', 'line')");
    sqlite3_bind_int64(query, 1, series->id);
    bool covers = run_step(dataset->run, query);
    sqlite3_reset(query);
    return covers;
}

/* A run file is untrusted, and may name any path. One who knows a file's hash knows the file, and learns nothing. */
static char *read_if_hash_matches(const char *path, const char *hash, bool *exists)
{
    struct stat file;
    g_autofree char *text = NULL;
    gsize size;
    if (stat(path, &file) != 0 || !S_ISREG(file.st_mode) || file.st_size == 0 || file.st_size > RUN_MAX_SOURCE_BYTES ||
        !g_file_get_contents(path, &text, &size, NULL))
        return NULL;
    *exists = true;
    g_autofree char *actual = g_compute_checksum_for_data(G_CHECKSUM_SHA256, (const guchar *)text, size);
    return strcmp(actual, hash) == 0 ? g_utf8_make_valid(text, (gssize)size) : NULL;
}

char *code_file_text(struct run *run, const char *path, struct error *err)
{
    sqlite3_stmt *query = run_statement(run, "SELECT text, sha256 FROM files WHERE path = ?");
    sqlite3_bind_text(query, 1, path, -1, SQLITE_TRANSIENT);
    bool listed = run_step(run, query);
    const char *embedded = listed ? (const char *)sqlite3_column_text(query, 0) : NULL;
    char *text = embedded ? g_utf8_make_valid(embedded, -1) : NULL;
    g_autofree char *hash = listed ? g_strdup((const char *)sqlite3_column_text(query, 1)) : NULL;
    sqlite3_reset(query);

    g_autofree char *folder = g_path_get_dirname(run_path(run));
    g_autofree char *name = g_path_get_basename(path);
    g_autofree char *beside_run = g_build_filename(folder, name, NULL);
    bool exists = false;
    if (!text && hash)
        text = read_if_hash_matches(path, hash, &exists);
    if (!text && hash)
        text = read_if_hash_matches(beside_run, hash, &exists);
    if (text)
        return text;
    if (!hash)
        error_format(err, "%s was not there when the run was made, so its text cannot be shown.", path);
    else if (exists)
        error_format(err, "%s has changed since the run was made. Put that version beside the run file.", path);
    else
        error_format(err, "%s is not on this machine. Copy it beside the run file, or record with --embed-source.",
                     path);
    return NULL;
}
