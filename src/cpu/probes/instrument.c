/* The code that the probes add to a block, and what happens when it calls for help. */
#include "cpu/probes/heap.h"
#include "cpu/probes/streaming.h"

/* A counter's low byte wraps after this many runs; only then does a block look at the clock of instructions. */
enum { TICK_RUNS = 256, TOP_BYTE = 7, FULL_BYTE = 2 };

/* Of the block under translation. */
static unsigned variant;
static unsigned words_written;

void instrument_weigh(uint32_t id)
{
    const struct stream_block *block = &cache.descriptions[id];
    struct block_weight weight = {block->instruction_count, .logged = measure.weights[id].logged};
    for (unsigned i = 0; i < block->access_count; i++) {
        weight.reads += (block->accesses[i].kind & STREAM_READ) != 0;
        weight.writes += (block->accesses[i].kind & STREAM_WRITE) != 0;
    }
    measure.weights[id] = weight;
}

bool probes_want_dependences(void)
{
    return measure.features & CPU_TRACE || measure.control->consumer[0];
}

bool probes_end_block(const struct instruction *instruction)
{
    return variant_marker_of(instruction) != 0;
}

static bool is_own_library(const struct module *module)
{
    for (const char *at = module->path; *at; at++)
        if (text_after(at, "/lib/memlens/libmemlens-"))
            return true;
    return false;
}

void probes_module(struct module *module)
{
    struct stat file = {0};
    SYS(SYS_stat, module->path, &file);
    module->stamp = cpu_file_stamp(&file);
    module->unmeasured = is_own_library(module);
    if (measure.features & CPU_DETAIL)
        heap_find_functions(module);
}

static void emit_add_keeping_flags(struct builder *builder, uint32_t slot, int32_t amount)
{
    builder_use_scratch(builder);
    emit_slot(&builder->hot, OP_LOAD, SCRATCH, slot);
    emit_memory(&builder->hot, OP_LEA, SCRATCH, SCRATCH, NO_REG, 1, amount);
    emit_slot(&builder->hot, OP_STORE, SCRATCH, slot);
}

static void emit_counter(struct builder *builder)
{
    struct code *hot = &builder->hot, *cold = &builder->cold;
    uint32_t counter = PROBE_SLOT(counters) + builder->id * (uint32_t)sizeof(uint64_t);
    if (!builder->flags_dead[0]) {
        emit_add_keeping_flags(builder, counter, 1);
        return;
    }
    emit_slot(hot, OP_BYTE_WITH_8, DO_ADD, counter);
    emit_8(hot, 1);
    emit_jump(hot, IF_CARRY, cold->at);
    emit_slot(cold, OP_64_WITH_32, DO_ADD, counter);
    emit_32(cold, TICK_RUNS);
    emit_slot(cold, OP_64_WITH_32, DO_SUBTRACT, PROBE_SLOT(until_tick));
    emit_32(cold, TICK_RUNS * builder->count);
    emit_jump(cold, IF_NOT_SIGN, hot->at);
    builder_exit(builder, cold, EXIT_TICK);
}

static void emit_countdown(struct builder *builder)
{
    uint32_t slot = is_skipping(variant) ? SLOT_BASE : PROBE_SLOT(spare);
    if (is_skipping(variant)) {
        emit_memory(&builder->hot, OP_LEA, BASE, BASE, NO_REG, 1, -(int32_t)builder->count);
        emit_slot(&builder->hot, OP_STORE, BASE, slot);
    } else {
        emit_add_keeping_flags(builder, slot, -(int32_t)builder->count);
    }
    builder_gate(builder, slot + TOP_BYTE, EXIT_BUDGET);
}

static bool has_atomic(const struct stream_block *block)
{
    for (unsigned i = 0; i < block->access_count; i++)
        if (block->accesses[i].kind & STREAM_ATOMIC)
            return true;
    return false;
}

/* Before a thread hands an object to another, which may free it, its own accesses have to be charged. */
static bool needs_hook(const struct stream_block *block)
{
    return measure.features & CPU_DETAIL &&
           (heap_hooks(block->address) || (variant & PROBE_SHARED && variant & PROBE_STREAM && has_atomic(block)));
}

void probes_emit_start(struct builder *builder)
{
    variant = builder->region->module->unmeasured ? 0 : builder->variant;
    if (variant & PROBE_POLL)
        builder_gate(builder, PROBE_SLOT(attention), EXIT_ATTENTION);
    if (needs_hook(&cache.descriptions[builder->id])) {
        builder_exit(builder, &builder->hot, EXIT_HOOK);
        measure.extras[builder->id].function = heap_function_at(&cache.descriptions[builder->id]);
        measure.extras[builder->id].after_hook = cache_offset(builder->hot.at);
    }
    if (variant & PROBE_STREAM)
        builder_gate(builder, SLOT_BASE + FULL_BYTE, EXIT_FULL);
    if (variant & PROBE_BUDGET)
        emit_countdown(builder);
    if (!(variant & PROBE_COUNT))
        return;
    instrument_weigh(builder->id);
    emit_counter(builder);
    if (variant & PROBE_STREAM) {
        emit_memory(&builder->hot, OP_STORE_CONSTANT_64, 0, BASE, NO_REG, 1, 0);
        emit_32(&builder->hot, builder->id);
        words_written = 1;
    } else {
        marks_plan(builder);
    }
}

