#include "sim/level_trace.h"

#include <inttypes.h>
#include <string.h>

#include "base/text.h"

struct trace_file {
    char *path;
    FILE *out;
};

struct sim_trace_files {
    const struct sim_plan *plan;
    GHashTable *by_place;
    struct error failure;
};

struct sim_trace_files *sim_trace_files_new(const struct sim_plan *plan)
{
    struct sim_trace_files *files = g_new(struct sim_trace_files, 1);
    *files = (struct sim_trace_files){plan, g_hash_table_new(NULL, NULL)};
    return files;
}

/* "L3_trace.out" becomes "L3_trace_core2.out", and for the second machine "L3_trace_config2_core2.out". */
static char *path_for(const char *name, const struct sim_trace_entry *entry)
{
    const char *dot = strrchr(name, '.');
    const char *extension = dot && !strchr(dot, '/') ? dot : "";
    g_autofree char *machine = entry->machine ? g_strdup_printf("_config%u", entry->machine + 1) : g_strdup("");
    return g_strdup_printf("%.*s%s_core%u%s", (int)(strlen(name) - strlen(extension)), name, machine, entry->core,
                           extension);
}

static FILE *file_for(struct sim_trace_files *files, const struct sim_config *config,
                      const struct sim_trace_entry *entry)
{
    void *place = GSIZE_TO_POINTER((uint64_t)entry->machine << 32 | (uint64_t)entry->core << 16 | entry->level);
    struct trace_file *file = g_hash_table_lookup(files->by_place, place);
    if (file)
        return file->out;
    file = g_new(struct trace_file, 1);
    file->path = path_for(config->trace_files[entry->level], entry);
    file->out = fopen(file->path, "we");
    g_hash_table_insert(files->by_place, place, file);
    if (!file->out)
        error_format(&files->failure, "%s: %m", file->path);
    else if (entry->level == SIM_DRAM)
        fputs("timestamp,thread_id,address,operation,access_size\n", file->out);
    else
        fputs("timestamp,thread_id,level,address,operation,h/m,access_size\n", file->out);
    return file->out;
}

static void write_entry(FILE *out, const struct sim_trace_entry *entry, uint64_t ns, unsigned line_bytes)
{
    static const char *const levels[SIM_DRAM] = {"L1-I", "L1-D", "L2", "L3", "L4"};
    char operation = entry->direction == SIM_WRITE ? 'W' : 'R';
    if (entry->level == SIM_DRAM)
        fprintf(out, "%" PRIu64 ",%u,0x%" PRIx64 ",%c,%u\n", ns, entry->core, entry->address, operation, line_bytes);
    else
        fprintf(out, "%" PRIu64 ",%u,%s,0x%" PRIx64 ",%c,%c,%u\n", ns, entry->core, levels[entry->level],
                entry->address, operation, entry->hit ? 'H' : 'M', line_bytes);
}

void sim_trace_files_add(struct sim_trace_files *files, const struct sim_trace_entry *entries, size_t count,
                         const uint64_t *origins_fs)
{
    for (const struct sim_trace_entry *entry = entries; entry < entries + count; entry++) {
        if (entry->machine >= files->plan->configs->len || entry->level >= SIM_LEVEL_COUNT)
            continue;
        const struct sim_config *config = files->plan->configs->pdata[entry->machine];
        FILE *out = config->trace_files[entry->level] ? file_for(files, config, entry) : NULL;
        if (out)
            write_entry(out, entry, (origins_fs[entry->machine] + entry->time_fs) / SIM_FS_PER_NS,
                        1U << config->parameters->line_shift);
    }
}

bool sim_trace_files_finish(struct sim_trace_files *files, struct error *err)
{
    GHashTableIter iterator;
    void *value = NULL;
    g_hash_table_iter_init(&iterator, files->by_place);
    while (g_hash_table_iter_next(&iterator, NULL, &value)) {
        struct trace_file *file = value;
        bool failed = file->out && ferror(file->out);
        if (file->out && (fclose(file->out) != 0 || failed))
            error_format(&files->failure, "%s: %m", file->path);
        else if (file->out)
            text_message("wrote %s", file->path);
        g_free(file->path);
        g_free(file);
    }
    bool ok = !*files->failure.text || error_set(err, "%s", files->failure.text);
    g_hash_table_destroy(files->by_place);
    g_free(files);
    return ok;
}
