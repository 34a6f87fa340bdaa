#include "analysis/diff.h"

#include <math.h>
#include <string.h>

/* A side's rows before they are matched. */
struct side {
    GPtrArray *names;
    GPtrArray *values;
};

static int find_exactly(const struct diff *diff, const char *name)
{
    for (guint i = 0; i < diff->metrics->len; i++) {
        if (strcmp(((const struct metric *)diff->metrics->pdata[i])->name, name) == 0)
            return (int)i;
    }
    return -1;
}

int diff_find(const struct diff *diff, const char *metric)
{
    int column = find_exactly(diff, metric);
    for (guint i = 0; column < 0 && i < diff->metrics->len; i++)
        if (strcmp(table_short_name(((const struct metric *)diff->metrics->pdata[i])->name), metric) == 0)
            column = (int)i;
    g_autofree char *lower = g_ascii_strdown(metric, -1);
    return column >= 0 ? column : find_exactly(diff, lower);
}

/* For each of the table's columns, the diff's; -1 for one that is left out. */
static int *map_columns(struct diff *diff, const struct table *table)
{
    int *columns = g_new0(int, table_width(table));
    for (size_t i = 0; i < table_width(table); i++) {
        const struct metric *metric = table_column(table, i);
        columns[i] = metric->kind == METRIC_LABEL ? -1 : find_exactly(diff, metric->name);
        if (columns[i] >= 0 &&
            strcmp(((const struct metric *)diff->metrics->pdata[columns[i]])->unit, metric->unit) != 0) {
            columns[i] = -1;
        } else if (columns[i] < 0 && metric->kind != METRIC_LABEL) {
            columns[i] = (int)diff->metrics->len;
            g_ptr_array_add(diff->metrics, (void *)metric);
        }
    }
    return columns;
}

static char *row_name(const struct table *table, const struct value *row)
{
    const char *name = row[0].type == VALUE_TEXT ? row[0].text : "";
    int owner = table_find(table, "owner");
    int rank = table_find(table, "rank");
    if (owner >= 0 && row[owner].type == VALUE_TEXT)
        return g_strdup_printf("%s: %s", row[owner].text, name);
    if (rank >= 0 && row[rank].type == VALUE_INT && !g_str_has_prefix(name, "rank "))
        return g_strdup_printf("rank %lld: %s", (long long)row[rank].integer, name);
    return g_strdup(name);
}

static struct side read_side(struct table *table, const int *columns, guint width)
{
    struct side side = {g_ptr_array_new_with_free_func(g_free), g_ptr_array_new_with_free_func(g_free)};
    for (const struct value *row; (row = table_next(table));) {
        double *values = g_new(double, width + 1);
        for (guint i = 0; i < width; i++)
            values[i] = NAN;
        for (size_t i = 0; i < table_width(table); i++) {
            if (columns[i] >= 0)
                values[columns[i]] = value_number(row[i]);
        }
        g_ptr_array_add(side.names, row_name(table, row));
        g_ptr_array_add(side.values, values);
    }
    return side;
}

static const char *key_of(const char *name, bool without_folder)
{
    const char *slash = without_folder ? strrchr(name, '/') : NULL;
    return slash ? slash + 1 : name;
}

/* The rows not yet matched, as a queue of their numbers for each key. */
static GHashTable *index_side(const struct side *side, bool without_folder)
{
    GHashTable *index = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)g_queue_free);
    for (guint i = 0; i < side->names->len; i++) {
        if (!side->values->pdata[i])
            continue;
        const char *key = key_of(side->names->pdata[i], without_folder);
        GQueue *queue = g_hash_table_lookup(index, key);
        if (!queue)
            g_hash_table_insert(index, (char *)key, queue = g_queue_new());
        g_queue_push_tail(queue, GUINT_TO_POINTER(i));
    }
    return index;
}

static void match_rows(struct diff *diff, struct side *sides, bool without_folder)
{
    g_autoptr(GHashTable) in_a = index_side(&sides[DIFF_A], without_folder);
    g_autoptr(GHashTable) in_b = index_side(&sides[DIFF_B], without_folder);
    for (guint a = 0; a < sides[DIFF_A].names->len; a++) {
        const char *key = key_of(sides[DIFF_A].names->pdata[a], without_folder);
        GQueue *own = g_hash_table_lookup(in_a, key);
        GQueue *others = g_hash_table_lookup(in_b, key);
        if (!sides[DIFF_A].values->pdata[a] || !others || others->length == 0 ||
            (without_folder && own->length + others->length > 2))
            continue;
        guint b = GPOINTER_TO_UINT(g_queue_pop_head(others));
        struct diff_row row = {
            g_strdup(sides[DIFF_B].names->pdata[b]),
            {g_steal_pointer(&sides[DIFF_A].values->pdata[a]), g_steal_pointer(&sides[DIFF_B].values->pdata[b])}};
        g_array_append_val(diff->rows, row);
    }
}

