#include "gpu/memory/object_list.h"

#include "base/text.h"
#include "gpu/memory/heat_map.h"

/* One allocation of the current stream. Its records hold running totals, so only the last of each kind counts. */
struct life {
    struct object *object;
    uint64_t bytes;
    GArray *censuses; /* of struct object_census_record, one for each context */
    uint64_t copied[OBJECT_DIRECTIONS];
};

struct object_list {
    GPtrArray *objects;
    struct call_sites *sites;
    struct heat_map *heat;
    bool work_unseen;

    /* Of the current stream. */
    GHashTable *lives; /* by number */
    GHashTable *pools; /* "site kind device" -> struct object */
};

static void free_object(void *data)
{
    struct object *object = data;
    for (unsigned i = 0; i < OBJECT_DIRECTIONS; i++)
        g_clear_pointer(&object->kernels[i], g_hash_table_unref);
    g_free(object->name);
    g_free(object);
}

static void free_life(void *data)
{
    g_array_unref(((struct life *)data)->censuses);
    g_free(data);
}

struct object_list *object_list_new(void)
{
    struct object_list list = {
        .objects = g_ptr_array_new_with_free_func(free_object),
        .sites = call_sites_new(),
        .heat = heat_map_new(),
        .lives = g_hash_table_new_full(NULL, NULL, NULL, free_life),
        .pools = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
    };
    return g_memdup2(&list, sizeof list);
}

void object_list_free(struct object_list *list)
{
    g_ptr_array_unref(list->objects);
    call_sites_free(list->sites);
    heat_map_free(list->heat);
    g_hash_table_unref(list->lives);
    g_hash_table_unref(list->pools);
    g_free(list);
}

static struct life *life_of(const struct object_list *list, uint64_t number)
{
    return g_hash_table_lookup(list->lives, GSIZE_TO_POINTER(number));
}

/* A new object, or the pool that the allocation adds to. */
static struct object *object_for(struct object_list *list, const struct gpu_stream *stream,
                                 const struct object_birth_record *birth, const char *name)
{
    const struct call_site *site = birth->kind < OBJECT_VARIABLE ? call_sites_find(list->sites, birth->stack) : NULL;
    bool is_pool = birth->kind == OBJECT_POOL || (site && site->is_pool);
    site = birth->kind == OBJECT_POOL && !site->is_pool ? NULL : site;
    g_autofree char *key = g_strdup_printf("%p %u %u", (const void *)site, birth->kind, birth->device);
    struct object *object = is_pool ? g_hash_table_lookup(list->pools, key) : NULL;
    if (object)
        return object;
    object = g_new(struct object, 1);
    *object = (struct object){
        .site = site,
        .name = site ? NULL : text_demangle(is_pool ? "cudaMallocAsync pool" : name),
        .kind = birth->kind,
        .is_pool = is_pool,
        .pid = stream->several_processes ? stream->pid : 0,
        .device = birth->device,
        .address = birth->address,
    };
    g_ptr_array_add(list->objects, object);
    if (is_pool)
        g_hash_table_insert(list->pools, g_steal_pointer(&key), object);
    return object;
}

static bool read_birth(struct object_list *list, const struct gpu_stream *stream, const struct record *record)
{
    const struct object_birth_record *birth = record->payload;
    const char *name = record_text(record, sizeof *birth);
    if (!name || birth->kind >= OBJECT_KIND_COUNT || !birth->bytes)
        return false;
    struct life *life = life_of(list, birth->object);
    if (life) {
        bool confirmed = life->object->kind == OBJECT_SYMBOL && birth->kind == OBJECT_VARIABLE;
        life->object->kind = confirmed ? OBJECT_VARIABLE : life->object->kind;
        return confirmed;
    }
    life = g_new(struct life, 1);
    *life = (struct life){object_for(list, stream, birth, name), birth->bytes,
                          g_array_new(FALSE, FALSE, sizeof(struct object_census_record))};
    life->object->bytes += birth->bytes;
    g_hash_table_insert(list->lives, GUINT_TO_POINTER(birth->object), life);
    return true;
}

