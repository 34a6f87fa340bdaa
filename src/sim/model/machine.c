#include "sim/model/machine_state.h"

enum {
    FIRST_SAMPLE_STEP_FS = 1000 * SIM_FS_PER_NS,
    MAX_QUEUED_BYTES = 256 << 20,
    MAX_SPARE_PIECES = 64,
    LEAD_PIECES = 3,
    SYSCALL_ARGUMENTS = 4,
};

static bool is_timed(const struct machine *machine)
{
    return machine->phases.timed && machine->phase != PHASE_CACHE_WARMING;
}

static void start_counting(struct machine *machine, uint64_t now_fs)
{
    machine->origin_fs = now_fs;
    for (unsigned i = 0; i < machine->parameters->core_count; i++)
        if (machine->cores[i].core && machine->cores[i].core->retire_fs < now_fs)
            core_idle_until(machine->cores[i].core, now_fs);
    hierarchy_start_counting(machine->hierarchy, now_fs);
    for (uint64_t id = 0; id < machine->runner->capacity; id++) {
        struct block *block = machine->runner->blocks[id];
        if (!block)
            continue;
        block->runs = block->time_fs = 0;
        free(block->sites);
        block->sites = NULL;
    }
}

/* Moves on through every phase that has no instructions left. */
static void update_phase(struct machine *machine, uint64_t now_fs)
{
    while (machine->phase_instructions <= 0 && machine->phase != PHASE_OVER) {
        if (++machine->phase == PHASE_WARM_UP)
            machine->phase_instructions += (int64_t)machine->phases.warm_up;
        if (machine->phase == PHASE_DETAILED) {
            machine->phase_instructions = machine->phases.detailed ? (int64_t)machine->phases.detailed : INT64_MAX;
            start_counting(machine, now_fs);
        }
    }
    hierarchy_set_timing(machine->hierarchy, is_timed(machine));
}

struct machine *machine_new(const struct sim_parameters *parameters, const struct machine_phases *phases,
                            const struct stream_block *blocks, hierarchy_tracer *tracer, void *tracer_context)
{
    struct machine *machine = SIM_NEW(struct machine, 1);
    machine->parameters = parameters;
    machine->phases = *phases;
    machine->runner = runner_new(parameters, blocks);
    machine->hierarchy = hierarchy_new(parameters, tracer, tracer_context);
    machine->cores = SIM_NEW(struct machine_core, parameters->core_count);
    machine->phase_instructions = (int64_t)phases->cache_warming;
    machine->sample_step_fs = FIRST_SAMPLE_STEP_FS;
    update_phase(machine, 0);
    return machine;
}

static bool may_wake_others(const struct piece *piece)
{
    return piece->ends_in_kernel || piece->type == PIECE_END;
}

static struct piece *add_piece(struct machine *machine, struct machine_thread *thread, struct piece content)
{
    struct piece *piece = machine->spare_pieces ? machine->spare_pieces : SIM_NEW(struct piece, 1);
    machine->spare_count -= machine->spare_pieces != NULL;
    machine->spare_pieces = piece->next;
    content.copy = piece->copy;
    content.copy_words = piece->copy_words;
    *piece = content;
    machine->queued_bytes += piece->copy_words * sizeof *piece->copy;
    thread->piece_count++;
    piece->order = machine->next_order++;
    *(thread->first ? &thread->last->next : &thread->first) = piece;
    thread->last = piece;
    if (may_wake_others(piece))
        thread->first_release = sim_min(thread->first_release, piece->order);
    return piece;
}

static void free_spare_piece(struct machine *machine)
{
    struct piece *piece = machine->spare_pieces;
    machine->spare_pieces = piece->next;
    machine->spare_count--;
    free(piece->copy);
    free(piece);
}

static void drop_piece(struct machine *machine, struct machine_thread *thread)
{
    struct piece *piece = thread->first;
    thread->first = piece->next;
    if (piece->order == thread->first_release) {
        const struct piece *next = thread->first;
        while (next && !may_wake_others(next))
            next = next->next;
        thread->first_release = next ? next->order : UINT64_MAX;
    }
    thread->piece_count--;
    machine->queued_bytes -= piece->copy_words * sizeof *piece->copy;
    piece->next = machine->spare_pieces;
    machine->spare_pieces = piece;
    if (++machine->spare_count > MAX_SPARE_PIECES)
        free_spare_piece(machine);
}

