#include "figure/code_map.h"

#include <string.h>
#include <sys/stat.h>

#define METRIC_ID(name) "(SELECT id FROM metrics WHERE name = '" name "')"
#define VALUE_OF(item, name) "(SELECT value FROM item_values WHERE item = " item " AND metric = " METRIC_ID(name) ")"
#define OWNERS_LISTING VALUE_OF("i.parent", "listing")
#define OWN_FILE VALUE_OF("i.id", "file")
#define OWN_LINE VALUE_OF("i.id", "line")

static const char sites[] =
    "SELECT s.item, i.parent, iif(i.kind = 'line', NULL, coalesce(i.name, '')), "
    "coalesce(p.name, '(unknown)'), " OWNERS_LISTING ", f.path, s.position, s.line FROM sites s "
    "JOIN items i ON i.id = s.item LEFT JOIN items p ON p.id = i.parent LEFT JOIN files f ON f.id = s.file "
    "ORDER BY i.parent, s.position";
static const char lines[] = "SELECT i.id, 0, NULL, '', NULL, " OWN_FILE ", 0, " OWN_LINE " FROM items i "
                            "WHERE i.kind = 'line' AND i.id NOT IN (SELECT item FROM sites)";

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

/* The sum of the metrics that reports sort by. */
static double weight_of(struct run *run, const GArray *ranking_metrics, item_id item)
{
    double weight = 0;
    for (guint i = 0; i < ranking_metrics->len; i++) {
        sqlite3_stmt *query = run_statement(run, "SELECT value FROM item_values WHERE item = ? AND metric = ?");
        sqlite3_bind_int64(query, 1, item);
        sqlite3_bind_int64(query, 2, g_array_index(ranking_metrics, int64_t, i));
        if (run_step(run, query))
            weight += fmax(sqlite3_column_double(query, 0), 0);
        sqlite3_reset(query);
    }
    return weight;
}

static GArray *find_ranking_metrics(struct run *run)
{
    GArray *ids = g_array_new(FALSE, FALSE, sizeof(int64_t));
    sqlite3_stmt *query = run_statement(run, "SELECT id, coalesce(name, '') FROM metrics");
    while (run_step(run, query)) {
        int64_t id = sqlite3_column_int64(query, 0);
        const struct metric *metric = metric_find((const char *)sqlite3_column_text(query, 1));
        if (metric && metric->ranks)
            g_array_append_val(ids, id);
    }
    return ids;
}

static void add_weight(GHashTable *weights, const char *page, double weight)
{
    if (!g_hash_table_contains(weights, page))
        g_hash_table_insert(weights, (char *)page, g_new0(double, 1));
    *(double *)g_hash_table_lookup(weights, page) += weight;
}

static int by_falling_weight(const void *a, const void *b, void *weights)
{
    const char *first = *(const char *const *)a, *second = *(const char *const *)b;
    double difference =
        *(double *)g_hash_table_lookup(weights, second) - *(double *)g_hash_table_lookup(weights, first);
    return difference > 0 ? 1 : (difference < 0 ? -1 : strcmp(first, second));
}

static void append_pages(struct code_map *map, GHashTable *weights)
{
    GPtrArray *pages = g_ptr_array_new();
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, weights);
    for (void *page; g_hash_table_iter_next(&iterator, &page, NULL);)
        g_ptr_array_add(pages, page);
    g_ptr_array_sort_with_data(pages, by_falling_weight, weights);
    g_ptr_array_extend_and_steal(map->pages, pages);
}

/* A function has a page of its own only if no source file's page shows it. PTX files repeat those pages, and go last.
 */
static void list_pages(struct code_map *map, struct run *run)
{
    g_autoptr(GHashTable) pages = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_autoptr(GHashTable) listings = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_autoptr(GHashTable) with_source = g_hash_table_new(NULL, NULL);
    g_autoptr(GArray) ranking_metrics = find_ranking_metrics(run);
    const struct place *places = (const struct place *)map->places->data;
    for (guint i = 0; i < map->places->len; i++)
        if (places[i].file)
            g_hash_table_add(with_source, GSIZE_TO_POINTER(places[i].owner));
    for (guint i = 0; i < map->places->len; i++) {
        const struct place *place = &places[i];
        double weight = ranking_metrics->len ? weight_of(run, ranking_metrics, place->item) : 1;
        if (place->file)
            add_weight(pages, place->file, weight);
        if (place->listing)
            add_weight(listings, place->listing, weight);
        else if (place->code && !g_hash_table_contains(with_source, GSIZE_TO_POINTER(place->owner)))
            add_weight(pages, place->function, weight);
    }
    append_pages(map, pages);
    append_pages(map, listings);
}

struct code_map *code_map_load(struct run *run)
{
    struct code_map *map = g_new(struct code_map, 1);
    *map =
        (struct code_map){g_array_new(FALSE, FALSE, sizeof(struct place)), g_ptr_array_new(), g_string_chunk_new(4096)};
    add_places(map, run, run_statement(run, sites));
    add_places(map, run, run_statement(run, lines));
    list_pages(map, run);
    return map;
}

void code_map_free(struct code_map *map)
{
    g_array_unref(map->places);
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
