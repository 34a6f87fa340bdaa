/* AerialVision's variables.txt, in which users declare the tags that their own simulator adds. */
#include <string.h>

#include "formats/csv_reader.h"
#include "formats/gpgpusim/gpgpusim.h"
#include "formats/gpgpusim/tags.h"

/* Each variable is a fact of the run, "variable.NAME": its layout's word here, then " reset" if it has that. */
#define FACT_PREFIX "variable."
#define RESET_SUFFIX " reset"

enum { FIELD_NAME, FIELD_PLOT, FIELD_RESET, FIELD_LAYOUT, FIELD_TYPE, FIELD_COUNT };

static const struct {
    const char *plot, *layout;
} layouts[] = {
    [GPGPUSIM_SCALAR] = {"scalar", "scalar"},        [GPGPUSIM_BY_CORE] = {"vector", "implicit"},
    [GPGPUSIM_BY_CHANNEL] = {"vector", "index"},     [GPGPUSIM_BY_BANK] = {"vector2d", "index2d"},
    [GPGPUSIM_STACKED] = {"stackedbar", "stackbar"}, [GPGPUSIM_SPARSE] = {"sparse", "sparse"},
};

static bool recognizes(const char *head, size_t size)
{
    return import_head_matches(head, "^\\h*[^#,;\\s]+\\h*[,;\t]\\h*(scalar|vector|vector2d|sparse|stackedbar)\\h*[,;\t]"
                                     "\\h*[01]\\h*[,;\t]");
}

static bool add_variable(struct import *import, char **fields, const struct input *in, struct error *err)
{
    for (size_t i = 0; i < G_N_ELEMENTS(layouts); i++) {
        /* AerialVision itself accepts no layout for a stacked bar, so users' files have all sorts. */
        if (g_ascii_strcasecmp(fields[FIELD_PLOT], layouts[i].plot) != 0 ||
            (i != GPGPUSIM_STACKED && g_ascii_strcasecmp(fields[FIELD_LAYOUT], layouts[i].layout) != 0))
            continue;
        g_autofree char *key = g_strconcat(FACT_PREFIX, fields[FIELD_NAME], NULL);
        run_set_fact(import->run, key, "%s%s", layouts[i].layout, *fields[FIELD_RESET] == '1' ? RESET_SUFFIX : "");
        return true;
    }
    return input_error(in, err, "the plot '%s' does not go with the layout '%s'", fields[FIELD_PLOT],
                       fields[FIELD_LAYOUT]);
}

static bool read_variables(struct import *import, struct input *in, struct error *err)
{
    struct csv_fields fields = {0};
    bool ok = true;
    size_t length;
    for (char *line; ok && (line = input_line(in, &length));) {
        line = g_strstrip(g_strdelimit(g_strstrip(line), ";\t", ','));
        if (line[strspn(line, ", ")] == '\0' || *line == '#')
            continue;
        if (csv_split(&fields, line, ',') && fields.count >= FIELD_COUNT)
            ok = add_variable(import, fields.at, in, err);
        else
            ok = input_error(in, err, "expected 'name, plot, reset, layout, type'");
    }
    g_free(fields.at);
    return ok;
}

const struct importer gpgpusim_variables_importer = {
    .name = "gpgpu-sim-variables",
    .tool = GPGPUSIM_TOOL,
    .summary = "AerialVision's variables.txt",
    .role = IMPORT_COMPANION,
    .recognizes = recognizes,
    .read = read_variables,
};

static void free_variable(void *pointer)
{
    struct gpgpusim_meaning *meaning = pointer;
    g_free((char *)meaning->tag);
    g_free(meaning);
}

static void load_variables(struct run *run, GHashTable *variables)
{
    sqlite3_stmt *query = run_statement(run, "SELECT key, value FROM facts WHERE key GLOB '" FACT_PREFIX "*'");
    while (run_step(run, query)) {
        const char *value = (const char *)sqlite3_column_text(query, 1);
        struct gpgpusim_meaning *meaning = g_new0(struct gpgpusim_meaning, 1);
        meaning->tag = meaning->metric = g_strdup((const char *)sqlite3_column_text(query, 0) + strlen(FACT_PREFIX));
        for (size_t i = 0; i < G_N_ELEMENTS(layouts); i++) {
            if (g_str_has_prefix(value, layouts[i].layout) && strcspn(value, " ") == strlen(layouts[i].layout))
                meaning->layout = i;
        }
        meaning->kind = g_str_has_suffix(value, RESET_SUFFIX) ? GPGPUSIM_KERNEL_TOTAL : GPGPUSIM_LEVEL;
        meaning->text = "A metric of this simulator's own, declared in variables.txt";
        g_hash_table_insert(variables, g_ascii_strdown(meaning->tag, -1), meaning);
    }
}

GHashTable *gpgpusim_variables(struct import *import, struct error *err)
{
    g_autoptr(GHashTable) variables = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_variable);
    load_variables(import->run, variables);
    g_autofree char *path = g_build_filename(g_get_home_dir(), ".gpgpu_sim", "aerialvision", "variables.txt", NULL);
    if (g_hash_table_size(variables) == 0 && !import->is_appending && g_file_test(path, G_FILE_TEST_IS_REGULAR)) {
        struct input *in = input_open(path, err);
        bool ok = in && read_variables(import, in, err);
        input_close(in);
        if (!ok)
            return NULL;
        load_variables(import->run, variables);
    }
    return g_steal_pointer(&variables);
}
