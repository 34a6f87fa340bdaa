/* memsysmetadata_PROFILER.json. What cannot be found out is null. It has no environment beyond the run's allow-list. */
#include <dwarf.h>
#include <elfutils/libdw.h>
#include <fcntl.h>
#include <gelf.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "memsys/tool.h"

#define CPU_FOLDER "/sys/devices/system/cpu/cpu0/"

enum { MAX_PRODUCERS = 16, BYTES_PER_MB = 1 << 20 };

/* Takes `text`. */
static json_t *text_or_null(char *text)
{
    g_autofree char *valid = text ? g_utf8_make_valid(g_strstrip(text), -1) : NULL;
    g_free(text);
    return valid && *valid ? json_string(valid) : json_null();
}

static char *file_text(const char *path)
{
    char *text = NULL;
    return g_file_get_contents(path, &text, NULL, NULL) ? g_strstrip(text) : NULL;
}

static char *output_of(const char *command)
{
    g_auto(GStrv) argv = g_strsplit(command, " ", -1);
    g_auto(GStrv) environment = g_environ_setenv(g_get_environ(), "LC_ALL", "C", true);
    g_autofree char *output = NULL;
    int status = 0;
    bool ran = g_spawn_sync(NULL, argv, environment, G_SPAWN_SEARCH_PATH | G_SPAWN_STDERR_TO_DEV_NULL, NULL, NULL,
                            &output, NULL, &status, NULL);
    return ran && status == 0 ? g_steal_pointer(&output) : NULL;
}

static json_t *first_line_of(const char *command)
{
    char *output = output_of(command);
    if (output)
        output[strcspn(output, "\n")] = '\0';
    return text_or_null(output);
}

static json_t *cpu_info(void)
{
    g_autofree char *output = output_of("lscpu");
    json_t *info = json_object();
    for (char *rest = output, *line = NULL; (line = strsep(&rest, "\n"));) {
        char *key = strsep(&line, ":");
        if (line)
            json_object_set_new(info, g_strstrip(key), json_string(g_strstrip(line)));
    }
    return info;
}

static json_t *cpu_caches(void)
{
    json_t *caches = json_object();
    for (int index = 0;; index++) {
        const char *const names[] = {"level", "type", "size"};
        g_auto(GStrv) values = g_new0(char *, G_N_ELEMENTS(names) + 1);
        for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
            g_autofree char *path = g_strdup_printf(CPU_FOLDER "cache/index%d/%s", index, names[i]);
            if (!(values[i] = file_text(path)))
                return caches;
        }
        g_autofree char *key = g_strconcat("L", values[0],
                                           *values[1] == 'D'   ? "d"
                                           : *values[1] == 'I' ? "i"
                                                               : "",
                                           NULL);
        json_object_set_new(caches, key, json_string(values[2]));
    }
}

static void add_gpu(json_t *metadata)
{
    g_autofree char *output =
        output_of("nvidia-smi --query-gpu=name,driver_version,memory.total --format=csv,noheader,nounits");
    g_auto(GStrv) fields = g_strsplit_set(output ? output : "", ",\n", -1);
    bool known = g_strv_length(fields) >= 3;
    json_object_set_new(metadata, "gpu_name", text_or_null(known ? g_strdup(fields[0]) : NULL));
    json_object_set_new(metadata, "driver_version", text_or_null(known ? g_strdup(fields[1]) : NULL));
    json_int_t megabytes = known ? g_ascii_strtoll(fields[2], NULL, 10) : 0;
    json_object_set_new(metadata, "gpu_memory_MB", megabytes ? json_integer(megabytes) : json_null());
}

static void add_unique(json_t *list, const char *text)
{
    json_auto_t *value = text && *text ? json_string(text) : NULL;
    for (size_t i = 0; value && i < json_array_size(list); i++)
        if (json_equal(json_array_get(list, i), value))
            return;
    if (value && json_array_size(list) < MAX_PRODUCERS)
        json_array_append(list, value);
}

static void add_compilers(json_t *list, Elf *elf)
{
    size_t names = 0;
    elf_getshdrstrndx(elf, &names);
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        const char *name = gelf_getshdr(section, &header) ? elf_strptr(elf, names, header.sh_name) : NULL;
        const Elf_Data *data = g_strcmp0(name, ".comment") == 0 ? elf_getdata(section, NULL) : NULL;
        for (size_t at = 0; data && data->d_buf && at < data->d_size;) {
            g_autofree char *text = g_strndup((const char *)data->d_buf + at, MIN(data->d_size - at, PATH_MAX));
            add_unique(list, text);
            at += strlen(text) + 1;
        }
    }
}

