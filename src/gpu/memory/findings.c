/* Advice about a kernel's source lines, weighted by the bytes that following it would save. */
#include "base/text.h"
#include "gpu/memory/memory.h"

enum { PASS_BYTES = 128, KERNEL_NAME_WIDTH = 48 };

/* Misaligned but contiguous accesses stay under this. */
constexpr double WORTH_MENTIONING = 1.5;

static char *place_text(const struct site *site)
{
    g_autofree char *name = text_demangle(site->code->kernel->symbol);
    g_autofree char *kernel = text_shorten(name, KERNEL_NAME_WIDTH);
    return site->place ? g_strdup_printf("%s:%d, in %s", site->place->file, site->place->line, kernel)
                       : g_strdup_printf("%s (no line: build with -lineinfo, or see --by instruction)", kernel);
}

static double waste(const uint64_t *of, unsigned unit_bytes)
{
    bool wasteful = (double)of[TRAFFIC_COST] >= WORTH_MENTIONING * (double)of[TRAFFIC_IDEAL_COST];
    return wasteful ? (double)(of[TRAFFIC_COST] - of[TRAFFIC_IDEAL_COST]) * unit_bytes : 0;
}

static void add_findings_of_line(struct run *run, const struct site *line)
{
    g_autofree char *place = place_text(line);
    const uint64_t *global = line->traffic.of[SPACE_GLOBAL], *shared = line->traffic.of[SPACE_SHARED];
    const uint64_t *local = line->traffic.of[SPACE_LOCAL];
    double scattered = waste(global, SECTOR_BYTES), conflicting = waste(shared, PASS_BYTES);
    double spilled = (double)local[TRAFFIC_COST] * SECTOR_BYTES;
    g_autofree char *scattered_text = text_bytes(scattered), *conflicting_text = text_bytes(conflicting);
    g_autofree char *spilled_text = text_bytes(spilled);
    if (scattered > 0)
        run_add_finding(run, line->item, scattered,
                        "Uncoalesced access at %s: %.1f sectors a request where %.1f would do, which wastes %s. Have "
                        "neighbouring threads touch neighbouring addresses.",
                        place, (double)global[TRAFFIC_COST] / (double)global[TRAFFIC_REQUESTS],
                        (double)global[TRAFFIC_IDEAL_COST] / (double)global[TRAFFIC_REQUESTS], scattered_text);
    if (conflicting > 0)
        run_add_finding(
            run, line->item, conflicting,
            "Bank conflicts at %s: %.1f ways on average, which wastes passes worth %s of shared memory. Pad "
            "the array's rows, or swizzle its indices.",
            place, (double)shared[TRAFFIC_COST] / (double)shared[TRAFFIC_IDEAL_COST], conflicting_text);
    if (spilled > 0)
        run_add_finding(run, line->item, spilled,
                        "Register spills or an indexed local array at %s: %s of local memory traffic. Allow the kernel "
                        "more registers, or index the array with constants.",
                        place, spilled_text);
}

/* Only the wasteful instructions of a line go into its findings, so that its good ones do not hide them. */
static void keep_wasteful(struct traffic *traffic)
{
    for (unsigned space = SPACE_GLOBAL; space <= SPACE_SHARED; space++)
        if (waste(traffic->of[space], 1) == 0)
            memset(traffic->of[space], 0, sizeof traffic->of[space]);
}

void memory_add_findings(struct run *run, const GArray *sites)
{
    g_autoptr(GHashTable) by_line = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GPtrArray) lines = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; i < sites->len; i++) {
        struct site site = g_array_index(sites, struct site, i);
        keep_wasteful(&site.traffic);
        g_autofree char *key =
            g_strdup_printf("%p %p %d", (void *)site.code->kernel, site.place ? (const void *)site.place->file : NULL,
                            site.place ? site.place->line : 0);
        struct site *line = g_hash_table_lookup(by_line, key);
        if (line) {
            traffic_add(&line->traffic, &site.traffic);
        } else {
            g_ptr_array_add(lines, line = g_memdup2(&site, sizeof site));
            g_hash_table_insert(by_line, g_steal_pointer(&key), line);
        }
    }
    for (guint i = 0; i < lines->len; i++)
        add_findings_of_line(run, lines->pdata[i]);
}
