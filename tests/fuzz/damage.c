/* Harm that keeps to the grain of the data: fields, records, words and JSON values. */
#include <string.h>

#include "fuzz.h"
#include "guest/records.h"

enum { BYTE_VALUES = 256, NEAR = 3, HEAD_FIELD_BYTES = 64 };

int64_t choose_number(void)
{
    static const uint8_t bits[] = {0, 1, 2, 3, 5, 6, 7, 8, 10, 15, 16, 20, 24, 30, 31, 32, 40, 53, 60, 62, 63};
    uint64_t number = (UINT64_C(1) << CHOOSE_FROM(bits)) + choose(NEAR) - 1;
    return (int64_t)(choose(4) == 1 ? -number : number);
}

const char *choose_word(void)
{
    static const char *const words[] = {
        "",        "0",      "-1",      "0.5",      "1e308",   "-1e308", "1e-320",      "nan",     "inf",
        "true",    "%s%n",   "a.b.c",   ".",        "*",       "<b>'\"", "\xff\xfe",    "\n",      "\u202e\u4e16",
        "run",     "kernel", "launch",  "function", "line",    "range",  "instruction", "span",    "object",
        "process", "level",  "reads",   "name",     "IPC",     "ns",     "cycles",      "sum",     "mean",
        "max",     "total",  "units",   "group",    "heatmap", "bar",    "stacked",     "scatter", "histogram",
        "spans",   "source", "ranking", "assembly", "label",   "bytes",  "complete",    "start",   "launches",
    };
    return CHOOSE_FROM(words);
}

void damage_field(void *bytes, size_t size)
{
    size_t width = (size_t)1 << choose(4);
    if (size < width)
        return;
    /* Counts and indexes come first. */
    size_t reach = choose(2) ? MIN(size, HEAD_FIELD_BYTES) : size;
    char *field = (char *)bytes + choose(reach / width) * width;
    uint64_t value = 0;
    memcpy(&value, field, width);
    const uint64_t values[] = {(uint64_t)choose_number(), value + 1, value - 1, choose(BYTE_VALUES),
                               value ^ UINT64_C(1) << choose(width * CHAR_BIT)};
    memcpy(field, &CHOOSE_FROM(values), width);
}

static struct record_head *head_at(const GString *bytes, size_t offset)
{
    return (struct record_head *)(bytes->str + offset);
}

/* The offsets of the records that follow a header of this size, and of their end. */
static GArray *find_records(const GString *bytes, size_t header_bytes)
{
    GArray *offsets = g_array_new(FALSE, FALSE, sizeof(size_t));
    for (size_t at = header_bytes; at <= bytes->len;) {
        g_array_append_val(offsets, at);
        if (bytes->len - at < sizeof(struct record_head) || !head_at(bytes, at)->type)
            break;
        at += sizeof(struct record_head) + records_padded(head_at(bytes, at)->size);
    }
    return offsets;
}

/* A type first, so that the one record which describes a device is hit as often as a thousand samples. */
static guint choose_record(const GString *bytes, const GArray *offsets)
{
    enum { TYPE_BUCKETS = 64 };
    guint start = choose(offsets->len - 1), wanted = choose(TYPE_BUCKETS), best = start, nearest = TYPE_BUCKETS;
    for (guint i = 0; i < offsets->len - 1; i++) {
        guint index = (start + i) % (offsets->len - 1);
        guint distance = (head_at(bytes, g_array_index(offsets, size_t, index))->type - wanted) % TYPE_BUCKETS;
        if (distance < nearest) {
            best = index;
            nearest = distance;
        }
    }
    return choose(2) ? best : start;
}

