#include "memsys/launch_lines.h"

#include <glib.h>
#include <inttypes.h>

#include "analysis/table.h"
#include "base/text.h"
#include "gpu/interpret/listing.h"

enum field { CONTEXT, ADDRESS, INDEX, GRID, BLOCK, REGISTERS, SHARED_BYTES, STREAM, FIELD_COUNT };

static const char *const field_names[FIELD_COUNT] = {"context", "code_address", "launch_index",        "grid",
                                                     "block",   "registers",    "shared_memory_bytes", "stream"};

struct printer {
    FILE *out;
    int columns[FIELD_COUNT];
    const struct value *row;
    GHashTable *listings; /* of the kernels not yet launched, by name; NULL unless verbose */
    GArray *contexts;     /* those started */
};

static struct value field(const struct printer *printer, enum field which)
{
    return printer->columns[which] < 0 ? (struct value){VALUE_UNKNOWN} : printer->row[printer->columns[which]];
}

/* The line has no way to say "unknown" but -1, or for an address 0. */
static int64_t whole(const struct printer *printer, enum field which)
{
    return field(printer, which).type == VALUE_INT ? field(printer, which).integer : which == ADDRESS ? 0 : -1;
}

/* "4x2x1" as "4,2,1". */
static char *shape(const struct printer *printer, enum field which)
{
    struct value value = field(printer, which);
    return g_strdelimit(text_printable(value.type == VALUE_TEXT ? value.text : "-1x-1x-1"), "x", ',');
}

static void free_string(void *string)
{
    g_string_free(string, true);
}

static GHashTable *load_listings(struct run *run)
{
    GHashTable *listings = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_string);
    sqlite3_stmt *query = run_statement(run, "SELECT k.name, s.position, i.name " MEMSYS_PROBED_SITES);
    while (run_step(run, query)) {
        g_autofree char *kernel = text_printable((const char *)sqlite3_column_text(query, 0));
        g_autofree char *code = text_printable((const char *)sqlite3_column_text(query, 2));
        GString *listing = g_hash_table_lookup(listings, kernel);
        if (!listing)
            g_hash_table_insert(listings, g_strdup(kernel), listing = g_string_new(NULL));
        unsigned offset = sqlite3_column_int(query, 1);
        g_string_append_printf(listing, "Instr %u @ 0x%x (%u) - %s\n", offset / LISTING_INSTRUCTION_BYTES, offset,
                               offset, code);
    }
    return listings;
}

static void print_what_is_new(struct printer *printer, const char *kernel)
{
    int64_t context = whole(printer, CONTEXT);
    guint known = 0;
    while (known < printer->contexts->len && g_array_index(printer->contexts, int64_t, known) != context)
        known++;
    if (known == printer->contexts->len) {
        g_array_append_val(printer->contexts, context);
        fprintf(printer->out, "MEMTRACE: STARTING CONTEXT 0x%" PRIx64 "\n", context);
    }
    const GString *listing = g_hash_table_lookup(printer->listings, kernel);
    if (listing)
        fprintf(printer->out,
                "MEMTRACE: CTX 0x%" PRIx64 ", Inspecting CUfunction 0x%" PRIx64 " name %s at address 0x%" PRIx64 "\n%s",
                context, whole(printer, ADDRESS), kernel, whole(printer, ADDRESS), listing->str);
    g_hash_table_remove(printer->listings, kernel);
}

static void print_launch(struct printer *printer)
{
    g_autofree char *kernel = text_printable(printer->row[0].type == VALUE_TEXT ? printer->row[0].text : "");
    g_autofree char *grid = shape(printer, GRID), *block = shape(printer, BLOCK);
    if (printer->listings)
        print_what_is_new(printer, kernel);
    fprintf(printer->out,
            "MEMTRACE: CTX 0x%016lx - LAUNCH - Kernel pc 0x%016lx - Kernel name %s - grid launch id %ld - grid size %s "
            "- block size %s - nregs %ld - shmem %ld - cuda stream id %ld\n",
            whole(printer, CONTEXT), whole(printer, ADDRESS), kernel, whole(printer, INDEX), grid, block,
            whole(printer, REGISTERS), whole(printer, SHARED_BYTES), whole(printer, STREAM));
}

void memsys_write_launch_lines(FILE *out, struct run *run, bool verbose)
{
    g_autoptr(GHashTable) listings = verbose ? load_listings(run) : NULL;
    g_autoptr(GArray) contexts = g_array_new(false, false, sizeof(int64_t));
    struct printer printer = {out, .listings = listings, .contexts = contexts};
    struct table *table = table_open(run, "launch");
    for (int i = 0; i < FIELD_COUNT; i++)
        printer.columns[i] = table_find(table, field_names[i]);
    while ((printer.row = table_next(table)))
        print_launch(&printer);
    table_close(table);
    for (guint i = 0; i < contexts->len; i++)
        fprintf(out, "MEMTRACE: TERMINATING CONTEXT 0x%" PRIx64 "\n", g_array_index(contexts, int64_t, i));
}
