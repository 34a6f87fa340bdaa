#include "sim/model/compiler.h"

#include "sim/model/pages.h"
#include "sim/model/pipeline.h"

enum {
    CHUNK_BYTES = 1 << 20,
    MAX_BLOCK_BYTES = 1 << 18, /* far more than 255 instructions and accesses can need */
    MAX_CODE_LINES = 1 + UINT8_MAX * 15 / 8,
    ALIGNMENT = 16,
};

struct compiler_chunk {
    struct compiler_chunk *earlier;
};

/* Where the straight path leaves for a helper, and comes back. */
struct detour {
    uint8_t *jump, *back;
    const uint8_t *helper;
    uint64_t operand; /* a line of code, or a packed access */
};

struct compilation {
    struct assembler *code;
    const struct compiler *compiler;
    struct block *block;
    unsigned detour_count;
    struct detour detours[MAX_CODE_LINES + UINT8_MAX];
};

void compiler_clear(struct compiler *compiler)
{
    for (struct compiler_chunk *chunk = compiler->chunk, *earlier = NULL; chunk; chunk = earlier) {
        earlier = chunk->earlier;
        pages_free(chunk, CHUNK_BYTES);
    }
    free(compiler->entries);
}

static void make_room(struct compiler *compiler)
{
    if (compiler->chunk && compiler->code.next - (uint8_t *)compiler->chunk < CHUNK_BYTES - MAX_BLOCK_BYTES)
        return;
    struct compiler_chunk *chunk = pages_new(CHUNK_BYTES, true);
    chunk->earlier = compiler->chunk;
    compiler->chunk = chunk;
    compiler->code.next = (uint8_t *)(chunk + 1);
    compiler->stubs = stubs_emit(&compiler->code, &compiler->target);
    if (!compiler->not_compiled)
        compiler->not_compiled = compiler->stubs.not_compiled;
}

static void add_detour(struct compilation *work, uint8_t *jump, const uint8_t *helper, uint64_t operand)
{
    work->detours[work->detour_count++] = (struct detour){jump, work->code->next, helper, operand};
}

static void emit_detours(const struct compilation *work)
{
    for (const struct detour *detour = work->detours; detour < work->detours + work->detour_count; detour++) {
        bool fetches = detour->helper == work->compiler->stubs.fetch;
        x86_land(work->code, detour->jump);
        x86_constant(work->code, fetches ? X86_RDX : X86_RSI, detour->operand);
        x86_call(work->code, detour->helper);
        x86_jump(work->code, X86_ALWAYS, detour->back);
    }
}

static void emit_counts(const struct compilation *work)
{
    struct assembler *code = work->code;
    const struct stream_block *source = work->block->source;
    x86_constant(code, X86_RAX, (uintptr_t)work->block);
    x86_emit(code, X86_STORE, X86_RAX, CORE_FIELD(last_block));
    x86_increment(code, x86_at(X86_RAX, offsetof(struct block, runs)));
    for (unsigned direction = 0; direction < SIM_DIRECTIONS; direction++) {
        unsigned count = 0, odd_bytes = 0;
        for (const struct stream_access *access = source->accesses; access < source->accesses + source->access_count;
             access++) {
            bool counts = access->kind & (direction == SIM_READ ? STREAM_READ : STREAM_WRITE);
            count += counts;
            odd_bytes += counts && block_size_class(access->size) == SIM_SIZE_CLASSES - 1 ? access->size : 0;
        }
        if (count)
            x86_emit(code, X86_VECTOR_ADD16, direction,
                     x86_at(X86_RAX, offsetof(struct block, tally) + direction * sizeof(block_tally)));
        if (odd_bytes) {
            x86_emit(code, X86_LOAD, X86_RCX, CORE_FIELD(port));
            size_t bytes = offsetof(struct hierarchy_port, counts.bytes) + direction * sizeof(uint64_t);
            x86_compute(code, X86_PLUS, x86_at(X86_RCX, bytes), (int32_t)odd_bytes);
        }
    }
}

static void emit_fetches(struct compilation *work)
{
    struct assembler *code = work->code;
    const struct stream_block *source = work->block->source;
    unsigned shift = work->compiler->target.line_shift;
    if (!work->compiler->target.has_icache || !source->bytes || !source->instruction_count)
        return;
    uint64_t first = source->address >> shift;
    uint64_t count = sim_min(((source->address + source->bytes - 1) >> shift) - first + 1, MAX_CODE_LINES);
    x86_compute(code, X86_PLUS, CORE_FIELD(code_lines), (int32_t)count);
    for (uint64_t line = first; line != first + count; line++) {
        size_t hint = offsetof(struct cache, hints) + line % CACHE_HINTS * sizeof(uint32_t);
        x86_emit(code, X86_LOAD32, X86_RAX, x86_at(REG_CODE_CACHE, hint));
        x86_constant(code, X86_RCX, cache_tag(line) | LINE_CLEAN | LINE_SHARED);
        x86_emit(code, X86_COMPARE, X86_RCX, x86_indexed(REG_CODE_CACHE, X86_RAX, 0, offsetof(struct cache_slot, tag)));
        uint8_t *jump = x86_jump(code, X86_UNEQUAL, NULL);
        stubs_emit_stamp(code, REG_CODE_CACHE);
        add_detour(work, jump, work->compiler->stubs.fetch, line);
    }
}

