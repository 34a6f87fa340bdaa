#include "memsys/warp_trace.h"

#include <glib.h>
#include <inttypes.h>
#include <stdio.h>

#include "gpu/trace/reader.h"

/* The trace keeps an instruction's space, direction and width rather than its text, so the opcode is made from those.
 */
static void write_opcode(FILE *out, const struct probe_slot *slot)
{
    enum { WORD_BYTES = 4 };
    static const char spaces[SPACE_COUNT] = {[SPACE_GLOBAL] = 'G', [SPACE_SHARED] = 'S', [SPACE_LOCAL] = 'L'};
    const char *stem = slot->direction == ACCESS_READ ? "LD" : slot->direction == ACCESS_WRITE ? "ST" : "ATOM";
    fprintf(out, "%s%c%s", stem, spaces[slot->space % SPACE_COUNT], slot->space == SPACE_GLOBAL ? ".E" : "");
    if (slot->bytes == 0)
        fputs(".BULK", out);
    else if (slot->bytes != WORD_BYTES)
        fprintf(out, ".%s%u", slot->bytes < WORD_BYTES ? "U" : "", 8U * slot->bytes);
}

static void write_access(FILE *out, struct gpu_trace *trace, const struct gpu_trace_access *access)
{
    const struct gpu_trace_launch *launch = access->launch;
    uint32_t width = MAX(launch->grid[0], 1), height = MAX(launch->grid[1], 1);
    fprintf(out, "CTX 0x%x - grid_launch_id %" PRIu64 " - CTA %u,%u,%u - warp %u - ", launch->context, launch->index,
            access->block % width, access->block / width % height, access->block / width / height, access->warp);
    write_opcode(out, access->slot);
    fputs(" - ", out);
    const struct gpu_trace_piece *pieces = NULL;
    size_t count = gpu_trace_pieces(trace, &pieces), next = 0;
    for (unsigned lane = 0; lane < WARP_LANES; lane++)
        fprintf(out, "0x%016" PRIx64 " ", access->mask >> lane & 1 && next < count ? pieces[next++].address : 0);
    fputc('\n', out);
}

bool memsys_write_warp_trace(const char *trace_path, const char *path, struct error *err)
{
    struct gpu_trace *trace = gpu_trace_open(trace_path, err);
    if (!trace)
        return false;
    FILE *out = fopen(path, "we");
    for (const struct gpu_trace_access *access; out && !ferror(out) && (access = gpu_trace_next(trace));)
        write_access(out, trace, access);
    bool written = out && !ferror(out);
    written &= out && fclose(out) == 0;
    bool ok = written ? gpu_trace_ok(trace, err) : error_set(err, "%s: %m", path);
    gpu_trace_close(trace);
    return ok;
}
