/* A MemSysExplorer pattern file. A run that has one for each launch gives an array of them. */
#include "export/export.h"
#include "formats/memsys/pattern_files.h"

struct writer {
    FILE *out;
    const char *separator;
};

static bool write_pattern(void *context, const json_t *pattern, struct error *err)
{
    struct writer *writer = context;
    fputs(writer->separator, writer->out);
    json_dumpf(pattern, writer->out, MEMSYS_JSON_STYLE);
    writer->separator = ",\n";
    return true;
}

bool export_memsys(FILE *out, struct run *run, const struct export_request *request, struct error *err)
{
    bool is_array = memsys_profiler_of(run) == MEMSYS_NCU;
    if (!memsys_each_pattern(run, request->level, write_pattern, &(struct writer){out, is_array ? "[" : ""}, err))
        return false;
    fputs(is_array ? "]\n" : "\n", out);
    return true;
}
