#include "gpu/collect/memory/objects.h"

#include <stdlib.h>
#include <string.h>
#include <uthash.h>

#include "gpu/collect/memory/call_stack.h"
#include "gpu/collect/memory/ledger.h"

enum {
    MAX_LEDGERS = 256,
    POOL_PAGE_BYTES = 2 << 20,

    /* Heat cells are widened to fit in these once the live objects may lie in more than MOST_HEAT_ROWS. */
    FITTED_HEAT_ROWS = 96,
};

/* What the host alone knows of the object in a slot. */
struct object {
    enum object_kind kind;
    struct gpu_context *owner; /* NULL if it has none */
    bool orphaned;             /* its context is gone, so its addresses are free */
    bool copies_changed;
    unsigned name_hash;
    uint64_t copied[OBJECT_DIRECTIONS];
    struct ledger_mark last_mark[OBJECT_DIRECTIONS];
};

/* Taken after a context's lock. Only launches of graphs with copies take it. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct extent_table table;
static struct object objects[MAX_EXTENTS];
static uint32_t by_address[MAX_EXTENTS], live_count; /* slots; the free ones below table.count follow the live */
static uint64_t heat_rows;                           /* no fewer than the live objects lie in */
static uint32_t first_new, end_new;                  /* the slots that the ledgers may lack lie between these */
static _Atomic uint32_t newest_object;
static atomic_bool kernels_ran;

static struct {
    struct gpu_context *context;
    struct ledger *ledger;
} ledgers[MAX_LEDGERS];
static size_t ledger_count;

static struct ledger_extent *extent_at(uint32_t place)
{
    return &table.slots[by_address[place]];
}

