#include "merge/merge.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "merge/merger.h"
#include "report/report.h"

constexpr int64_t MAX_TIME_NS = INT64_C(1) << 62;
constexpr int64_t MAX_SHIFT_NS = INT64_C(1) << 59;

enum { MAX_RANK = 1 << 24, NO_RANK = -1 };

struct merger {
    const struct merge_request *request;
    struct run *out;
    GArray *ranks;
    json_t *common_facts;
    int64_t world_size;
    int unreadable;
    struct error first_failure;
};

static int64_t number_fact(const json_t *facts, const char *key, int64_t max, int64_t otherwise)
{
    const char *text = json_string_value(json_object_get(facts, key));
    gint64 number;
    return text && g_ascii_string_to_signed(text, 10, 0, max, &number, NULL) ? number : otherwise;
}

static int64_t find_mark(struct run *run, const char *name)
{
    sqlite3_stmt *query = run_statement(
        run, "SELECT start FROM spans JOIN tracks t ON t.id = track JOIN items i ON i.id = item LEFT JOIN items p ON "
             "p.id = i.parent WHERE axis = 'ns' AND i.kind IN ('mark', 'span') AND coalesce(i.name, p.name) = ? "
             "AND start BETWEEN -1e17 AND 1e17 ORDER BY i.kind, start LIMIT 1");
    sqlite3_bind_text(query, 1, name, -1, SQLITE_STATIC);
    int64_t start = run_step(run, query) ? sqlite3_column_int64(query, 0) : MERGE_UNKNOWN;
    sqlite3_reset(query);
    return start;
}

/* Damage is looked for first, because what has been copied cannot be taken back. */
static bool is_sound(struct run *run, struct error *err)
{
    sqlite3_stmt *check = run_statement(run, "PRAGMA quick_check(1)");
    if (run_step(run, check) && g_strcmp0((const char *)sqlite3_column_text(check, 0), "ok") != 0)
        run_fail(run, "the file is cut or damaged");
    sqlite3_reset(check);
    return run_ok(run, err);
}

/* A rank that was killed before the mark cannot be placed, but must not hold up the others. */
static bool reached_mark(struct run *run, const char *mark, struct error *err)
{
    return !mark || find_mark(run, mark) != MERGE_UNKNOWN ||
           error_set(err, "%s has no NVTX mark or range '%s'; `memlens report --by mark` lists its marks",
                     run_path(run), mark);
}

static void keep_common_facts(struct merger *merger, json_t *facts)
{
    if (!merger->common_facts)
        merger->common_facts = json_deep_copy(facts);
    const char *key;
    json_t *value;
    void *next;
    json_object_foreach_safe(merger->common_facts, next, key, value)
    {
        if (!json_equal(value, json_object_get(facts, key)))
            json_object_del(merger->common_facts, key);
    }
}

static bool add_rank(struct merger *merger, struct run *run, const char *path, struct error *err)
{
    json_auto_t *facts = report_facts(run);
    if (json_object_get(facts, "ranks"))
        return error_set(err, "%s is a merged run; merge the ranks' own files", path);
    keep_common_facts(merger, facts);
    if (!json_object_get(merger->common_facts, "profiler") && merger->ranks->len > 0)
        return error_set(err, "%s and %s come from different profilers",
                         g_array_index(merger->ranks, struct merge_rank, 0).path, path);
    int64_t clock_error = number_fact(facts, "clock_error_ns", MAX_TIME_NS, MERGE_UNKNOWN);
    struct merge_rank rank = {
        .path = path,
        .number = number_fact(facts, "rank", MAX_RANK, NO_RANK),
        .host = g_strdup(json_string_value(json_object_get(facts, "host"))),
        .start_unix_ns = number_fact(facts, "start_unix_ns", MAX_TIME_NS, MERGE_UNKNOWN),
        .mark_ns = merger->request->mark ? find_mark(run, merger->request->mark) : MERGE_UNKNOWN,
        .clock_error_ns = clock_error == MERGE_UNKNOWN ? NAN : (double)clock_error,
    };
    g_array_append_val(merger->ranks, rank);
    merger->world_size = MAX(merger->world_size, number_fact(facts, "world_size", MAX_RANK, 0));
    return true;
}

