/* PTX files, and the line statistics (gpgpu_inst_stats.txt) that give their lines' costs. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/text.h"
#include "formats/gpgpusim/gpgpusim.h"
#include "formats/gpgpusim/ptx.h"
#include "formats/number.h"

#define PTX_FACT_PREFIX "ptx." /* then a file's id; the value is its name */

enum { MAX_COLUMNS = 256 };

/* One PTX file that has sites. */
struct code {
    char *name, *base_name; /* the run has its text under the second */
    struct ptx *ptx;        /* NULL if it was not imported */
    GHashTable *sites;      /* items by PTX line */
    GHashTable *source_ids; /* the run's files by .file number */
    item_id last_kernel;
    bool has_inlining;
};

static bool recognizes_ptx(const char *head, size_t size)
{
    return import_head_matches(head, "^\\h*\\.version\\h+[0-9]+\\.[0-9]+\\s++(//.*+\\s++)*+\\.target\\h");
}

static bool read_ptx(struct import *import, struct input *in, struct error *err)
{
    size_t size;
    const char *text = input_rest(in, &size, err);
    if (!text)
        return false;
    g_autofree char *name = g_path_get_basename(input_path(in));
    g_autofree char *key = g_strdup_printf(PTX_FACT_PREFIX "%" PRId64, import_embed(import, name, text, size));
    run_set_fact(import->run, key, "%s", name);
    return true;
}

const struct importer gpgpusim_ptx_importer = {
    .name = "ptx",
    .tool = GPGPUSIM_TOOL,
    .summary = "the PTX that GPGPU-Sim extracted; the CUDA sources that it names are embedded too",
    .role = IMPORT_COMPANION,
    .recognizes = recognizes_ptx,
    .read = read_ptx,
};

static int64_t source_id(struct import *import, struct code *code, struct ptx_place place)
{
    const char *path = place.line > 0 ? ptx_file_path(code->ptx, place.file) : NULL;
    if (!path)
        return 0;
    void *key = GUINT_TO_POINTER(place.file);
    if (!g_hash_table_contains(code->source_ids, key))
        g_hash_table_insert(code->source_ids, key, GSIZE_TO_POINTER(import_claim_source(import, path)));
    return (int64_t)GPOINTER_TO_SIZE(g_hash_table_lookup(code->source_ids, key));
}

static char *place_name(const struct ptx *ptx, struct ptx_place place)
{
    const char *path = place.line > 0 ? ptx_file_path(ptx, place.file) : NULL;
    return path ? g_strdup_printf("%s:%u", path, place.line) : g_strdup("(no line)");
}

static bool is_inlined(const struct ptx_line *line)
{
    return line->source.file != line->call_site.file || line->source.line != line->call_site.line;
}

static item_id kernel_of(struct import *import, struct code *code, const struct ptx_line *line)
{
    g_autofree char *name = line && line->kernel ? text_demangle(line->kernel) : g_strdup(code->name);
    item_id kernel = import_item(import, "kernel", RUN_TOTALS, name);
    if (code->ptx && kernel != code->last_kernel)
        run_set_text(import->run, kernel, "listing", code->base_name);
    return code->last_kernel = kernel;
}

static item_id site_at(struct import *import, struct code *code, uint32_t number)
{
    item_id site = (item_id)GPOINTER_TO_SIZE(g_hash_table_lookup(code->sites, GUINT_TO_POINTER(number)));
    if (site)
        return site;
    const struct ptx_line *line = code->ptx ? ptx_line_at(code->ptx, number) : NULL;
    g_autofree char *text =
        line ? g_strdelimit(g_strdup(line->text), "\t", ' ') : g_strdup_printf("%s:%u", code->name, number);
    site = run_add_site(import->run, kernel_of(import, code, line), text, number,
                        line ? source_id(import, code, line->source) : 0, line ? (int)line->source.line : 0);
    run_set_text(import->run, site, "ptx_file", code->name);
    run_set_int(import->run, site, "ptx_line", number);
    if (line && is_inlined(line)) {
        g_autofree char *call_site = place_name(code->ptx, line->call_site);
        source_id(import, code, line->call_site);
        run_set_text(import->run, site, "inlined_at", call_site);
        code->has_inlining = true;
    }
    g_hash_table_insert(code->sites, GUINT_TO_POINTER(number), GSIZE_TO_POINTER(site));
    return site;
}

