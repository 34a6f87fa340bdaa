#include "cli/gaps.h"

#include <glib.h>

#include "base/text.h"
#include "report/report.h"

void gaps_print(struct run *run)
{
    json_auto_t *gaps = report_gaps(run);
    for (size_t i = 0; i < json_array_size(gaps); i++) {
        g_autofree char *reason = text_printable(json_string_value(json_object_get(json_array_get(gaps, i), "reason")));
        text_message("missing: %s", reason);
    }
}