static bool survey(struct merger *merger, struct error *err)
{
    for (const char *const *path = merger->request->paths; *path; path++) {
        struct error failure;
        struct run *run = run_open(*path, &failure);
        bool is_usable = run && is_sound(run, &failure) && reached_mark(run, merger->request->mark, &failure);
        bool ok = !is_usable || add_rank(merger, run, *path, err);
        run_close(run);
        if (!ok)
            return false;
        if (!is_usable && merger->unreadable++ == 0)
            merger->first_failure = failure;
        if (!is_usable)
            run_add_gap(merger->out, RUN_TOTALS, 0, "a file is left out: %s", failure.text);
    }
    return merger->ranks->len > 0 || error_set(err, "none of the files can be merged: %s", merger->first_failure.text);
}

static int compare_ranks(const void *a, const void *b)
{
    return (int)(((const struct merge_rank *)a)->number - ((const struct merge_rank *)b)->number);
}

static void note_missing(struct merger *merger, int64_t first, int64_t end)
{
    if (end - first == 1)
        run_add_gap(merger->out, RUN_TOTALS, 0, "rank %" PRId64 " has no usable file", first);
    else if (end > first)
        run_add_gap(merger->out, RUN_TOTALS, 0, "ranks %" PRId64 " to %" PRId64 " have no usable files", first,
                    end - 1);
}

/* Runs that no launcher numbered are numbered in the order given. */
static bool number_ranks(struct merger *merger, struct error *err)
{
    struct merge_rank *ranks = (struct merge_rank *)merger->ranks->data;
    guint count = merger->ranks->len;
    g_array_sort(merger->ranks, compare_ranks);
    if (ranks[count - 1].number == NO_RANK) {
        for (guint i = 0; i < count; i++)
            ranks[i].number = i;
        return true;
    }
    if (ranks[0].number == NO_RANK)
        return error_set(err, "%s has a rank and %s has none, so they are not of one job", ranks[count - 1].path,
                         ranks[0].path);
    for (guint i = 0; i < count; i++) {
        if (i > 0 && ranks[i].number == ranks[i - 1].number)
            return error_set(err, "%s and %s are both rank %" PRId64 "; merge the files of one job at a time",
                             ranks[i - 1].path, ranks[i].path, ranks[i].number);
        note_missing(merger, i > 0 ? ranks[i - 1].number + 1 : 0, ranks[i].number);
    }
    note_missing(merger, ranks[count - 1].number + 1, merger->world_size);
    return true;
}

static void align_on_mark(struct merger *merger)
{
    struct merge_rank *ranks = (struct merge_rank *)merger->ranks->data;
    int64_t latest = INT64_MIN;
    for (guint i = 0; i < merger->ranks->len; i++)
        latest = MAX(latest, ranks[i].mark_ns);
    for (guint i = 0; i < merger->ranks->len; i++) {
        ranks[i].shift_ns = latest - ranks[i].mark_ns;
        ranks[i].clock_error_ns = NAN;
    }
    run_set_fact(merger->out, "alignment", "on '%s', as exactly as the ranks reach it together", merger->request->mark);
}

