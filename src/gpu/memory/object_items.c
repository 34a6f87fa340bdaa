/* Objects as items of the run, and advice about the memory that they waste. */
#include <inttypes.h>

#include "base/text.h"
#include "gpu/memory/object_list.h"

enum {
    KERNEL_NAME_WIDTH = 96,
    PERCENT = 100,

    /* Libraries bring many small variables that a program never uses. */
    SMALLEST_WASTEFUL_VARIABLE = 1 << 20,

    /* What is lost to padding and halos stays under these. */
    LEAST_UNTOUCHED_BYTES = 64 << 10,
    LEAST_UNTOUCHED_PERCENT = 25,
};

static const char *const kind_names[OBJECT_KIND_COUNT] = {
    [OBJECT_DEVICE] = "device",     [OBJECT_PITCHED] = "pitched",       [OBJECT_MANAGED] = "managed",
    [OBJECT_PINNED] = "pinned",     [OBJECT_REGISTERED] = "registered", [OBJECT_MAPPED] = "mapped",
    [OBJECT_IMPORTED] = "imported", [OBJECT_POOL] = "device",           [OBJECT_VARIABLE] = "variable",
    [OBJECT_SYMBOL] = "variable",
};

/* What the objects of one kind from one place leave untouched. */
struct waste {
    const struct object *first;
    item_id item;
    uint64_t count, bytes, touched;
};

static const char *name_of(const struct object *object)
{
    return object->site ? object->site->name : object->name;
}

static bool is_on_host(const struct object *object)
{
    return object->kind == OBJECT_PINNED || object->kind == OBJECT_REGISTERED;
}

