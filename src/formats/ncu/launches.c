#include "formats/ncu/launches.h"

#include <float.h>
#include <math.h>
#include <string.h>

#include "formats/ncu/units.h"

#define DEVICE_PREFIX "device__attribute_"

enum { MAX_COLUMNS = 1 << 14, SECTOR_BYTES = 32 };

struct ncu_column {
    guint index;
    char *name, *section, *unit;
    char *metric; /* decided when its first launch ends, by when it is known if another section has the same name */
    int64_t metric_id;
    bool adds_up, is_time, is_of_device;
    struct series_writer *series;

    double value, minimum, maximum; /* of the open launch */
    char *text;
};

/* A kernel's or the run's sums. What does not add up is averaged: by GPU time where that is known, else by launch. */
struct sums {
    item_id item;
    double launches, time_ns;
    GArray *cells; /* struct sum, by column */
};

struct sum {
    double total, weight;
};

struct ncu_launches {
    struct import *import;
    GPtrArray *columns;
    GHashTable *columns_by_key;
    GHashTable *name_uses; /* how many sections have a metric of each name */
    GHashTable *kernels;   /* struct sums by name */
    GHashTable *seen;      /* devices described and rules kept */
    struct sums all;
    GString *key;
    GArray *numbers; /* struct run_number: of the launch that is ending */
    int64_t track, number;
    bool is_full; /* of columns */

    struct sums *kernel; /* of the open launch; NULL if none is open */
    item_id item, device;
    double count;
};

static void free_sums(void *sums)
{
    g_array_unref(((struct sums *)sums)->cells);
    g_free(sums);
}

struct ncu_launches *ncu_launches_new(struct import *import)
{
    struct ncu_launches *launches = g_new(struct ncu_launches, 1);
    *launches = (struct ncu_launches){
        .import = import,
        .columns = g_ptr_array_new(),
        .columns_by_key = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .name_uses = g_hash_table_new(g_str_hash, g_str_equal),
        .kernels = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_sums),
        .seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .all = {RUN_TOTALS, .cells = g_array_new(false, true, sizeof(struct sum))},
        .key = g_string_new(NULL),
        .numbers = g_array_new(false, false, sizeof(struct run_number)),
    };
    return launches;
}

/* The details page and MemSysExplorer have labels in place of the counters' names. */
static bool adds_up(const char *name)
{
    if (strstr(name, "__"))
        return g_str_has_suffix(name, ".sum") || g_str_has_suffix(name, ".avg");
    return import_head_matches(
        name, "^(duration|execution time|(executed|issued|branch) instructions|dram (active .*|[a-z]+s))$|"
              "(elapsed|active) cycles$|\\b(requests|requested|sectors|hits|misses)\\b(?!.*(rate|per|/))");
}

struct ncu_column *ncu_launches_column(struct ncu_launches *launches, const char *section, const char *name,
                                       const char *unit)
{
    static const char *const times[] = {"gpu__time_duration.sum", "Duration", "gpu__time_active.sum", "execution time",
                                        NULL};
    bool is_counter = strstr(name, "__");
    section = is_counter ? "" : section;
    g_string_append(g_string_append_c(g_string_assign(launches->key, section), '/'), name);
    if (is_counter)
        name = g_string_ascii_down(launches->key)->str + 1;
    struct ncu_column *column = g_hash_table_lookup(launches->columns_by_key, launches->key->str);
    launches->is_full |= !column && launches->columns->len == MAX_COLUMNS;
    if (column || launches->is_full)
        return column;
    column = g_new(struct ncu_column, 1);
    *column = (struct ncu_column){.index = launches->columns->len,
                                  .name = g_utf8_make_valid(name, -1),
                                  .section = g_utf8_make_valid(section, -1),
                                  .adds_up = adds_up(name),
                                  .is_time = g_strv_contains(times, name),
                                  .is_of_device = g_str_has_prefix(name, DEVICE_PREFIX),
                                  .value = NAN,
                                  .minimum = NAN,
                                  .maximum = NAN};
    ncu_unit_scale(column->is_time ? "ns" : unit, &column->unit);
    g_ptr_array_add(launches->columns, column);
    g_hash_table_insert(launches->columns_by_key, g_strdup(launches->key->str), column);
    int uses = GPOINTER_TO_INT(g_hash_table_lookup(launches->name_uses, column->name));
    g_hash_table_insert(launches->name_uses, column->name, GINT_TO_POINTER(uses + 1));
    return column;
}