/* Every instruction gets a site, executed or not, so that the listing is whole. */
static struct code *code_new(struct import *import, const char *name)
{
    struct code *code = g_new(struct code, 1);
    *code = (struct code){
        .name = g_strdup(name), .sites = g_hash_table_new(NULL, NULL), .source_ids = g_hash_table_new(NULL, NULL)};
    code->base_name = g_path_get_basename(name);
    sqlite3_stmt *query = run_statement(import->run, "SELECT text FROM files WHERE path = ? AND text NOT NULL");
    sqlite3_bind_text(query, 1, code->base_name, -1, SQLITE_TRANSIENT);
    if (run_step(import->run, query))
        code->ptx = ptx_parse((const char *)sqlite3_column_text(query, 0));
    sqlite3_reset(query);
    for (uint32_t number = 1; code->ptx && ptx_line_at(code->ptx, number); number++) {
        if (ptx_line_at(code->ptx, number)->is_instruction)
            site_at(import, code, number);
    }
    return code;
}

static void code_free(void *pointer)
{
    struct code *code = pointer;
    ptx_free(code->ptx);
    g_hash_table_unref(code->sites);
    g_hash_table_unref(code->source_ids);
    g_free(code->name);
    g_free(code->base_name);
    g_free(code);
}

void gpgpusim_add_sites_of_only_ptx(struct import *import)
{
    sqlite3_stmt *query = run_statement(import->run, "SELECT min(value) FROM facts WHERE key GLOB '" PTX_FACT_PREFIX
                                                     "*' AND NOT EXISTS (SELECT 1 FROM sites) HAVING count(*) = 1");
    g_autofree char *name = run_step(import->run, query) ? g_strdup((const char *)sqlite3_column_text(query, 0)) : NULL;
    sqlite3_reset(query);
    if (name)
        code_free(code_new(import, name));
}

/* ---- Line statistics */

struct stats {
    struct import *import;
    char **columns;
    guint column_count;
    GHashTable *codes; /* by name */
    GHashTable *sums;  /* of the run, kernels and call sites: an array of doubles by item */
};

static bool recognizes_stats(const char *head, size_t size)
{
    return import_head_matches(head, "^\\h*kernel\\h+line\\h*:\\h*\\w");
}

static char **split_words(char *text)
{
    return g_regex_split_simple("\\s+", g_strstrip(text), G_REGEX_RAW, 0);
}

static void define_columns(struct stats *stats, char *header)
{
    g_autofree char *lower = g_ascii_strdown(strchr(header, ':') + 1, -1);
    stats->columns = split_words(lower);
    stats->column_count = MIN(g_strv_length(stats->columns), MAX_COLUMNS);
    for (guint i = 0; i < stats->column_count; i++) {
        import_define(stats->import, &(struct metric){stats->columns[i], "", METRIC_COUNT, COMBINE_SUM,
                                                      "A column of this simulator's own line statistics."});
    }
}

static void add_to_sums(struct stats *stats, item_id item, const double *values, bool is_line)
{
    double *sums = g_hash_table_lookup(stats->sums, GSIZE_TO_POINTER(item));
    if (!sums)
        g_hash_table_insert(stats->sums, GSIZE_TO_POINTER(item), sums = g_new0(double, stats->column_count + 1));
    for (guint i = 0; i < stats->column_count; i++)
        sums[i] = is_line && strcmp(stats->columns[i], "count") == 0 ? fmax(sums[i], values[i]) : sums[i] + values[i];
}