static void emit_untimed_accesses(struct compilation *work)
{
    const struct target *target = &work->compiler->target;
    for (unsigned i = 0; i < work->block->source->access_count; i++) {
        struct stream_access access = work->block->source->accesses[i];
        x86_emit(work->code, X86_LOAD, X86_RDX, x86_at(REG_STREAM, (1 + i) * sizeof(uint64_t)));
        x86_emit(work->code, X86_LEA, X86_RCX, x86_at(X86_RDX, block_last_byte(access) + (1U << target->line_shift)));
        uint8_t *jump = stubs_emit_probe(work->code, target, access.kind & STREAM_WRITE);
        stubs_emit_stamp(work->code, REG_DATA_CACHE);
        add_detour(work, jump, work->compiler->stubs.access[block_kind(access)], block_pack(access));
    }
}

static void emit_charge(struct assembler *code)
{
    x86_emit(code, X86_LOAD, X86_RSI, CORE_FIELD(last_block));
    x86_emit(code, X86_LOAD, X86_RAX, x86_in(REG_RETIRE));
    x86_emit(code, X86_SUB, X86_RAX, CORE_FIELD(charged_fs));
    x86_emit(code, X86_ADD_TO, X86_RAX, x86_at(X86_RSI, offsetof(struct block, time_fs)));
    x86_emit(code, X86_STORE, REG_RETIRE, CORE_FIELD(charged_fs));
}

/* Goes on with the block whose id is in RDX. */
static void emit_jump_to_next(const struct compilation *work)
{
    bool timed = work->compiler->target.timed;
    if (timed)
        x86_emit(work->code, X86_LOAD, X86_RAX, CORE_FIELD(entries));
    x86_jump_through(work->code, x86_indexed(timed ? X86_RAX : REG_ENTRIES, X86_RDX, STUB_WORD_SCALE, 0));
}

/* It may leave with the branch not yet predicted, which runner.c then does when it knows the next block. */
static void emit_exit(const struct compilation *work)
{
    struct assembler *code = work->code;
    const struct stream_block *source = work->block->source;
    const struct stubs *stubs = &work->compiler->stubs;
    bool timed = work->compiler->target.timed, predicts = timed && block_is_predicted(source);
    if (timed)
        emit_charge(code);
    if (predicts)
        x86_increment(code, CORE_FIELD(branches));
    x86_compute(code, X86_PLUS, x86_in(REG_STREAM), (int32_t)((1 + source->access_count) * sizeof(uint64_t)));
    x86_compute(code, X86_MINUS, x86_in(REG_INSTRUCTIONS), source->instruction_count);
    uint8_t *exits[4] = {x86_jump_near(code, X86_NOT_ABOVE_ZERO)};
    x86_emit(code, X86_COMPARE, REG_STREAM, CORE_FIELD(end));
    exits[1] = x86_jump_near(code, X86_NOT_BELOW);
    if (timed) {
        x86_emit(code, X86_COMPARE, REG_DISPATCH, CORE_FIELD(until_fs));
        exits[2] = x86_jump_near(code, X86_NOT_BELOW);
    }
    x86_emit(code, X86_LOAD, X86_RDX, x86_at(REG_STREAM, 0));
    x86_emit(code, X86_COMPARE, X86_RDX, CORE_FIELD(entry_count));
    exits[3] = x86_jump_near(code, X86_NOT_BELOW);
    if (predicts) {
        x86_emit(code, X86_COMPARE32, X86_RDX, x86_at(X86_RSI, offsetof(struct block, branch.expected)));
        uint8_t *unexpected = x86_jump_near(code, X86_UNEQUAL);
        emit_jump_to_next(work);
        x86_land_near(code, unexpected);
        x86_call(code, stubs->branch);
        x86_emit(code, X86_LOAD, X86_RDX, x86_at(REG_STREAM, 0));
    }
    emit_jump_to_next(work);
    for (size_t i = 0; i < sizeof exits / sizeof *exits; i++)
        if (exits[i])
            x86_land_near(code, exits[i]);
    x86_jump(code, X86_ALWAYS, stubs->leave);
}

static void make_entry(struct compiler *compiler, uint64_t id)
{
    if (id < compiler->entry_count)
        return;
    compiler->entries = sim_grown(compiler->entries, compiler->entry_count, 2 * id + 1, sizeof *compiler->entries);
    while (compiler->entry_count < 2 * id + 1)
        compiler->entries[compiler->entry_count++] = compiler->not_compiled;
}

const void *compiler_compile(struct compiler *compiler, uint64_t id, struct block *block)
{
    make_room(compiler);
    compiler->code.next += -(uintptr_t)compiler->code.next % ALIGNMENT;
    make_entry(compiler, id);
    compiler->entries[id] = compiler->code.next;

    struct compilation work; /* too large to clear for each block */
    work.code = &compiler->code;
    work.compiler = compiler;
    work.block = block;
    work.detour_count = 0;
    emit_counts(&work);
    emit_fetches(&work);
    if (compiler->target.timed)
        pipeline_emit(&compiler->code, &compiler->stubs, compiler->target.config, block->source);
    else
        emit_untimed_accesses(&work);
    emit_exit(&work);
    emit_detours(&work);
    return compiler->entries[id];
}
