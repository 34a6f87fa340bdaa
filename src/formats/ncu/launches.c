#include "formats/ncu/launches.h"

#include <math.h>
#include <string.h>

#include "formats/ncu/store.h"

enum { MAX_ERRORS = 100, STRING_BLOCK_BYTES = 1 << 9 };

struct ncu_launches {
    struct import *import;
    struct ncu_columns columns;
    struct ncu_store *store;
    GHashTable *devices; /* those seen */
    GHashTable *facts;
    GPtrArray *errors;
    uint64_t sample_count, value_count;

    bool is_open, is_first_on_device, has_new_metrics;
    GStringChunk *strings; /* the open launch's */
    struct ncu_reading open;
};

struct ncu_launches *ncu_launches_new(struct import *import)
{
    struct ncu_launches *launches = g_new0(struct ncu_launches, 1);
    launches->import = import;
    launches->store = ncu_store_new(import);
    launches->devices = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    launches->facts = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
    launches->errors = g_ptr_array_new_with_free_func(g_free);
    launches->strings = g_string_chunk_new(STRING_BLOCK_BYTES);
    launches->open.details = g_array_new(false, false, sizeof(struct ncu_detail));
    ncu_columns_init(&launches->columns);
    return launches;
}

struct ncu_column *ncu_launches_column(struct ncu_launches *launches, const char *section, const char *name,
                                       const char *unit)
{
    return ncu_columns_get(&launches->columns, section, name, unit);
}

/* A device's attributes are the same for every launch, so only the first launch on it stores them. */
bool ncu_launches_wants(const struct ncu_launches *launches, const struct ncu_column *column)
{
    return column && launches->is_open && (launches->is_first_on_device || !column->is_of_device);
}

/* A counter that a launch lists in two sections has one value. */
static struct ncu_value *value_of(struct ncu_launches *launches, struct ncu_column *column)
{
    struct ncu_reading *open = &launches->open;
    guint *place = &launches->columns.places[column->index];
    if (*place < open->value_count && open->values[*place].column == column)
        return &open->values[*place];
    launches->has_new_metrics |= !column->metric.name;
    open->values[open->value_count] = (struct ncu_value){column, NAN};
    return &open->values[*place = open->value_count++];
}

void ncu_launches_set(struct ncu_launches *launches, struct ncu_column *column, double value)
{
    value = ncu_scaled(value, launches->columns.scales[column->index]);
    if (isnan(value))
        return;
    value_of(launches, column)->number = value;
    if (column->is_time)
        launches->open.time_ns = fmax(launches->open.time_ns, value);
}

static void add_detail(struct ncu_launches *launches, struct ncu_column *column, struct ncu_detail detail)
{
    detail.column = value_of(launches, column)->column;
    g_array_append_val(launches->open.details, detail);
}

void ncu_launches_set_range(struct ncu_launches *launches, struct ncu_column *column, double minimum, double maximum)
{
    double scale = launches->columns.scales[column->index];
    if (!isnan(minimum) || !isnan(maximum))
        add_detail(launches, column,
                   (struct ncu_detail){.minimum = ncu_scaled(minimum, scale), .maximum = ncu_scaled(maximum, scale)});
}

static char *keep(struct ncu_launches *launches, const char *text)
{
    return g_string_chunk_insert(launches->strings, text);
}

void ncu_launches_set_text(struct ncu_launches *launches, struct ncu_column *column, const char *text)
{
    if (!column->metric.name)
        column->is_text = true;
    add_detail(launches, column, (struct ncu_detail){.text = keep(launches, text)});
}

/* "(2, 25, 1)" becomes "2x25x1". */
static const char *keep_shape(struct ncu_launches *launches, const char *printed)
{
    char *shape = keep(launches, printed), *end = shape;
    for (; *printed; printed++) {
        if (*printed != '(' && *printed != ')' && *printed != ' ')
            *end++ = *printed == ',' ? 'x' : *printed;
    }
    *end = '\0';
    return shape;
}

