/* The compare view's data: the rows that `memlens diff` prints. */
#include "analysis/diff.h"
#include "serve/describe.h"

static json_t *describe_side(const struct diff *diff, const struct diff_row *row, int side)
{
    json_t *values = json_array();
    for (int column = 0; column < (int)diff->metrics->len; column++) {
        double value = diff_value(diff, row, side, column);
        json_array_append_new(values, isfinite(value) ? json_real(value) : json_null());
    }
    return values;
}

json_t *describe_comparison(struct dataset *a, struct dataset *b, const char *kind, struct error *err)
{
    struct diff *diff = diff_new((struct run *const[]){a->run, b->run}, kind);
    json_t *metrics = json_array(), *rows = json_array();
    for (guint i = 0; i < diff->metrics->len; i++)
        json_array_append_new(metrics, describe_metric(g_ptr_array_index(diff->metrics, i)));
    guint shown = MIN(diff->rows->len, DESCRIBE_MAX_ROWS);
    for (guint i = 0; i < shown; i++) {
        const struct diff_row *row = &g_array_index(diff->rows, struct diff_row, i);
        const char *only_in = !row->values[DIFF_A] ? "B" : (!row->values[DIFF_B] ? "A" : NULL);
        json_array_append_new(rows, json_pack("{so so so ss*}", "name", json_text(row->name), "a",
                                              describe_side(diff, row, DIFF_A), "b", describe_side(diff, row, DIFF_B),
                                              "only_in", only_in));
    }
    json_t *reply = json_pack("{so so si sb}", "metrics", metrics, "rows", rows, "omitted", diff->rows->len - shown,
                              "complete", run_complete(a->run) && run_complete(b->run));
    diff_free(diff);
    return unless_run_failed(a->run, unless_run_failed(b->run, reply, err), err);
}
