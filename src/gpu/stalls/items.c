/* Samples as items of the run: the histogram, kernels, ranges, lines and instructions, and findings about the worst. */
#include <inttypes.h>
#include <string.h>

#include "base/order.h"
#include "base/text.h"
#include "gpu/stalls/stalls.h"

constexpr double PERCENT = 100.0;

/* A finding needs this share of all samples in one place for one reason, and enough of them not to be chance. */
constexpr double FINDING_SHARE = 0.02;
enum { FINDING_SAMPLES = 10, NAME_CHARACTERS = 60 };

static const struct {
    const char *reason, *advice;
} remedies[] = {
    {"long_scoreboard",
     "Samples fall where the value is first used: coalesce or reuse the loads that feed it, or issue "
     "them earlier."},
    {"short_scoreboard", "Look for bank conflicts with gpu-memory."},
    {"lg_throttle", "Use fewer, wider accesses, and check for register spills."},
    {"mio_throttle", "Use fewer, wider shared-memory accesses."},
    {"barrier", "Even out the work before the barrier, or use smaller blocks."},
    {"no_instructions", "The code may be too large for the instruction cache, or the launch too short to warm it."},
    {"drain", "Spread the final stores out, or coalesce them."},
};

/* The samples of a source line over all kernels, or of an instruction that has no line. */
struct place {
    const struct source_place *source;
    const struct stall_function *function; /* the one with the largest part */
    uint64_t offset;
    double largest_part;
    item_id item;
    double counts[STALLS_MAX_REASONS];
};

double stalls_sum(const struct stalls *stalls, const double *counts)
{
    double sum = 0;
    for (guint reason = 0; counts && reason < stalls->metrics->len; reason++)
        sum += counts[reason];
    return sum;
}

size_t stalls_top(const struct stalls *stalls, const double *counts)
{
    size_t top = 0;
    for (guint reason = 1; reason < stalls->metrics->len; reason++)
        if (counts[reason] > counts[top])
            top = reason;
    return top;
}

GArray *stalls_offsets(const struct stall_function *function)
{
    GArray *offsets = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    for (size_t i = 0; i < tally_count(function->counts); i++)
        g_array_append_vals(offsets, &(uint64_t){(uint64_t)tally_item(function->counts, i)}, 1);
    for (uint64_t offset = 0; offset < listing_bytes(function->listing); offset += LISTING_INSTRUCTION_BYTES) {
        const char *text = listing_text(function->listing, offset);
        if (text && strcmp(text, "NOP") != 0 && !tally_find(function->counts, (item_id)offset))
            g_array_append_val(offsets, offset);
    }
    g_array_sort(offsets, order_by_uint64);
    return offsets;
}

void stalls_store_counts(const struct stalls *stalls, struct run *run, item_id item, const double *counts)
{
    double sum = stalls_sum(stalls, counts);
    run_set_number(run, item, "samples", sum);
    if (!sum)
        return;
    size_t top = stalls_top(stalls, counts);
    run_set_text(run, item, "top_stall", stalls_reason(stalls, top));
    run_set_real(run, item, "top_stall_share", PERCENT * counts[top] / sum);
    for (guint reason = 0; reason < stalls->metrics->len; reason++)
        run_set_number(run, item, stalls->metrics->pdata[reason], counts[reason]);
}

static double all_samples(const struct stalls *stalls)
{
    return stalls_sum(stalls, tally_find(stalls->tally, RUN_TOTALS));
}

static void store_part(const struct stalls *stalls, struct run *run, item_id item, const double *counts)
{
    stalls_store_counts(stalls, run, item, counts);
    run_set_real(run, item, "sample_share", PERCENT * stalls_sum(stalls, counts) / all_samples(stalls));
}

static void write_totals(const struct stalls *stalls, struct run *run)
{
    const double *counts = tally_row(stalls->tally, RUN_TOTALS);
    double sum = stalls_sum(stalls, counts);
    run_set_number(run, RUN_TOTALS, "samples", sum);
    run_set_number(run, RUN_TOTALS, "dropped_samples", (double)stalls->dropped);
    run_set_number(run, RUN_TOTALS, "driver_samples", (double)stalls->outside);
    if (stalls->dropped)
        run_add_gap(run, RUN_TOTALS, (int64_t)stalls->dropped, "samples were dropped by the hardware; raise --period");
    if (!sum && counts[STALLS_LAUNCHES] && run_complete(run))
        run_add_finding(run, RUN_TOTALS, 0, "The kernels were too short to be sampled. Lower --period.");
    for (guint reason = 0; reason < stalls->metrics->len; reason++) {
        if (!counts[reason])
            continue;
        item_id item = run_add_item(run, "stall", RUN_TOTALS, stalls_reason(stalls, reason));
        run_set_number(run, item, "samples", counts[reason]);
        run_set_real(run, item, "sample_share", PERCENT * counts[reason] / sum);
        run_set_text(run, item, "meaning", metric_find(stalls->metrics->pdata[reason])->description);
    }
}