static bool has_room(const struct ncu_launches *launches, struct error *err)
{
    if (import_is_too_sparse(launches->sample_count, launches->value_count))
        return error_set(err, "its launches have few of its %u metrics in common; import them in smaller files",
                         launches->columns.all->len);
    return !launches->columns.is_full || error_set(err, "the file has more than %d different metrics", NCU_MAX_COLUMNS);
}

static bool end_launch(struct ncu_launches *launches, struct error *err)
{
    struct ncu_reading *open = &launches->open;
    for (guint i = 0; launches->has_new_metrics && i < open->value_count; i++)
        ncu_columns_name_metric(&launches->columns, open->values[i].column->index);
    launches->has_new_metrics = false;
    launches->sample_count += launches->is_open ? launches->columns.all->len : 0;
    launches->value_count += open->value_count;
    return has_room(launches, err) && (!launches->is_open || ncu_store_launch(launches->store, open, err));
}

bool ncu_launches_start(struct ncu_launches *launches, const struct ncu_launch *launch, struct error *err)
{
    if (!end_launch(launches, err))
        return false;
    launches->is_open = true;
    launches->columns.next = 0;
    launches->is_first_on_device = *launch->device && !g_hash_table_contains(launches->devices, launch->device);
    if (launches->is_first_on_device)
        g_hash_table_add(launches->devices, g_strdup(launch->device));
    g_string_chunk_clear(launches->strings);
    g_array_set_size(launches->open.details, 0);
    launches->open.value_count = 0;
    launches->open.time_ns = NAN;
    launches->open.launch =
        (struct ncu_launch){.kernel = keep(launches, launch->kernel),
                            .grid = keep_shape(launches, launch->grid),
                            .block = keep_shape(launches, launch->block),
                            .device = launches->is_first_on_device ? keep(launches, launch->device) : "",
                            .count = launch->count};
    return true;
}

void ncu_launches_advise(struct ncu_launches *launches, const char *rule, const char *text, double weight)
{
    if (launches->is_open)
        ncu_store_advice(launches->store, launches->open.launch.kernel, rule, text, weight);
}

void ncu_launches_set_fact(struct ncu_launches *launches, const char *key, const char *value)
{
    if (*value && !g_hash_table_contains(launches->facts, key))
        g_hash_table_insert(launches->facts, (char *)key, g_strdup(value));
}

void ncu_note_log_line(void *context, const char *line)
{
    static const char mark[] = "==ERROR== ", failed[] = "The application returned an error code (";
    struct ncu_launches *launches = context;
    line += *line == '"';
    if (*line != *mark || !g_str_has_prefix(line, mark))
        return;
    const char *text = line + strlen(mark);
    if (g_str_has_prefix(text, failed)) {
        g_autofree char *status = g_strndup(text + strlen(failed), strspn(text + strlen(failed), "-0123456789"));
        ncu_launches_set_fact(launches, "exit_status", status);
    }
    if (launches->errors->len < MAX_ERRORS)
        g_ptr_array_add(launches->errors, g_strdup(text));
}

bool ncu_launches_finish(struct ncu_launches *launches, bool ok, struct error *err)
{
    ok = ncu_store_finish(launches->store, &launches->columns, ok && end_launch(launches, err), err);
    GHashTableIter each;
    g_hash_table_iter_init(&each, launches->facts);
    for (void *key, *value; g_hash_table_iter_next(&each, &key, &value);)
        run_set_fact(launches->import->run, key, "%s", (char *)value);
    for (guint i = 0; i < launches->errors->len; i++)
        run_add_gap(launches->import->run, RUN_TOTALS, 0, "ncu reported an error: %s",
                    (char *)launches->errors->pdata[i]);
    ncu_columns_clear(&launches->columns);
    g_hash_table_unref(launches->devices);
    g_hash_table_unref(launches->facts);
    g_ptr_array_unref(launches->errors);
    g_string_chunk_free(launches->strings);
    g_array_unref(launches->open.details);
    g_free(launches);
    return ok;
}