static void damage_record(GString *bytes, const GArray *offsets)
{
    enum { DROP, COPY, SHRINK, RETYPE, CUT, KINDS = 12 };
    guint index = choose_record(bytes, offsets);
    size_t at = g_array_index(offsets, size_t, index), size = g_array_index(offsets, size_t, index + 1) - at;
    size_t other = g_array_index(offsets, size_t, choose(offsets->len - 1));
    struct record_head *head = head_at(bytes, at);
    switch (choose(KINDS)) {
    case DROP:
        g_string_erase(bytes, (gssize)at, (gssize)size);
        break;
    case COPY:
        g_string_insert_len(bytes, (gssize)other, bytes->str + at, (gssize)size);
        break;
    case SHRINK: /* and put it last, where reading too far is noticed */
        head->size = choose(head->size);
        g_string_truncate(bytes, at + sizeof *head + head->size);
        break;
    case RETYPE:
        head->type = head_at(bytes, other)->type;
        break;
    case CUT:
        g_string_truncate(bytes, at + choose(size));
        break;
    default:
        damage_field(head + 1, head->size);
    }
}

void damage_records(GString *bytes)
{
    enum { ONE_BLIND_IN = 16 };
    g_autoptr(GArray) after_magic = find_records(bytes, strlen(RECORDS_MAGIC));
    g_autoptr(GArray) after_header = find_records(bytes, sizeof(struct records_header));
    const GArray *offsets = after_magic->len > after_header->len ? after_magic : after_header;
    if (offsets->len > 2 && choose(ONE_BLIND_IN) != 1)
        damage_record(bytes, offsets);
    else
        damage_field(bytes->str, bytes->len);
}

void damage_text(GString *text)
{
    static const char marks[] = "\n\r\t =,:#[]\"'%<>+-.e\\\xff";
    enum { MARK, ERASE, COPY, WORD, KINDS = 7, LONGEST_PIECE = 80 };
    size_t at = choose(text->len), piece = choose(MIN(text->len - at, LONGEST_PIECE)), kind = choose(KINDS);
    if (kind == MARK) {
        g_string_insert_c(text, (gssize)at, CHOOSE_FROM(marks));
    } else if (kind == ERASE) {
        g_string_erase(text, (gssize)at, (gssize)piece);
    } else if (kind == COPY) {
        g_string_insert_len(text, choose(text->len), text->str + at, (gssize)piece);
    } else {
        const char *run = kind == WORD ? G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_" : G_CSET_DIGITS;
        g_autofree char *number = g_strdup_printf("%" G_GINT64_FORMAT, choose_number());
        at += strcspn(text->str + at, run);
        g_string_erase(text, (gssize)at, (gssize)strspn(text->str + at, run));
        g_string_insert(text, (gssize)at, kind == WORD ? choose_word() : number);
    }
}

/* Mostly of the same type, as any other is refused at once. */
static json_t *other_value(const json_t *value)
{
    static const double scales[] = {1, 1, 1e-3, 1e-18, 1e-310, 1e289};
    json_type type = choose(8) == 1 ? (json_type)choose(JSON_NULL + 1) : json_typeof(value);
    if (type == JSON_OBJECT || type == JSON_ARRAY)
        return type == JSON_OBJECT ? json_object() : json_array();
    if (type == JSON_INTEGER)
        return json_integer(choose(2) ? choose_number() : choose(8));
    if (type == JSON_REAL)
        return json_real((double)choose_number() * CHOOSE_FROM(scales));
    if (type != JSON_STRING)
        return type == JSON_NULL ? json_null() : json_boolean(type == JSON_FALSE);
    g_autofree char *text =
        choose(2) ? g_utf8_make_valid(choose_word(), -1) : g_strdup_printf("%" G_GINT64_FORMAT, choose_number());
    return json_string(text);
}

void damage_json(json_t *json)
{
    enum { ONE_STOP_IN = 12, ONE_REMOVAL_IN = 4 };
    for (size_t size; (size = json_object_size(json) + json_array_size(json));) {
        size_t index = choose(size);
        void *member = json_object_iter(json);
        for (size_t i = 0; member && i < index; i++)
            member = json_object_iter_next(json, member);
        json_t *value = member ? json_object_iter_value(member) : json_array_get(json, index);
        if (json_object_size(value) + json_array_size(value) && choose(ONE_STOP_IN) != 1) {
            json = value;
            continue;
        }
        if (!member)
            json_array_set_new(json, index, other_value(value));
        else if (choose(ONE_REMOVAL_IN) == 1)
            json_object_del(json, json_object_iter_key(member));
        else
            json_object_iter_set_new(json, member, other_value(value));
        return;
    }
}