static void add_row(struct stats *stats, const char *name, uint32_t number, const double *values)
{
    struct import *import = stats->import;
    struct code *code = g_hash_table_lookup(stats->codes, name);
    if (!code) {
        code = code_new(import, name);
        g_hash_table_insert(stats->codes, code->name, code);
    }
    item_id site = site_at(import, code, number);
    for (guint i = 0; i < stats->column_count; i++)
        import_set(import, site, stats->columns[i], values[i]);

    const struct ptx_line *line = code->ptx ? ptx_line_at(code->ptx, number) : NULL;
    if (code->ptx && !(line && line->is_instruction))
        run_add_gap(import->run, site, 1,
                    "rows of line statistics that name no instruction of %s, which may not be the PTX that the "
                    "simulator extracted",
                    code->name);
    add_to_sums(stats, RUN_TOTALS, values, false);
    add_to_sums(stats, kernel_of(import, code, line), values, false);
    if (line && code->has_inlining) {
        g_autofree char *call_site = place_name(code->ptx, line->call_site);
        add_to_sums(stats, import_item(import, "call_site", RUN_TOTALS, call_site), values, true);
    }
}

/* A row is `FILE LINE : VALUES`, and the file's path may hold spaces and colons. */
static bool read_row(struct stats *stats, char *line)
{
    char *colon = strrchr(line, ':');
    if (!colon)
        return false;
    *colon = '\0';
    char *number_text = strrchr(g_strchomp(g_strdelimit(line, "\t", ' ')), ' ');
    uint64_t number;
    if (!number_text || !number_parse_u64(number_text + 1, 10, &number) || number > INT32_MAX)
        return false;
    *number_text = '\0';

    double values[MAX_COLUMNS];
    char *rest = colon + 1;
    for (guint i = 0; i < stats->column_count; i++) {
        const char *word = strtok_r(rest, " \t", &rest);
        if (!word || !number_parse(word, '.', &values[i]))
            return false;
    }
    add_row(stats, g_strstrip(line), (uint32_t)number, values);
    return true;
}

static void store_sums(struct stats *stats)
{
    GHashTableIter each;
    g_hash_table_iter_init(&each, stats->sums);
    for (void *item, *sums; g_hash_table_iter_next(&each, &item, &sums);) {
        for (guint i = 0; i < stats->column_count; i++)
            import_set(stats->import, (item_id)GPOINTER_TO_SIZE(item), stats->columns[i], ((double *)sums)[i]);
    }
}

static bool read_stats(struct import *import, struct input *in, struct error *err)
{
    struct stats stats = {.import = import,
                          .codes = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, code_free),
                          .sums = g_hash_table_new_full(NULL, NULL, NULL, g_free)};
    size_t length;
    for (char *line; (line = input_line(in, &length));) {
        if (!stats.columns) {
            if (recognizes_stats(line, length))
                define_columns(&stats, line);
        } else if (line[strspn(line, " \t")] != '\0' && !read_row(&stats, line)) {
            run_add_gap(import->run, RUN_TOTALS, 0,
                        "the line statistics from line %" PRId64 " of %s on, which is cut or damaged",
                        input_line_number(in), input_path(in));
            break;
        }
    }
    store_sums(&stats);
    bool ok = stats.columns || error_set(err, "%s has no header 'kernel line : ...'", input_path(in));
    g_strfreev(stats.columns);
    g_hash_table_unref(stats.codes);
    g_hash_table_unref(stats.sums);
    return ok;
}

const struct importer gpgpusim_stats_importer = {
    .name = "gpgpu-sim-lines",
    .tool = GPGPUSIM_TOOL,
    .summary = "GPGPU-Sim's line statistics, gpgpu_inst_stats.txt",
    .role = IMPORT_ONE,
    .recognizes = recognizes_stats,
    .read = read_stats,
};
