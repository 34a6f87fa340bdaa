#include "cpu/interpret/image.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "cpu/interpret/launch.h"

#define BLOCK_TABLE_BYTES (STREAM_MAX_BLOCKS * sizeof(struct stream_block))

struct loader {
    struct cpu_image *image;
    struct cpu_thread *thread; /* that records now belong to; NULL if they are out of date */
    GHashTable *known_threads;
    GPtrArray *obstacles;
};

static void clear_module(void *module)
{
    g_free(((struct cpu_module *)module)->path);
}

static void free_thread(void *thread)
{
    g_ptr_array_unref(((struct cpu_thread *)thread)->variables);
    g_free(thread);
}

struct cpu_image *cpu_image_new(void)
{
    struct cpu_image *image = g_new(struct cpu_image, 1);
    *image = (struct cpu_image){
        .blocks =
            mmap(NULL, BLOCK_TABLE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0),
        .modules = g_array_new(FALSE, FALSE, sizeof(struct cpu_module)),
        .threads = g_ptr_array_new_with_free_func(free_thread),
        .windows = g_array_new(FALSE, FALSE, sizeof(struct record)),
        .sites = g_ptr_array_new(),
        .tables = g_ptr_array_new_with_free_func(g_free),
    };
    if (image->blocks == MAP_FAILED)
        g_error("no address space for a table of blocks");
    g_array_set_clear_func(image->modules, clear_module);
    return image;
}

void cpu_image_free(struct cpu_image *image)
{
    if (!image)
        return;
    munmap(image->blocks, BLOCK_TABLE_BYTES);
    g_array_unref(image->modules);
    g_ptr_array_unref(image->threads);
    g_array_unref(image->windows);
    g_ptr_array_unref(image->sites);
    g_ptr_array_unref(image->tables);
    g_clear_pointer(&image->log, records_reader_close);
    g_clear_pointer(&image->state, records_reader_close);
    g_free(image->program);
    g_free(image->appended_path);
    g_free(image);
}

static bool block_is_sound(struct stream_block *block)
{
    unsigned access = 0;
    for (unsigned i = 0; i < block->instruction_count; i++) {
        const struct stream_instruction *instruction = &block->instructions[i];
        if (instruction->operation >= STREAM_OP_COUNT || access + instruction->access_count > block->access_count)
            return false;
        for (unsigned end = access + instruction->access_count; access < end; access++)
            if (block->accesses[access].instruction != i || !block->accesses[access].size)
                return false;
        block->bytes += instruction->length;
    }
    return access == block->access_count;
}

static bool add_block(struct cpu_image *image, const struct record *record)
{
    const struct cpu_block_record *head = record_fixed(record, sizeof *head);
    if (!head || head->id >= STREAM_MAX_BLOCKS || image->blocks[head->id].instruction_count ||
        head->instruction_count - 1U >= STREAM_MAX_INSTRUCTIONS || head->access_count > STREAM_MAX_ACCESSES)
        return false;
    size_t dependences = head->has_dependences ? head->instruction_count * sizeof(struct stream_dependences) : 0;
    size_t instructions = head->instruction_count * sizeof(struct stream_instruction);
    if (record->size != sizeof *head + dependences + instructions + head->access_count * sizeof(struct stream_access))
        return false;

    const char *tables = (const char *)(head + 1);
    struct stream_block block = {
        .address = head->address,
        .dependences = dependences ? (const void *)tables : NULL,
        .instructions = (const void *)(tables + dependences),
        .accesses = (const void *)(tables + dependences + instructions),
        .module = head->module,
        .instruction_count = head->instruction_count,
        .access_count = head->access_count,
    };
    if (!block_is_sound(&block))
        return false;
    image->blocks[head->id] = block;
    image->block_count = MAX(image->block_count, head->id + 1);
    return true;
}

