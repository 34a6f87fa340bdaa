#include "memsys/command.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "formats/import.h"
#include "formats/memsys/pattern_files.h"
#include "memsys/tool.h"
#include "record/record.h"
#include "report/gaps.h"

#define EXECUTABLE "--executable"
#define EXECUTABLE_ARGS "--executable_args"

static const struct memsys_tool *const TOOLS[] = {&memsys_nvbit, &memsys_ncu, &memsys_dynamorio, &memsys_perf,
                                                  &memsys_sniper};

static const struct option_spec COMMON_FLAGS[] = {
    {"profiler", 'p', "NAME", "nvbit, ncu, dynamorio, perf or sniper"},
    {"action", 'a', "ACTION", "profiling, extract_metrics or both"},
    {"level", 0, "LEVEL", "l1, l2, l3 or dram"},
    {"report_file", 0, "FILE", "what extract_metrics reads"},
    {"enable-memory-stats", 0, NULL, "with dynamorio, also give the peak memory, the translator's included"},
    {"help", 'h', NULL, "show this help"},
    {0},
};

static const struct option_spec TOOL_FLAGS[] = {
    {"config", 0, "FILE", "dynamorio: memcount's settings; sniper: a machine; ncu: a [Metrics] file"},
    {"time", 0, NULL, "nvbit, dynamorio: run the program again without probes, for times and rates"},
    {"arch", 0, "NAME", "perf: accepted, but the processor is detected"},
    {"repeat", 0, "N", "perf: how often to run the program; 3 by default"},
    {"events", 0, "NAME,...", "perf: more events to count"},
    {"roi_mode", 0, "MODE", "sniper: none, or icount for the next three"},
    {"fastforward", 0, "N", "sniper: instructions to pass over"},
    {"warmup", 0, "N", "sniper: instructions to warm up on"},
    {"detailed", 0, "N", "sniper: instructions to count"},
    {"no_cache_warming", 0, NULL, "sniper: leave the caches cold while passing over"},
    {"results_dir", 0, "DIR", "sniper: where its results go, and come from"},
    {0},
};

bool memsys_recognizes(int argc, char **argv)
{
    for (int i = 1; i < argc && argv[1][0] == '-'; i++)
        if (g_str_has_prefix(argv[i], "-p") || g_str_has_prefix(argv[i], "--profiler"))
            return true;
    return false;
}

static void print_help(void)
{
    puts("Usage: memlens -p NAME -a ACTION [flags] " EXECUTABLE " PROGRAM [ARGS...]\n\n"
         "MemSysExplorer's command line, which writes its files in the current folder.\n");
    options_print(stdout, COMMON_FLAGS);
    options_print(stdout, TOOL_FLAGS);
    puts("\nExample:\n  memlens -p sniper -a both --config skylake --level l2 " EXECUTABLE " ./app 1024");
}

/* Scripts also pass a whole command as one word, which MemSysExplorer split at its spaces. */
static void add_program(GStrvBuilder *words, const char *program)
{
    g_autofree char *found = g_find_program_in_path(program);
    g_auto(GStrv) split = NULL;
    if (!found && strchr(program, ' ') && !g_file_test(program, G_FILE_TEST_EXISTS) &&
        g_shell_parse_argv(program, NULL, &split, NULL))
        g_strv_builder_addv(words, (const char **)split);
    else
        g_strv_builder_add(words, program);
}

/* The program takes the rest of the line. Older scripts put --executable_args before its arguments. */
static int take_program(struct memsys_job *job, int argc, char **argv)
{
    int at = 1;
    while (at < argc && strcmp(argv[at], EXECUTABLE) != 0 && !g_str_has_prefix(argv[at], EXECUTABLE "="))
        at++;
    bool is_joined = at < argc && strchr(argv[at], '=');
    int program = is_joined ? at : at + 1;
    if (program >= argc)
        return at;
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    add_program(words, is_joined ? strchr(argv[at], '=') + 1 : argv[program]);
    for (int i = program + 1; i < argc; i++)
        if (i != program + 1 || strcmp(argv[i], EXECUTABLE_ARGS) != 0)
            g_strv_builder_add(words, argv[i]);
    job->argv = g_strv_builder_end(words);
    return at;
}

static const struct memsys_tool *find_tool(const json_t *flags, struct error *err)
{
    const char *name = options_text(flags, "profiler", "");
    const struct memsys_tool *tool = NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(TOOLS); i++)
        tool = strcmp(TOOLS[i]->name, name) == 0 ? TOOLS[i] : tool;
    if (!tool) {
        error_format(err,
                     "--profiler takes nvbit, ncu, dynamorio, perf or sniper, not '%s'; for memlens's own "
                     "profilers, write `memlens record -p NAME`",
                     name);
        return NULL;
    }
    for (const struct option_spec *flag = TOOL_FLAGS; flag->name; flag++) {
        if (options_given(flags, flag->name) && !g_strv_contains(tool->flags, flag->name)) {
            error_format(err, "%s does not take --%s", tool->name, flag->name);
            return NULL;
        }
    }
    return tool;
}

