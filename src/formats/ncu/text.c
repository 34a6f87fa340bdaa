/*
 * What ncu prints by default: a line for each launch, and under it tables whose columns are marked out by rows of
 * dashes. The summary has three values in a row, and versions before 2022 no row of titles.
 */
#include <math.h>
#include <string.h>

#include "formats/ncu/launches.h"
#include "formats/number.h"

#define LAUNCH_PATTERN                                                                                            \
    "^\\h*+(\\S.*?)(?: (\\([\\d, ]++\\))x(\\([\\d, ]++\\))|, \\d{4}-\\w+-\\d+ [\\d:]+)(?:, Context \\d+, Stream " \
    "\\d+)?"                                                                                                      \
    "(?:, Device (\\d+))?(?:, CC ([\\d.]+))?(?:, Invocations (\\d+))?(?:,|\\h*$)"

enum { KERNEL = 1, GRID, BLOCK, DEVICE, CC, INVOCATIONS };
enum { NAME, UNIT, VALUE, DETAIL_COLUMNS };
enum { MINIMUM = VALUE, MAXIMUM, AVERAGE, SUMMARY_COLUMNS };

struct reader {
    struct ncu_launches *launches;
    GRegex *launch_line;
    char decimal;
    char *section;
    size_t column_count; /* of the open table; 0 outside one */
    size_t ends[SUMMARY_COLUMNS];
    int64_t rows;
};

/* Rows are short, so these two are quicker than the library's calls. */
static inline char *skip_spaces(char *text)
{
    while (*text == ' ')
        text++;
    return text;
}

static inline bool starts_with(const char *text, const char *prefix)
{
    return *text == *prefix && g_str_has_prefix(text, prefix);
}

static bool recognizes(const char *head, size_t size)
{
    return import_head_matches(
        head, "^\"?==(PROF|ERROR)== |, Context \\d+, Stream \\d+|\\), Device \\d+, CC [\\d.]+, Invocations \\d");
}

/* ncu prints fractions with two decimals, or six, so only the locale's decimal sign comes before that many. */
static char find_decimal_sign(const char *head)
{
    return import_head_matches(head, "(?<=\\S |  )[0-9.]++,([0-9]{2}|[0-9]{6})\\h*$(?=\\R {2})") ? ',' : '.';
}

static bool read_launch_line(struct reader *reader, const char *line, struct error *err)
{
    g_autoptr(GMatchInfo) match = NULL;
    if (!g_regex_match(reader->launch_line, line, 0, &match))
        return true;
    char *parts[INVOCATIONS + 1] = {0};
    for (int i = KERNEL; i <= INVOCATIONS; i++)
        parts[i] = i < g_match_info_get_match_count(match) ? g_match_info_fetch(match, i) : g_strdup("");
    ncu_launches_set_fact(reader->launches, "compute_capability", parts[CC]);
    bool ok = ncu_launches_start(reader->launches,
                                 &(struct ncu_launch){parts[KERNEL], parts[GRID], parts[BLOCK], parts[DEVICE],
                                                      g_ascii_strtod(parts[INVOCATIONS], NULL)},
                                 err);
    for (int i = KERNEL; i <= INVOCATIONS; i++)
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
        if (count < SUMMARY_COLUMNS)
            reader->ends[count] = at;
    }
    reader->column_count = count == DETAIL_COLUMNS || count == SUMMARY_COLUMNS ? count : 0;
}

static const char *trim(char *start, char *end)
{
    while (end > start && end[-1] == ' ')
        end--;
    *end = '\0';
    return skip_spaces(start);
}

static bool split_row(const struct reader *reader, char *line, size_t length, const char **cells)
{
    size_t last = reader->column_count - 1;
    if (length < reader->ends[last])
        return false;
    for (size_t i = 0; i <= last; i++) {
        if (i < last && line[reader->ends[i]] != ' ')
            return false;
        cells[i] = trim(line + (i ? reader->ends[i - 1] + 1 : 0), line + (i < last ? reader->ends[i] : length));
    }
    return true;
}

static void read_row(struct reader *reader, char *line, size_t length)
{
    const char *cells[SUMMARY_COLUMNS] = {"", "", "", "", ""};
    if (!split_row(reader, line, length, cells) || !*cells[NAME] || strcmp(cells[NAME], "Metric Name") == 0)
        return;
    reader->rows++;
    struct ncu_column *column =
        ncu_launches_column(reader->launches, reader->section ? reader->section : "", cells[NAME], cells[UNIT]);
    const char *text = cells[reader->column_count - 1];
    if (!ncu_launches_wants(reader->launches, column))
        return;
    double value;
    double maximum;
    if (reader->column_count == SUMMARY_COLUMNS && number_parse(cells[MAXIMUM], reader->decimal, &maximum) &&
        number_parse(cells[MINIMUM], reader->decimal, &value))
        ncu_launches_set_range(reader->launches, column, value, maximum);
    if (number_parse(text, reader->decimal, &value))
        ncu_launches_set(reader->launches, column, value);
    else if (*text && !strstr(text, "n/a") && !strstr(text, "nan"))
        ncu_launches_set_text(reader->launches, column, text);
}

static bool is_launch_line(const char *text)
{
    while ((text = strchr(text, ',')) && *++text) {
        if (starts_with(text, " Context ") || starts_with(text, " Invocations "))
            return true;
    }
    return false;
}

static bool read_line(struct reader *reader, char *line, char *text, size_t length, struct error *err)
{
    if (starts_with(text, "---")) {
        read_dashes(reader, line);
    } else if (starts_with(text, "Section: ")) {
        g_free(reader->section);
        reader->section = g_strdup(g_strchomp(text + strlen("Section: ")));
        reader->column_count = 0;
    } else if (is_launch_line(text)) {
        reader->column_count = 0;
        return read_launch_line(reader, line, err);
    } else if (text == line) {
        ncu_note_log_line(reader->launches, line);
    } else if (starts_with(text, "OPT ") || starts_with(text, "INF ") || starts_with(text, "WRN ")) {
        reader->column_count = 0;
    } else if (reader->column_count) {
        read_row(reader, line, length);
    }
    return true;
}

static bool read_text(struct import *import, struct input *in, struct error *err)
{
    size_t length;
    g_autoptr(GRegex) launch_line = g_regex_new(LAUNCH_PATTERN, G_REGEX_RAW | G_REGEX_OPTIMIZE, 0, NULL);
    struct reader reader = {ncu_launches_new(import), launch_line, find_decimal_sign(input_peek(in, &length))};
    bool ok = true;
    bool is_cut = false;
    for (char *line; ok && (line = input_line(in, &length));) {
        size_t indent = (size_t)(skip_spaces(line) - line);
        if (indent == length)
            continue;
        /* Dashes close a section's table. The raw page's has none, so there only half a line shows a cut. */
        bool is_in_table = reader.column_count && indent > 0 && line[indent] != '-';
        int64_t rows = reader.rows;
        ok = read_line(&reader, line, line + indent, length, err);
        is_cut = reader.rows > rows ? reader.section != NULL : is_in_table && !input_line_was_ended(in);
    }
    ok = ncu_launches_finish(reader.launches, ok, err);
    if (is_cut)
        run_add_gap(import->run, RUN_TOTALS, 0, "the rest of %s, which ends inside a table", input_path(in));
    g_free(reader.section);
    return ok;
}

const struct importer ncu_text_importer = {
    .name = "ncu-text",
    .tool = NCU_TOOL,
    .summary = "what Nsight Compute prints by default",
    .role = IMPORT_ONE,
    .recognizes = recognizes,
    .read = read_text,
};