/* A rank's place is relative to the earliest: exact on the same host, else within the two clocks' errors. */
static void align_on_clocks(struct merger *merger)
{
    struct merge_rank *ranks = (struct merge_rank *)merger->ranks->data;
    struct merge_rank first = ranks[0];
    for (guint i = 1; i < merger->ranks->len; i++)
        first = ranks[i].start_unix_ns < first.start_unix_ns ? ranks[i] : first;
    if (first.start_unix_ns == MERGE_UNKNOWN) {
        run_set_fact(merger->out, "alignment", "on each run's own start, as %s has no wall-clock time", first.path);
        return;
    }
    double worst = 0;
    for (guint i = 0; i < merger->ranks->len; i++) {
        ranks[i].shift_ns = MIN(ranks[i].start_unix_ns - first.start_unix_ns, MAX_SHIFT_NS);
        ranks[i].clock_error_ns =
            g_strcmp0(ranks[i].host, first.host) == 0 ? 0 : ranks[i].clock_error_ns + first.clock_error_ns;
        worst = isnan(ranks[i].clock_error_ns) || isnan(worst) ? NAN : fmax(worst, ranks[i].clock_error_ns);
    }
    run_set_fact(merger->out, "start_unix_ns", "%" PRId64, first.start_unix_ns);
    if (isnan(worst))
        run_set_fact(merger->out, "alignment",
                     "on wall clocks, which are not all synchronised and may be off by any amount; --mark aligns on an "
                     "NVTX mark");
    else if (worst == 0)
        run_set_fact(merger->out, "alignment", "on the wall clock of their one host, exactly");
    else
        run_set_fact(merger->out, "alignment", "on wall clocks, to within %.3f ms", worst / 1e6);
}

static void copy_rank(struct merger *merger, struct merge_pool *pool, struct merge_rank *rank)
{
    struct run *out = merger->out;
    g_autofree char *name = g_strdup_printf("rank %" PRId64, rank->number);
    rank->item = run_add_item(out, "rank", RUN_TOTALS, name);
    run_set_int(out, rank->item, "rank", rank->number);
    if (rank->host)
        run_set_text(out, rank->item, "host", rank->host);
    run_set_text(out, rank->item, "run_file", rank->path);
    run_set_int(out, rank->item, "shift_ns", rank->shift_ns);
    run_set_number(out, rank->item, "shift_error_ns", rank->clock_error_ns);

    struct error failure;
    struct run *in = run_open(rank->path, &failure);
    if (in)
        merge_copy_rank(out, pool, in, rank);
    if (!in || !run_ok(in, &failure))
        run_add_gap(out, rank->item, 0, "part of a rank is left out: %s", failure.text);
    run_close(in);
}

static bool merge_ranks(struct merger *merger, struct error *err)
{
    if (!survey(merger, err) || !number_ranks(merger, err))
        return false;
    const char *key;
    json_t *value;
    json_object_foreach (merger->common_facts, key, value) {
        if (!g_str_has_prefix(key, "import.") && strcmp(key, "rank") != 0)
            run_set_fact(merger->out, key, "%s", json_string_value(value));
    }
    run_set_fact(merger->out, "ranks", "%u", merger->ranks->len);
    (merger->request->mark ? align_on_mark : align_on_clocks)(merger);

    struct merge_pool *pool = merge_pool_new(merger->out);
    for (guint i = 0; i < merger->ranks->len; i++)
        copy_rank(merger, pool, &g_array_index(merger->ranks, struct merge_rank, i));
    merge_pool_store(pool, merger->ranks->len);
    merge_pool_free(pool);
    return merge_add_overviews(merger->out, merger->ranks, err) && run_commit(merger->out, err);
}

static void clear_rank(void *rank)
{
    g_free(((struct merge_rank *)rank)->host);
}

struct run *merge_runs(const struct merge_request *request, struct error *err)
{
    g_autofree char *output = realpath(request->output, NULL);
    for (const char *const *path = request->paths; output && request->overwrite && *path; path++) {
        g_autofree char *input = realpath(*path, NULL);
        if (g_strcmp0(input, output) == 0) {
            error_format(err, "%s is both an input and the output", *path);
            return NULL;
        }
    }
    g_autoptr(GArray) ranks = g_array_new(false, false, sizeof(struct merge_rank));
    g_array_set_clear_func(ranks, clear_rank);
    struct merger merger = {request, run_create(request->output, request->overwrite, err), ranks};
    if (merger.out && !merge_ranks(&merger, err))
        g_clear_pointer(&merger.out, run_close);
    json_decref(merger.common_facts);
    return merger.out;
}
