#include "memsys/tool.h"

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

bool memsys_write_file(const char *path, const GString *text, struct error *err)
{
    g_autoptr(GError) failure = NULL;
    return g_file_set_contents(path, text->str, (gssize)text->len, &failure) || error_set(err, "%s", failure->message);
}

item_id memsys_item(struct run *run, const char *kind, const char *name)
{
    sqlite3_stmt *query = run_statement(run, "SELECT id FROM items WHERE kind = ? AND name = ?");
    sqlite3_bind_text(query, 1, kind, -1, SQLITE_TRANSIENT);
    sqlite3_bind_text(query, 2, name, -1, SQLITE_TRANSIENT);
    return run_step(run, query) ? sqlite3_column_int64(query, 0) : 0;
}
