/* The simulator's stdout, which alone gives the kernels' names and their true lengths. */
#include <math.h>
#include <string.h>

#include "base/text.h"
#include "formats/gpgpusim/gpgpusim.h"
#include "formats/number.h"

enum { KERNEL_CYCLES, KERNEL_INSTRUCTIONS, TOTAL_CYCLES, TOTAL_INSTRUCTIONS, KEY_COUNT };

static const char *const keys[KEY_COUNT] = {"gpu_sim_cycle", "gpu_sim_insn", "gpu_tot_sim_cycle", "gpu_tot_sim_insn"};

struct reader {
    struct import *import;
    int64_t track;
    char *name;
    double values[KEY_COUNT];
    unsigned seen; /* a bit for each key */
};

static bool recognizes(const char *head, size_t size)
{
    return import_head_matches(head, "\\*\\*\\* GPGPU-Sim Simulator Version|^gpu_tot_sim_cycle\\h*=");
}

/* The value in `key = value`, or NULL if the line has another key. */
static char *value_of(char *line, const char *key)
{
    size_t length = strlen(key);
    if (g_ascii_strncasecmp(line, key, length) != 0)
        return NULL;
    char *sign = line + length + strspn(line + length, " \t");
    return *sign == '=' ? g_strstrip(sign + 1) : NULL;
}

static void add_launch(struct reader *reader)
{
    struct import *import = reader->import;
    const double *values = reader->values;
    g_autofree char *name = reader->name ? text_demangle(reader->name) : g_strdup("(unnamed)");
    item_id launch = run_add_item(import->run, "launch", import_item(import, "kernel", RUN_TOTALS, name), NULL);
    run_set_span(import->run, launch, reader->track, (int64_t)(values[TOTAL_CYCLES] - values[KERNEL_CYCLES]),
                 (int64_t)values[TOTAL_CYCLES]);
    import_set(import, launch, "instructions", values[KERNEL_INSTRUCTIONS]);
    import_set(import, launch, "cycles", values[KERNEL_CYCLES]);
    import_set(import, RUN_TOTALS, "instructions", values[TOTAL_INSTRUCTIONS]);
    import_set(import, RUN_TOTALS, "cycles", values[TOTAL_CYCLES]);
    g_clear_pointer(&reader->name, g_free);
    reader->seen = 0;
}

static void read_line(struct reader *reader, char *line)
{
    static const char banner[] = "*** GPGPU-Sim Simulator Version ";
    line += strspn(line, " \t");
    if (g_str_has_prefix(line, banner)) {
        const char *version = line + strlen(banner);
        run_set_fact(reader->import->run, "simulator_version", "%.*s", (int)strcspn(version, " "), version);
    }
    const char *text = value_of(line, "kernel_name");
    if (text) {
        g_free(reader->name);
        reader->name = g_strdup(text);
    }
    for (int key = 0; key < KEY_COUNT && g_ascii_tolower(*line) == 'g'; key++) {
        double *value = &reader->values[key];
        bool is_cycles = key == KERNEL_CYCLES || key == TOTAL_CYCLES;
        if ((text = value_of(line, keys[key])) && number_parse(text, '.', value) && *value >= 0 &&
            (!is_cycles || *value <= GPGPUSIM_MAX_CYCLES))
            reader->seen |= 1U << key;
    }
    if (reader->seen == (1U << KEY_COUNT) - 1)
        add_launch(reader);
}

/* Gives each kernel its number of launches, and the sums of their values. */
static void sum_launches(struct run *run)
{
    sqlite3_stmt *sums =
        run_statement(run, "SELECT parent, ?, count(*) FROM items WHERE kind = 'launch' GROUP BY parent UNION ALL "
                           "SELECT i.parent, v.metric, total(v.value) FROM items i JOIN item_values v ON v.item = i.id "
                           "WHERE i.kind = 'launch' GROUP BY i.parent, v.metric");
    sqlite3_bind_int64(sums, 1, run_metric_id(run, "launches"));
    while (run_step(run, sums))
        run_set_numbers(run, sqlite3_column_int64(sums, 0),
                        &(struct run_number){sqlite3_column_int64(sums, 1), sqlite3_column_double(sums, 2)}, 1);
}

static bool read_stdout(struct import *import, struct input *in, struct error *err)
{
    struct reader reader = {.import = import, .track = run_add_track(import->run, GPGPUSIM_TRACK, "cycles")};
    size_t length;
    for (char *line; (line = input_line(in, &length)) && input_line_was_ended(in);)
        read_line(&reader, line);
    g_free(reader.name);
    sum_launches(import->run);
    return true;
}

const struct importer gpgpusim_stdout_importer = {
    .name = "gpgpu-sim-stdout",
    .tool = GPGPUSIM_TOOL,
    .summary = "what GPGPU-Sim prints, for kernel names and true cycles",
    .role = IMPORT_NEWEST,
    .recognizes = recognizes,
    .read = read_stdout,
};

GArray *gpgpusim_launches(struct run *run)
{
    GArray *launches = g_array_new(false, false, sizeof(struct gpgpusim_launch));
    sqlite3_stmt *query = run_statement(
        run, "SELECT start, stop, value FROM spans JOIN items ON id = spans.item JOIN item_values USING (item) "
             "WHERE parent != 1 AND metric = (SELECT id FROM metrics WHERE name = 'instructions') ORDER BY id");
    struct gpgpusim_launch next = {0};
    while (run_step(run, query)) {
        int64_t stop = CLAMP(sqlite3_column_int64(query, 1), 0, (int64_t)GPGPUSIM_MAX_CYCLES);
        next.start_cycle = CLAMP(sqlite3_column_int64(query, 0), 0, stop);
        next.cycles = stop - next.start_cycle;
        g_array_append_val(launches, next);
        next = (struct gpgpusim_launch){stop, INT64_MAX, next.instructions_before + sqlite3_column_double(query, 2)};
    }
    if (launches->len > 0)
        g_array_append_val(launches, next);
    return launches;
}
