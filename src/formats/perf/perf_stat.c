/* What `perf stat` writes, with whatever else ended up in the file: the program's output, notes, further commands. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/options.h"
#include "formats/perf/block.h"

#define HEADER "Performance counter stats for "
#define STARTED "# started on "

enum { MAX_LINES_NAMED = 10 };

struct layout {
    enum perf_form form;
    char separator;
    bool has_headers; /* text that says where its counts begin, so that a line of other output is not taken for one */
};

struct reader {
    struct import *import;
    struct layout layout;
    struct csv_fields scratch;
    GString *copy; /* of the line, which parsing changes */
    GRegex *event_and_runtime, *time_and_count;
    uint64_t main_number;
    int64_t lost_counts;
    struct perf_block *block;
    bool is_in_block, has_start_lines;
};

static bool parse(const struct layout *layout, char *line, struct csv_fields *scratch, struct perf_count *count)
{
    if (layout->form == PERF_TEXT)
        return perf_parse_text(line, count);
    return layout->form == PERF_JSON ? perf_parse_json(line, count)
                                     : perf_parse_csv(line, layout->separator, scratch, count);
}

static bool fits(const struct layout *layout, const char *line, size_t length)
{
    if (layout->form != PERF_TEXT && !memchr(line, layout->separator, length))
        return false;
    g_autofree char *copy = g_strndup(line, length);
    struct csv_fields scratch = {0};
    struct perf_count count;
    bool is_count = parse(layout, copy, &scratch, &count);
    g_free(scratch.at);
    /* A number and a word could be anything. */
    return is_count && (layout->form != PERF_TEXT || count.missing || !isnan(count.time_s) || !isnan(count.share) ||
                        (memmem(line, length, "  # ", strlen("  # ")) && !*count.place));
}

static bool find_layout(const char *head, struct layout *found)
{
    static const struct layout layouts[] = {{PERF_JSON, '{'}, {PERF_CSV, ';'}, {PERF_CSV, '\t'},
                                            {PERF_CSV, '|'},  {PERF_CSV, ','}, {PERF_TEXT}};
    *found = (struct layout){PERF_TEXT, .has_headers = true};
    if (strcasestr(head, HEADER))
        return true;
    for (const char *line = head; *line; line += strspn(line, "\r\n")) {
        size_t length = strcspn(line, "\r\n");
        for (size_t i = 0; i < G_N_ELEMENTS(layouts); i++) {
            if (fits(&layouts[i], line, length)) {
                *found = layouts[i];
                return true;
            }
        }
        line += length;
    }
    return false;
}

static bool recognizes(const char *head, size_t size)
{
    return find_layout(head, &(struct layout){0});
}

static bool start_block(struct reader *reader, struct error *err)
{
    if (reader->block->events->len == 0)
        return true;
    int number = reader->block->number + 1;
    bool ok = perf_block_finish(reader->block, true, err);
    reader->block = perf_block_new(reader->import, number, (uint64_t)number == reader->main_number);
    return ok;
}

/* " Performance counter stats for './a.out 3' (10 runs):" */
static bool read_header(struct reader *reader, const char *text, struct error *err)
{
    if (isnan(reader->block->time_s) && !start_block(reader, err))
        return false;
    const char *open = strchr(text, '\'');
    const char *close = strrchr(text, '\'');
    const char *runs = strrchr(close ? close : text, '(');
    g_free(reader->block->command);
    reader->block->command = open && close && open < close ? g_strndup(open + 1, (size_t)(close - open - 1)) : NULL;
    reader->block->runs = runs ? g_ascii_strtod(runs + 1, NULL) : NAN;
    reader->is_in_block = true;
    return true;
}

static bool read_seconds(struct reader *reader, const char *line)
{
    double seconds;
    double error;
    const char *what = strcasestr(line, "seconds ") ? perf_parse_seconds(line, &seconds, &error) : NULL;
    struct perf_block *block = reader->block;
    if (what && g_ascii_strncasecmp(what, "time elapsed", strlen("time elapsed")) == 0 && isnan(block->elapsed_s)) {
        block->elapsed_s = seconds;
        block->elapsed_error_s = error;
        reader->is_in_block = false;
    } else if (what && g_ascii_strncasecmp(what, "user", strlen("user")) == 0) {
        block->user_s = seconds;
    } else if (what && g_ascii_strncasecmp(what, "sys", strlen("sys")) == 0) {
        block->system_s = seconds;
    }
    return what;
}

/* Whether a line that did not parse was meant to be a count, rather than the program's output or a note. */
static bool is_lost_count(const struct reader *reader, const char *line, bool is_ended)
{
    const char *text = line + strspn(line, " \t");
    if (reader->layout.form == PERF_TEXT)
        return reader->is_in_block
                   ? (g_ascii_isdigit(*text) || *text == '<') && !strstr(text, "(+") && !strstr(text, "(-")
                   : g_regex_match(reader->time_and_count, text, 0, NULL);
    if (reader->layout.form == PERF_JSON)
        return *text == '{' && (!is_ended || strstr(text, "\"counter-value\""));
    if (!is_ended)
        return strchr(text, reader->layout.separator) || g_ascii_isdigit(*text);
    return g_regex_match(reader->event_and_runtime, text, 0, NULL);
}

