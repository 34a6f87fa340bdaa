/*
 * A block runs from its first instruction to the first branch. Instructions are copied as they are, apart from branches
 * and operands relative to rip. The program's stack holds the program's own return addresses, so unwinding, longjmp
 * and garbage collectors see nothing new.
 *
 * Code in writable memory can change at any time. Its blocks compare their source on every entry, and end after a store
 * that could have changed what follows.
 */
#include "cpu/translate/translate.h"

#include <sys/mman.h>

#include "cpu/translate/cache.h"
#include "cpu/translate/probes.h"
#include "cpu/translate/signals.h"

enum { ARENA_BYTES = 4 << 20 };

static struct builder builder;
static struct safe_point safe_points[STREAM_MAX_INSTRUCTIONS];

static struct {
    struct region region;
    uint8_t bytes[MAX_BLOCK_SOURCE_BYTES];
    size_t size;  /* fetched so far */
    size_t limit; /* known to be executable */
} source;

/* ---- Reading the program's code ---- */

static size_t fetch_vsyscall(uint64_t address)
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
    memcpy(source.bytes, entry + offset % sizeof entry, size);
    return size;
}

/* Reads on until `size` bytes from the block's start are there, as far as they can be had. */
static void fetch(uint64_t address, size_t size)
{
    enum { STEP = 64 };
    if (size <= source.size)
        return;
    size = size + STEP < source.limit ? size + STEP : source.limit;
    source.size += guest_copy(source.bytes + source.size, (const uint8_t *)address + source.size, size - source.size);
}

static bool open_source(struct thread *thread)
{
    bool mapped;
    const struct region *region = regions_find(thread->pc, &mapped);
    if (!region) {
        signals_raise_fetch_fault(thread, thread->pc, mapped);
        return false;
    }
    source.region = *region;
    source.size = 0;
    source.limit = region->end - thread->pc < sizeof source.bytes ? region->end - thread->pc : sizeof source.bytes;
    if (thread->pc >= VSYSCALL_START)
        source.size = source.limit = fetch_vsyscall(thread->pc);
    return true;
}

