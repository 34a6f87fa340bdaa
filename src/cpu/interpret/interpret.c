/*
 * Fills a run from cpu-memory's records, a process at a time.
 *
 * A process is a process id: the programs that it ran one after another, by exec, are added up, as are the working sets
 * of different address spaces.
 */
#include "cpu/interpret/interpret.h"

#include <inttypes.h>
#include <string.h>

#include "analysis/reuse_store.h"
#include "base/order.h"
#include "cpu/interpret/accounts.h"
#include "cpu/interpret/launch.h"
#include "cpu/interpret/tally.h"
#include "cpu/interpret/trace.h"
#include "cpu/interpret/windows.h"

enum { BRIEF_INSTRUCTIONS = 5000000 };

/* The run, a process or a thread. */
struct owner {
    item_id item;
    struct cpu_tally tally;
    bool has_lines, has_sets;
    uint64_t lines;
    struct line_sets sets;
};

struct thread {
    struct owner owner;
    struct cpu_thread_record id;
};

struct process {
    struct owner owner;
    uint32_t pid;
    GPtrArray *threads;
    GHashTable *threads_by_id;
};

struct interpreter {
    struct run *run;
    struct cpu_control control;
    bool one_process;
    struct owner totals;
    GTree *processes; /* by id */
    struct cpu_places *places;
    struct code_tallies code;
    struct accounts *accounts;
    struct reuse_histogram reuse;
};

static void free_process(void *data)
{
    struct process *process = data;
    g_ptr_array_unref(process->threads);
    g_hash_table_unref(process->threads_by_id);
    g_free(process);
}

static struct process *find_process(struct interpreter *interpreter, uint32_t pid)
{
    struct process *process = g_tree_lookup(interpreter->processes, GUINT_TO_POINTER(pid));
    if (!process) {
        process = g_new(struct process, 1);
        *process = (struct process){.pid = pid, g_ptr_array_new_with_free_func(g_free), g_hash_table_new(NULL, NULL)};
        g_tree_insert(interpreter->processes, GUINT_TO_POINTER(pid), process);
    }
    return process;
}

static void add_thread(struct interpreter *interpreter, const struct cpu_image *image, struct cpu_thread *record)
{
    struct process *process = find_process(interpreter, record->id.pid);
    struct thread *thread = g_hash_table_lookup(process->threads_by_id, GUINT_TO_POINTER(record->id.tid));
    if (!thread) {
        thread = g_new0(struct thread, 1);
        g_hash_table_insert(process->threads_by_id, GUINT_TO_POINTER(record->id.tid), thread);
        g_ptr_array_add(process->threads, thread);
    }
    if (!thread->id.tid || record->id.pid == image->pid)
        thread->id = record->id;

    struct cpu_tally tally = cpu_tally_thread(image, record);
    cpu_tally_add(&thread->owner.tally, &tally);
    cpu_tally_add(&process->owner.tally, &tally);
    cpu_tally_add(&interpreter->totals.tally, &tally);
    /* Between vfork and exec a child touches its parent's memory, which is counted there. */
    if (interpreter->control.features & CPU_DETAIL && record->id.pid == image->pid) {
        line_sets_add(&thread->owner.sets, line_sets_of(&record, 1));
        thread->owner.lines = thread->owner.sets.touched;
        thread->owner.has_lines = thread->owner.has_sets = true;
    }
}

static void add_lines(struct owner *owner, const struct cpu_image *image, const struct line_sets *sets)
{
    owner->has_lines |= image->has_footprint;
    owner->lines += image->footprint_lines;
    if (sets && image->has_footprint) {
        owner->has_sets = true;
        line_sets_add(&owner->sets, *sets);
    }
}

static void add_reuse(struct interpreter *interpreter, const struct cpu_image *image)
{
    const struct cpu_distance_count *entries = image->reuse.payload;
    /* No distance reaches the number of lines, and each line has had its place in the translator's memory. */
    uint64_t limit = MIN(image->footprint_lines, UINT64_C(1) << 30);
    for (size_t i = 0; i < image->reuse.size / sizeof *entries; i++)
        if (entries[i].distance == REUSE_COLD || entries[i].distance <= 2 * limit)
            reuse_histogram_add(&interpreter->reuse, entries[i].distance, entries[i].count);
}

static void add_image(struct interpreter *interpreter, struct process *process, const struct cpu_image *image)
{
    for (guint i = 0; i < image->threads->len; i++)
        add_thread(interpreter, image, image->threads->pdata[i]);
    struct line_sets sets = line_sets_of((struct cpu_thread *const *)image->threads->pdata, image->threads->len);
    add_lines(&process->owner, image, interpreter->control.features & CPU_DETAIL ? &sets : NULL);
    add_lines(&interpreter->totals, image, interpreter->control.features & CPU_DETAIL ? &sets : NULL);
    cpu_places_use(interpreter->places, image);
    code_tallies_add(&interpreter->code, interpreter->places, image);
    accounts_add(interpreter->accounts, image);
    add_reuse(interpreter, image);
}

