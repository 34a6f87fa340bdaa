#include "cpu/translate/source.h"

#include "cpu/translate/probes.h"
#include "cpu/translate/signals.h"

static size_t fetch_vsyscall(struct source *source, uint64_t address)
{
    enum { ENTRY_BYTES = 1024 };
    static const uint32_t numbers[] = {SYS_gettimeofday, SYS_time, SYS_getcpu};
    static const uint8_t syscall_ret[] = {0x0f, 0x05, 0xc3};
    uint8_t entry[16];
    struct code code = {entry};
    size_t index = (address - VSYSCALL_START) / ENTRY_BYTES, offset = address % ENTRY_BYTES;
    emit_constant(&code, RAX, numbers[index % COUNT_OF(numbers)]);
    emit_bytes(&code, syscall_ret, sizeof syscall_ret);
    size_t size = offset < (size_t)(code.at - entry) ? (size_t)(code.at - entry) - offset : 0;
    memcpy(source->bytes, entry + offset % sizeof entry, size);
    return size;
}

void source_fetch(struct source *source, uint64_t address, size_t size)
{
    enum { STEP = 64 };
    if (size <= source->size)
        return;
    size = size + STEP < source->limit ? size + STEP : source->limit;
    source->size +=
        guest_copy(source->bytes + source->size, (const uint8_t *)address + source->size, size - source->size);
}

bool source_open(struct source *source, struct thread *thread)
{
    bool mapped;
    const struct region *region = regions_find(thread->pc, &mapped);
    if (!region) {
        signals_raise_fetch_fault(thread, thread->pc, mapped);
        return false;
    }
    source->region = *region;
    source->size = 0;
    source->limit = region->end - thread->pc < sizeof source->bytes ? region->end - thread->pc : sizeof source->bytes;
    if (thread->pc >= VSYSCALL_START)
        source->size = source->limit = fetch_vsyscall(source, thread->pc);
    return true;
}

/* An instruction that lies across two mappings is a block of its own. */
static bool decode_across(struct source *source, struct builder *builder, struct thread *thread)
{
    bool mapped = true;
    uint64_t boundary = thread->pc + source->size;
    const struct region *next = boundary == source->region.end ? regions_find(boundary, &mapped) : NULL;
    if (next) {
        source->region.writable |= next->writable;
        source->limit = MAX_INSTRUCTION_BYTES;
        source_fetch(source, thread->pc, MAX_INSTRUCTION_BYTES);
        if (decode(source->bytes, source->size, thread->pc, probes_want_dependences(), &builder->instructions[0]))
            return true;
    }
    signals_raise_fetch_fault(thread, boundary, mapped);
    return false;
}

static bool may_change_code(const struct instruction *instruction)
{
    for (unsigned i = 0; i < instruction->summary.access_count; i++)
        if (instruction->accesses[i].kind & STREAM_WRITE && instruction->accesses[i].address.base != RSP)
            return true;
    return false;
}

static bool ends_block(const struct source *source, const struct instruction *instruction)
{
    return instruction->flow != FLOW_NEXT || instruction->summary.flags & STREAM_VARIABLE ||
           (source->region.writable && may_change_code(instruction)) || probes_end_block(instruction);
}

bool source_decode(struct source *source, struct builder *builder, struct thread *thread, unsigned limit)
{
    bool with_dependences = probes_want_dependences();
    size_t offset = 0;
    for (builder->count = 0; builder->count < limit;) {
        struct instruction *instruction = &builder->instructions[builder->count];
        source_fetch(source, thread->pc, offset + MAX_INSTRUCTION_BYTES);
        if (!decode(source->bytes + offset, source->size - offset, thread->pc + offset, with_dependences, instruction))
            break;
        builder->count++;
        offset += instruction->summary.length;
        if (ends_block(source, instruction))
            break;
    }
    if (builder->count == 0 && decode_across(source, builder, thread))
        builder->count = 1;

    unsigned live = ARITHMETIC_FLAGS;
    for (unsigned i = builder->count; i-- > 0;) {
        live = (live & ~builder->instructions[i].flags_killed) | builder->instructions[i].flags_read;
        builder->flags_dead[i] = live == 0;
    }
    return builder->count > 0;
}

uint64_t source_hash(const struct source *source, size_t size)
{
    uint64_t hash = UINT64_C(0xcbf29ce484222325) + source->region.writable; /* FNV-1a */
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ source->bytes[i]) * UINT64_C(0x100000001b3);
    return hash;
}
