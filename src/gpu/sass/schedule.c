#include "gpu/sass/schedule.h"

#include <string.h>

enum {
    ISSUE_CYCLES = 2,
    BRANCH_CYCLES = ALU_LATENCY,
    BARRIER_SET_CYCLES = 2, /* before a wait can see the barrier */
    ORIGINAL = STREAMS,
};

enum outstanding { NOTHING, BEING_READ, BEING_WRITTEN };

struct place {
    uint32_t stream, index;
};

struct branch {
    struct place place;
    label target;
};

struct sass sass_blank(enum opcode opcode, enum sass_form form)
{
    struct sass instruction = {0};
    sass_set(&instruction, F_OPCODE, opcode);
    sass_set(&instruction, F_FORM, form);
    sass_set(&instruction, F_GUARD, PT);
    sass_set(&instruction, F_WRITE_BARRIER, NO_SCOREBOARD);
    sass_set(&instruction, F_READ_BARRIER, NO_SCOREBOARD);
    sass_set_stall(&instruction, ISSUE_CYCLES);
    return instruction;
}

void sass_set_stall(struct sass *instruction, unsigned cycles)
{
    sass_set(instruction, F_STALL, cycles);
    sass_set(instruction, F_KEEP_ISSUING, cycles <= ISSUE_CYCLES);
}

void program_start(struct program *program, const struct target *target, unsigned scoreboard)
{
    *program = (struct program){.target = target, .scoreboard = scoreboard};
    for (unsigned i = 0; i < STREAMS; i++) {
        program->streams[i].program = program;
        program->streams[i].guard = PT;
        program->streams[i].cycle = PREDICATE_LATENCY;
    }
}

label program_label_original(struct program *program, size_t index)
{
    VECTOR_PUSH(&program->labels, struct place, ORIGINAL, (uint32_t)index);
    return VECTOR_COUNT(&program->labels, struct place) - 1;
}

label program_label(struct program *program)
{
    return program_label_original(program, 0);
}

static struct place place_from_end(const struct stream *stream, unsigned back)
{
    return (struct place){stream - stream->program->streams, VECTOR_COUNT(&stream->code, struct sass) - back};
}

static void put_label(struct stream *stream, label place, unsigned back)
{
    if (!stream->program->labels.failed)
        VECTOR_ITEMS(&stream->program->labels, struct place)[place] = place_from_end(stream, back);
}

void schedule_label(struct stream *stream, label place)
{
    put_label(stream, place, 0);
}

void schedule_label_last(struct stream *stream, label place)
{
    put_label(stream, place, 1);
}

static size_t index_of(const struct program *program, struct place place, size_t original_count)
{
    if (place.stream == ORIGINAL)
        return place.index;
    size_t before = place.stream == COLD ? VECTOR_COUNT(&program->streams[HOT].code, struct sass) : 0;
    return original_count + before + place.index;
}

size_t program_index_of(const struct program *program, label place, size_t original_count)
{
    return index_of(program, VECTOR_ITEMS(&program->labels, struct place)[place], original_count);
}

void program_link(struct program *program, struct vector *function)
{
    size_t original_count = VECTOR_COUNT(function, struct sass);
    for (unsigned i = 0; i < STREAMS; i++) {
        vector_append(function, program->streams[i].code.bytes, program->streams[i].code.size);
        function->failed |= program->streams[i].code.failed;
    }
    function->failed |= program->labels.failed || program->branches.failed;
    for (size_t i = 0; !function->failed && i < VECTOR_COUNT(&program->branches, struct branch); i++) {
        const struct branch *branch = &VECTOR_ITEMS(&program->branches, struct branch)[i];
        size_t from = index_of(program, branch->place, original_count);
        size_t to = program_index_of(program, branch->target, original_count);
        target_set_branch_distance(program->target, &VECTOR_ITEMS(function, struct sass)[from],
                                   (int64_t)to - (int64_t)from - 1);
    }
}

void program_free(struct program *program)
{
    for (unsigned i = 0; i < STREAMS; i++)
        vector_free(&program->streams[i].code);
    vector_free(&program->labels);
    vector_free(&program->branches);
}

static void append(struct stream *stream, struct sass instruction)
{
    vector_append(&stream->code, &instruction, sizeof instruction);
    stream->cycle += (int64_t)sass_get(instruction, F_STALL);
}

static struct sass *last_instruction(struct stream *stream)
{
    size_t count = VECTOR_COUNT(&stream->code, struct sass);
    return count ? &VECTOR_ITEMS(&stream->code, struct sass)[count - 1] : NULL;
}

