#include "memsys/tool.h"

#include "base/text.h"
#include "formats/importer.h"
#include "report/report.h"

void memsys_add_option(struct memsys_job *job, const char *name, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *value = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    if (!json_object_get(job->options, name))
        json_object_set_new(job->options, name, json_array());
    json_array_append_new(json_object_get(job->options, name), json_string_nocheck(value));
}

void memsys_pass_flag(struct memsys_job *job, const char *flag, const char *option)
{
    for (size_t i = 0; i < options_given(job->flags, flag); i++)
        memsys_add_option(job, option, "%s", options_at(job->flags, flag, i));
}

void memsys_add_gaps(GString *text, struct run *run)
{
    json_auto_t *gaps = report_gaps(run);
    for (size_t i = 0; i < json_array_size(gaps); i++) {
        g_autofree char *reason = text_printable(json_string_value(json_object_get(json_array_get(gaps, i), "reason")));
        g_string_append_printf(text, IMPORT_GAP_LINE "%s\n", reason);
    }
}
