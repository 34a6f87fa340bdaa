/* A MemSysExplorer pattern file. A run that has one for each launch gives an array of them. */
#include "export/export.h"
#include "formats/memsys/pattern.h"

bool export_memsys(FILE *out, struct run *run, const struct export_request *request, struct error *err)
{
    json_auto_t *patterns = memsys_patterns(run, request->level, err);
    if (!patterns)
        return false;
    json_dumpf(json_array_size(patterns) == 1 ? json_array_get(patterns, 0) : patterns, out,
               JSON_INDENT(4) | JSON_REAL_PRECISION(15));
    fputc('\n', out);
    return true;
}