static bool read_census(const struct object_list *list, const struct record *record)
{
    const struct object_census_record *census = record_fixed(record, sizeof *census);
    struct life *life = census ? life_of(list, census->object) : NULL;
    if (!life || census->touched > life->bytes || MAX(census->read, census->written) > census->touched)
        return false;
    guint i = 0;
    while (i < life->censuses->len &&
           g_array_index(life->censuses, struct object_census_record, i).context != census->context)
        i++;
    g_array_set_size(life->censuses, MAX(life->censuses->len, i + 1));
    g_array_index(life->censuses, struct object_census_record, i) = *census;
    return true;
}

static bool read_copied(const struct object_list *list, const struct record *record)
{
    const struct object_copied_record *copied = record_fixed(record, sizeof *copied);
    struct life *life = copied ? life_of(list, copied->object) : NULL;
    if (life)
        memcpy(life->copied, copied->bytes, sizeof life->copied);
    return life != NULL;
}

static bool read_uses(const struct object_list *list, struct gpu_stream *stream, const struct record *record)
{
    const struct object_use *uses = record->payload;
    for (size_t i = 0; i < record->size / sizeof *uses; i++) {
        const struct life *life = life_of(list, uses[i].object);
        struct gpu_kernel *kernel = gpu_stream_kernel(stream, uses[i].kernel);
        if (!life || !kernel || uses[i].direction >= OBJECT_DIRECTIONS)
            return false;
        GHashTable **kernels = &life->object->kernels[uses[i].direction];
        *kernels = *kernels ? *kernels : g_hash_table_new(NULL, NULL);
        g_hash_table_add(*kernels, kernel);
    }
    return true;
}

static bool read_exported(const struct object_list *list, const struct record *record)
{
    const uint64_t *number = record_fixed(record, sizeof *number);
    const struct life *life = number ? life_of(list, *number) : NULL;
    if (life)
        life->object->exported = true;
    return life != NULL;
}

bool object_list_read(struct object_list *list, struct gpu_stream *stream, const struct record *record)
{
    switch (record->type) {
    case OBJECT_RECORD_BINARY:
    case OBJECT_RECORD_STACK:
        return call_sites_read(list->sites, record);
    case OBJECT_RECORD_BIRTH:
        return read_birth(list, stream, record);
    case OBJECT_RECORD_CENSUS:
        return read_census(list, record);
    case OBJECT_RECORD_COPIED:
        return read_copied(list, record);
    case OBJECT_RECORD_USES:
        return read_uses(list, stream, record);
    case OBJECT_RECORD_EXPORTED:
        return read_exported(list, record);
    case OBJECT_RECORD_UNSEEN:
        list->work_unseen = true;
        return true;
    case OBJECT_RECORD_HEAT:
        return heat_map_read(list->heat, record);
    default:
        return false;
    }
}

void object_list_add_launch(struct object_list *list, const struct gpu_stream *stream, uint32_t context)
{
    heat_map_add_launch(list->heat, stream, context);
}

/* The union of several sets is known if it can be no larger than the largest. */
static uint64_t join(const struct life *life, size_t field)
{
    uint64_t largest = 0, sum = 0;
    for (guint i = 0; i < life->censuses->len; i++) {
        uint64_t bytes =
            G_STRUCT_MEMBER(uint64_t, &g_array_index(life->censuses, struct object_census_record, i), field);
        largest = MAX(largest, bytes);
        sum += bytes;
    }
    life->object->shared |= largest < MIN(sum, life->bytes);
    return largest;
}

void object_list_end_stream(struct object_list *list)
{
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, list->lives);
    for (struct life *life; g_hash_table_iter_next(&iterator, NULL, (void **)&life);) {
        life->object->touched += join(life, offsetof(struct object_census_record, touched));
        life->object->read += join(life, offsetof(struct object_census_record, read));
        life->object->written += join(life, offsetof(struct object_census_record, written));
        for (unsigned i = 0; i < OBJECT_DIRECTIONS; i++)
            life->object->copied[i] += life->copied[i];
    }
    g_hash_table_remove_all(list->lives);
    g_hash_table_remove_all(list->pools);
    call_sites_end_stream(list->sites);
    heat_map_end_stream(list->heat);
}

void object_list_store(struct object_list *list, struct run *run)
{
    objects_store(run, list->objects, !list->work_unseen && run_complete(run));
    heat_map_store(list->heat, run);
}
