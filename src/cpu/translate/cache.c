/*
 * An indirect branch jumps through a table, indexed by the low 16 bits of its target, to a check in front of a block.
 * If the address differs, the check jumps on to that of the next block with the same index, and the last one to the
 * dispatcher. So a table entry is one pointer, which can be replaced while others read it, and targets that collide
 * never evict each other.
 */
#include "cpu/translate/cache.h"

#include <sys/mman.h>

#include "cpu/translate/regions.h"

enum {
    COLD_BYTES = CODE_CACHE_BYTES / 4,
    HOT_BYTES = CODE_CACHE_BYTES - COLD_BYTES,
    BLOCK_ROOM = 256 << 10, /* more than any block needs */
    BUCKETS = 1 << 17,
    PAGE_BUCKETS = 1 << 13,
    INDIRECT_SLOTS = 1 << 16,
    PATCH_WINDOW = 32, /* a patched jump lies within one such window, so that it is fetched and stored whole */
    JMP_NEAR = 0xe9,
};

struct indirect_table {
    const uint8_t *entries[INDIRECT_SLOTS];
    uint32_t first_blocks[INDIRECT_SLOTS];
};

struct cache cache;
static uint32_t buckets[BUCKETS];
static uint32_t page_buckets[PAGE_BUCKETS];
static struct indirect_table *indirect_tables[VARIANT_COUNT];

static const uint8_t *emit_far_jump(struct code *code, const void *target)
{
    const uint8_t *slot = code->at = (uint8_t *)ALIGN_UP(code->at, sizeof target);
    emit_64(code, (uint64_t)target);
    emit_nearby(code, OP_TRANSFER, DO_JUMP, slot);
    return slot + sizeof(uint64_t);
}

