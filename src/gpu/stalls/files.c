#include <inttypes.h>

#include "base/text.h"
#include "gpu/stalls/stalls.h"

enum { TEXT_WIDTH = 64, REASONS_SHOWN = 3 };

static void print_place(FILE *out, const struct source_place *place)
{
    fputs("\n  //", out);
    for (const char *before = ""; place; place = place->caller, before = ", inlined at") {
        g_autofree char *file = text_printable(place->file);
        fprintf(out, "%s %s:%d", before, file, place->line);
    }
    fputc('\n', out);
}

static void print_reasons(FILE *out, const struct stalls *stalls, const double *counts)
{
    double left[STALLS_MAX_REASONS];
    memcpy(left, counts, sizeof left);
    for (int shown = 0; shown < REASONS_SHOWN && stalls_sum(stalls, left); shown++) {
        size_t top = stalls_top(stalls, left);
        fprintf(out, "%s %s %.0f", shown ? "," : "", stalls_reason(stalls, top), left[top]);
        left[top] = 0;
    }
}

static bool same_place(const struct source_place *a, const struct source_place *b)
{
    for (; a && b && a->file == b->file && a->line == b->line; a = a->caller)
        b = b->caller;
    return !a && !b;
}

static void print_function(FILE *out, const struct stalls *stalls, const struct stall_function *function)
{
    g_autofree char *name = text_demangle(function->kernel->symbol);
    g_autofree char *printable = text_printable(name);
    fprintf(out, "%s\n  // cubin %016" PRIx64 "\n  // samples  offset\n", printable, function->module->checksum);
    g_autoptr(GArray) offsets = stalls_offsets(function);
    const struct source_place *shown = NULL;
    for (guint i = 0; i < offsets->len; i++) {
        uint64_t offset = g_array_index(offsets, uint64_t, i);
        const struct source_place *place = listing_place(function->listing, offset);
        if (place && !same_place(place, shown))
            print_place(out, shown = place);
        const double *counts = tally_find(function->counts, (item_id)offset);
        const char *text = listing_text(function->listing, offset);
        fprintf(out, "%12.0f  %04" PRIx64 "  %-*s", stalls_sum(stalls, counts), offset, counts ? TEXT_WIDTH : 0,
                text ? text : "?");
        if (counts)
            print_reasons(out, stalls, counts);
        fputc('\n', out);
    }
    fputc('\n', out);
}

void stalls_write_sass(const struct stalls *stalls, const char *path)
{
    FILE *out = fopen(path, "we");
    for (guint i = 0; out && i < stalls->functions->len; i++)
        print_function(out, stalls, stalls->functions->pdata[i]);
    if (!out || (ferror(out) | fclose(out)))
        text_message("%s: cannot write it: %m", path);
}

void stalls_write_cubin(const struct stall_module *module, const char *path)
{
    g_autoptr(GError) failure = NULL;
    if (module->image && !g_file_set_contents(path, module->image, (gssize)module->bytes, &failure))
        text_message("%s", failure->message);
}