static void add_unmatched(struct diff *diff, struct side *side, int which)
{
    for (guint i = 0; i < side->names->len; i++) {
        if (!side->values->pdata[i])
            continue;
        struct diff_row row = {g_strdup(side->names->pdata[i])};
        row.values[which] = g_steal_pointer(&side->values->pdata[i]);
        g_array_append_val(diff->rows, row);
    }
    g_ptr_array_unref(side->names);
    g_ptr_array_unref(side->values);
}

double diff_value(const struct diff *diff, const struct diff_row *row, int side, int column)
{
    if (row->values[side])
        return row->values[side][column];
    bool is_count = ((const struct metric *)diff->metrics->pdata[column])->kind == METRIC_COUNT;
    return is_count && !isnan(row->values[!side][column]) ? 0 : NAN;
}

static double weight_of(const struct diff *diff, const struct diff_row *row, bool by_ranking_metrics)
{
    double weight = 0;
    for (guint i = 0; i < diff->metrics->len; i++) {
        const struct metric *metric = diff->metrics->pdata[i];
        double change = fabs(diff_value(diff, row, DIFF_B, (int)i) - diff_value(diff, row, DIFF_A, (int)i));
        if ((metric->ranks || !by_ranking_metrics) && change > 0)
            weight += change;
    }
    return weight;
}

static int compare_rows(const void *a, const void *b)
{
    double first = ((const struct diff_row *)a)->weight;
    double second = ((const struct diff_row *)b)->weight;
    return (first < second) - (first > second);
}

struct diff *diff_new(struct run *const runs[DIFF_SIDES], const char *kind)
{
    struct diff *diff = g_new(struct diff, 1);
    *diff = (struct diff){g_ptr_array_new(), g_array_new(false, false, sizeof(struct diff_row))};
    struct table *tables[DIFF_SIDES];
    int *columns[DIFF_SIDES];
    for (int side = DIFF_A; side < DIFF_SIDES; side++) {
        tables[side] = table_open(runs[side], kind);
        columns[side] = map_columns(diff, tables[side]);
    }
    struct side sides[DIFF_SIDES];
    for (int side = DIFF_A; side < DIFF_SIDES; side++) {
        sides[side] = read_side(tables[side], columns[side], diff->metrics->len);
        table_close(tables[side]);
        g_free(columns[side]);
    }
    match_rows(diff, sides, false);
    if (strcmp(kind, "line") == 0)
        match_rows(diff, sides, true);
    for (int side = DIFF_A; side < DIFF_SIDES; side++)
        add_unmatched(diff, &sides[side], side);

    bool has_ranking = false;
    for (guint i = 0; i < diff->metrics->len; i++)
        has_ranking |= ((const struct metric *)diff->metrics->pdata[i])->ranks;
    for (guint i = 0; i < diff->rows->len; i++) {
        struct diff_row *row = &g_array_index(diff->rows, struct diff_row, i);
        row->weight = weight_of(diff, row, has_ranking);
    }
    g_array_sort(diff->rows, compare_rows);
    return diff;
}

void diff_free(struct diff *diff)
{
    for (guint i = 0; i < diff->rows->len; i++) {
        struct diff_row *row = &g_array_index(diff->rows, struct diff_row, i);
        g_free(row->name);
        g_free(row->values[DIFF_A]);
        g_free(row->values[DIFF_B]);
    }
    g_array_unref(diff->rows);
    g_ptr_array_unref(diff->metrics);
    g_free(diff);
}

double diff_percent(double a, double b)
{
    return a == b ? 0 : 100 * (b - a) / fabs(a);
}

bool diff_limit_parse(struct diff_limit *limit, const char *text, struct error *err)
{
    const char *sign = text + strcspn(text, "<>");
    *limit =
        (struct diff_limit){.metric = g_strstrip(g_strndup(text, (size_t)(sign - text))), .is_upper = *sign == '>'};
    if (*sign && *limit->metric) {
        limit->is_inclusive = sign[1] == '=';
        const char *number = sign + 1 + limit->is_inclusive;
        number += strspn(number, " ");
        char *end;
        limit->bound = g_ascii_strtod(number, &end);
        bool is_number = end > number && isfinite(limit->bound);
        bool is_signed = *number == '+' || *number == '-';
        end += strspn(end, " ");
        limit->of = *end == '%' ? DIFF_LIMIT_PERCENT : is_signed ? DIFF_LIMIT_CHANGE : DIFF_LIMIT_VALUE;
        limit->is_bare_percent = *end == '%' && !is_signed;
        if (is_number && end[*end == '%'] == '\0')
            return true;
    }
    return error_set(
        err, "cannot read the limit '%s'; write it in quotes, as 'reads>+5%%', 'reads>+1000' or 'reads>1e6'", text);
}

double diff_limit_measure(const struct diff_limit *limit, const struct metric *metric, double a, double b)
{
    if (limit->of == DIFF_LIMIT_VALUE || (limit->is_bare_percent && strcmp(metric->unit, "%") == 0))
        return b;
    return limit->of == DIFF_LIMIT_CHANGE ? b - a : diff_percent(a, b);
}

bool diff_limit_is_broken(const struct diff_limit *limit, double measure)
{
    return (limit->is_upper ? measure > limit->bound : measure < limit->bound) ||
           (limit->is_inclusive && measure == limit->bound);
}