/* A symbol that no kernel used may be a __constant__ one, whose reads are not accesses. */
static bool is_listed(const struct object *object)
{
    if (object->kind == OBJECT_SYMBOL)
        return object->kernels[OBJECT_READ] || object->kernels[OBJECT_WRITE];
    return object->kind != OBJECT_VARIABLE || object->touched || object->bytes >= SMALLEST_WASTEFUL_VARIABLE;
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

/* `names` keeps each kernel's, as thousands of objects may have the same users. */
static char *list_users(const struct object *object, enum object_direction direction, GHashTable *names)
{
    g_autoptr(GPtrArray) users = g_ptr_array_new();
    g_autoptr(GList) kernels = object->kernels[direction] ? g_hash_table_get_keys(object->kernels[direction]) : NULL;
    for (const GList *link = kernels; link; link = link->next) {
        if (!g_hash_table_contains(names, link->data)) {
            g_autofree char *name = text_demangle(((const struct gpu_kernel *)link->data)->symbol);
            g_hash_table_insert(names, link->data, text_shorten(name, KERNEL_NAME_WIDTH));
        }
        g_ptr_array_add(users, g_hash_table_lookup(names, link->data));
    }
    g_ptr_array_sort(users, compare_names);
    if (object->copied[direction])
        g_ptr_array_add(users, "(copy)");
    g_ptr_array_add(users, NULL);
    return g_strjoinv("; ", (char **)users->pdata);
}

static const char *use_of(const struct object *object)
{
    if (object->read)
        return object->written ? "read-write" : "read-only";
    return object->written ? "write-only" : "unused";
}

static void store_identity(struct run *run, item_id item, const struct object *object)
{
    run_set_text(run, item, "memory", kind_names[object->kind]);
    run_set_int(run, item, "allocation_bytes", (int64_t)object->bytes);
    if (!object->is_pool)
        run_set_int(run, item, "address", (int64_t)object->address);
    if (!is_on_host(object))
        run_set_int(run, item, "device", object->device);
    if (object->pid)
        run_set_int(run, item, "pid", object->pid);
    if (object->site && object->site->file) {
        run_source_file(run, object->site->file);
        run_set_text(run, item, "file", object->site->file);
        run_set_int(run, item, "line", object->site->line);
    }
}

static void store_accesses(struct run *run, item_id item, const struct object *object, GHashTable *names)
{
    static const char *const users[] = {[OBJECT_READ] = "read_by", [OBJECT_WRITE] = "written_by"};
    run_set_int(run, item, "working_set_bytes", (int64_t)object->touched);
    run_set_int(run, item, "read_working_set_bytes", (int64_t)object->read);
    run_set_int(run, item, "written_working_set_bytes", (int64_t)object->written);
    run_set_int(run, item, "copied_out_bytes", (int64_t)object->copied[OBJECT_READ]);
    run_set_int(run, item, "copied_in_bytes", (int64_t)object->copied[OBJECT_WRITE]);
    for (unsigned direction = 0; direction < OBJECT_DIRECTIONS; direction++) {
        g_autofree char *list = list_users(object, direction, names);
        run_set_text(run, item, users[direction], list);
    }
    if (object->shared)
        run_add_gap(run, item, 1,
                    "objects were partly touched by each of several GPUs or contexts, and show only the "
                    "largest part");
}

static void note_waste(GHashTable *by_place, GPtrArray *wastes, const struct object *object, item_id item)
{
    uint64_t untouched = object->bytes - object->touched;
    if (untouched * PERCENT < object->bytes * LEAST_UNTOUCHED_PERCENT ||
        (!object->site && object->bytes < SMALLEST_WASTEFUL_VARIABLE))
        return;
    g_autofree char *key =
        g_strdup_printf("%p %s %d %d", (const void *)object->site, name_of(object), object->kind, !object->touched);
    struct waste *waste = g_hash_table_lookup(by_place, key);
    if (!waste) {
        g_ptr_array_add(wastes, waste = g_memdup2(&(struct waste){object, item}, sizeof *waste));
        g_hash_table_insert(by_place, g_steal_pointer(&key), waste);
    }
    waste->count++;
    waste->bytes += object->bytes;
    waste->touched += object->touched;
}

static char *place_of(const struct object *object)
{
    if (!object->site)
        return g_strdup_printf("in the variable %s", object->name);
    if (object->site->file)
        return g_strdup_printf("at %s:%u", object->site->file, object->site->line);
    return g_strdup_printf("at %s (no line: build with -g)", object->site->name);
}

static void add_finding(struct run *run, const struct waste *waste)
{
    uint64_t untouched = waste->bytes - waste->touched;
    if (waste->touched && untouched < LEAST_UNTOUCHED_BYTES)
        return;
    const struct object *object = waste->first;
    g_autofree char *place = place_of(object), *all = text_bytes((double)waste->bytes);
    g_autofree char *part = text_bytes((double)untouched);
    g_autofree char *share = waste->touched ? g_strdup_printf("%s of %s", part, all) : g_strdup(all);
    g_autofree char *count =
        waste->count > 1 ? g_strdup_printf(", over %" PRIu64 " allocations", waste->count) : g_strdup("");
    const char *advice = is_on_host(object) || object->kind == OBJECT_MANAGED
                             ? "If only the host uses that memory, take it from malloc"
                         : waste->touched ? "Allocate less"
                                          : "Remove it";
    run_add_finding(run, waste->item, (double)untouched,
                    "%s allocation %s: no kernel, copy or memset touched %s%s. %s.",
                    waste->touched ? "Partly unused" : "Unused", place, share, count, advice);
}

void objects_store(struct run *run, const GPtrArray *objects, bool saw_all)
{
    g_autoptr(GHashTable) names = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_autoptr(GHashTable) by_place = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GPtrArray) wastes = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; i < objects->len; i++) {
        const struct object *object = objects->pdata[i];
        if (!is_listed(object))
            continue;
        item_id item = run_add_item(run, "object", RUN_TOTALS, name_of(object));
        store_identity(run, item, object);
        store_accesses(run, item, object, names);
        if (object->is_pool) {
            run_set_text(run, item, "use", "pool");
        } else if (saw_all && !object->exported && !object->shared && object->kind != OBJECT_IMPORTED) {
            run_set_text(run, item, "use", use_of(object));
            run_set_int(run, item, "untouched_bytes", (int64_t)(object->bytes - object->touched));
            note_waste(by_place, wastes, object, item);
        }
    }
    for (guint i = 0; i < wastes->len; i++)
        add_finding(run, wastes->pdata[i]);
}
