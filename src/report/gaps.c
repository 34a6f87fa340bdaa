#include "report/gaps.h"

#include "base/text.h"
#include "report/report.h"

void gaps_print(struct run *run)
{
    json_auto_t *gaps = report_gaps(run);
    for (size_t i = 0; i < json_array_size(gaps); i++)
        text_message("missing: %s", json_string_value(json_object_get(json_array_get(gaps, i), "reason")));
}