static void thread_free(struct machine *machine, struct machine_thread *thread)
{
    while (thread->first)
        drop_piece(machine, thread);
    free(thread);
}

void machine_free(struct machine *machine)
{
    for (struct machine_thread *thread = machine->threads, *next = NULL; thread; thread = next) {
        next = thread->next;
        thread_free(machine, thread);
    }
    for (unsigned i = 0; i < machine->parameters->core_count; i++) {
        core_free(machine->cores[i].core);
        free(machine->cores[i].samples);
    }
    while (machine->spare_pieces)
        free_spare_piece(machine);
    runner_free(machine->runner);
    hierarchy_free(machine->hierarchy);
    free(machine->paths);
    free(machine->cores);
    free(machine);
}

static void handle_event(struct machine *machine, struct machine_thread *thread, const uint64_t *event)
{
    size_t payload_bytes = stream_event_words(*event) * sizeof *event;
    struct stream_run run;
    if (stream_event_type(*event) == STREAM_EVENT_RUN && payload_bytes >= sizeof run && thread->last_block) {
        memcpy(&run, event + 1, sizeof run);
        core_run_elements(machine->cores[thread->core].core, thread->last_block, &run, is_timed(machine));
    } else if (stream_event_type(*event) == STREAM_EVENT_SYSCALL && stream_event_words(*event) >= SYSCALL_ARGUMENTS) {
        scheduler_enter_kernel(machine, thread, stream_event_argument(*event), event + 1);
    } else if (stream_event_type(*event) == STREAM_EVENT_PATH) {
        thread->path = (uint32_t)stream_event_argument(*event);
    }
}

static void run_blocks(struct machine *machine, struct machine_thread *thread, uint64_t until_fs)
{
    struct piece *piece = thread->first;
    struct core *core = machine->cores[thread->core].core;
    struct runner_slice slice = {piece->words, piece->end, machine->phase_instructions, until_fs, is_timed(machine)};
    runner_run(machine->runner, core, &slice);
    if (machine->phase != PHASE_DETAILED)
        machine->instructions_before += machine->phase_instructions - slice.instructions;
    machine->phase_instructions = slice.instructions;
    thread->last_block = core->last_block;
    piece->words = slice.next;
}

static void run_words(struct machine *machine, struct machine_thread *thread)
{
    struct piece *piece = thread->first;
    struct machine_core *place = &machine->cores[thread->core];
    uint64_t until_fs = sim_min(machine->slice_end_fs, snapshot_sample(machine, place->core->dispatch_fs));
    while (piece->words < piece->end) {
        if (stream_event_type(*piece->words)) {
            handle_event(machine, thread, piece->words);
            piece->words += 1 + stream_event_words(*piece->words);
            continue;
        }
        if (machine->phase_instructions <= 0)
            update_phase(machine, place->core->retire_fs);
        if (machine->phase == PHASE_OVER)
            return;
        if (place->at_path_start.path != thread->path)
            snapshot_switch_path(machine, place, thread->path);
        run_blocks(machine, thread, until_fs);
        if (place->core->dispatch_fs >= until_fs)
            break;
    }
    if (place->core->dispatch_fs >= place->turn_end_fs)
        thread->turn = machine->next_turn++;
    if (piece->words < piece->end)
        return;
    thread->is_in_call = piece->ends_in_kernel;
    drop_piece(machine, thread);
}

static void run_piece(struct machine *machine, struct machine_thread *thread)
{
    switch (thread->first->type) {
    case PIECE_WORDS:
        run_words(machine, thread);
        break;
    case PIECE_SPAWN:
        scheduler_start_thread(machine, thread->first->child, machine->cores[thread->core].core->retire_fs);
        thread->state = thread->is_in_call ? THREAD_IN_KERNEL : thread->state;
        drop_piece(machine, thread);
        break;
    case PIECE_END:
        scheduler_remove_thread(machine, thread);
        thread_free(machine, thread);
        break;
    }
}