/* GCC names its flags in each unit's DW_AT_producer; Clang does with -grecord-command-line. */
static void add_producers(json_t *list, Elf *elf)
{
    Dwarf *dwarf = dwarf_begin_elf(elf, DWARF_C_READ, NULL);
    Dwarf_Die unit;
    for (Dwarf_CU *cursor = NULL; dwarf && dwarf_get_units(dwarf, cursor, &cursor, NULL, NULL, &unit, NULL) == 0;) {
        Dwarf_Attribute attribute;
        add_unique(list, dwarf_formstring(dwarf_attr(&unit, DW_AT_producer, &attribute)));
    }
    dwarf_end(dwarf);
}

static json_t *build_of(const struct memsys_job *job, const struct memsys_tool *tool)
{
    json_t *compilers = json_array(), *producers = json_array();
    g_autofree char *path = job->argv ? g_find_program_in_path(job->argv[0]) : NULL;
    int file = path ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    if (file >= 0) {
        elf_version(EV_CURRENT);
        Elf *elf = elf_begin(file, ELF_C_READ_MMAP, NULL);
        add_compilers(compilers, elf);
        add_producers(producers, elf);
        elf_end(elf);
        close(file);
    }
    return json_pack("{ss so so}", "profiler_name", tool->name, "compilers", compilers, "compiler_flags", producers);
}

static json_t *software_info(const struct utsname *system)
{
    return json_pack("{so ss so so so so so so}", "OS",
                     text_or_null(g_strdup_printf("%s %s (%s)", system->sysname, system->release, system->version)),
                     "Kernel", system->release, "aocc_version", first_line_of("aocc --version"), "gcc_version",
                     first_line_of("gcc --version"), "clang_version", first_line_of("clang --version"), "BIOS",
                     text_or_null(file_text("/sys/class/dmi/id/bios_version")), "FileSystem",
                     first_line_of("findmnt -n -o FSTYPE -T ."), "PowerPolicy",
                     text_or_null(file_text(CPU_FOLDER "cpufreq/scaling_governor")));
}

static json_t *environment_info(struct run *run, const struct utsname *system)
{
    json_t *variables = json_object();
    sqlite3_stmt *query = run_statement(run, "SELECT substr(key, 5), value FROM facts WHERE key GLOB 'env.*'");
    while (run_step(run, query))
        json_object_set_new(variables, (const char *)sqlite3_column_text(query, 0),
                            json_string((const char *)sqlite3_column_text(query, 1)));
    return json_pack("{sn ss ss ss sn si sI so}", "hostname", "os_name", system->sysname, "os_version", system->release,
                     "architecture", system->machine, "working_directory", "process_id", getpid(), "timestamp_ns",
                     (json_int_t)g_get_real_time() * 1000, "environment_variables", variables);
}

json_t *memsys_metadata(const struct memsys_job *job, const struct memsys_tool *tool)
{
    struct utsname system;
    uname(&system);
    json_t *metadata = json_object();
    add_gpu(metadata);
    json_object_set_new(metadata, "cpu_info", cpu_info());
    json_object_set_new(metadata, "cpu_cache", cpu_caches());
    json_object_set_new(metadata, "dram_size_MB",
                        json_integer(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE) / BYTES_PER_MB));
    json_object_set_new(metadata, "software_info", software_info(&system));
    json_object_set_new(metadata, "environment_info", environment_info(job->run, &system));
    json_object_set_new(metadata, "build_metadata", build_of(job, tool));
    json_object_set_new(metadata, "profiler_flags",
                        json_pack("{ss ss}", "profiler_name", tool->name, "memlens_profiler", tool->profiler->name));

    g_autofree char *version_key =
        g_strconcat(strcmp(tool->name, "ncu") == 0 ? "nsight" : tool->name, "_version", NULL);
    json_object_set_new(metadata, version_key, json_string("memlens " MEMLENS_VERSION));
    if (g_str_has_prefix(tool->profiler->name, "gpu"))
        json_object_set_new(metadata, "cuda_version", text_or_null(run_fact(job->run, "cuda_driver")));
    if (tool->describe)
        tool->describe(job, metadata);
    return metadata;
}
