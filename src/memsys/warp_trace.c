#include "memsys/warp_trace.h"

#include <glib.h>
#include <inttypes.h>
#include <string.h>

#include "base/draft.h"
#include "base/text.h"
#include "gpu/trace/reader.h"
#include "memsys/launch_lines.h"

/* The opcodes of the run's accesses by "OFFSET KERNEL"; NULL where functions of one kernel disagree. */
static GHashTable *load_opcodes(struct run *run)
{
    GHashTable *opcodes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    sqlite3_stmt *query = run_statement(run, "SELECT s.position || ' ' || k.name, i.name " MEMSYS_PROBED_SITES);
    while (run_step(run, query)) {
        const char *key = (const char *)sqlite3_column_text(query, 0),
                   *code = (const char *)sqlite3_column_text(query, 1);
        if (*code == '@')
            code = strchrnul(code, ' ');
        code += strspn(code, " ");
        g_autofree char *opcode = g_ascii_isupper(*code) ? g_strndup(code, strcspn(code, " ;")) : NULL;
        void *known = NULL;
        bool agrees = !g_hash_table_lookup_extended(opcodes, key, NULL, &known) || g_strcmp0(known, opcode) == 0;
        g_hash_table_insert(opcodes, g_strdup(key), agrees ? g_steal_pointer(&opcode) : NULL);
    }
    return opcodes;
}

/* Without the disassembly, one is made from the instruction's space, direction and width. */
static char *make_opcode(const struct probe_slot *slot)
{
    enum { WORD_BYTES = 4 };
    static const char spaces[SPACE_COUNT] = {[SPACE_GLOBAL] = 'G', [SPACE_SHARED] = 'S', [SPACE_LOCAL] = 'L'};
    const char *stem = slot->direction == ACCESS_READ ? "LD" : slot->direction == ACCESS_WRITE ? "ST" : "ATOM";
    g_autofree char *width = slot->bytes == 0 ? g_strdup(".BULK")
                             : slot->bytes == WORD_BYTES
                                 ? NULL
                                 : g_strdup_printf(".%s%u", slot->bytes < WORD_BYTES ? "U" : "", 8U * slot->bytes);
    return g_strdup_printf("%s%c%s%s", stem, spaces[slot->space % SPACE_COUNT], slot->space == SPACE_GLOBAL ? ".E" : "",
                           width ? width : "");
}

struct writer {
    FILE *out;
    struct gpu_trace *trace;
    GHashTable *opcodes, *opcodes_by_slot;
};

static const char *opcode_of(struct writer *writer, const struct gpu_trace_access *access)
{
    void *slot = GSIZE_TO_POINTER((uint64_t)access->launch->code << 32 | access->slot_number);
    char *opcode = g_hash_table_lookup(writer->opcodes_by_slot, slot);
    if (!opcode) {
        g_autofree char *kernel = text_demangle(access->launch->kernel);
        g_autofree char *key = g_strdup_printf("%u %s", access->slot->offset, kernel);
        opcode = g_strdup(g_hash_table_lookup(writer->opcodes, key)) ?: make_opcode(access->slot);
        g_hash_table_insert(writer->opcodes_by_slot, slot, opcode);
    }
    return opcode;
}

static void write_access(struct writer *writer, const struct gpu_trace_access *access)
{
    enum { DIGITS = 16, ADDRESS_BYTES = sizeof "0x" + DIGITS };
    const struct gpu_trace_launch *launch = access->launch;
    uint32_t width = MAX(launch->grid[0], 1), height = MAX(launch->grid[1], 1);
    fprintf(writer->out, "CTX 0x%x - grid_launch_id %" PRIu64 " - CTA %u,%u,%u - warp %u - %s - ", launch->context,
            launch->index, access->block % width, access->block / width % height, access->block / width / height,
            access->warp, opcode_of(writer, access));
    const struct gpu_trace_piece *pieces = NULL;
    size_t count = gpu_trace_pieces(writer->trace, &pieces), next = 0;
    char line[WARP_LANES * ADDRESS_BYTES + 1], *at = line;
    for (unsigned lane = 0; lane < WARP_LANES; lane++) {
        uint64_t address = access->mask >> lane & 1 && next < count ? pieces[next++].address : 0;
        at = stpcpy(at, "0x");
        for (int digit = DIGITS; digit-- > 0;)
            *at++ = "0123456789abcdef"[address >> 4 * digit & 0xf];
        *at++ = ' ';
    }
    *at = '\n';
    fwrite(line, 1, sizeof line, writer->out);
}

bool memsys_write_warp_trace(struct run *run, const char *trace_path, const char *path, struct error *err)
{
    struct gpu_trace *trace = gpu_trace_open(trace_path, err);
    if (!trace)
        return false;
    g_autoptr(GHashTable) opcodes = load_opcodes(run);
    g_autoptr(GHashTable) by_slot = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    struct draft *draft = draft_open_output(path, err);
    struct writer writer = {draft ? draft_stream(draft) : NULL, trace, opcodes, by_slot};
    for (const struct gpu_trace_access *access; draft && !ferror(writer.out) && (access = gpu_trace_next(trace));)
        write_access(&writer, access);
    bool ok = draft && gpu_trace_ok(trace, err) && draft_commit(draft, err);
    draft_close(draft);
    gpu_trace_close(trace);
    return ok;
}