static void write_sums(const struct stalls *stalls, struct run *run)
{
    g_autofree char *sampling = run_fact(run, "sampling");
    g_autoptr(GHashTable) kernels = g_hash_table_new(NULL, NULL);
    sqlite3_stmt *query = run_statement(run, "SELECT id FROM items WHERE kind = 'kernel'");
    while (run_step(run, query))
        g_hash_table_add(kernels, GSIZE_TO_POINTER(sqlite3_column_int64(query, 0)));

    bool unsampled_ranges = false;
    for (size_t i = 0; i < tally_count(stalls->tally); i++) {
        item_id item = tally_item(stalls->tally, i);
        const double *counts = tally_row(stalls->tally, item);
        if (stalls->launches_known)
            run_set_number(run, item, "launches", counts[STALLS_LAUNCHES]);
        if (item == RUN_TOTALS)
            continue;
        if (g_hash_table_contains(kernels, GSIZE_TO_POINTER(item)) || g_strcmp0(sampling, "serialized") == 0)
            store_part(stalls, run, item, counts);
        else
            unsampled_ranges = true;
    }
    if (unsampled_ranges)
        run_add_finding(run, RUN_TOTALS, 0, "Continuous samples cannot be split by range. For that, add --serialize.");
}

static void add_to_place(GHashTable *places, const struct stalls *stalls, const struct stall_function *function,
                         uint64_t offset, item_id site)
{
    const double *counts = tally_row(function->counts, (item_id)offset);
    const struct source_place *source = listing_user_place(function->listing, offset);
    char *name = source ? g_strdup_printf("%s:%d", source->file, source->line)
                        : g_strdup_printf("%u+%" PRIx64, function->number, offset);
    struct place *place = g_hash_table_lookup(places, name);
    if (place) {
        g_free(name);
    } else {
        place = g_new(struct place, 1);
        *place = (struct place){.source = source, .function = function, .item = site};
        g_hash_table_insert(places, name, place);
    }
    for (guint reason = 0; reason < stalls->metrics->len; reason++)
        place->counts[reason] += counts[reason];
    if (stalls_sum(stalls, counts) > place->largest_part) {
        place->largest_part = stalls_sum(stalls, counts);
        place->function = function;
        place->offset = offset;
    }
}

static void write_sites(const struct stalls *stalls, struct run *run, const struct stall_function *function,
                        GHashTable *places)
{
    g_autoptr(GArray) offsets = stalls_offsets(function);
    for (guint i = 0; i < offsets->len; i++) {
        uint64_t offset = g_array_index(offsets, uint64_t, i);
        item_id site = listing_add_site(function->listing, offset, run, gpu_kernel_item(run, function->kernel));
        const double *counts = tally_find(function->counts, (item_id)offset);
        if (counts) {
            store_part(stalls, run, site, counts);
            add_to_place(places, stalls, function, offset, site);
        } else {
            run_set_int(run, site, "samples", 0);
        }
    }
}

static char *describe_place(const struct place *place)
{
    g_autofree char *kernel = text_demangle(place->function->kernel->symbol);
    const char *name = kernel + (g_str_has_prefix(kernel, "void ") ? strlen("void ") : 0);
    int length = (int)MIN(strcspn(name + (*name == '('), "(<"), NAME_CHARACTERS);
    if (place->source)
        return g_strdup_printf("%s:%d (%.*s)", place->source->file, place->source->line, length, name);
    const char *text = listing_text(place->function->listing, place->offset);
    return g_strdup_printf("%.*s+0x%" PRIx64 " (%s)", length, name, place->offset, text ? text : "no line information");
}

static void write_finding(const struct stalls *stalls, struct run *run, const struct place *place)
{
    size_t top = stalls_top(stalls, place->counts);
    const char *reason = stalls_reason(stalls, top);
    double share = place->counts[top] / all_samples(stalls);
    if (share < FINDING_SHARE || place->counts[top] < FINDING_SAMPLES || g_str_has_suffix(reason, "selected"))
        return;
    const char *advice = NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(remedies); i++)
        if (strcmp(remedies[i].reason, reason) == 0)
            advice = remedies[i].advice;
    g_autofree char *where = describe_place(place);
    run_add_finding(run, place->item, place->counts[top], "%s: %.0f%% of all samples are %s stalls here. %s%s%s", where,
                    PERCENT * share, reason, metric_find(stalls->metrics->pdata[top])->description, advice ? " " : "",
                    advice ? advice : "");
}

static void write_places(const struct stalls *stalls, struct run *run, GHashTable *places)
{
    g_autoptr(GList) names = g_list_sort(g_hash_table_get_keys(places), (GCompareFunc)strverscmp);
    for (const GList *name = names; name; name = name->next) {
        struct place *place = g_hash_table_lookup(places, name->data);
        if (place->source) {
            place->item = run_add_item(run, "line", RUN_TOTALS, name->data);
            run_set_text(run, place->item, "file", place->source->file);
            run_set_int(run, place->item, "line", place->source->line);
            store_part(stalls, run, place->item, place->counts);
        }
        if (stalls_sum(stalls, place->counts))
            write_finding(stalls, run, place);
    }
}

void stalls_write_items(const struct stalls *stalls, struct run *run)
{
    g_autoptr(GHashTable) places = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    write_totals(stalls, run);
    write_sums(stalls, run);
    for (guint i = 0; i < stalls->functions->len; i++)
        write_sites(stalls, run, stalls->functions->pdata[i], places);
    write_places(stalls, run, places);
}
