#include "nvtx/guest/names.h"

#include <fnmatch.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "nvtx/hooks.h"

#define HASH_NONFATAL_OOM 1
#include <uthash.h>

/* A program that gives every range a name of its own must not exhaust memory. */
enum { MAX_NAMES = 1 << 18, MAX_PATHS = 1 << 20 };

struct label {
    enum nvtx_record_type type;
    struct nvtx_label_record record;
    bool selected;      /* a range name that --range asks for */
    struct label *next; /* in order of creation */
    struct label *in_other_domain;
    UT_hash_handle hh;
    char text[];
};

struct path {
    struct path_key {
        uint32_t parent, name;
    } key;
    uint32_t number; /* the parent's, if the name is on it already */
    UT_hash_handle hh;
};

/* Entries by number, from 1. */
struct index {
    void **entries;
    uint32_t count, capacity;
};

struct records nvtx_records;

static struct label *first_label, **last_label = &first_label;
static struct label *domains_by_text, *names_by_text;
static struct path *paths_by_key;
static struct index domains, names, paths;

/* The new entry's number, or 0. */
static uint32_t index_add(struct index *index, void *entry)
{
    if (index->count + 1 >= index->capacity) {
        uint32_t capacity = 2 * index->capacity + 2;
        void **entries = realloc(index->entries, capacity * sizeof *entries);
        if (!entries)
            return 0;
        index->entries = entries;
        index->capacity = capacity;
    }
    index->entries[++index->count] = entry;
    return index->count;
}

static void report_full(void)
{
    static bool reported;
    if (!reported)
        records_write_gap(&nvtx_records, 0,
                          "NVTX ranges beyond %d names or %d nestings were left out; put numbers in a range's payload "
                          "rather than its name",
                          MAX_NAMES, MAX_PATHS);
    reported = true;
}

static void label_write(const struct label *label)
{
    records_write_named(&nvtx_records, label->type, &label->record, sizeof label->record, label->text);
}

/* The label's id is its number in `index` if there is one. */
static struct label *label_add(enum nvtx_record_type type, struct nvtx_label_record record, struct index *index,
                               const char *text, size_t length)
{
    struct label *label = calloc(1, sizeof *label + length + 1);
    if (label && index)
        record.id = index_add(index, label);
    if (!label || (index && !record.id)) {
        free(label);
        return NULL;
    }
    label->type = type;
    label->record = record;
    memcpy(label->text, text, length);
    *last_label = label;
    last_label = &label->next;
    label_write(label);
    return label;
}

void names_label(enum nvtx_record_type type, uint32_t domain, uint32_t id, const char *text)
{
    label_add(type, (struct nvtx_label_record){id, domain}, NULL, text, strlen(text));
}

uint32_t names_domain(const char *text)
{
    size_t length = strlen(text);
    struct label *domain;
    HASH_FIND(hh, domains_by_text, text, length, domain);
    if (!domain && (domain = label_add(NVTX_RECORD_DOMAIN, (struct nvtx_label_record){0}, &domains, text, length)))
        HASH_ADD_KEYPTR(hh, domains_by_text, domain->text, length, domain);
    return domain ? domain->record.id : 0;
}

static bool matches(const char *pattern, const char *text)
{
    return strcmp(pattern, text) == 0 || fnmatch(pattern, text, 0) == 0;
}

static bool is_selected(const struct label *name)
{
    const char *patterns = getenv(NVTX_RANGE_VARIABLE);
    uint32_t domain = name->record.domain;
    const struct label *owner = domain && domain <= domains.count ? domains.entries[domain] : NULL;
    char *qualified = NULL;
    if (!patterns || asprintf(&qualified, "%s@%s", owner ? owner->text : "", name->text) < 0)
        return false;
    char *list = strdup(patterns);
    bool selected = false;
    for (char *rest = list; rest && !selected;) {
        const char *pattern = strsep(&rest, NVTX_RANGE_SEPARATOR);
        selected = matches(pattern, name->text) || (strchr(pattern, '@') && matches(pattern, qualified));
    }
    free(list);
    free(qualified);
    return selected;
}