void cache_init(void)
{
    /* Where the kernel likes: the libraries that come next are then within reach of rip-relative operands. */
    long start = SYS(SYS_mmap, 0, HOT_BYTES + COLD_BYTES, PROT_READ | PROT_WRITE | PROT_EXEC,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (sys_failed(start))
        engine_fail("no executable memory could be had", "lift `ulimit -v`, or the security policy that forbids it");
    cache.start = cache.hot.at = (uint8_t *)start;
    cache.hot_end = cache.cold.at = cache.start + HOT_BYTES;
    cache.end = cache.hot_end + COLD_BYTES;
    cache.exit_path = emit_far_jump(&cache.cold, engine_exit);
    cache.miss_path = emit_far_jump(&cache.cold, engine_miss);
    cache.blocks = memory_reserve(STREAM_MAX_BLOCKS * sizeof *cache.blocks, PROT_READ | PROT_WRITE);
    cache.descriptions = memory_reserve(STREAM_MAX_BLOCKS * sizeof *cache.descriptions, PROT_READ | PROT_WRITE);
    cache.block_count = NO_BLOCK + 1;
}

/* Neighbouring code shares pages of the table, which keeps a short program's start quick. */
static uint32_t *bucket_of(uint64_t address)
{
    return &buckets[(address / 4 + (address >> 19) * 40503) % BUCKETS];
}

uint32_t cache_find(uint64_t address, unsigned variant)
{
    uint32_t id = __atomic_load_n(bucket_of(address), __ATOMIC_ACQUIRE);
    while (id != NO_BLOCK && (cache.descriptions[id].address != address || cache.blocks[id].variant != variant))
        id = __atomic_load_n(&cache.blocks[id].next_in_bucket, __ATOMIC_ACQUIRE);
    return id;
}

uint32_t cache_block_at(uint64_t code)
{
    if (code >= (uint64_t)cache.hot_end)
        return NO_BLOCK;
    uint32_t low = NO_BLOCK, high = __atomic_load_n(&cache.block_count, __ATOMIC_ACQUIRE);
    while (high - low > 1) {
        uint32_t middle = low + (high - low) / 2;
        if (cache_entry(middle) <= code)
            low = middle;
        else
            high = middle;
    }
    return cache.blocks[low].safe_points ? low : NO_BLOCK;
}

uint32_t cache_next_id(void)
{
    if (cache.block_count == STREAM_MAX_BLOCKS || cache.hot_end - cache.hot.at < BLOCK_ROOM ||
        cache.end - cache.cold.at < BLOCK_ROOM)
        engine_fail("the program ran more distinct code than the 1 GiB code cache holds", NULL);
    return cache.block_count;
}

void cache_publish(uint32_t id)
{
    __atomic_store_n(&cache.block_count, id + 1, __ATOMIC_RELEASE);
}

void cache_register(uint32_t id)
{
    uint64_t address = cache.descriptions[id].address;
    uint32_t *page = &page_buckets[(address >> PAGE_BITS) % PAGE_BUCKETS];
    cache.blocks[id].next_in_page = *page;
    *page = id;
    cache.blocks[id].next_in_bucket = *bucket_of(address);
    __atomic_store_n(bucket_of(address), id, __ATOMIC_RELEASE);
}

static uint32_t add_prefix(uint32_t whole, unsigned count)
{
    uint32_t id = cache_next_id();
    struct stream_block *prefix = &cache.descriptions[id];
    *prefix = cache.descriptions[whole];
    prefix->instruction_count = (uint8_t)count;
    prefix->bytes = prefix->access_count = 0;
    for (unsigned i = 0; i < count; i++) {
        prefix->bytes += prefix->instructions[i].length;
        prefix->access_count += prefix->instructions[i].access_count;
    }
    cache.blocks[id] =
        (struct block){.entry = cache_offset(cache.hot.at), .next_prefix = cache.blocks[whole].next_prefix};
    cache.blocks[whole].next_prefix = id;
    cache_publish(id);
    return id;
}

uint32_t cache_prefix(uint32_t id, unsigned count)
{
    lock_take(&cache.lock);
    uint32_t prefix = cache.blocks[id].next_prefix;
    while (prefix != NO_BLOCK && cache.descriptions[prefix].instruction_count != count)
        prefix = cache.blocks[prefix].next_prefix;
    if (prefix == NO_BLOCK)
        prefix = add_prefix(id, count);
    lock_release(&cache.lock);
    return prefix;
}

uint8_t *cache_emit_patchable(struct code *code, enum condition condition, const void *target)
{
    size_t size = JUMP_BYTES + (condition != ALWAYS);
    size_t room = PATCH_WINDOW - (uintptr_t)code->at % PATCH_WINDOW;
    if (room < size)
        emit_nops(code, room);
    return emit_jump(code, condition, target);
}

/* Redirects a jump with one store. An unconditional jump to the code right after it becomes a no-op. */
static void patch_jump(uint32_t jump_end, bool conditional, uint32_t target)
{
    typedef uint64_t loose_word __attribute__((may_alias, aligned(1)));
    uint8_t *jump = cache.start + jump_end - JUMP_BYTES;
    uint8_t *last_word = (uint8_t *)ALIGN_DOWN(jump, PATCH_WINDOW) + PATCH_WINDOW - sizeof(uint64_t);
    uint8_t *word = jump < last_word ? jump : last_word;

    uint64_t patched = *(loose_word *)word;
    struct code code = {(uint8_t *)&patched + (jump - word)};
    if (!conditional && target == jump_end) {
        emit_nops(&code, JUMP_BYTES);
    } else {
        emit_8(&code, conditional ? *jump : JMP_NEAR);
        emit_32(&code, target - jump_end);
    }
    *(volatile loose_word *)word = patched;
}

static void patch_exit(struct block *block, unsigned exit, uint32_t target)
{
    patch_jump(block->exits[exit].jump_end, exit == 1 && block->branches, target);
}

void cache_link(uint32_t from, unsigned exit, uint32_t to)
{
    struct block *source = &cache.blocks[from], *target = &cache.blocks[to];
    if (source->linked_exits & 1U << exit || source->variant != target->variant || target->retired)
        return;
    source->linked_exits |= 1U << exit;
    source->exits[exit].next_incoming = target->first_incoming;
    target->first_incoming = from * 2 + exit;
    patch_exit(source, exit, target->entry);
}

static struct indirect_table *indirect_table(unsigned variant)
{
    if (indirect_tables[variant])
        return indirect_tables[variant];
    /* In the low 2 GiB, where an instruction can name it without a register. */
    long start = SYS(SYS_mmap, 0, sizeof(struct indirect_table), PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_32BIT | MAP_POPULATE, -1, 0);
    for (uint64_t hint = sizeof(struct indirect_table); sys_failed(start) || start > INT32_MAX - (long)hint;) {
        /* A huge static array can cover all of MAP_32BIT's range; the space below the program is left. */
        if (!sys_failed(start))
            SYS(SYS_munmap, start, sizeof(struct indirect_table));
        start = SYS(SYS_mmap, hint, sizeof(struct indirect_table), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
                    -1, 0);
        hint += sizeof(struct indirect_table);
        if (hint > INT32_MAX / 2)
            engine_fail("the program leaves no room in the lowest 2 GiB of its address space", NULL);
    }
    struct indirect_table *table = (struct indirect_table *)start;
    for (size_t i = 0; i < INDIRECT_SLOTS; i++)
        table->entries[i] = cache.miss_path;
    return indirect_tables[variant] = table;
}

void cache_emit_indirect(struct code *code, unsigned variant)
{
    emit_registers(code, OP_ZERO_EXTEND_16, BASE, SCRATCH);
    emit_memory(code, OP_TRANSFER, DO_JUMP, NO_REG, BASE, sizeof(void *), (int32_t)(intptr_t)indirect_table(variant));
}

void cache_emit_indirect_entry(struct code *code, struct block *block, uint64_t address)
{
    /* The flags must reach the next check intact, and only a match shows that they are dead. */
    block->indirect_entry = cache_offset(code->at);
    emit_registers(code, OP_LOAD, BASE, RCX);
    emit_constant(code, RCX, -address);
    emit_memory(code, OP_LEA, RCX, RCX, SCRATCH, 1, 0);
    uint8_t *match = emit_skip(code, IF_RCX_ZERO);
    emit_registers(code, OP_LOAD, RCX, BASE);
    block->indirect_jump_end = cache_offset(cache_emit_patchable(code, ALWAYS, cache.miss_path));
    emit_land(code, match);
    emit_registers(code, OP_LOAD, RCX, BASE);
    emit_slot(code, OP_LOAD, BASE, SLOT_BASE);
}

/* Points the table's slot, or the check of the block before, at block `next`. */
static void chain_indirect(struct indirect_table *table, size_t slot, uint32_t before, uint32_t next)
{
    uint32_t target = next == NO_BLOCK ? cache_offset(cache.miss_path) : cache.blocks[next].indirect_entry;
    if (before == NO_BLOCK) {
        table->first_blocks[slot] = next;
        __atomic_store_n(&table->entries[slot], cache.start + target, __ATOMIC_RELEASE);
    } else {
        cache.blocks[before].next_indirect = next;
        patch_jump(cache.blocks[before].indirect_jump_end, false, target);
    }
}

void cache_link_indirect(uint32_t id)
{
    struct block *block = &cache.blocks[id];
    uint64_t address = cache.descriptions[id].address;
    if (block->in_indirect_table || block->retired)
        return;
    if (!block->indirect_jump_end) {
        cache_next_id();
        cache_emit_indirect_entry(&cache.cold, block, address);
        emit_jump(&cache.cold, ALWAYS, cache.start + block->entry);
    }
    /* In front: what ran first, at start-up, seldom runs again. */
    struct indirect_table *table = indirect_table(block->variant);
    chain_indirect(table, address % INDIRECT_SLOTS, id, table->first_blocks[address % INDIRECT_SLOTS]);
    chain_indirect(table, address % INDIRECT_SLOTS, NO_BLOCK, id);
    block->in_indirect_table = true;
}

static void retire(uint32_t id)
{
    struct block *block = &cache.blocks[id];
    block->retired = true;
    while (block->first_incoming) {
        struct block *source = &cache.blocks[block->first_incoming / 2];
        unsigned exit = block->first_incoming % 2;
        patch_exit(source, exit, source->exits[exit].stub);
        source->linked_exits &= ~(1U << exit);
        block->first_incoming = source->exits[exit].next_incoming;
    }
    if (block->in_indirect_table) {
        struct indirect_table *table = indirect_tables[block->variant];
        size_t slot = cache.descriptions[id].address % INDIRECT_SLOTS;
        uint32_t before = NO_BLOCK;
        for (uint32_t other = table->first_blocks[slot]; other != id; other = cache.blocks[other].next_indirect)
            before = other;
        chain_indirect(table, slot, before, block->next_indirect);
        block->in_indirect_table = false;
    }
}

void cache_forget(uint32_t id)
{
    retire(id);
    cache.blocks[id].discarded = true;
    uint32_t *link = bucket_of(cache.descriptions[id].address);
    while (*link != NO_BLOCK && *link != id)
        link = &cache.blocks[*link].next_in_bucket;
    if (*link == id)
        __atomic_store_n(link, cache.blocks[id].next_in_bucket, __ATOMIC_RELEASE);
}

void cache_discard(uint64_t address)
{
    for (uint32_t id = *bucket_of(address); id != NO_BLOCK; id = cache.blocks[id].next_in_bucket)
        if (cache.descriptions[id].address == address)
            cache_forget(id);
}

static void retire_range(uint64_t start, uint64_t end)
{
    /* A block is listed under the page where it starts, and may reach into the next. */
    uint64_t first_page = (start >> PAGE_BITS) - 1;
    uint64_t pages = ((end - 1) >> PAGE_BITS) - first_page + 1;
    for (uint64_t i = 0; i < pages && i < PAGE_BUCKETS; i++) {
        for (uint32_t *link = &page_buckets[(first_page + i) % PAGE_BUCKETS]; *link != NO_BLOCK;) {
            struct block *block = &cache.blocks[*link];
            const struct stream_block *source = &cache.descriptions[*link];
            if (source->address < end && source->address + source->bytes > start)
                retire(*link);
            if (block->discarded)
                *link = block->next_in_page;
            else
                link = &block->next_in_page;
        }
    }
}

void cache_remapped(uint64_t start, uint64_t end)
{
    lock_take(&cache.lock);
    if (start < end)
        regions_forget(start, ALIGN_UP(end, PAGE_BYTES), retire_range);
    lock_release(&cache.lock);
}