/* 819.456 Kbyte is 819456 bytes, whatever the product's last bit. */
static double scaled(double value, double scale)
{
    value *= scale;
    if (!isfinite(value))
        return NAN;
    return scale != 1 && fabs(value - round(value)) <= 2 * DBL_EPSILON * fabs(value) ? round(value) : value;
}

void ncu_launches_set(struct ncu_launches *launches, struct ncu_column *column, double value, double scale)
{
    if (column && launches->kernel)
        column->value = scaled(value, scale);
}

void ncu_launches_set_range(struct ncu_column *column, double minimum, double maximum, double scale)
{
    if (column) {
        column->minimum = scaled(minimum, scale);
        column->maximum = scaled(maximum, scale);
    }
}

void ncu_launches_set_text(struct ncu_launches *launches, struct ncu_column *column, const char *text)
{
    if (column && launches->kernel) {
        g_free(column->text);
        column->text = g_strdup(text);
    }
}

static void define_metric(struct ncu_launches *launches, struct ncu_column *column)
{
    bool is_shared = GPOINTER_TO_INT(g_hash_table_lookup(launches->name_uses, column->name)) > 1 && *column->section;
    column->metric =
        g_strconcat(METRIC_COUNTER_PREFIX, is_shared ? column->section : "", is_shared ? "/" : "", column->name, NULL);
    g_autofree char *description =
        g_strdup_printf("From Nsight Compute%s%s.", *column->section ? ": " : "", column->section);
    struct metric metric = {column->metric, column->unit, METRIC_GAUGE, COMBINE_MEAN, description};
    if (column->text || column->is_of_device)
        metric = (struct metric){column->metric, column->unit, METRIC_LABEL, COMBINE_NONE, description};
    else if (column->adds_up)
        metric = (struct metric){column->metric, column->unit, METRIC_COUNT, COMBINE_SUM, description};
    run_define_metric(launches->import->run, &metric);
    column->metric_id = run_metric_id(launches->import->run, column->metric);
}

static void add_to(struct sums *sums, const struct ncu_column *column, double weight)
{
    if (column->index >= sums->cells->len)
        g_array_set_size(sums->cells, column->index + 1);
    struct sum *sum = &g_array_index(sums->cells, struct sum, column->index);
    sum->total += column->value * weight;
    sum->weight += weight;
}

static void store_range(struct ncu_launches *launches, const struct ncu_column *column)
{
    const struct {
        const char *suffix;
        double value;
    } figures[] = {{"minimum", column->minimum}, {"maximum", column->maximum}, {"average", column->value}};
    for (size_t i = 0; i < G_N_ELEMENTS(figures); i++) {
        g_autofree char *name = g_strdup_printf("%s %s", column->metric, figures[i].suffix);
        run_define_metric(launches->import->run,
                          &(struct metric){name, column->unit, METRIC_GAUGE, COMBINE_NONE,
                                           "From Nsight Compute's summary of several launches."});
        import_set(launches->import, launches->item, name, figures[i].value);
    }
}

static bool store_number(struct ncu_launches *launches, struct ncu_column *column, double time_ns, struct error *err)
{
    double count = MAX(launches->count, 1);
    double weight = count * (!column->adds_up && time_ns > 0 ? time_ns : 1);
    add_to(launches->kernel, column, weight);
    add_to(&launches->all, column, weight);
    if (launches->count > 0) {
        store_range(launches, column);
        return true;
    }
    g_array_append_val(launches->numbers, ((struct run_number){column->metric_id, column->value}));
    struct series_spec spec = {.metric = column->metric,
                               .axis = SERIES_AXIS_LAUNCHES,
                               .kind = column->adds_up ? SERIES_AMOUNT : SERIES_LEVEL,
                               .x_start = launches->number - 1};
    if (!column->series && !(column->series = series_create(launches->import->run, &spec, err)))
        return false;
    series_set(column->series, 0, column->value);
    return true;
}