/* Returns the thread that it has to wait for, if any. */
static struct machine_thread *advance(struct machine *machine)
{
    while (machine->phase != PHASE_OVER) {
        struct machine_thread *thread = scheduler_choose(machine);
        if (!thread || !thread->first)
            return thread;
        run_piece(machine, thread);
    }
    for (struct machine_thread *thread = machine->threads; thread; thread = thread->next)
        while (thread->first)
            drop_piece(machine, thread);
    return NULL;
}

struct machine_thread *machine_add_thread(struct machine *machine, struct machine_thread *parent)
{
    struct machine_thread *thread = SIM_NEW(struct machine_thread, 1);
    thread->first_release = UINT64_MAX;
    thread->next = machine->threads;
    machine->threads = thread;
    if (parent)
        add_piece(machine, parent, (struct piece){.type = PIECE_SPAWN, .child = thread});
    else
        scheduler_start_thread(machine, thread, machine->origin_fs);
    advance(machine);
    return thread;
}

void machine_end_thread(struct machine *machine, struct machine_thread *thread)
{
    add_piece(machine, thread, (struct piece){.type = PIECE_END});
    advance(machine);
}

/* No address has its top byte set, so a word that looks like this event is one. */
static bool ends_in_kernel(const uint64_t *words, size_t count)
{
    return count > SYSCALL_ARGUMENTS && stream_event_type(words[count - SYSCALL_ARGUMENTS - 1]) == STREAM_EVENT_SYSCALL;
}

/* Several times as fast as `rep movsb`, which the translator's memcpy is, on Zen 3 between unlike alignments. */
static void copy_words(uint64_t *to, const uint64_t *from, size_t count)
{
    for (size_t i = 0; i + 1 < count; i += 2)
        _mm_storeu_si128((__m128i *)&to[i], _mm_loadu_si128((const __m128i *)&from[i]));
    if (count % 2)
        to[count - 1] = from[count - 1];
}

static void keep_words(struct machine *machine, struct piece *piece)
{
    size_t count = (size_t)(piece->end - piece->words);
    if (count >= piece->copy_words) {
        size_t capacity = count + count / 8 + 1;
        machine->queued_bytes += (capacity - piece->copy_words) * sizeof *piece->copy;
        free(piece->copy);
        piece->copy = sim_allocated(malloc(capacity * sizeof *piece->copy));
        piece->copy_words = capacity;
    }
    copy_words(piece->copy, piece->words, count);
    piece->words = piece->copy;
    piece->end = piece->copy + count;
}

void machine_feed(struct machine *machine, struct machine_thread *thread, const uint64_t *words, size_t count)
{
    struct piece content = {.words = words, .end = words + count, .ends_in_kernel = ends_in_kernel(words, count)};
    add_piece(machine, thread, content);
    advance(machine);
    if (thread->first)
        keep_words(machine, thread->last);
    while (machine->queued_bytes > MAX_QUEUED_BYTES && advance(machine))
        machine_skip_silent_thread(machine);
}

/*
 * A thread that pauses waits for its queue to run nearly dry, which saves context switches. A system call must wait its
 * turn, as it may release other threads. While instructions are being skipped, a busy thread hands nothing in.
 */
bool machine_thread_is_ahead(const struct machine *machine, const struct machine_thread *thread, bool is_paused)
{
    return machine->runner->capacity > 0 && thread->first &&
           (thread->piece_count > (is_paused ? 1 : LEAD_PIECES) || thread->last->ends_in_kernel);
}

void machine_skip_silent_thread(struct machine *machine)
{
    struct machine_thread *thread = advance(machine);
    if (!thread)
        return;
    thread->state = THREAD_SILENT;
    machine->reorderings++;
    advance(machine);
}

void machine_flush(struct machine *machine)
{
    for (struct machine_thread *thread = NULL; (thread = advance(machine));)
        thread->state = THREAD_SILENT;
}