/* The place of the first object that ends after the address. */
static uint32_t place_of(uint64_t address)
{
    uint32_t low = 0, high = live_count;
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if (extent_at(middle)->end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool starts_before(uint32_t place, uint64_t address)
{
    return place < live_count && extent_at(place)->start < address;
}

/* Leaves out a row that it shares with the object before it. */
static uint64_t heat_rows_of(uint32_t place)
{
    unsigned shift = table.heat_shift;
    uint64_t first = extent_at(place)->start >> shift;
    bool shared = place && (extent_at(place - 1)->end - 1) >> shift == first;
    return ((extent_at(place)->end - 1) >> shift) - first + !shared;
}

static void fit_heat_rows(uint32_t new_place)
{
    heat_rows += heat_rows_of(new_place);
    if (heat_rows <= MOST_HEAT_ROWS)
        return;
    for (;; table.heat_shift++) {
        heat_rows = 0;
        for (uint32_t place = 0; place < live_count; place++)
            heat_rows += heat_rows_of(place);
        if (heat_rows <= FITTED_HEAT_ROWS || table.heat_shift == MAX_HEAT_SHIFT)
            return;
    }
}

static void record_copies(uint32_t slot)
{
    struct object *object = &objects[slot];
    struct object_copied_record record = {table.slots[slot].object};
    memcpy(record.bytes, object->copied, sizeof record.bytes);
    if (object->copies_changed)
        gpu_record(OBJECT_RECORD_COPIED, &record, sizeof record, NULL, 0);
    object->copies_changed = false;
}

static void end_at(uint32_t place)
{
    uint32_t slot = by_address[place];
    for (size_t i = 0; i < ledger_count; i++)
        ledger_retire(ledgers[i].ledger, slot);
    record_copies(slot);
    table.slots[slot] = (struct ledger_extent){0};
    memmove(&by_address[place], &by_address[place + 1], (--live_count - place) * sizeof slot);
    by_address[live_count] = slot;
}

static void record_birth(uint32_t slot, const char *name)
{
    const struct ledger_extent *extent = &table.slots[slot];
    const struct object *object = &objects[slot];
    struct object_birth_record birth = {extent->start, extent->end - extent->start, extent->object, object->kind};
    birth.device = object->owner ? object->owner->device : 0;
    birth.stack = name ? 0 : call_stack_record();
    gpu_record_text(OBJECT_RECORD_BIRTH, &birth, sizeof birth, name ? name : "");
}

static unsigned hash_name(const char *name)
{
    unsigned hash = 0;
    if (name)
        HASH_VALUE(name, strlen(name), hash);
    return hash;
}

/* Whatever still lies at these addresses was released unseen, as variables are. */
static void begin(struct gpu_context *context, enum object_kind kind, uint64_t start, uint64_t end, const char *name)
{
    uint32_t place = place_of(start);
    while (starts_before(place, end))
        end_at(place);
    if (live_count == MAX_EXTENTS) {
        gpu_report("some allocations have no object, as more than %d were live at once", MAX_EXTENTS);
        return;
    }
    uint32_t slot = live_count < table.count ? by_address[live_count] : table.count++;
    memmove(&by_address[place + 1], &by_address[place], (live_count++ - place) * sizeof slot);
    by_address[place] = slot;
    table.slots[slot] = (struct ledger_extent){start, end, ++newest_object};
    objects[slot] = (struct object){kind, context, .name_hash = hash_name(name)};
    record_birth(slot, name);
    fit_heat_rows(place);
    first_new = end_new && first_new < slot ? first_new : slot;
    end_new = end_new > slot ? end_new : slot + 1;
}

static void publish(void)
{
    for (size_t i = 0; end_new && i < ledger_count; i++)
        ledger_add(ledgers[i].ledger, first_new, end_new);
    end_new = 0;
}

static bool is_pool(uint32_t place)
{
    return objects[by_address[place]].kind == OBJECT_POOL && !objects[by_address[place]].orphaned;
}

/* Makes an object of each run of pages that the pool has not handed out before. */
static void add_to_pool(struct gpu_context *context, uint64_t start, uint64_t end)
{
    start -= start % POOL_PAGE_BYTES;
    end += -end % POOL_PAGE_BYTES;
    while (start < end) {
        uint32_t known = place_of(start);
        while (starts_before(known, end) && !is_pool(known))
            known++;
        struct ledger_extent next = starts_before(known, end) ? *extent_at(known) : (struct ledger_extent){end, end};
        if (start < next.start)
            begin(context, OBJECT_POOL, start, next.start, NULL);
        start = next.end;
    }
}

/* A variable is announced each time it is looked up. */
static void add_variable(struct gpu_context *context, enum object_kind kind, uint64_t start, uint64_t end,
                         const char *name)
{
    uint32_t place = place_of(start);
    struct object *known = starts_before(place, end) ? &objects[by_address[place]] : NULL;
    bool is_variable = known && (known->kind == OBJECT_VARIABLE || known->kind == OBJECT_SYMBOL);
    if (!known || known->orphaned ||
        (is_variable &&
         (extent_at(place)->start != start || extent_at(place)->end != end || known->name_hash != hash_name(name)))) {
        begin(context, kind, start, end, name);
    } else if (known->kind == OBJECT_SYMBOL && kind == OBJECT_VARIABLE) {
        known->kind = kind;
        record_birth(by_address[place], name);
    }
}

static void take_lock(void)
{
    pthread_mutex_lock(&lock);
    table.heat_shift = table.heat_shift ? table.heat_shift : MIN_HEAT_SHIFT;
}

void objects_add(struct gpu_context *context, enum object_kind kind, uint64_t address, uint64_t bytes, const char *name)
{
    if (!bytes || (address + bytes) >> ADDRESS_BITS)
        return;
    take_lock();
    if (kind == OBJECT_POOL)
        add_to_pool(context, address, address + bytes);
    else if (name)
        add_variable(context, kind, address, address + bytes, name);
    else
        begin(context, kind, address, address + bytes, NULL);
    if (kind != OBJECT_VARIABLE)
        publish();
    pthread_mutex_unlock(&lock);
}

void objects_publish_variables(void)
{
    take_lock();
    publish();
    pthread_mutex_unlock(&lock);
}

uint32_t objects_newest(void)
{
    return newest_object;
}

void objects_end(uint64_t address, uint64_t bytes, uint32_t newest)
{
    take_lock();
    for (uint32_t place = place_of(address); starts_before(place, address + bytes);) {
        if (is_pool(place) || extent_at(place)->object > newest)
            place++;
        else
            end_at(place);
    }
    pthread_mutex_unlock(&lock);
}

void objects_note_export(uint64_t address)
{
    take_lock();
    uint32_t place = place_of(address);
    if (starts_before(place, address + 1))
        gpu_record(OBJECT_RECORD_EXPORTED, &(uint64_t){extent_at(place)->object}, sizeof(uint64_t), NULL, 0);
    pthread_mutex_unlock(&lock);
}

static struct ledger *ledger_of(const struct gpu_context *context)
{
    for (size_t i = 0; i < ledger_count; i++)
        if (ledgers[i].context == context)
            return ledgers[i].ledger;
    return NULL;
}

/* The owner's ledger gets the mark, as that is where the object's kernels most likely run. */
static void mark_object(const struct gpu_context *context, uint32_t slot, const struct ledger_mark *mark)
{
    struct object *object = &objects[slot];
    struct ledger_mark *last = &object->last_mark[mark->direction];
    struct ledger *ledger = ledger_of(object->owner);
    if (object->orphaned || (!ledger && !(ledger = ledger_of(context))))
        return;
    object->copied[mark->direction] += mark->width * mark->rows;
    object->copies_changed = true;
    uint64_t end = mark->start + (mark->rows - 1) * mark->pitch + mark->width;
    if ((last->start <= mark->start && end <= last->start + last->width) || memcmp(last, mark, sizeof *mark) == 0)
        return;
    *last = *mark;
    ledger_mark(ledger, mark);
}

static void mark_row(const struct gpu_context *context, uint64_t start, uint64_t end, uint64_t direction)
{
    for (uint32_t place = place_of(start); starts_before(place, end); place++) {
        const struct ledger_extent *extent = extent_at(place);
        uint64_t from = start > extent->start ? start : extent->start, to = end < extent->end ? end : extent->end;
        mark_object(context, by_address[place], &(struct ledger_mark){from, to - from, 0, 1, direction});
    }
}

void objects_note_transfer(struct gpu_context *context, const struct ledger_mark *mark)
{
    if (!mark->width || !mark->rows)
        return;
    uint64_t end = mark->start + (mark->rows - 1) * mark->pitch + mark->width;
    take_lock();
    uint32_t place = place_of(mark->start);
    if (starts_before(place, mark->start + 1) && end <= extent_at(place)->end)
        mark_object(context, by_address[place], mark);
    else if (starts_before(place, end))
        for (uint64_t row = 0, start = mark->start; row < mark->rows; row++, start += mark->pitch)
            mark_row(context, start, start + mark->width, mark->direction);
    pthread_mutex_unlock(&lock);
}

void objects_note_unseen(void)
{
    static atomic_bool noted;
    if (!noted && !atomic_exchange(&noted, true))
        gpu_record(OBJECT_RECORD_UNSEEN, NULL, 0, NULL, 0);
}

void objects_record_heat(uint32_t context, const uint64_t *words)
{
    struct heat_cell cells[HEAT_CELLS];
    size_t count = 0;
    for (size_t i = 0; i < HEAT_CELLS; i++) {
        uint64_t middle = words[i] >> HEAT_COUNT_BITS << (MIN_HEAT_SHIFT - 1);
        if (middle)
            cells[count++] =
                (struct heat_cell){middle & (middle - 1), (uint32_t)__builtin_ctzll(middle) + 1, (uint32_t)words[i]};
    }
    struct object_heat_record record = {context, .unplaced_sectors = words[HEAT_CELLS]};
    gpu_record(OBJECT_RECORD_HEAT, &record, sizeof record, cells, count * sizeof *cells);
    atomic_store_explicit(&kernels_ran, true, memory_order_relaxed);
}

void objects_open(struct workspace *workspace)
{
    take_lock();
    if (ledger_count == MAX_LEDGERS)
        gpu_report("objects lack the accesses of some contexts, as more than %d were open at once", MAX_LEDGERS);
    else if ((ledgers[ledger_count].ledger = ledger_open(workspace, &table)))
        ledgers[ledger_count++].context = workspace->context;
    pthread_mutex_unlock(&lock);
}

/* Its objects stay until their addresses are used again, as other contexts may have folds to come that touch them. */
void objects_close(struct workspace *workspace)
{
    take_lock();
    for (size_t i = 0; i < ledger_count; i++) {
        if (ledgers[i].context == workspace->context) {
            ledger_close(ledgers[i].ledger);
            ledgers[i] = ledgers[--ledger_count];
        }
    }
    for (uint32_t place = 0; place < live_count; place++) {
        record_copies(by_address[place]);
        objects[by_address[place]].orphaned |= objects[by_address[place]].owner == workspace->context;
    }
    pthread_mutex_unlock(&lock);
}

void objects_drain(void)
{
    bool ran = atomic_exchange(&kernels_ran, false);
    take_lock();
    for (size_t i = 0; i < ledger_count; i++)
        ledger_poll(ledgers[i].ledger, ran);
    for (uint32_t place = 0; place < live_count; place++)
        record_copies(by_address[place]);
    pthread_mutex_unlock(&lock);
}
