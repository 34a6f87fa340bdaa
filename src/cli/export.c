#include <glib.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "cli/destination.h"
#include "cli/verb.h"
#include "export/export.h"
#include "formats/memsys/pattern_files.h"

static const char *const formats[] = {"csv", "json", "perfetto", "memsys", NULL};
static export_writer *const writers[] = {export_csv, export_json, export_perfetto, export_memsys};

static void list_contents(struct run *run, const GPtrArray *list)
{
    g_auto(GStrv) kinds = table_kinds(run);
    g_autofree char *joined = g_strjoinv(" ", kinds);
    g_autofree char *tables = text_printable(joined);
    printf("Tables (--by): run %s\n%s", tables, list->len ? "Series (--metric):\n" : "");
    for (guint i = 0; i < list->len; i++) {
        const struct series *series = list->pdata[i];
        const struct metric *metric = run_metric(run, series->spec.metric);
        g_autofree char *name = export_series_name(run, series);
        g_autofree char *line = g_strdup_printf("  %-32s %6u x %-8lld %s", name, series->row_count,
                                                (long long)series->samples, metric ? metric->description : "");
        g_autofree char *printable = text_printable(line);
        puts(printable);
    }
}

static bool write_to(const char *path, export_writer *write, struct run *run, const struct export_request *request,
                     struct error *err)
{
    struct destination to;
    return destination_open(&to, path, err) && destination_close(&to, write(to.stream, run, request, err), err);
}

static bool write_in_folder(const char *folder, const char *prefix, const char *name, GHashTable *taken,
                            struct run *run, const struct export_request *request, struct error *err)
{
    g_autofree char *safe =
        g_strcanon(g_strndup(name, NAME_MAX / 2), G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "._-", '_');
    char *path = g_strdup_printf("%s/%s-%s.csv", folder, prefix, safe);
    for (int number = 2; g_hash_table_contains(taken, path); number++) {
        g_free(path);
        path = g_strdup_printf("%s/%s-%s-%d.csv", folder, prefix, safe, number);
    }
    g_hash_table_add(taken, path);
    return write_to(path, export_csv, run, request, err);
}

static bool write_every_csv(const char *folder, struct run *run, const GPtrArray *list, struct error *err)
{
    if (!folder)
        return error_set(err, "name a series with --metric or a table with --by (--list shows them), or give "
                              "-o DIR for a file of each");
    if (g_mkdir_with_parents(folder, 0777) != 0)
        return error_set(err, "%s: %m", folder);
    g_autoptr(GHashTable) taken = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GPtrArray) one = g_ptr_array_new();
    g_auto(GStrv) kinds = table_kinds(run);
    bool ok = write_in_folder(folder, "table", "run", taken, run, &(struct export_request){{"run"}, one}, err);
    for (char **kind = kinds; ok && *kind; kind++)
        ok = write_in_folder(folder, "table", *kind, taken, run, &(struct export_request){{*kind}, one}, err);
    g_ptr_array_set_size(one, 1);
    for (guint i = 0; ok && i < list->len; i++) {
        one->pdata[0] = list->pdata[i];
        g_autofree char *name = export_series_name(run, list->pdata[i]);
        ok = write_in_folder(folder, "series", name, taken, run, &(struct export_request){.series = one}, err);
    }
    return ok;
}

static bool write_every_pattern(const char *folder, struct run *run, const char *level, struct error *err)
{
    g_autofree char *name = g_path_get_basename(run_path(run));
    name[strcspn(name, ".")] = '\0';
    return (g_mkdir_with_parents(folder, 0777) == 0 || error_set(err, "%s: %m", folder)) &&
           memsys_write_patterns(run, level, folder, name, err);
}

static bool export_run(struct run *run, export_writer *write, json_t *options, struct error *err)
{
    g_autofree const char **metrics = options_list(options, "metric");
    struct export_request request = {{.by = options_text(options, "by", NULL), .metrics = metrics}};
    request.level = options_text(options, "level", NULL);
    if (!report_has_kind(run, request.table.by, err))
        return false;
    g_autoptr(GPtrArray) series = request.series =
        request.table.by ? g_ptr_array_new() : export_select_series(run, metrics, err);
    if (!series)
        return false;
    if (options_given(options, "list")) {
        list_contents(run, series);
        return run_ok(run, err);
    }
    const char *output = options_text(options, "output", NULL);
    bool wants_folder = output && (g_str_has_suffix(output, "/") || g_file_test(output, G_FILE_TEST_IS_DIR));
    if (write == export_memsys && wants_folder)
        return write_every_pattern(output, run, request.level, err);
    bool wants_all = write == export_csv && !request.table.by && !metrics && (wants_folder || series->len > 1);
    if (wants_all)
        return write_every_csv(wants_folder ? output : NULL, run, series, err);
    return write_to(output, write, run, &request, err);
}

static int run_export(json_t *options, char **operands, struct error *err)
{
    int format = destination_format(options, formats, err);
    if (format < 0)
        return EXIT_USAGE;
    struct run *run = run_open(operands[0], err);
    bool ok = run && export_run(run, writers[format], options, err);
    if (ok && !run_complete(run))
        text_message("%s is incomplete; `memlens report` says what is missing", operands[0]);
    run_close(run);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}

const struct verb export_verb = {
    .name = "export",
    .operands = "RUN",
    .summary = "write a run's tables and series for other programs",
    .example = "memlens export sim.mlens --format csv --metric dramUtil -o dram.csv",
    .options =
        (const struct option_spec[]){
            {"format", 0, "FORMAT",
             "csv (the default, unless -o ends in .json), json, perfetto, or memsys for MemSysExplorer's pattern files",
             "csv, json, perfetto, memsys"},
            {"metric", 'm', "METRIC", "this series, or with --by this column; may be repeated"},
            {"by", 0, "KIND", "this table: kernel, launch, function, line and so on"},
            {"output", 'o', "FILE",
             "in place of standard output; DIR/ gets every table and series (csv) or pattern (memsys)"},
            {"level", 0, "LEVEL", "for memsys: l1, l2, l3 or dram", "l1, l2, l3, dram"},
            {"list", 0, NULL, "list the run's tables and series"},
            {0},
        },
    .min_operands = 1,
    .max_operands = 1,
    .run = run_export,
};