bool cpu_image_describe(struct cpu_image *image, const struct record *record)
{
    if (record->type == CPU_RECORD_BLOCK)
        return add_block(image, record);
    if (record->type == CPU_RECORD_MODULE) {
        const struct cpu_module_record *head = record->payload;
        const char *path = record_text(record, sizeof *head);
        if (!path || head->id != image->modules->len)
            return false;
        struct cpu_module module = {g_strdup(path), head->origin, head->stamp};
        g_array_append_val(image->modules, module);
        return true;
    }
    const struct cpu_image_record *head = record->payload;
    const char *program = record_text(record, sizeof *head);
    if (record->type != CPU_RECORD_IMAGE || !program || image->program)
        return false;
    image->pid = head->pid;
    image->parent_pid = head->parent_pid;
    image->program = g_strdup(program);
    return true;
}

struct cpu_thread *cpu_image_add_thread(struct cpu_image *image, const struct cpu_thread_record *id)
{
    struct cpu_thread *thread = g_new(struct cpu_thread, 1);
    *thread = (struct cpu_thread){.id = *id, .variables = g_ptr_array_new()};
    thread->id.name[sizeof thread->id.name - 1] = '\0';
    g_ptr_array_add(image->threads, thread);
    return thread;
}

static bool has_block(const struct cpu_image *image, uint64_t id)
{
    return id < image->block_count && image->blocks[id].instruction_count;
}

static bool add_thread(struct loader *loader, const struct record *record)
{
    const struct cpu_thread_record *id = record_fixed(record, sizeof *id);
    if (!id)
        return false;
    const struct cpu_block_count *counts = (const void *)(id + 1);
    size_t count = (record->size - sizeof *id) / sizeof *counts;
    for (size_t i = 0; i < count; i++)
        if (!has_block(loader->image, counts[i].block))
            return false;
    /* A thread that ended after the state was saved is in the log too, which is read first. */
    loader->thread = NULL;
    if (g_hash_table_add(loader->known_threads, GUINT_TO_POINTER(id->index))) {
        loader->thread = cpu_image_add_thread(loader->image, id);
        loader->thread->counts = counts;
        loader->thread->count_count = count;
    }
    return true;
}

static bool add_to_thread(struct loader *loader, const struct record *record)
{
    struct cpu_thread *thread = loader->thread;
    if (!thread)
        return true;
    if (record->type == CPU_RECORD_ACCOUNTS) {
        thread->accounts = record->payload;
        thread->account_count = record->size / sizeof *thread->accounts;
    } else if (record->type == CPU_RECORD_LINES) {
        thread->lines = record->payload;
        thread->line_count = record->size / sizeof *thread->lines;
    } else {
        const struct cpu_variable_record *variable = record_fixed(record, sizeof *variable);
        if (!variable || !has_block(loader->image, variable->block))
            return false;
        g_ptr_array_add(thread->variables, (void *)variable);
    }
    return true;
}

static bool take_record(struct loader *loader, const struct record *record)
{
    struct cpu_image *image = loader->image;
    switch (record->type) {
    case CPU_RECORD_THREAD:
        return add_thread(loader, record);
    case CPU_RECORD_VARIABLE:
    case CPU_RECORD_ACCOUNTS:
    case CPU_RECORD_LINES:
        return add_to_thread(loader, record);
    case CPU_RECORD_WINDOW:
        return record_fixed(record, sizeof(struct cpu_window_record)) && g_array_append_vals(image->windows, record, 1);
    case CPU_RECORD_SITE:
        if (record_fixed(record, sizeof(struct cpu_site_record)))
            g_ptr_array_add(image->sites, (void *)record->payload);
        return true;
    case CPU_RECORD_OBSTACLE:
        if (record_text(record, 0))
            g_ptr_array_add(loader->obstacles, (void *)record->payload);
        return true;
    case CPU_RECORD_OBSTACLE_GONE:
        if (loader->obstacles->len)
            g_ptr_array_remove_index(loader->obstacles, loader->obstacles->len - 1);
        return true;
    case CPU_RECORD_FOOTPRINT:
        image->has_footprint = record->size == sizeof image->footprint_lines;
        image->footprint_lines = image->has_footprint ? *(const uint64_t *)record->payload : 0;
        return image->has_footprint;
    case CPU_RECORD_REUSE:
        image->reuse = *record;
        return true;
    case CPU_RECORD_SAVED:
        image->saved = *record;
        return true;
    case CPU_RECORD_END:
        return image->ended = true;
    default:
        return cpu_image_describe(image, record);
    }
}

