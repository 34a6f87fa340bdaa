#include "gpu/trace/print.h"

#include <glib.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "gpu/interpret/slots.h"
#include "gpu/trace/reader.h"

enum { FLUSH_BYTES = 1 << 16, DECIMAL = 10, HEXADECIMAL = 16 };

struct printer {
    FILE *out;
    const struct gpu_trace_launch *launch;
    char *launch_columns;
    char *at, text[2 * FLUSH_BYTES];
};

static void flush(struct printer *printer)
{
    fwrite(printer->text, 1, (size_t)(printer->at - printer->text), printer->out);
    printer->at = printer->text;
}

static void put_text(struct printer *printer, const char *text)
{
    size_t length = strlen(text);
    if (length + (size_t)(printer->at - printer->text) < FLUSH_BYTES) {
        printer->at = mempcpy(printer->at, text, length);
    } else {
        flush(printer);
        fputs(text, printer->out);
    }
}

static inline void put_number(struct printer *printer, uint64_t number, unsigned base, char after)
{
    char *at = text_put_number(base == HEXADECIMAL ? stpcpy(printer->at, "0x") : printer->at, number, base);
    *at = after;
    printer->at = at + 1;
    if (printer->at >= printer->text + FLUSH_BYTES)
        flush(printer);
}

static void describe_launch(struct printer *printer, const struct gpu_trace_launch *launch)
{
    size_t size;
    free(printer->launch_columns);
    FILE *columns = open_memstream(&printer->launch_columns, &size);
    if (!columns)
        g_error("memory ran out");
    g_autofree char *name = text_printable(launch->kernel);
    fprintf(columns, "%" PRIu32 ",%" PRIu64 ",", launch->pid, launch->index);
    text_write_csv(columns, name);
    fputc(',', columns);
    fclose(columns);
    printer->launch = launch;
}

static void print_access(struct printer *printer, struct gpu_trace *trace, const struct gpu_trace_access *access)
{
    static const char *const kinds[] = {",,", ",read,", ",write,", ",atomic,"};
    if (!printer->launch_columns || access->launch != printer->launch)
        describe_launch(printer, access->launch);
    put_text(printer, printer->launch_columns);
    put_number(printer, access->slot->function, DECIMAL, ',');
    put_number(printer, access->slot->offset, HEXADECIMAL, ',');
    put_number(printer, (uint64_t)MAX(access->time_ns, 0), DECIMAL, ',');
    put_number(printer, access->sm, DECIMAL, ',');
    put_number(printer, access->warp, DECIMAL, ',');
    put_number(printer, access->block, DECIMAL, ',');
    put_text(printer, space_names[access->slot->space]);
    put_text(printer, kinds[access->slot->direction]);
    put_number(printer, access->slot->bytes, DECIMAL, ',');
    put_number(printer, access->mask, HEXADECIMAL, ',');

    const struct gpu_trace_piece *pieces;
    size_t count = gpu_trace_pieces(trace, &pieces);
    for (size_t i = 0; i < count; i++) {
        char after = i + 1 < count ? ' ' : '\n';
        bool usual_size = pieces[i].bytes == access->slot->bytes;
        put_number(printer, pieces[i].address, HEXADECIMAL, (char)(usual_size ? after : '+'));
        if (!usual_size)
            put_number(printer, pieces[i].bytes, DECIMAL, after);
    }
    if (!count)
        put_text(printer, "\n");
}

bool gpu_trace_print(const char *path, uint64_t limit, FILE *out, struct error *err)
{
    struct gpu_trace *trace = gpu_trace_open(path, err);
    if (!trace)
        return false;
    if (!gpu_trace_complete(trace))
        text_message("%s is incomplete; `memlens report` on its run says what is missing", path);
    struct printer *printer = g_new0(struct printer, 1);
    printer->out = out;
    printer->at = printer->text;
    put_text(printer, "pid,launch,kernel,function,instruction,time_ns,sm,warp,block,space,kind,size,mask,addresses\n");
    for (const struct gpu_trace_access *access; limit-- && !ferror_unlocked(out) && (access = gpu_trace_next(trace));)
        print_access(printer, trace, access);
    flush(printer);
    free(printer->launch_columns);
    g_free(printer);
    bool ok = gpu_trace_ok(trace, err);
    gpu_trace_close(trace);
    return ok;
}
