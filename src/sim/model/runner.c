#include "sim/model/runner.h"

/* An access takes a word, so a tally's 16-bit counts hold this many and one more block. */
enum { MAX_WORDS_PER_TALLY = 32768 };

struct runner *runner_new(const struct sim_parameters *parameters, const struct stream_block *sources)
{
    struct runner *runner = SIM_NEW(struct runner, 1);
    runner->parameters = parameters;
    runner->sources = sources;
    runner->compilers = sim_allocated(calloc(parameters->core_count, sizeof *runner->compilers));
    runner->twins = SIM_NEW(unsigned, parameters->core_count);
    for (unsigned core = 0; core < parameters->core_count; core++) {
        const void *config = &parameters->cores[core];
        /* Padding that differs only costs a second copy of the code. */
        // NOLINTNEXTLINE(bugprone-suspicious-memory-comparison)
        while (memcmp(&parameters->cores[runner->twins[core]], config, sizeof *parameters->cores) != 0)
            runner->twins[core]++;
        for (unsigned timed = 0; timed <= 1; timed++)
            runner->compilers[core][timed].target =
                (struct target){config, parameters->line_shift, parameters->has_icache, timed};
    }
    return runner;
}

void runner_free(struct runner *runner)
{
    for (unsigned i = 0; i < 2 * runner->parameters->core_count; i++)
        compiler_clear(&runner->compilers[i / 2][i % 2]);
    for (uint64_t id = 0; id < runner->capacity; id++)
        block_free(runner->blocks[id]);
    free(runner->blocks);
    free(runner->compilers);
    free(runner->twins);
    free(runner);
}

static const void *entry_of(struct runner *runner, struct compiler *compiler, uint64_t id)
{
    if (id < compiler->entry_count && compiler->entries[id] != compiler->not_compiled)
        return compiler->entries[id];
    if (id >= runner->capacity) {
        runner->blocks = sim_grown(runner->blocks, runner->capacity, 2 * id + 1, sizeof(struct block *));
        runner->capacity = 2 * id + 1;
    }
    if (!runner->blocks[id])
        runner->blocks[id] = block_new(&runner->sources[id]);
    return compiler_compile(compiler, id, runner->blocks[id]);
}

/* Compiled code never wraps the window: it slides on for as long as the slack allows. Returns how far that is. */
static uint64_t make_window_room(struct core *core)
{
    enum { ROOM = CORE_WINDOW_SLACK - UINT8_MAX };
    if (core->oldest - core->window > ROOM / 2) {
        memmove(core->window, core->oldest, core->config->window * sizeof *core->window);
        core->oldest = core->window;
    }
    return ROOM - (uint64_t)(core->oldest - core->window);
}

static void collect_counts(struct core *core)
{
    struct sim_core_counts *counts = &core->port->counts;
    counts->levels[SIM_L1I].accesses[SIM_READ] += core->code_lines;
    counts->branches += core->branches;
    core->code_lines = core->branches = 0;
    for (unsigned direction = 0; direction < SIM_DIRECTIONS; direction++) {
        for (unsigned size_class = 0; size_class < SIM_SIZE_CLASSES; size_class++)
            counts->sizes[direction][size_class] += core->tally[direction][size_class];
        core->tally[direction] = (block_tally){0};
    }
}

/* UBSan's check of indirect calls would look for a signature in front of the generated code. */
__attribute__((no_sanitize("undefined"))) static void enter(const struct compiler *compiler, struct core *core,
                                                            const void *entry)
{
    core->entries = compiler->entries;
    core->entry_count = compiler->entry_count;
    ((void (*)(struct core *, const void *))compiler->stubs.enter)(core, entry);
}

void runner_run(struct runner *runner, struct core *core, struct runner_slice *slice)
{
    struct compiler *compiler = &runner->compilers[runner->twins[core->port->counts.core]][slice->timed];
    const void *entry = entry_of(runner, compiler, *slice->next);
    uint64_t cycle_fs = core->config->cycle_fs;
    uint64_t limit = slice->timed ? make_window_room(core)
                                  : 1 + (sim_max(slice->until_fs, core->dispatch_fs) - core->dispatch_fs) / cycle_fs;
    int64_t allowed = core->instructions = (int64_t)sim_min(slice->instructions, limit);
    const uint64_t *oldest = core->oldest;
    core->next = core->looked_ahead = slice->next;
    core->end = slice->next + sim_min(slice->end - slice->next, MAX_WORDS_PER_TALLY);
    core->until_fs = slice->until_fs;
    core->charged_fs = core->retire_fs;
    if (slice->timed && core->last_block && block_is_predicted(core->last_block->source))
        core_branch(core, 0, *slice->next, 0);

    enter(compiler, core, entry);

    uint64_t instructions = allowed - core->instructions;
    if (!slice->timed)
        core->retire_fs = core->dispatch_fs += instructions * cycle_fs;
    core->port->counts.instructions += instructions;
    core->port->counts.dispatch_fs += (core->oldest - oldest) * (cycle_fs / core->config->dispatch_width);
    collect_counts(core);
    slice->instructions -= (int64_t)instructions;
    slice->next = core->next;
}