static bool end_launch(struct ncu_launches *launches, struct error *err)
{
    if (launches->is_full)
        return error_set(err, "the file has more than %d different metrics", MAX_COLUMNS);
    if (!launches->kernel)
        return true;
    struct ncu_column **columns = (struct ncu_column **)launches->columns->pdata;
    double time_ns = NAN;
    for (guint i = 0; i < launches->columns->len; i++)
        time_ns = columns[i]->is_time ? fmax(time_ns, columns[i]->value) : time_ns;
    double count = MAX(launches->count, 1);
    import_set(launches->import, launches->item, "gpu_time_ns", time_ns * count);
    launches->kernel->launches += count;
    launches->all.launches += count;
    launches->kernel->time_ns += time_ns * count;
    launches->all.time_ns += time_ns * count;

    bool ok = true;
    for (guint i = 0; ok && i < launches->columns->len; i++) {
        struct ncu_column *column = columns[i];
        item_id item = column->is_of_device ? launches->device : launches->item;
        if (!column->metric && (column->text || !isnan(column->value)))
            define_metric(launches, column);
        if (column->text && item)
            run_set_text(launches->import->run, item, column->metric, column->text);
        else if (!isnan(column->value) && !column->is_of_device)
            ok = store_number(launches, column, time_ns, err);
        else if (!isnan(column->value) && item)
            import_set(launches->import, item, column->metric, column->value);
        ok = ok && (!column->series || series_advance(column->series, launches->number, err));
        column->value = NAN;
        g_clear_pointer(&column->text, g_free);
    }
    run_set_numbers(launches->import->run, launches->item, (struct run_number *)launches->numbers->data,
                    launches->numbers->len);
    g_array_set_size(launches->numbers, 0);
    return ok;
}

static struct sums *kernel_sums(struct ncu_launches *launches, const char *name)
{
    struct sums *sums = g_hash_table_lookup(launches->kernels, name);
    if (!sums) {
        sums = g_new(struct sums, 1);
        *sums = (struct sums){import_item(launches->import, "kernel", RUN_TOTALS, name),
                              .cells = g_array_new(false, true, sizeof(struct sum))};
        g_hash_table_insert(launches->kernels, g_strdup(name), sums);
    }
    return sums;
}

/* "(2, 25, 1)" becomes "2,25,1". */
static void set_shape(struct ncu_launches *launches, const char *metric, const char *shape)
{
    g_string_truncate(launches->key, 0);
    for (; *shape; shape++) {
        if (!strchr("() ", *shape))
            g_string_append_c(launches->key, *shape);
    }
    if (launches->key->len > 0)
        run_set_text(launches->import->run, launches->item, metric, launches->key->str);
}

bool ncu_launches_start(struct ncu_launches *launches, const struct ncu_launch *launch, struct error *err)
{
    struct run *run = launches->import->run;
    if (!end_launch(launches, err))
        return false;
    launches->kernel = kernel_sums(launches, launch->kernel);
    launches->count = launch->count;
    launches->item = run_add_item(run, launch->count > 0 ? "launch_group" : "launch", launches->kernel->item, NULL);
    if (launch->count > 0) {
        import_set(launches->import, launches->item, "launches", launch->count);
    } else {
        if (!launches->track)
            launches->track = run_add_track(run, "launches", "launches");
        run_set_span(run, launches->item, launches->track, launches->number, launches->number + 1);
        launches->number++;
    }
    set_shape(launches, "grid", launch->grid);
    set_shape(launches, "block", launch->block);

    /* A device's attributes are the same for every launch, so only the first launch on it stores them. */
    char *device = g_strconcat("device ", launch->device, NULL);
    bool is_new = *launch->device && !g_hash_table_contains(launches->seen, device);
    launches->device = is_new ? run_add_item(run, "device", RUN_TOTALS, device) : 0;
    g_hash_table_add(launches->seen, device);
    return true;
}

void ncu_launches_advise(struct ncu_launches *launches, const char *rule, const char *text, double weight)
{
    if (launches->kernel && g_hash_table_add(launches->seen, g_strdup_printf("%p %s", (void *)launches->kernel, rule)))
        run_add_finding(launches->import->run, launches->kernel->item, isnan(weight) ? 0 : weight, "Nsight Compute: %s",
                        text);
}

void ncu_note_log_line(void *import, const char *line)
{
    static const char failed[] = "The application returned an error code (";
    struct run *run = ((struct import *)import)->run;
    line += *line == '"';
    if (!g_str_has_prefix(line, "==ERROR== "))
        return;
    const char *text = line + strlen("==ERROR== ");
    if (g_str_has_prefix(text, failed))
        run_set_fact(run, "exit_status", "%d", (int)g_ascii_strtoll(text + strlen(failed), NULL, 10));
    run_add_gap(run, RUN_TOTALS, 0, "ncu reported an error: %s", text);
}