static void take_records(struct loader *loader, struct records_reader *reader)
{
    loader->thread = NULL;
    for (struct record record; records_reader_next(reader, &record);)
        if (!take_record(loader, &record))
            records_reader_reject(reader, "a record is damaged");
}

/* The file of another stream that belongs with a log. */
static char *sibling_path(const char *log_path, const char *stream)
{
    g_autofree char *folder = g_path_get_dirname(log_path), *name = g_path_get_basename(log_path);
    return g_strconcat(folder, "/", stream, name + strlen(CPU_LOG_STREAM), NULL);
}

static int compare_threads(const void *a, const void *b)
{
    uint32_t left = (*(struct cpu_thread *const *)a)->id.index, right = (*(struct cpu_thread *const *)b)->id.index;
    return (left > right) - (left < right);
}

static struct cpu_image *load_image(const char *path, struct run *run, struct error *err)
{
    struct cpu_image *image = cpu_image_new();
    g_autofree char *state_path = sibling_path(path, CPU_STATE_STREAM);
    /* The state first: a process that is still running saves no state before the log that it needs. */
    bool has_state = access(state_path, F_OK) == 0;
    if ((has_state && !(image->state = records_reader_open(state_path, run, err))) ||
        !(image->log = records_reader_open(path, run, err))) {
        cpu_image_free(image);
        return NULL;
    }
    g_autoptr(GHashTable) known_threads = g_hash_table_new(NULL, NULL);
    g_autoptr(GPtrArray) obstacles = g_ptr_array_new();
    struct loader loader = {.image = image, .known_threads = known_threads, .obstacles = obstacles};
    take_records(&loader, image->log);
    if (has_state)
        take_records(&loader, image->state);
    g_ptr_array_sort(image->threads, compare_threads);
    image->appended_path = sibling_path(path, CPU_APPENDED_STREAM);

    for (guint i = 0; i < obstacles->len; i++)
        run_add_gap(run, RUN_TOTALS, 1, "%s", (const char *)obstacles->pdata[i]);
    if (image->program && !image->ended)
        run_add_gap(run, RUN_TOTALS, 1,
                    "a process of %s was killed, was still running or could not write its records, so its last work is "
                    "missing",
                    image->program);
    return image;
}

static bool visit_process(GPtrArray *images, cpu_process_visitor *visit, void *context, struct error *err)
{
    bool ok = images->len == 0 || visit(context, (struct cpu_image *const *)images->pdata, images->len, err);
    g_ptr_array_set_size(images, 0);
    return ok;
}

bool cpu_images_visit(const char *folder, struct run *run, cpu_process_visitor *visit, void *context, struct error *err)
{
    struct cpu_control control;
    if (!cpu_read_control(folder, &control, err))
        return false;
    g_autoptr(GPtrArray) paths = records_list(folder, CPU_LOG_STREAM);
    g_autoptr(GPtrArray) images = g_ptr_array_new_with_free_func((GDestroyNotify)cpu_image_free);
    uint64_t found = 0;
    for (guint i = 0; i < paths->len; i++) {
        struct cpu_image *image = load_image(paths->pdata[i], run, err);
        if (!image)
            return false;
        if (!image->program) {
            cpu_image_free(image);
            continue;
        }
        found++;
        bool ok = (images->len && ((struct cpu_image *)images->pdata[0])->pid == image->pid) ||
                  visit_process(images, visit, context, err);
        g_ptr_array_add(images, image);
        if (!ok)
            return false;
    }
    /* A log that is there but empty has its own gap. */
    if (found < control.images && (paths->len < control.images || run_complete(run)))
        run_add_gap(run, RUN_TOTALS, (int64_t)(control.images - found),
                    "processes left no records: they were just starting when they were killed or the recording ended, "
                    "found no room on the disk, or had changed their user or root directory");
    else if (found == 0 && run_complete(run))
        run_add_gap(run, RUN_TOTALS, 0, "the program never started");
    return visit_process(images, visit, context, err);
}