static void note_lost_count(struct reader *reader, const struct input *in)
{
    if (++reader->lost_counts <= MAX_LINES_NAMED)
        run_add_gap(reader->import->run, RUN_TOTALS, 0, "the count on line %" PRId64 " of %s, which is %s",
                    input_line_number(in), input_path(in), input_line_was_ended(in) ? "damaged" : "cut short");
}

static bool read_line(struct reader *reader, char *line, struct input *in, struct error *err)
{
    const char *text = line + strspn(line, " \t\"");
    if (*text == '#' && g_ascii_strncasecmp(text, STARTED, strlen(STARTED)) == 0) {
        reader->has_start_lines = true;
        return start_block(reader, err);
    }
    if (*text == '#' && import_gap_line(reader->import, text))
        return true;
    bool is_text = reader->layout.form == PERF_TEXT;
    if (is_text && !g_ascii_isdigit(*text) && (text = strcasestr(text, HEADER)))
        return read_header(reader, text, err);
    if (is_text && isnan(reader->block->time_s) && read_seconds(reader, line))
        return true;

    /* Text goes on after its counts, with the time. */
    bool is_ended = input_line_was_ended(in);
    bool is_cut_text = is_text && reader->is_in_block && !is_ended;
    g_string_assign(reader->copy, line);
    struct perf_count count;
    if (is_cut_text || !parse(&reader->layout, line, &reader->scratch, &count)) {
        if (is_lost_count(reader, reader->copy->str, is_ended))
            note_lost_count(reader, in);
        return true;
    }
    bool is_expected = reader->is_in_block || (!reader->layout.has_headers && isnan(reader->block->time_s));
    if (is_text && isnan(count.time_s) && !is_expected)
        return true;
    bool by_repeat = !reader->layout.has_headers && !reader->has_start_lines && isnan(reader->block->time_s);
    if (perf_block_is_over(reader->block, &count, by_repeat) && !start_block(reader, err))
        return false;
    return perf_block_add(reader->block, &count, err) ||
           error_wrap(err, "%s:%" PRId64, input_path(in), input_line_number(in));
}

static bool read_perf_stat(struct import *import, struct input *in, struct error *err)
{
    g_autoptr(GString) copy = g_string_new(NULL);
    g_autoptr(GRegex) event_and_runtime = g_regex_new("[,;\t|][a-z][^,;\t|]*[,;\t|]([^,;\t|]*[,;\t|])?[0-9]{5,}[,;\t|]",
                                                      G_REGEX_RAW | G_REGEX_CASELESS, 0, NULL);
    g_autoptr(GRegex) time_and_count =
        g_regex_new("^[0-9]+[.,][0-9]{9}\\h+(CPU[0-9]+\\h+)?[0-9<]", G_REGEX_RAW | G_REGEX_CASELESS, 0, NULL);
    struct reader reader = {.import = import,
                            .copy = copy,
                            .event_and_runtime = event_and_runtime,
                            .time_and_count = time_and_count,
                            .main_number = 1};
    if (!options_number(import->options, "block", 1, G_MAXINT32, &reader.main_number, err))
        return false;
    size_t length;
    g_autofree char *head = import_head(in, &length);
    if (!find_layout(head, &reader.layout))
        reader.layout = (struct layout){PERF_TEXT, .has_headers = true};
    reader.block = perf_block_new(import, 1, reader.main_number == 1);
    bool ok = true;
    for (char *line; ok && (line = input_line(in, &length));)
        ok = read_line(&reader, line, in, err);
    g_free(reader.scratch.at);
    if (reader.lost_counts > MAX_LINES_NAMED)
        run_add_gap(import->run, RUN_TOTALS, reader.lost_counts - MAX_LINES_NAMED, "further damaged counts in %s",
                    input_path(in));

    bool is_empty = reader.block->events->len == 0;
    int blocks = reader.block->number - is_empty;
    if (is_empty && reader.block->command)
        run_add_gap(import->run, RUN_TOTALS, 0, "the counts of the last command in %s, which is cut short",
                    input_path(in));
    struct error later;
    ok = perf_block_finish(reader.block, blocks > 1 && !is_empty, ok ? err : &later) && ok;
    if (ok && blocks == 0)
        return error_set(err, "%s holds no counts of perf stat", input_path(in));
    if (ok && (uint64_t)blocks < reader.main_number)
        return error_set(err, "%s has only %d blocks of counts", input_path(in), blocks);
    if (blocks > 1)
        run_add_finding(import->run, RUN_TOTALS, 0,
                        "The file holds %d commands. The totals are those of number %" PRIu64
                        ": `report --by block` lists all, and `import --block N` picks another.",
                        blocks, reader.main_number);
    return ok;
}

const struct importer perf_stat_importer = {
    .name = "perf-stat",
    .tool = "perf",
    .summary = "perf stat as text, CSV (-x) or JSON (-j), with or without -I, -r and -A, in any locale",
    .role = IMPORT_ONE,
    .options = (const char *const[]){"block", NULL},
    .recognizes = recognizes,
    .read = read_perf_stat,
};
