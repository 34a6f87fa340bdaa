#include "formats/ncu/launches.h"

#include <math.h>
#include <string.h>

#include "formats/ncu/samples.h"

enum { MAX_ERRORS = 100 };

struct ncu_launches {
    struct import *import;
    struct ncu_columns columns;
    struct ncu_store *store;
    struct ncu_samples *samples;
    struct ncu_batch *batch;
    GHashTable *devices; /* those seen */
    GHashTable *facts;
    GPtrArray *errors;

    struct ncu_launch *open; /* in the batch; NULL before the first */
    guint first_value;
    uint64_t sample_count, value_count;
    bool is_first_on_device, has_new_metrics;
};

struct ncu_launches *ncu_launches_new(struct import *import)
{
    struct ncu_launches *launches = g_new(struct ncu_launches, 1);
    *launches = (struct ncu_launches){
        .import = import,
        .samples = ncu_samples_new(import->run),
        .store = ncu_store_new(import),
        .devices = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .facts = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free),
        .errors = g_ptr_array_new_with_free_func(g_free),
    };
    launches->batch = ncu_store_swap(launches->store, NULL);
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
    return column && launches->open && (launches->is_first_on_device || !column->is_of_device);
}

/* A counter that a launch lists in two sections has one value. */
static struct ncu_value *value_of(struct ncu_launches *launches, struct ncu_column *column)
{
    struct ncu_batch *batch = launches->batch;
    guint *place = &launches->columns.places[column->index];
    if (*place >= launches->first_value && *place < batch->value_count && batch->values[*place].column == column)
        return &batch->values[*place];
    if (batch->value_count == batch->value_capacity) {
        batch->value_capacity *= 2;
        batch->values = g_renew(struct ncu_value, batch->values, batch->value_capacity);
    }
    launches->has_new_metrics |= !column->metric.name;
    batch->values[batch->value_count] = (struct ncu_value){column, NAN};
    return &batch->values[*place = batch->value_count++];
}

void ncu_launches_set(struct ncu_launches *launches, struct ncu_column *column, double value)
{
    value = ncu_scaled(value, launches->columns.scales[column->index]);
    if (isnan(value))
        return;
    value_of(launches, column)->number = value;
    if (column->is_time)
        launches->open->time_ns = fmax(launches->open->time_ns, value);
}

static void add_detail(struct ncu_launches *launches, struct ncu_column *column, struct ncu_detail detail)
{
    const struct ncu_value *value = value_of(launches, column);
    detail.value = (guint)(value - launches->batch->values);
    g_array_append_val(launches->batch->details, detail);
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
    return g_string_chunk_insert(launches->batch->strings, text);
}

void ncu_launches_set_text(struct ncu_launches *launches, struct ncu_column *column, const char *text)
{
    if (!column->metric.name)
        column->is_text = true;
    add_detail(launches, column, (struct ncu_detail){.text = keep(launches, text)});
}

static void end_launch(struct ncu_launches *launches)
{
    struct ncu_batch *batch = launches->batch;
    if (!launches->open)
        return;
    for (guint i = launches->first_value; launches->has_new_metrics && i < batch->value_count; i++)
        ncu_columns_name_metric(&launches->columns, batch->values[i].column->index);
    launches->has_new_metrics = false;
    launches->sample_count += launches->columns.all->len;
    launches->value_count += batch->value_count - launches->first_value;
    launches->open->values_end = batch->value_count;
    launches->open->details_end = batch->details->len;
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

bool ncu_launches_start(struct ncu_launches *launches, const struct ncu_launch *launch, struct error *err)
{
    if (!has_room(launches, err) || ncu_store_has_failed(launches->store))
        return false;
    end_launch(launches);
    if (launches->batch->launch_count == NCU_BATCH_LAUNCHES) {
        if (!ncu_samples_add(launches->samples, launches->batch, err))
            return false;
        launches->batch = ncu_store_swap(launches->store, launches->batch);
    }
    launches->open = &launches->batch->launches[launches->batch->launch_count++];
    launches->first_value = launches->batch->value_count;
    launches->columns.next = 0;
    launches->is_first_on_device = *launch->device && !g_hash_table_contains(launches->devices, launch->device);
    if (launches->is_first_on_device)
        g_hash_table_add(launches->devices, g_strdup(launch->device));
    *launches->open = (struct ncu_launch){.kernel = keep(launches, launch->kernel),
                                          .grid = keep_shape(launches, launch->grid),
                                          .block = keep_shape(launches, launch->block),
                                          .device = launches->is_first_on_device ? keep(launches, launch->device) : "",
                                          .count = launch->count,
                                          .time_ns = NAN};
    return true;
}

void ncu_launches_advise(struct ncu_launches *launches, const char *rule, const char *text, double weight)
{
    if (!launches->open)
        return;
    struct ncu_advice advice = {launches->open->kernel, keep(launches, rule), keep(launches, text), weight};
    g_array_append_val(launches->batch->advice, advice);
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
    end_launch(launches);
    ok = ok && has_room(launches, err) && ncu_samples_add(launches->samples, launches->batch, err);
    ncu_store_swap(launches->store, launches->batch);
    ok = ncu_store_finish(launches->store, &launches->columns, ok && ncu_samples_end(launches->samples, err), err);
    ok = ncu_samples_finish(launches->samples, launches->import->run, ok, err);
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
    g_free(launches);
    return ok;
}