/* PyTorch numbers every call of an operator: "aten::mm, seq = 12, op_id = 345, sizes = ...". They are one group. */
static size_t group_length(const char *text)
{
    static const char *const suffixes[] = {", seq = ", ", op_id = ", ", sizes = "};
    for (const char *comma = strchr(text, ','); comma; comma = strchr(comma + 1, ','))
        for (size_t i = 0; i < sizeof suffixes / sizeof *suffixes; i++)
            if (strncmp(comma, suffixes[i], strlen(suffixes[i])) == 0)
                return (size_t)(comma - text);
    return strlen(text);
}

uint32_t names_range(uint32_t domain, const char *text, bool *whole)
{
    size_t length = group_length(text);
    *whole = !text[length];
    struct label *first;
    HASH_FIND(hh, names_by_text, text, length, first);
    for (const struct label *name = first; name; name = name->in_other_domain)
        if (name->record.domain == domain)
            return name->record.id;

    struct nvtx_label_record record = {.domain = domain};
    struct label *name = names.count < MAX_NAMES ? label_add(NVTX_RECORD_NAME, record, &names, text, length) : NULL;
    if (!name) {
        report_full();
        return NVTX_NO_NAME;
    }
    name->selected = is_selected(name);
    if (first) {
        name->in_other_domain = first->in_other_domain;
        first->in_other_domain = name;
    } else {
        HASH_ADD_KEYPTR(hh, names_by_text, name->text, length, name);
    }
    return name->record.id;
}

static void path_write(const struct path *path)
{
    struct nvtx_path_record record = {path->number, path->key.parent, path->key.name};
    records_write(&nvtx_records, NVTX_RECORD_PATH, &record, sizeof record);
}

static bool path_has(uint32_t number, uint32_t name)
{
    while (number != NVTX_PATH_NONE) {
        const struct path *path = paths.entries[number & ~NVTX_PATH_SELECTED];
        if (path->key.name == name)
            return true;
        number = path->key.parent;
    }
    return false;
}

uint32_t names_on_path(uint32_t number, uint32_t *found, uint32_t limit)
{
    uint32_t count = 0;
    while (number != NVTX_PATH_NONE && count < limit) {
        const struct path *path = paths.entries[number & ~NVTX_PATH_SELECTED];
        found[count++] = path->key.name;
        number = path->key.parent;
    }
    return count;
}

uint32_t names_path(uint32_t parent, uint32_t name)
{
    struct path_key key;
    memset(&key, 0, sizeof key); /* it is hashed as bytes */
    key.parent = parent;
    key.name = name;
    struct path *path;
    HASH_FIND(hh, paths_by_key, &key, sizeof key, path);
    if (path || name == NVTX_NO_NAME)
        return path ? path->number : parent;
    if (HASH_COUNT(paths_by_key) >= MAX_PATHS || !(path = calloc(1, sizeof *path))) {
        report_full();
        return parent;
    }

    *path = (struct path){.key = key, .number = parent};
    uint32_t number = path_has(parent, name) ? 0 : index_add(&paths, path);
    if (number) {
        const struct label *label = names.entries[name];
        path->number = label->selected || nvtx_path_selected(parent) ? number | NVTX_PATH_SELECTED : number;
        path_write(path);
    }
    HASH_ADD(hh, paths_by_key, key, sizeof key, path);
    return path->number;
}

static int compare_texts(const void *a, const void *b)
{
    return strcmp(a, b);
}

const char *names_keep(const char *text)
{
    static void *kept;
    const char **found = tfind(text, &kept, compare_texts);
    char *copy = found ? NULL : strdup(text);
    if (copy && !(found = tsearch(copy, &kept, compare_texts)))
        free(copy);
    return found ? *found : NULL;
}

void names_repeat(void)
{
    for (const struct label *label = first_label; label; label = label->next)
        label_write(label);
    for (uint32_t number = 1; number <= paths.count; number++)
        path_write(paths.entries[number]);
}
