/* Building an object for each of a million rows would take most of a report's time. So the nesting and the keys' text
 * are worked out once, and each row only fills in its values. */
#include "report/json_rows.h"

#include <string.h>

static void set_nested(json_t *object, const char *name, json_t *value)
{
    enum { MAX_DEPTH = 8 };
    int depth = g_str_has_prefix(name, METRIC_COUNTER_PREFIX) ? 1 : MAX_DEPTH;
    for (const char *dot; depth-- > 0 && (dot = strchr(name, '.')); name = dot + 1) {
        json_t *inner = json_object_getn(object, name, dot - name);
        if (inner && !json_is_object(inner))
            break;
        if (!inner)
            json_object_setn_new(object, name, dot - name, inner = json_object());
        object = inner;
    }

    /* Where "a" comes after "a.b", the members of its object move out of its way. */
    const char *key;
    json_t *member, *displaced = json_object_get(object, name);
    json_object_foreach (displaced, key, member) {
        g_autofree char *whole = g_strconcat(name, ".", key, NULL);
        json_object_set(object, whole, member);
    }
    json_object_set_new(object, name, value);
}

json_t *json_rows_object(const struct table *table, const struct value *row, const int *columns)
{
    json_t *object = json_object();
    for (; *columns >= 0; columns++) {
        const struct metric *metric = table_column(table, *columns);
        if (row[*columns].type != VALUE_UNKNOWN)
            set_nested(object, metric->name, report_json_value(row[*columns], metric->name));
    }
    return object;
}

/* A column, or an object of them. */
struct member {
    GString *key; /* quoted, with its colon */
    const char *metric;
    int column;
    GArray *members;
};

static void clear_member(void *data)
{
    struct member *member = data;
    g_string_free(member->key, TRUE);
    g_clear_pointer(&member->members, g_array_unref);
}

static int append_text(const char *text, size_t size, void *line)
{
    g_string_append_len(line, text, (gssize)size);
    return 0;
}

static void append_json(GString *line, json_t *owned)
{
    json_dump_callback(owned, append_text, line, REPORT_JSON_FLAGS);
    json_decref(owned);
}

/* `shape` has columns' numbers for values. */
static GArray *list_members(const struct table *table, json_t *shape)
{
    GArray *members = g_array_new(FALSE, FALSE, sizeof(struct member));
    g_array_set_clear_func(members, clear_member);
    const char *key;
    json_t *value;
    json_object_foreach (shape, key, value) {
        struct member member = {g_string_new(NULL), .column = (int)json_integer_value(value)};
        append_json(member.key, json_string(key));
        g_string_append(member.key, ": ");
        if (json_is_object(value))
            member.members = list_members(table, value);
        else
            member.metric = table_column(table, member.column)->name;
        g_array_append_val(members, member);
    }
    return members;
}

static void append_value(GString *line, struct value value, const char *metric)
{
    char digits[REPORT_MAX_DIGITS];
    size_t length = report_whole_digits(value, digits);
    if (!length || strcmp(metric, "complete") == 0) {
        append_json(line, report_json_value(value, metric));
        return;
    }
    g_string_append_len(line, digits, (gssize)length);
    if (value.type == VALUE_REAL)
        g_string_append(line, ".0");
}

/* Returns whether any value was known. */
static bool append_object(GString *line, const GArray *members, const struct value *row)
{
    bool any = false;
    g_string_append_c(line, '{');
    for (guint i = 0; i < members->len; i++) {
        const struct member *member = &g_array_index(members, struct member, i);
        if (!member->members && row[member->column].type == VALUE_UNKNOWN)
            continue;
        size_t start = line->len;
        if (any)
            g_string_append_c(g_string_append_c(line, ','), ' ');
        g_string_append_len(line, member->key->str, (gssize)member->key->len);
        if (!member->members)
            append_value(line, row[member->column], member->metric);
        else if (!append_object(line, member->members, row))
            g_string_truncate(line, start);
        any |= line->len > start;
    }
    g_string_append_c(line, '}');
    return any;
}

void json_rows_write(FILE *out, struct table *table, const int *columns)
{
    json_auto_t *shape = json_object();
    for (const int *column = columns; *column >= 0; column++)
        set_nested(shape, table_column(table, *column)->name, json_integer(*column));
    g_autoptr(GArray) members = list_members(table, shape);
    g_autoptr(GString) line = g_string_new("\n  ");
    fputc('[', out);
    for (const struct value *row; (row = table_next(table)); g_string_assign(line, ",\n  ")) {
        append_object(line, members, row);
        fputs(line->str, out);
    }
    fputc(']', out);
}