static void stall_until(struct stream *stream, int64_t cycle)
{
    while (stream->cycle < cycle) {
        struct sass *last = last_instruction(stream);
        int64_t stall = last ? (int64_t)sass_get(*last, F_STALL) : 0;
        /* A stall of 0 has a meaning of its own, and some instructions take only certain stalls. */
        if (stall == 0 || stall == MAX_STALL || !(sass_traits(*last) & (MOVABLE | LATE_READ | LATE_WRITE))) {
            append(stream, sass_blank(OP_NOP, FORM_IMMEDIATE_B));
            continue;
        }
        int64_t added = cycle - stream->cycle < MAX_STALL - stall ? cycle - stream->cycle : MAX_STALL - stall;
        sass_set_stall(last, (unsigned)(stall + added));
        stream->cycle += added;
    }
}

void schedule_delay(struct stream *stream, unsigned cycles)
{
    const struct sass *last = last_instruction(stream);
    stall_until(stream, stream->cycle - (last ? (int64_t)sass_get(*last, F_STALL) : 0) + cycles);
}

static void await_outstanding(struct stream *stream)
{
    if (!stream->any_outstanding)
        return;
    stall_until(stream, stream->late_issued_at + BARRIER_SET_CYCLES);
    stream->wait_mask |= 1U << stream->program->scoreboard;
    stream->any_outstanding = false;
    memset(stream->outstanding, NOTHING, sizeof stream->outstanding);
}

void schedule_settle(struct stream *stream)
{
    await_outstanding(stream);
    stall_until(stream, stream->settled_at);
}

static void issue(struct stream *stream, struct sass instruction)
{
    sass_set(&instruction, F_WAIT_MASK, sass_get(instruction, F_WAIT_MASK) | stream->wait_mask);
    stream->wait_mask = 0;
    append(stream, instruction);
}

static void note_effects(struct stream *stream, struct draft *draft)
{
    bool has_result = false;
    for (const struct use *use = draft->uses; use < draft->uses + draft->use_count; use++) {
        bool predicate = use->resource >= FIRST_PREDICATE && use->resource < FIRST_UNIFORM;
        has_result |= use->written;
        if (draft->timing == VARIABLE_LATENCY) {
            if (use->written)
                stream->outstanding[use->resource] = BEING_WRITTEN;
            else if (!predicate && !stream->outstanding[use->resource])
                stream->outstanding[use->resource] = BEING_READ;
        } else if (use->written) {
            int64_t settled_at = stream->cycle + (predicate ? PREDICATE_LATENCY : ALU_LATENCY);
            stream->written_at[use->resource] = stream->cycle;
            stream->settled_at = settled_at > stream->settled_at ? settled_at : stream->settled_at;
        }
    }
    if (draft->timing == VARIABLE_LATENCY) {
        sass_set(&draft->bits, has_result ? F_WRITE_BARRIER : F_READ_BARRIER, stream->program->scoreboard);
        stream->any_outstanding = true;
        stream->late_issued_at = stream->cycle;
    }
}

void schedule_instruction(struct stream *stream, struct draft *draft)
{
    sass_set(&draft->bits, F_GUARD, stream->guard);
    draft->uses[draft->use_count++] = (struct use){FIRST_PREDICATE + (stream->guard & PT), PREDICATE_LATENCY};
    stream->guard = PT;
    for (const struct use *use = draft->uses; use < draft->uses + draft->use_count; use++) {
        if (stream->outstanding[use->resource] >= (use->written ? BEING_READ : BEING_WRITTEN))
            await_outstanding(stream);
        stall_until(stream, stream->written_at[use->resource] + use->latency);
    }
    note_effects(stream, draft);
    issue(stream, draft->bits);
}

void schedule_branch(struct stream *stream, struct draft *draft, label target)
{
    await_outstanding(stream);
    stall_until(stream, stream->settled_at - BRANCH_CYCLES);
    sass_set_stall(&draft->bits, BRANCH_CYCLES);
    schedule_instruction(stream, draft);
    VECTOR_PUSH(&stream->program->branches, struct branch, place_from_end(stream, 1), target);
}

void schedule_original(struct stream *stream, struct sass instruction)
{
    await_outstanding(stream);
    /* What it kept in the operand cache for its successor may no longer be next. */
    sass_set(&instruction, F_REUSE, 0);
    issue(stream, instruction);
}