/* An address that is just a register is stored from there. */
static int emit_address(struct builder *builder, const struct address_form *form)
{
    if (form->base != NO_REG && !(STOLEN_REGISTERS >> form->base & 1) && form->index == NO_REG && !form->displacement &&
        !form->narrow && !form->fs && !form->adds_al && form->bit_register == NO_REG)
        return form->base;
    builder_address(builder, form, 0);
    return SCRATCH;
}

void probes_emit_before(struct builder *builder, unsigned index)
{
    const struct instruction *instruction = &builder->instructions[index];
    if (!(variant & PROBE_COUNT))
        return;
    if (instruction->summary.flags & STREAM_VARIABLE) {
        variable_emit(builder, instruction);
    } else if (!(variant & PROBE_STREAM)) {
        marks_emit(builder, index);
    } else {
        for (unsigned i = 0; i < instruction->summary.access_count; i++) {
            int reg = emit_address(builder, &instruction->accesses[i].address);
            builder_use_base(builder);
            emit_memory(&builder->hot, OP_STORE, reg, BASE, NO_REG, 1, (int32_t)(words_written++ * sizeof(uint64_t)));
        }
    }
}

unsigned probes_emit_end(struct builder *builder)
{
    const struct instruction *last = &builder->instructions[builder->count - 1];
    if (variant & PROBE_STREAM) {
        builder_use_base(builder);
        emit_memory(&builder->hot, OP_LEA, BASE, BASE, NO_REG, 1, (int32_t)(words_written * sizeof(uint64_t)));
        emit_slot(&builder->hot, OP_STORE, BASE, SLOT_BASE);
    }
    if (variant_marker_of(last)) {
        measure.extras[builder->id].ending = variant_marker_of(last);
        return EXIT_MARKER;
    }
    return variant & PROBE_COUNT && last->summary.flags & STREAM_VARIABLE ? EXIT_VARIABLE : EXIT_NEXT;
}

/* The block was counted whole on entry, so it gives way to the part that ran. */
static void take_back(struct thread *thread, uint32_t block, unsigned executed)
{
    struct probe_thread *probe = probe_of(thread);
    unsigned used = cache.blocks[block].variant;
    if (used & PROBE_BUDGET)
        *budget_of(thread) += cache.descriptions[block].instruction_count - executed;
    if (!(used & PROBE_COUNT))
        return;
    probe->counters[block]--;
    if (executed == 0)
        return;
    uint32_t prefix = cache_prefix(block, executed);
    instrument_weigh(prefix);
    probe->counters[prefix]++;
    if (used & PROBE_STREAM) {
        *(uint64_t *)thread->base = prefix;
        thread->base += (1 + cache.descriptions[prefix].access_count) * sizeof(uint64_t);
    }
}

void probes_interrupted(struct thread *thread, uint32_t block, unsigned instruction)
{
    const struct stream_block *description = &cache.descriptions[block];
    if (regions_module(description->module)->unmeasured)
        return;
    take_back(thread, block, instruction);
    if (cache.blocks[block].variant & PROBE_COUNT && description->instructions[instruction].flags & STREAM_VARIABLE)
        variable_count(thread, block, false);
}

uint64_t probes_exit(struct thread *thread, uint32_t block, unsigned kind)
{
    const struct stream_block *description = &cache.descriptions[block];
    bool after = kind == EXIT_VARIABLE || kind == EXIT_MARKER;
    thread->pc = description->address + (after ? description->bytes : 0);
    switch (kind) {
    case EXIT_HOOK:
        heap_hook(thread, block);
        return (uint64_t)cache.start + measure.extras[block].after_hook;
    case EXIT_VARIABLE:
        variable_count(thread, block, true);
        return 0;
    case EXIT_BUDGET:
        return variant_refill(thread, block);
    case EXIT_TICK:
        take_back(thread, block, 0);
        /* The block is about to run again, and to wrap its counter again. */
        windows_tick(thread, TICK_RUNS * description->instruction_count);
        save_poll(thread);
        break;
    case EXIT_FULL:
        streaming_drain(thread);
        break;
    case EXIT_MARKER:
        variant_marker(thread, measure.extras[block].ending);
        break;
    default:
        break;
    }
    variant_choose(thread);
    return 0;
}
