#include "export/export.h"

#include <math.h>
#include <string.h>

#include "formats/gpgpusim/tags.h"
#include "formats/number.h"

enum { MAX_OWNER_DEPTH = 8 };

/* GPGPU-Sim's metrics also answer to their tags in the log. */
static guint select_named(GPtrArray *selected, GPtrArray *all, const char *name)
{
    const struct gpgpusim_meaning *meaning = gpgpusim_tag_meaning(name);
    const char *const spellings[] = {name, meaning ? meaning->metric : name};
    bool is_exact = series_find(all, name);
    guint before = selected->len;
    for (size_t spelling = 0; spelling < G_N_ELEMENTS(spellings) && selected->len == before; spelling++) {
        for (guint i = 0; i < all->len; i++) {
            const struct series *series = all->pdata[i];
            if (is_exact ? strcmp(series->spec.metric, name) == 0 : series_is_named(series, spellings[spelling]))
                g_ptr_array_add(selected, (void *)series);
        }
    }
    return selected->len - before;
}

GPtrArray *export_select_series(struct run *run, const char *const *metrics, struct error *err)
{
    g_autoptr(GPtrArray) all = series_list(run, err);
    if (!all)
        return NULL;
    g_autoptr(GPtrArray) named = g_ptr_array_new();
    for (const char *const *metric = metrics; metric && *metric; metric++) {
        if (select_named(named, all, *metric) == 0) {
            error_format(err, "%s has no series '%s'; --list shows its series, and --by KIND exports a table",
                         run_path(run), *metric);
            return NULL;
        }
    }
    const GPtrArray *wanted = metrics ? named : all;
    g_autoptr(GPtrArray) selected = g_ptr_array_new_with_free_func((GDestroyNotify)series_free);
    for (guint i = 0; i < wanted->len; i++) {
        struct series *series = series_open(run, ((struct series *)wanted->pdata[i])->id, err);
        if (!series)
            return NULL;
        g_ptr_array_add(selected, series);
    }
    return g_steal_pointer(&selected);
}

char *export_series_name(struct run *run, const struct series *series)
{
    g_autoptr(GString) name = g_string_new(series->spec.metric);
    item_id item = series->spec.item;
    for (int depth = 0; depth < MAX_OWNER_DEPTH && item > RUN_TOTALS; depth++) {
        sqlite3_stmt *query =
            run_statement(run, "SELECT coalesce(name, kind || ' ' || id), parent FROM items WHERE id = ?");
        sqlite3_bind_int64(query, 1, item);
        if (!run_step(run, query))
            break;
        g_string_prepend(g_string_prepend_c(name, '/'), (const char *)sqlite3_column_text(query, 0));
        item = sqlite3_column_int64(query, 1);
        sqlite3_reset(query);
    }
    return g_utf8_make_valid(name->str, -1);
}

void export_write_values(FILE *out, const double *values, const uint32_t *order, uint32_t count, const char *unknown)
{
    char text[BUFSIZ];
    char *at = text;
    for (uint32_t i = 0; i < count; i++) {
        if (at + 1 + NUMBER_TEXT_BYTES > text + sizeof text) {
            fwrite(text, 1, (size_t)(at - text), out);
            at = text;
        }
        *at++ = ',';
        at = values && isfinite(values[order[i]]) ? number_format(at, values[order[i]]) : stpcpy(at, unknown);
    }
    fwrite(text, 1, (size_t)(at - text), out);
}
