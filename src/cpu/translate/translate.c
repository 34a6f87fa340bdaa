#include "cpu/translate/translate.h"

#include <sys/mman.h>

#include "cpu/translate/probes.h"
#include "cpu/translate/rewrite.h"
#include "cpu/translate/source.h"

enum { ARENA_BYTES = 4 << 20 };

/* Of the block under translation; the cache's lock guards them. */
static struct builder builder;
static struct source source;

/* Blocks are never freed, so their tables need no headers. */
static void *keep(size_t size, size_t alignment)
{
    static uint64_t next, end;
    next = ALIGN_UP(next, alignment);
    if (next + size > end) {
        next = (uint64_t)memory_reserve(ARENA_BYTES, PROT_READ | PROT_WRITE);
        end = next + ARENA_BYTES;
    }
    next += size;
    return (void *)(next - size);
}

static void describe_block(struct stream_block *description)
{
    unsigned count = builder.count, access_count = 0, bytes = 0;
    for (unsigned i = 0; i < count; i++)
        access_count += builder.instructions[i].summary.access_count;
    struct stream_instruction *instructions = keep(count * sizeof *instructions, 1);
    struct stream_access *accesses = keep(access_count * sizeof *accesses, alignof(struct stream_access));
    struct stream_dependences *dependences =
        probes_want_dependences() ? keep(count * sizeof *dependences, alignof(struct stream_dependences)) : NULL;

    struct stream_access *access = accesses;
    for (unsigned i = 0; i < count; i++) {
        const struct instruction *instruction = &builder.instructions[i];
        instructions[i] = instruction->summary;
        bytes += instruction->summary.length;
        if (dependences)
            dependences[i] = instruction->dependences;
        for (unsigned j = 0; j < instruction->summary.access_count; j++)
            *access++ =
                (struct stream_access){instruction->accesses[j].size, instruction->accesses[j].kind, (uint8_t)i};
    }
    *description = (struct stream_block){
        .address = builder.instructions[0].address,
        .instructions = instructions,
        .dependences = dependences,
        .accesses = accesses,
        .module = source.region.module->id,
        .bytes = (uint16_t)bytes,
        .instruction_count = (uint8_t)count,
        .access_count = (uint8_t)access_count,
    };
}

static uint32_t build(struct thread *thread, unsigned limit, bool indirect)
{
    thread_borrow_fs();
    bool decoded = source_decode(&source, &builder, thread, limit);
    thread_return_fs(thread);
    if (!decoded)
        return NO_BLOCK;

    uint32_t id = cache_next_id();
    struct block *block = &cache.blocks[id];
    describe_block(&cache.descriptions[id]);
    builder.hot = cache.hot;
    builder.cold = cache.cold;
    builder.id = id;
    builder.variant = block->variant = (uint8_t)thread->variant;
    builder.region = &source.region;
    builder.guest_values = 0;
    builder.base_loaded = true;
    if (indirect)
        cache_emit_indirect_entry(&builder.hot, block, thread->pc);
    block->entry = cache_offset(builder.hot.at);
    block->undecodable = builder.instructions[builder.count - 1].flow == FLOW_UNDECODABLE;
    rewrite_block(&builder, block, cache.descriptions[id].bytes);

    block->source_hash = source_hash(&source, cache.descriptions[id].bytes);
    size_t points_size = builder.count * sizeof *builder.safe_points;
    block->safe_points = memcpy(keep(points_size, 1), builder.safe_points, points_size);
    cache.hot = builder.hot;
    cache.cold = builder.cold;
    cache_publish(id);
    return id;
}

static bool revive(uint32_t id)
{
    const struct stream_block *description = &cache.descriptions[id];
    source_fetch(&source, description->address, description->bytes);
    if (source.size < description->bytes || description->module != source.region.module->id ||
        source_hash(&source, description->bytes) != cache.blocks[id].source_hash)
        return false;
    cache.blocks[id].retired = false;
    return true;
}

uint32_t translate_find(struct thread *thread, bool indirect)
{
    uint32_t id = cache_find(thread->pc, thread->variant);
    if (id != NO_BLOCK && !cache.blocks[id].retired)
        return id;
    if (!source_open(&source, thread))
        return NO_BLOCK;
    if (id != NO_BLOCK) {
        if (revive(id))
            return id;
        cache_forget(id);
    }
    id = build(thread, STREAM_MAX_INSTRUCTIONS, indirect);
    if (id != NO_BLOCK)
        cache_register(id);
    return id;
}

uint32_t translate_once(struct thread *thread, unsigned limit)
{
    return source_open(&source, thread) ? build(thread, limit, false) : NO_BLOCK;
}
