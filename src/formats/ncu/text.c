/*
 * What ncu prints by default: a line for each launch, and under it tables whose columns are marked out by rows of
 * dashes. The raw page and versions before 2022 have the same tables without the row of titles.
 */
#include <math.h>
#include <string.h>

#include "formats/ncu/launches.h"
#include "formats/ncu/units.h"
#include "formats/number.h"

#define LAUNCH_PATTERN                                                                                             \
    "^\\h*(\\S.*?)(?:\\h+(\\([\\d, ]+\\))x(\\([\\d, ]+\\))|, \\d{4}-\\w+-\\d+ [\\d:]+), Context \\d+, Stream \\d+" \
    "(?:, Device (\\d+))?(?:, CC ([\\d.]+))?"

enum { KERNEL = 1, GRID, BLOCK, DEVICE, CC };
enum { NAME_COLUMN, UNIT_COLUMN, VALUE_COLUMN, COLUMN_COUNT };

struct reader {
    struct import *import;
    struct ncu_launches *launches;
    GRegex *launch_line;
    char decimal;
    char *section;
    size_t ends[COLUMN_COUNT]; /* of the open table's columns; zeros outside a table */
};

static bool recognizes(const char *head, size_t size)
{
    return import_head_matches(head, "^\"?==(PROF|ERROR)== |, Context \\d+, Stream \\d+");
}

/* ncu prints fractions with two decimals, or six, so only the locale's decimal sign comes before that many. */
static char find_decimal_sign(const char *head)
{
    return import_head_matches(head, "(?<=\\S |  )[0-9.]++,([0-9]{2}|[0-9]{6})\\h*$(?=\\R {4})") ? ',' : '.';
}

static bool read_launch_line(struct reader *reader, const char *line, struct error *err)
{
    g_autoptr(GMatchInfo) match = NULL;
    if (!g_regex_match(reader->launch_line, line, 0, &match))
        return true;
    char *parts[CC + 1] = {0};
    for (int i = KERNEL; i <= CC; i++)
        parts[i] = i < g_match_info_get_match_count(match) ? g_match_info_fetch(match, i) : g_strdup("");
    if (*parts[CC])
        run_set_fact(reader->import->run, "compute_capability", "%s", parts[CC]);
    bool ok = ncu_launches_start(reader->launches,
                                 &(struct ncu_launch){parts[KERNEL], parts[GRID], parts[BLOCK], parts[DEVICE]}, err);
    for (int i = KERNEL; i <= CC; i++)
        g_free(parts[i]);
    g_clear_pointer(&reader->section, g_free);
    return ok;
}

/* Tables of other shapes, and the dashes between pieces of advice, are passed over. */
static void read_dashes(struct reader *reader, const char *line)
{
    size_t count = 0;
    for (size_t at = strspn(line, " "); line[at] == '-'; at += strspn(line + at, " "), count++) {
        at += strspn(line + at, "-");
        if (count < COLUMN_COUNT)
            reader->ends[count] = at;
    }
    if (count != COLUMN_COUNT)
        memset(reader->ends, 0, sizeof reader->ends);
}

static const char *trim(char *start, char *end)
{
    while (end > start && end[-1] == ' ')
        end--;
    *end = '\0';
    return start + strspn(start, " ");
}

static void read_row(struct reader *reader, char *line, size_t length)
{
    size_t name_end = reader->ends[NAME_COLUMN];
    size_t unit_end = reader->ends[UNIT_COLUMN];
    if (length < reader->ends[VALUE_COLUMN] || line[name_end] != ' ' || line[unit_end] != ' ')
        return;
    const char *name = trim(line, line + name_end);
    const char *unit = trim(line + name_end + 1, line + unit_end);
    const char *text = trim(line + unit_end + 1, line + length);
    if (!*name || strcmp(name, "Metric Name") == 0)
        return;
    struct ncu_column *column =
        ncu_launches_column(reader->launches, reader->section ? reader->section : "", name, unit);
    double value;
    if (number_parse(text, reader->decimal, &value))
        ncu_launches_set(reader->launches, column, value, ncu_unit_scale(unit, NULL));
    else if (!strstr(text, "n/a") && !strstr(text, "nan"))
        ncu_launches_set_text(reader->launches, column, text);
}

static bool read_line(struct reader *reader, char *line, size_t length, struct error *err)
{
    char *text = line + strspn(line, " ");
    if (g_str_has_prefix(text, "---")) {
        read_dashes(reader, line);
    } else if (g_str_has_prefix(text, "Section: ")) {
        g_free(reader->section);
        reader->section = g_strdup(g_strchomp(text + strlen("Section: ")));
        memset(reader->ends, 0, sizeof reader->ends);
    } else if (strstr(text, ", Context ")) {
        memset(reader->ends, 0, sizeof reader->ends);
        return read_launch_line(reader, line, err);
    } else if (text == line) {
        ncu_note_log_line(reader->import, line);
    } else if (g_str_has_prefix(text, "OPT ") || g_str_has_prefix(text, "INF ") || g_str_has_prefix(text, "WRN ")) {
        memset(reader->ends, 0, sizeof reader->ends);
    } else if (reader->ends[VALUE_COLUMN]) {
        read_row(reader, line, length);
    }
    return true;
}

static bool read_text(struct import *import, struct input *in, struct error *err)
{
    size_t length;
    g_autoptr(GRegex) launch_line = g_regex_new(LAUNCH_PATTERN, G_REGEX_RAW | G_REGEX_OPTIMIZE, 0, NULL);
    struct reader reader = {import, ncu_launches_new(import), launch_line, find_decimal_sign(input_peek(in, &length))};
    bool ok = true;
    bool is_in_rows = false;
    for (char *line; ok && (line = input_line(in, &length));) {
        const char *text = line + strspn(line, " ");
        bool is_row = *text && *text != '-' && text != line;
        ok = read_line(&reader, line, length, err);
        is_in_rows = *text ? is_row && reader.ends[VALUE_COLUMN] : is_in_rows;
    }
    if (is_in_rows)
        run_add_gap(import->run, RUN_TOTALS, 0, "the rest of %s, which ends inside a table", input_path(in));
    g_free(reader.section);
    return ncu_launches_finish(reader.launches, ok, err);
}

const struct importer ncu_text_importer = {
    .name = "ncu-text",
    .tool = NCU_TOOL,
    .summary = "what Nsight Compute prints by default",
    .role = IMPORT_ONE,
    .recognizes = recognizes,
    .read = read_text,
};