static void store_sums(struct ncu_launches *launches, const struct sums *sums)
{
    import_set(launches->import, sums->item, "launches", sums->launches);
    import_set(launches->import, sums->item, "gpu_time_ns", sums->launches > 0 ? sums->time_ns : NAN);
    for (guint i = 0; i < sums->cells->len; i++) {
        const struct ncu_column *column = launches->columns->pdata[i];
        const struct sum *sum = &g_array_index(sums->cells, struct sum, i);
        if (sum->weight > 0 && (column->adds_up || sums->item != RUN_TOTALS))
            import_set(launches->import, sums->item, column->metric,
                       scaled(sum->total, column->adds_up ? 1 : 1 / sum->weight));
    }
}

#define L1(operation) "/l1tex__t_sectors_pipe_lsu_mem_global_op_" operation ".sum"
#define L2(operation) "/lts__t_sectors_op_" operation ".sum"

/* Levels count sectors. The second of two sources is MemSysExplorer's label for the first. */
static const struct level_figure {
    const char *level, *metric, *bytes_metric;
    const char *sources[2];
} level_figures[] = {
    {"l1", "reads", "read_bytes", {L1("ld")}},
    {"l1", "writes", "write_bytes", {L1("st")}},
    {"l1", "read_misses", NULL, {L1("ld_lookup_miss")}},
    {"l1", "write_misses", NULL, {L1("st_lookup_miss")}},
    {"l2", "reads", "read_bytes", {L2("read"), "/total l2 sectors normal read"}},
    {"l2", "writes", "write_bytes", {L2("write"), "/total l2 sectors normal write"}},
    {"l2", "read_misses", NULL, {L2("read_lookup_miss")}},
    {"l2", "write_misses", NULL, {L2("write_lookup_miss")}},
    {"dram", "reads", "read_bytes", {"/dram__sectors_read.sum", "/dram reads"}},
    {"dram", "writes", "write_bytes", {"/dram__sectors_write.sum", "/dram writes"}},
};

static void store_level_figure(struct ncu_launches *launches, const struct level_figure *figure)
{
    for (size_t i = 0; i < G_N_ELEMENTS(figure->sources) && figure->sources[i]; i++) {
        const struct ncu_column *column = g_hash_table_lookup(launches->columns_by_key, figure->sources[i]);
        if (!column || column->index >= launches->all.cells->len)
            continue;
        const struct sum *sum = &g_array_index(launches->all.cells, struct sum, column->index);
        if (sum->weight == 0)
            continue;
        item_id level = import_item(launches->import, "level", RUN_TOTALS, figure->level);
        import_set(launches->import, level, figure->metric, round(sum->total));
        if (figure->bytes_metric)
            import_set(launches->import, level, figure->bytes_metric, round(sum->total) * SECTOR_BYTES);
    }
}

bool ncu_launches_finish(struct ncu_launches *launches, bool ok, struct error *err)
{
    struct error later;
    ok = ok && end_launch(launches, err);
    store_sums(launches, &launches->all);
    GHashTableIter each;
    g_hash_table_iter_init(&each, launches->kernels);
    for (void *sums; g_hash_table_iter_next(&each, NULL, &sums);)
        store_sums(launches, sums);
    for (size_t i = 0; i < G_N_ELEMENTS(level_figures); i++)
        store_level_figure(launches, &level_figures[i]);

    for (guint i = 0; i < launches->columns->len; i++) {
        struct ncu_column *column = launches->columns->pdata[i];
        ok = series_finish(column->series, ok ? err : &later) && ok;
        g_free(column->name);
        g_free(column->section);
        g_free(column->unit);
        g_free(column->metric);
        g_free(column->text);
        g_free(column);
    }
    g_ptr_array_unref(launches->columns);
    g_hash_table_unref(launches->columns_by_key);
    g_hash_table_unref(launches->name_uses);
    g_hash_table_unref(launches->kernels);
    g_hash_table_unref(launches->seen);
    g_array_unref(launches->all.cells);
    g_string_free(launches->key, true);
    g_array_unref(launches->numbers);
    g_free(launches);
    return ok;
}
