/* Sniper's sim.out, and the memsys_stats.out that MemSysExplorer makes from its database. */
#include <math.h>
#include <string.h>

#include "formats/number.h"
#include "formats/sniper/statistics.h"

enum { MAX_DEPTH = 8 };

/* sim.out nests its labels by their indentation. */
struct table {
    struct import *import;
    int cores;
    struct {
        size_t indent;
        char *label;
    } headings[MAX_DEPTH];
    int depth;
    double values[SNIPER_MAX_CORES];
};

static bool recognizes_table(const char *head, size_t size)
{
    return import_head_matches(head, "^\\h*\\|\\h*Core 0\\b");
}

static void set_known(struct table *table, const char *label)
{
    static const char cache[] = "Cache ";
    const char *heading = table->depth ? table->headings[table->depth - 1].label : "";
    const char *level = g_ascii_strncasecmp(heading, cache, strlen(cache)) == 0
                            ? sniper_level(heading + strlen(cache), strlen(heading) - strlen(cache))
                            : NULL;
    const struct {
        const char *label, *level, *metric;
        bool applies;
    } known[] = {
        {"Instructions", NULL, "instructions", true},     {"Cycles", NULL, "cycles", true},
        {"num cache accesses", level, "accesses", level}, {"num cache misses", level, "misses", level},
        {"num dram accesses", "dram", "accesses", true},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(known); i++) {
        if (known[i].applies && g_ascii_strcasecmp(label, known[i].label) == 0)
            sniper_set_counts(table->import, known[i].level, known[i].metric, table->values, table->cores);
    }
    if (g_ascii_strcasecmp(label, "Time (ns)") == 0)
        import_set(table->import, RUN_TOTALS, "simulated_time_ns", table->values[0]);
}

static void read_row(struct table *table, size_t indent, const struct csv_fields *fields)
{
    while (table->depth > 0 && table->headings[table->depth - 1].indent >= indent)
        g_free(table->headings[--table->depth].label);
    const char *label = fields->at[0];
    if (!*fields->at[1]) {
        if (table->depth < MAX_DEPTH)
            table->headings[table->depth++] = (typeof(*table->headings)){indent, g_strdup(label)};
        return;
    }
    g_autofree char *name =
        table->depth ? g_strjoin(".", table->headings[table->depth - 1].label, label, NULL) : g_strdup(label);
    for (int core = 0; core < table->cores; core++) {
        const char *text = fields->at[core + 1];
        if (!number_scan(text, number_decimal_sign(text) == ',' ? ',' : '.', &table->values[core]))
            table->values[core] = NAN; /* "inf", where a core made no accesses */
        sniper_keep(table->import, core, name, table->values[core]);
    }
    set_known(table, label);
}

static bool read_table(struct import *import, struct input *in, struct error *err)
{
    g_autofree struct table *table = g_new0(struct table, 1);
    table->import = import;
    struct csv_fields fields = {0};
    size_t length;
    for (char *line; table->cores <= SNIPER_MAX_CORES && (line = input_line(in, &length));) {
        bool is_header = table->cores == 0 && recognizes_table(line, length);
        size_t indent = strspn(line, " \t");
        csv_split(&fields, line, '|');
        if (is_header)
            table->cores = MAX(fields.count - 1, 0);
        else if (table->cores > 0 && fields.count > table->cores)
            read_row(table, indent, &fields);
        else if (table->cores > 0 && indent < length)
            run_add_gap(import->run, RUN_TOTALS, 1, "rows of %s that are cut short", input_path(in));
    }
    while (table->depth > 0)
        g_free(table->headings[--table->depth].label);
    g_free(fields.at);
    if (table->cores > SNIPER_MAX_CORES)
        return error_set(err, "%s has more than %d cores", input_path(in), SNIPER_MAX_CORES);
    return table->cores > 0 || error_set(err, "%s has no header '| Core 0'", input_path(in));
}

const struct importer sniper_table_importer = {
    .name = "sniper-out",
    .tool = SNIPER_TOOL,
    .summary = "Sniper's sim.out",
    .role = IMPORT_ONE,
    .recognizes = recognizes_table,
    .read = read_table,
};

static const char *const list_columns[] = {"Statistic", "Value", NULL};

static bool recognizes_list(const char *head, size_t size)
{
    return csv_has_header(head, list_columns);
}

/* A value is a number, N/A, or a list with a number for each core: "[1218, 0]". */
static bool read_statistic(struct import *import, const struct csv_reader *csv, double *values, struct error *err)
{
    int column = csv_column(csv, "Value");
    const char *text = csv_field(csv, column);
    int cores = 0;
    if (*text != '[' && !csv_number(csv, column, &values[cores++], err))
        return false;
    for (bool is_list = *text == '['; is_list && *text != ']'; text += strspn(text, " ")) {
        char *end;
        if (cores == SNIPER_MAX_CORES)
            return input_error(csv->in, err, "more than %d cores", SNIPER_MAX_CORES);
        values[cores++] = g_ascii_strtod(text + 1, &end);
        if (end == text + 1 || !*end)
            return input_error(csv->in, err, "expected a list of numbers, one for each core");
        text = end;
    }
    sniper_add_statistic(import, csv_field(csv, csv_column(csv, "Statistic")), values, cores);
    return true;
}

static bool read_list(struct import *import, struct input *in, struct error *err)
{
    g_autofree double *values = g_new(double, SNIPER_MAX_CORES);
    struct csv_reader csv = {0};
    bool ok = csv_reader_start(&csv, in, list_columns, err);
    while (ok && csv_next_row(&csv))
        ok = read_statistic(import, &csv, values, err);
    import_note_cut_row(import, &csv);
    csv_reader_clear(&csv);
    return ok;
}

const struct importer sniper_list_importer = {
    .name = "memsys-sniper",
    .tool = SNIPER_TOOL,
    .summary = "the memsys_stats.out that MemSysExplorer makes from Sniper",
    .role = IMPORT_ONE,
    .columns = list_columns,
    .recognizes = recognizes_list,
    .read = read_list,
};