/* An instruction that lies across two mappings is a block of its own. */
static bool decode_across(struct thread *thread)
{
    bool mapped = true;
    uint64_t boundary = thread->pc + source.size;
    const struct region *next = boundary == source.region.end ? regions_find(boundary, &mapped) : NULL;
    if (next) {
        source.region.writable |= next->writable;
        source.limit = MAX_INSTRUCTION_BYTES;
        fetch(thread->pc, MAX_INSTRUCTION_BYTES);
        if (decode(source.bytes, source.size, thread->pc, probes_want_dependences(), &builder.instructions[0]))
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

static bool ends_block(const struct instruction *instruction)
{
    return instruction->flow != FLOW_NEXT || instruction->summary.flags & STREAM_VARIABLE ||
           (source.region.writable && may_change_code(instruction)) || probes_end_block(instruction);
}

static bool decode_block(struct thread *thread, unsigned limit)
{
    bool with_dependences = probes_want_dependences();
    size_t offset = 0;
    for (builder.count = 0; builder.count < limit;) {
        struct instruction *instruction = &builder.instructions[builder.count];
        fetch(thread->pc, offset + MAX_INSTRUCTION_BYTES);
        if (!decode(source.bytes + offset, source.size - offset, thread->pc + offset, with_dependences, instruction))
            break;
        builder.count++;
        offset += instruction->summary.length;
        if (ends_block(instruction))
            break;
    }
    if (builder.count == 0 && decode_across(thread))
        builder.count = 1;

    unsigned live = ARITHMETIC_FLAGS;
    for (unsigned i = builder.count; i-- > 0;) {
        live = (live & ~builder.instructions[i].flags_killed) | builder.instructions[i].flags_read;
        builder.flags_dead[i] = live == 0;
    }
    return builder.count > 0;
}

static uint64_t hash_source(size_t size)
{
    uint64_t hash = UINT64_C(0xcbf29ce484222325) + source.region.writable; /* FNV-1a */
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ source.bytes[i]) * UINT64_C(0x100000001b3);
    return hash;
}

/* ---- Writing the translation ---- */

static void emit_source_check(uint64_t address, size_t size)
{
    struct code *code = &builder.hot;
    const uint8_t *stale = builder.cold.at;
    if (!builder.flags_dead[0]) {
        emit_save_flags(code);
        emit_restore_flags(&builder.cold);
    }
    builder_exit(&builder, &builder.cold, EXIT_STALE);

    emit_constant(code, SCRATCH, address);
    /* Aligned, like every access that is added: the program may have turned the alignment check on, as the JVM does. */
    for (size_t offset = 0, step; offset < size; offset += step) {
        for (step = sizeof(uint32_t); (address + offset) % step || offset + step > size;)
            step /= 2;
        if (step == sizeof(uint16_t))
            emit_8(code, PREFIX_16_BITS);
        emit_memory(code, step == 1 ? OP_BYTE_WITH_8 : OP_32_WITH_32, DO_COMPARE, SCRATCH, NO_REG, 1, (int32_t)offset);
        emit_bytes(code, source.bytes + offset, step);
        emit_jump(code, IF_NOT_EQUAL, stale);
    }
    if (!builder.flags_dead[0])
        emit_restore_flags(code);
}

static void mark_safe_point(const struct block *block, unsigned index, int spilled)
{
    safe_points[index] = (struct safe_point){(uint16_t)(cache_offset(builder.hot.at) - block->entry), (int8_t)spilled};
}

/* A register that the instruction does not use and can name as a base with no SIB byte and no new prefix. */
static int spare_base_register(const struct instruction *instruction)
{
    int reg = instruction->high_base ? R8 : RAX;
    while ((instruction->registers_used | STOLEN_REGISTERS) & 1U << reg || reg % 8 == RSP)
        reg++;
    return reg;
}

static void emit_copy(const struct block *block, unsigned index)
{
    enum { MODRM_REGISTER_FIELD = 0x38, MODRM_BASE_DISP32 = 0x80 };
    static const uint8_t rdfsbase_r11[] = {0xf3, 0x49, 0x0f, 0xae, 0xc3};
    const struct instruction *instruction = &builder.instructions[index];
    struct code *code = &builder.hot;
    builder_use_guest(&builder, instruction->registers_used);

    int64_t distance = (int64_t)(instruction->rip_address - (uint64_t)(code->at + instruction->summary.length));
    int spilled = instruction->rip_relative && !fits_32(distance) ? spare_base_register(instruction) : NO_REG;
    if (spilled != NO_REG) {
        emit_slot(code, OP_STORE, spilled, SLOT_SPILL);
        emit_constant(code, spilled, instruction->rip_address);
    }
    mark_safe_point(block, index, spilled);
    struct code operand = {code->at + instruction->modrm_offset};
    emit_bytes(code, instruction->bytes, instruction->summary.length);
    if (spilled != NO_REG) {
        emit_8(&operand, MODRM_BASE_DISP32 | (*operand.at & MODRM_REGISTER_FIELD) | spilled % 8);
        emit_32(&operand, 0);
        emit_slot(code, OP_LOAD, spilled, SLOT_SPILL);
    } else if (instruction->rip_relative) {
        operand.at++;
        emit_32(&operand, (uint32_t)distance);
    }

    for (int reg = BASE; reg <= SCRATCH; reg++)
        if (instruction->registers_written & 1U << reg)
            emit_slot(code, OP_STORE, reg, SLOT_REGISTER(reg));
    if (instruction->writes_fs) {
        builder_use_scratch(&builder);
        emit_bytes(code, rdfsbase_r11, sizeof rdfsbase_r11);
        emit_slot(code, OP_STORE, SCRATCH, SLOT_FS);
    }
}

static void emit_load_target(const struct instruction *instruction)
{
    int reg = (int)instruction->target_register;
    if (reg == NO_REG) {
        builder_address(&builder, &instruction->accesses[0].address, 0);
        emit_memory(&builder.hot, OP_LOAD, SCRATCH, SCRATCH, NO_REG, 1, 0);
    } else if (1U << reg & STOLEN_REGISTERS) {
        emit_slot(&builder.hot, OP_LOAD, SCRATCH, SLOT_REGISTER(reg));
    } else {
        emit_registers(&builder.hot, OP_LOAD, SCRATCH, reg);
    }
}

/* One store of all eight bytes, so that the return's load can be forwarded from it. */
static void emit_push_constant(uint64_t value)
{
    enum { PUSH_32 = 0x68 };
    if (fits_32((int64_t)value)) {
        emit_8(&builder.hot, PUSH_32);
        emit_32(&builder.hot, (uint32_t)value);
    } else {
        builder.cold.at = (uint8_t *)ALIGN_UP(builder.cold.at, sizeof value);
        emit_nearby(&builder.hot, OP_TRANSFER, DO_PUSH, builder.cold.at);
        emit_64(&builder.cold, value);
    }
}

/* What an instruction that is not copied does to registers and memory. Nothing changes before its last fault. */
static void emit_effects(const struct instruction *instruction)
{
    static const uint8_t pop_r11[] = {0x41, 0x5b}, ud2[] = {0x0f, 0x0b};
    enum flow flow = instruction->flow;
    if (flow == FLOW_JUMP_INDIRECT || flow == FLOW_CALL_INDIRECT)
        emit_load_target(instruction);
    if (flow == FLOW_CALL || flow == FLOW_CALL_INDIRECT) {
        emit_push_constant(instruction->address + instruction->summary.length);
    } else if (flow == FLOW_RETURN) {
        emit_bytes(&builder.hot, pop_r11, sizeof pop_r11);
        if (instruction->target)
            emit_memory(&builder.hot, OP_LEA, RSP, RSP, NO_REG, 1, (uint16_t)instruction->target);
    } else if (flow == FLOW_TRANSACTION) {
        emit_constant(&builder.hot, RAX, 0); /* it aborts at once, as any transaction may, with no hope for a retry */
    } else if (flow == FLOW_ZERO_REGISTER) {
        bool stolen = 1U << instruction->target_register & STOLEN_REGISTERS;
        emit_constant(&builder.hot, stolen ? SCRATCH : instruction->target_register, 0);
        if (stolen)
            emit_slot(&builder.hot, OP_STORE, SCRATCH, SLOT_REGISTER(instruction->target_register));
    } else if (flow == FLOW_UNDECODABLE) {
        emit_bytes(&builder.hot, ud2, sizeof ud2);
    }
}

static void emit_link(struct block *block, unsigned kind, enum condition condition)
{
    struct block_exit *exit = &block->exits[kind - EXIT_NEXT];
    exit->stub = cache_offset(builder.cold.at);
    exit->jump_end = cache_offset(cache_emit_patchable(&builder.hot, condition, builder.cold.at));
    builder_exit(&builder, &builder.cold, kind);
}

static void emit_ending(struct block *block, const struct instruction *last)
{
    enum flow flow = last->flow;
    unsigned next_kind = probes_emit_end(&builder);
    if (flow == FLOW_JUMP_INDIRECT || flow == FLOW_CALL_INDIRECT || flow == FLOW_RETURN) {
        cache_emit_indirect(&builder.hot, builder.variant);
        return;
    }
    if (flow == FLOW_SYSCALL || flow == FLOW_UNSUPPORTED || next_kind != EXIT_NEXT) {
        builder_exit(&builder, &builder.hot,
                     flow == FLOW_SYSCALL       ? EXIT_SYSCALL
                     : flow == FLOW_UNSUPPORTED ? EXIT_UNSUPPORTED
                                                : next_kind);
        return;
    }
    builder_use_base(&builder);
    block->branches = flow == FLOW_BRANCH;
    if (flow == FLOW_BRANCH) {
        emit_link(block, EXIT_TAKEN, last->condition);
        emit_link(block, EXIT_NEXT, ALWAYS);
    } else if (flow == FLOW_SHORT_BRANCH) {
        emit_bytes(&builder.hot, last->bytes, last->summary.length);
        uint8_t *taken = builder.hot.at;
        emit_link(block, EXIT_NEXT, ALWAYS);
        emit_land(&builder.hot, taken);
        emit_link(block, EXIT_TAKEN, ALWAYS);
    } else {
        bool jumps = flow == FLOW_JUMP || flow == FLOW_CALL || flow == FLOW_TRANSACTION;
        emit_link(block, jumps ? EXIT_TAKEN : EXIT_NEXT, ALWAYS);
    }
}

static void emit_block(struct block *block, size_t size)
{
    const struct instruction *last = &builder.instructions[builder.count - 1];
    if (source.region.writable)
        emit_source_check(builder.instructions[0].address, size);
    probes_emit_start(&builder);
    for (unsigned i = 0; i < builder.count; i++) {
        const struct instruction *instruction = &builder.instructions[i];
        probes_emit_before(&builder, i);
        if (instruction->flow == FLOW_NEXT || instruction->flow == FLOW_TRAP) {
            emit_copy(block, i);
        } else {
            mark_safe_point(block, i, NO_REG);
            emit_effects(instruction);
        }
    }
    emit_ending(block, last);
    block->target = last->target;
}

/* ---- Keeping the result ---- */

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
    struct stream_access *accesses = keep(access_count * sizeof *accesses, _Alignof(struct stream_access));
    struct stream_dependences *dependences =
        probes_want_dependences() ? keep(count * sizeof *dependences, _Alignof(struct stream_dependences)) : NULL;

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
    bool decoded = decode_block(thread, limit);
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
    emit_block(block, cache.descriptions[id].bytes);

    block->source_hash = hash_source(cache.descriptions[id].bytes);
    size_t points_size = builder.count * sizeof *safe_points;
    block->safe_points = memcpy(keep(points_size, 1), safe_points, points_size);
    cache.hot = builder.hot;
    cache.cold = builder.cold;
    cache_publish(id);
    return id;
}

static bool revive(uint32_t id)
{
    const struct stream_block *description = &cache.descriptions[id];
    fetch(description->address, description->bytes);
    if (source.size < description->bytes || description->module != source.region.module->id ||
        hash_source(description->bytes) != cache.blocks[id].source_hash)
        return false;
    cache.blocks[id].retired = false;
    return true;
}

uint32_t translate_find(struct thread *thread, bool indirect)
{
    uint32_t id = cache_find(thread->pc, thread->variant);
    if (id != NO_BLOCK && !cache.blocks[id].retired)
        return id;
    if (!open_source(thread))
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
    return open_source(thread) ? build(thread, limit, false) : NO_BLOCK;
}