static bool check_flags(const struct memsys_job *job, const struct memsys_tool *tool, struct error *err)
{
    const char *action = options_text(job->flags, "action", ""), *level = options_text(job->flags, "level", "l1");
    bool only_extracts = strcmp(action, "extract_metrics") == 0;
    if (!only_extracts && strcmp(action, "profiling") != 0 && strcmp(action, "both") != 0)
        return error_set(err, "--action takes profiling, extract_metrics or both");
    if (!g_strv_contains((const char *[]){"l1", "l2", "l3", "dram", tool == &memsys_ncu ? "custom" : NULL, NULL},
                         level))
        return error_set(err, "--level takes l1, l2, l3 or dram, not '%s'", level);
    if (only_extracts && !options_given(job->flags, tool->source))
        return error_set(err, "extract_metrics needs --%s", tool->source);
    return only_extracts || job->argv || error_set(err, "%s needs " EXECUTABLE " PROGRAM [ARGS...]", action);
}

/* Returns the program's exit status, with `run` NULL if nothing was recorded. */
static int profile(struct memsys_job *job, const struct memsys_tool *tool, struct error *err)
{
    if (!tool->translate(job, err))
        return EXIT_USAGE;
    int status = 0;
    if (!(job->run = record_program(tool->profiler, job->options, job->argv, &status, err)))
        return status;
    *err = (struct error){""};
    text_message("wrote %s", run_path(job->run));
    if (!tool->write || tool->write(job, err))
        return status;
    g_clear_pointer(&job->run, run_close);
    return status ? status : EXIT_FAILURE;
}

static struct run *import_and_open(const char *source, const char *format, struct error *err)
{
    g_autofree char *output = g_strdup_printf("%s/memlens-%08x.mlens", g_get_tmp_dir(), g_random_int());
    if (!import_run(&(struct import_request){.paths = (const char *[]){source, NULL},
                                             .output = output,
                                             .format = import_detect(source) ? NULL : format},
                    NULL, err))
        return NULL;
    struct run *run = run_open(output, err);
    unlink(output);
    return run;
}

/* A run file is known by its content, whatever its name; anything else goes through the importers. */
static struct run *open_source(const struct memsys_job *job, const struct memsys_tool *tool, struct error *err)
{
    const char *source = options_text(job->flags, tool->source, NULL);
    struct run *run = tool->open_own_run ? tool->open_own_run(job) : NULL;
    if (!run && g_file_test(source, G_FILE_TEST_IS_REGULAR))
        run = run_open(source, &(struct error){""});
    if (!run && !(run = import_and_open(source, tool->format, err)))
        return NULL;
    const char *maker = memsys_profilers[memsys_profiler_of(run)].name;
    if (strcmp(maker, tool->name) == 0)
        return run;
    error_format(err, "%s is not from %s%s%s", source, tool->name, *maker ? " but from " : "", maker);
    run_close(run);
    return NULL;
}

static const char *level_of(const struct memsys_job *job)
{
    const char *level = options_text(job->flags, "level", NULL);
    return g_strcmp0(level, "custom") == 0 ? NULL : level;
}

static bool extract(struct memsys_job *job, const struct memsys_tool *tool, struct error *err)
{
    return memsys_write_patterns(job->run, level_of(job), ".", job->name, err) &&
           (!tool->extract || tool->extract(job, err));
}

static bool write_metadata(const struct memsys_job *job, const struct memsys_tool *tool, struct error *err)
{
    json_auto_t *metadata = memsys_metadata(job, tool);
    g_autofree char *stem = g_strconcat("memsysmetadata_", tool->name, NULL);
    return memsys_write_json(metadata, stem, err) && run_ok(job->run, err);
}

static int act(struct memsys_job *job, struct error *err)
{
    const struct memsys_tool *tool = find_tool(job->flags, err);
    if (!tool || !check_flags(job, tool, err))
        return EXIT_USAGE;
    const char *action = options_text(job->flags, "action", "");
    bool profiles = strcmp(action, "extract_metrics") != 0;
    job->name = profiles && job->argv ? g_path_get_basename(job->argv[0]) : g_strdup("unknown");
    if (*job->name && strrchr(job->name + 1, '.'))
        *strrchr(job->name, '.') = '\0';

    int status = profiles ? profile(job, tool, err) : EXIT_SUCCESS;
    if (!profiles)
        job->run = open_source(job, tool, err);
    if (job->run && profiles && g_strv_contains(tool->flags, "time") && !options_given(job->flags, "time"))
        text_message("times and rates are unknown, as probes slow the program; --time measures them in a second run");
    if (job->run)
        gaps_print(job->run);
    bool ok =
        job->run && (strcmp(action, "profiling") == 0 || extract(job, tool, err)) && write_metadata(job, tool, err);
    return ok || status ? status : EXIT_FAILURE;
}

int memsys_main(int argc, char **argv)
{
    struct error err = {""};
    struct memsys_job job = {.options = json_object(), .protobuf_outputs = json_object()};
    int flag_count = take_program(&job, argc, argv), first_operand = 0, status = EXIT_USAGE;
    const struct option_spec *const tables[] = {COMMON_FLAGS, TOOL_FLAGS, NULL};
    job.flags = options_parse(tables, flag_count, argv, false, &first_operand, &err);
    if (job.flags && options_given(job.flags, "help")) {
        print_help();
        status = EXIT_SUCCESS;
    } else if (job.flags && first_operand < flag_count) {
        error_format(&err, "unexpected '%s'; the program goes after " EXECUTABLE ", or write `memlens record`",
                     argv[first_operand]);
    } else if (job.flags) {
        status = act(&job, &err);
    }
    if (*err.text)
        text_message("%s", err.text);
    run_close(job.run);
    json_decref(job.flags);
    json_decref(job.options);
    json_decref(job.protobuf_outputs);
    g_strfreev(job.argv);
    g_free(job.name);
    g_free(job.state);
    return status;
}