static bool add_process(void *context, struct cpu_image *const *images, size_t count, struct error *err)
{
    struct interpreter *interpreter = context;
    struct run *run = interpreter->run;
    struct process *process = find_process(interpreter, images[0]->pid);
    g_autofree char *name = g_path_get_basename(images[count - 1]->program);
    process->owner.item = run_add_item(run, "process", RUN_TOTALS, name);
    run_set_int(run, process->owner.item, "pid", process->pid);
    run_set_int(run, process->owner.item, "parent_pid", images[0]->parent_pid);

    for (size_t i = 0; i < count; i++) {
        add_image(interpreter, process, images[i]);
        if (!images[i]->ended)
            run_add_gap(run, process->owner.item, 0, "a process's numbers are those that it last saved");
    }
    /* The brief helpers of a script would bury the series that matter. */
    if (!interpreter->one_process && process->owner.tally.instructions < BRIEF_INSTRUCTIONS)
        return true;
    return cpu_windows_store(run, interpreter->one_process ? 0 : process->owner.item, images, count,
                             interpreter->control.line_shift, err);
}

static void store_owner(const struct interpreter *interpreter, const struct owner *owner)
{
    struct run *run = interpreter->run;
    unsigned shift = interpreter->control.line_shift;
    cpu_tally_store(run, owner->item, &owner->tally, true);
    if (owner->has_lines)
        run_set_int(run, owner->item, "working_set_bytes", (int64_t)(owner->lines << shift));
    if (owner->has_sets) {
        run_set_int(run, owner->item, "read_set_bytes", (int64_t)(owner->sets.read << shift));
        run_set_int(run, owner->item, "written_set_bytes", (int64_t)(owner->sets.written << shift));
    }
}

static gboolean store_process(void *pid, void *data, void *context)
{
    struct interpreter *interpreter = context;
    struct run *run = interpreter->run;
    struct process *process = data;
    if (!process->threads->len)
        return FALSE;
    if (!process->owner.item) {
        process->owner.item =
            run_add_item(run, "process", RUN_TOTALS, ((struct thread *)process->threads->pdata[0])->id.name);
        run_set_int(run, process->owner.item, "pid", process->pid);
    }
    store_owner(interpreter, &process->owner);
    for (guint i = 0; i < process->threads->len; i++) {
        struct thread *thread = process->threads->pdata[i];
        g_autofree char *name = g_strdup_printf("%s %" PRIu32, thread->id.name, thread->id.tid);
        thread->owner.item = run_add_item(run, "thread", process->owner.item, name);
        run_set_int(run, thread->owner.item, "pid", process->pid);
        run_set_int(run, thread->owner.item, "tid", thread->id.tid);
        store_owner(interpreter, &thread->owner);
    }
    return FALSE;
}

static bool store_results(struct interpreter *interpreter, struct error *err)
{
    struct run *run = interpreter->run;
    uint64_t line_bytes = UINT64_C(1) << interpreter->control.line_shift;
    run_set_fact(run, "line_bytes", "%" PRIu64, line_bytes);
    if (!interpreter->totals.has_lines && !interpreter->totals.tally.instructions)
        return true;
    store_owner(interpreter, &interpreter->totals);
    g_tree_foreach(interpreter->processes, store_process, interpreter);
    code_tallies_store(&interpreter->code, interpreter->places, run);
    accounts_store(interpreter->accounts, run, interpreter->control.line_shift);
    if (interpreter->control.skip_left && !interpreter->totals.tally.instructions)
        run_add_finding(run, RUN_TOTALS, 0, "The program ended %" PRIu64 " instructions before the end of --skip.",
                        interpreter->control.skip_left);
    return !(interpreter->control.features & CPU_REUSE) ||
           reuse_store(run, RUN_TOTALS, &interpreter->reuse, line_bytes, err);
}

static bool has_one_process(const char *folder)
{
    g_autoptr(GPtrArray) logs = records_list(folder, CPU_LOG_STREAM);
    if (logs->len == 0)
        return true;
    /* The names end in .PID.NUMBER.rec, and are sorted. */
    const char *first = logs->pdata[0];
    const char *number = g_strrstr_len(first, (gssize)(strlen(first) - strlen(RECORDS_SUFFIX)), ".");
    return strncmp(first, logs->pdata[logs->len - 1], (size_t)(number - first) + 1) == 0;
}

bool cpu_memory_interpret(const struct recording *recording, struct run *run, struct error *err)
{
    struct interpreter interpreter = {.run = run, .totals.item = RUN_TOTALS};
    if (!cpu_read_control(recording->folder, &interpreter.control, err))
        return false;
    interpreter.one_process = has_one_process(recording->folder);
    interpreter.processes = g_tree_new_full(order_by_key, NULL, NULL, free_process);
    interpreter.places = cpu_places_new(run);
    interpreter.code = code_tallies_new();
    interpreter.accounts = accounts_new(recording, interpreter.places);

    bool ok = cpu_images_visit(recording->folder, run, add_process, &interpreter, err) &&
              store_results(&interpreter, err) &&
              (!(interpreter.control.features & CPU_TRACE) || cpu_trace_assemble(recording->folder, run, err));

    accounts_free(interpreter.accounts);
    code_tallies_free(&interpreter.code);
    cpu_places_free(interpreter.places);
    g_tree_unref(interpreter.processes);
    free(interpreter.reuse.counts);
    return ok;
}
