#include "cpu/interpret/accounts.h"

#include "analysis/sparse.h"
#include "record/ranges.h"

#define GROUP_MASK ((UINT64_C(1) << CPU_GROUP_BITS) - 1)
#define NO_LINES ((struct sparse){.leaf_bytes = CPU_GROUP_WORDS * sizeof(uint64_t)})

/* An allocation site or a range, over all processes. */
struct holder {
    item_id range; /* 0 for a site */
    struct cpu_place place;
    struct cpu_account_totals totals;
    uint64_t lines;
    struct sparse image_lines; /* those of the image that is being added */
};

struct accounts {
    struct nvtx_ranges *ranges;
    struct cpu_places *places;
    GPtrArray *holders;
    GHashTable *by_place, *by_range;
};

/* Returns how many of the lines were new. */
static uint64_t merge_lines(struct sparse *set, const struct cpu_lines_record *record)
{
    uint64_t *bits = sparse_leaf(set, record->key & GROUP_MASK), added = 0;
    for (int i = 0; i < CPU_GROUP_WORDS; i++) {
        added += (uint64_t)__builtin_popcountll(record->bits[i] & ~bits[i]);
        bits[i] |= record->bits[i];
    }
    return added;
}

void line_sets_add(struct line_sets *to, struct line_sets more)
{
    *to = (struct line_sets){to->touched + more.touched, to->read + more.read, to->written + more.written};
}

struct line_sets line_sets_of(struct cpu_thread *const *threads, size_t count)
{
    struct sparse touched = NO_LINES, read = NO_LINES, written = NO_LINES;
    struct line_sets sets = {0};
    for (size_t i = 0; i < count; i++) {
        for (size_t j = 0; j < threads[i]->line_count; j++) {
            const struct cpu_lines_record *record = &threads[i]->lines[j];
            uint64_t account = record->key >> CPU_GROUP_BITS;
            if (account == cpu_account(CPU_ACCOUNT_READ, 0))
                sets.read += merge_lines(&read, record);
            else if (account == cpu_account(CPU_ACCOUNT_WRITTEN, 0))
                sets.written += merge_lines(&written, record);
            else
                continue;
            sets.touched += merge_lines(&touched, record);
        }
    }
    sparse_clear(&touched);
    sparse_clear(&read);
    sparse_clear(&written);
    return sets;
}

struct accounts *accounts_new(const struct recording *recording, struct cpu_places *places)
{
    struct accounts *accounts = g_new(struct accounts, 1);
    *accounts = (struct accounts){recording->ranges, places, g_ptr_array_new_with_free_func(g_free),
                                  g_hash_table_new(NULL, NULL), g_hash_table_new(NULL, NULL)};
    return accounts;
}

void accounts_free(struct accounts *accounts)
{
    g_ptr_array_unref(accounts->holders);
    g_hash_table_unref(accounts->by_place);
    g_hash_table_unref(accounts->by_range);
    g_free(accounts);
}

static struct holder *find_holder(struct accounts *accounts, GHashTable *table, uint64_t key, struct holder fresh)
{
    struct holder *holder = g_hash_table_lookup(table, GSIZE_TO_POINTER(key));
    if (!holder) {
        fresh.image_lines = NO_LINES;
        holder = g_memdup2(&fresh, sizeof fresh);
        g_hash_table_insert(table, GSIZE_TO_POINTER(key), holder);
        g_ptr_array_add(accounts->holders, holder);
    }
    return holder;
}

/* The holders that an account's numbers go to: its site, or every range on its path. */
static GPtrArray *holders_of(struct accounts *accounts, const struct cpu_image *image,
                             const struct cpu_account_record *record)
{
    GPtrArray *holders = g_ptr_array_new();
    uint32_t index = record->account % (1U << CPU_ACCOUNT_INDEX_BITS);
    if (record->account == cpu_account(CPU_ACCOUNT_SITE, index) && index - 1 < image->sites->len) {
        const struct cpu_site_record *site = image->sites->pdata[index - 1];
        /* The byte before the return address belongs to the call. */
        struct cpu_place place = cpu_places_find(accounts->places, site->module, site->return_address - 1);
        g_ptr_array_add(holders, find_holder(accounts, accounts->by_place, (uint64_t)place.function << 32 | place.line,
                                             (struct holder){.place = place}));
    } else if (record->account == cpu_account(CPU_ACCOUNT_PATH, index)) {
        size_t count;
        const item_id *ranges = nvtx_ranges_on_path(accounts->ranges, image->pid, record->path, &count);
        for (size_t i = 0; i < count; i++)
            g_ptr_array_add(holders, find_holder(accounts, accounts->by_range, (uint64_t)ranges[i],
                                                 (struct holder){.range = ranges[i]}));
    }
    return holders;
}

static void add_totals(struct cpu_account_totals *to, const struct cpu_account_totals *more)
{
    to->reads += more->reads;
    to->writes += more->writes;
    to->read_bytes += more->read_bytes;
    to->write_bytes += more->write_bytes;
    to->instructions += more->instructions;
    to->allocations += more->allocations;
    to->allocated_bytes += more->allocated_bytes;
}

static void add_thread(struct accounts *accounts, const struct cpu_image *image, const struct cpu_thread *thread)
{
    g_autoptr(GHashTable) by_account = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref);
    for (size_t i = 0; i < thread->account_count; i++) {
        GPtrArray *holders = holders_of(accounts, image, &thread->accounts[i]);
        for (guint j = 0; j < holders->len; j++)
            add_totals(&((struct holder *)holders->pdata[j])->totals, &thread->accounts[i].totals);
        g_hash_table_insert(by_account, GUINT_TO_POINTER(thread->accounts[i].account), holders);
    }
    for (size_t i = 0; i < thread->line_count; i++) {
        GPtrArray *holders = g_hash_table_lookup(by_account, GSIZE_TO_POINTER(thread->lines[i].key >> CPU_GROUP_BITS));
        for (guint j = 0; holders && j < holders->len; j++) {
            struct holder *holder = holders->pdata[j];
            holder->lines += merge_lines(&holder->image_lines, &thread->lines[i]);
        }
    }
}

void accounts_add(struct accounts *accounts, const struct cpu_image *image)
{
    for (guint i = 0; i < image->threads->len; i++)
        add_thread(accounts, image, image->threads->pdata[i]);
    for (guint i = 0; i < accounts->holders->len; i++)
        sparse_clear(&((struct holder *)accounts->holders->pdata[i])->image_lines);
}

void accounts_store(struct accounts *accounts, struct run *run, unsigned line_shift)
{
    for (guint i = 0; i < accounts->holders->len; i++) {
        const struct holder *holder = accounts->holders->pdata[i];
        item_id item = holder->range ? holder->range : cpu_places_add_object(accounts->places, holder->place);
        if (holder->range) {
            run_set_int(run, item, "instructions", (int64_t)holder->totals.instructions);
        } else {
            run_set_int(run, item, "allocations", (int64_t)holder->totals.allocations);
            run_set_int(run, item, "allocated_bytes", (int64_t)holder->totals.allocated_bytes);
        }
        run_set_int(run, item, "reads", (int64_t)holder->totals.reads);
        run_set_int(run, item, "writes", (int64_t)holder->totals.writes);
        run_set_int(run, item, "read_bytes", (int64_t)holder->totals.read_bytes);
        run_set_int(run, item, "write_bytes", (int64_t)holder->totals.write_bytes);
        run_set_int(run, item, "working_set_bytes", (int64_t)(holder->lines << line_shift));
    }
}
