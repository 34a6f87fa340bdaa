#include <glib.h>
#include <math.h>

#include "analysis/table.h"
#include "gpu/verify/verify.h"

enum { DIFFERENCES_SHOWN = 12 };

/* A row of one run. It has no values once the table has ended. */
struct side {
    struct table *table;
    const struct value *values;
};

static bool is_counted(const char *metric)
{
    return g_str_has_prefix(metric, "global.") || g_str_has_prefix(metric, "shared.") ||
           g_str_has_prefix(metric, "local.") || g_str_has_suffix(metric, "working_set_bytes");
}

/* Only the inline engine knows of instructions that never ran, for which it has zeros. */
static const struct value *next_counted_row(struct table *table)
{
    for (const struct value *values; (values = table_next(table));)
        for (size_t column = 0; column < table_width(table); column++)
            if (is_counted(table_column(table, column)->name) && value_number(values[column]) > 0)
                return values;
    return NULL;
}

static double number_in(const struct side *side, const char *metric)
{
    int column = side->values ? table_find(side->table, metric) : -1;
    double number = column < 0 ? NAN : value_number(side->values[column]);
    return isnan(number) ? 0 : number;
}

static void compare_row(const struct side *sides, const char *kind, size_t row, struct agreement *agreement, FILE *out)
{
    for (const struct side *side = sides; side < sides + 2; side++) {
        for (size_t column = 0; side->values && column < table_width(side->table); column++) {
            const char *metric = table_column(side->table, column)->name;
            if (!is_counted(metric))
                continue;
            double tested = number_in(&sides[0], metric), expected = number_in(&sides[1], metric);
            /* Each number that is not 0 on both sides is looked at once. */
            if (side == sides ? tested == 0 : tested != 0 || expected == 0)
                continue;
            agreement->compared++;
            if (tested != expected && agreement->different++ < DIFFERENCES_SHOWN)
                fprintf(out, "  %s %zu (%s): %s is %.15g, but %.15g by the sanitizer engine\n", kind, row,
                        side->values[0].type == VALUE_TEXT ? side->values[0].text : "unnamed", metric, tested,
                        expected);
        }
    }
}

struct agreement gpu_verify_compare(struct run *tested, struct run *oracle, FILE *out)
{
    static const char *const kinds[] = {"launch", "instruction", "kernel", "run"};
    struct agreement agreement = {0};
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
        struct side sides[2] = {{table_open(tested, kinds[i])}, {table_open(oracle, kinds[i])}};
        for (size_t row = 0; row == 0 || sides[0].values || sides[1].values; row++) {
            for (struct side *side = sides; side < sides + 2; side++)
                side->values = row == 0 || side->values ? next_counted_row(side->table) : NULL;
            compare_row(sides, kinds[i], row, &agreement, out);
        }
        table_close(sides[0].table);
        table_close(sides[1].table);
    }
    return agreement;
}
