#include "cli/completion.h"

#include <string.h>

#include "analysis/table.h"
#include "cli/profilers.h"
#include "cli/verbs.h"
#include "formats/importer.h"
#include "run/series.h"

/* What the words before the last one say. They need not make a valid command yet, so getopt cannot read them. */
struct line {
    FILE *out;
    const char *typed;
    const struct verb *verb;
    const struct profiler *profiler;
    const struct option_spec *wanting; /* the option whose value is being typed */
    const char *by, *first_operand;
    int program; /* the word at which the profiled program's command starts, or 0 */
};

/* The shell puts a candidate on the command line unquoted, and some come from a run file. */
static void offer(const struct line *line, const char *word)
{
    bool is_plain = !word[strspn(word, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "._-/")];
    if (is_plain && *word && g_str_has_prefix(word, line->typed))
        fprintf(line->out, "%s\n", word);
}

static const struct option_spec *find_option(const struct line *line, const char *word)
{
    g_autoptr(GPtrArray) tables = verb_tables(line->verb, line->profiler);
    for (guint i = 0; i < tables->len; i++)
        for (const struct option_spec *spec = tables->pdata[i]; spec->name; spec++)
            if (word[1] == '-' ? strcmp(word + 2, spec->name) == 0 : word[1] && word[1] == spec->letter && !word[2])
                return spec;
    return NULL;
}

static void read_value(struct line *line, const char *word)
{
    struct error ignored;
    if (strcmp(line->wanting->name, "profiler") == 0)
        line->profiler = profiler_find(word, &ignored);
    if (strcmp(line->wanting->name, "by") == 0)
        line->by = word;
    line->wanting = NULL;
}

/* bash splits "--by=line" into three words. */
static void read_words(struct line *line, char **words, int last)
{
    for (int i = 1; i < last && !line->program; i++) {
        const char *word = words[i];
        if (line->wanting) {
            if (strcmp(word, "=") != 0)
                read_value(line, word);
        } else if (strcmp(word, "--") == 0) {
            line->program = line->verb->runs_program ? i + 1 : 0;
        } else if (word[0] == '-') {
            const struct option_spec *option = find_option(line, word);
            line->wanting = option && option->argument ? option : NULL;
        } else if (strchr("=:", word[0]) || strchr("=:", words[i - 1][0])) {
            continue; /* the rest of a value such as KEY=VALUE */
        } else if (line->verb->runs_program) {
            line->program = i;
        } else if (!line->first_operand) {
            line->first_operand = word;
        }
    }
}

static void offer_verbs(const struct line *line)
{
    for (const struct verb *const *verb = verbs; *verb; verb++)
        offer(line, (*verb)->name);
}

static void offer_profilers(const struct line *line)
{
    for (const struct profiler *const *profiler = profilers; *profiler; profiler++)
        offer(line, (*profiler)->name);
}

static void offer_options(const struct line *line)
{
    g_autoptr(GPtrArray) tables = verb_tables(line->verb, line->profiler);
    for (guint i = 0; i < tables->len; i++) {
        for (const struct option_spec *spec = tables->pdata[i]; spec->name; spec++) {
            g_autofree char *word = g_strconcat("--", spec->name, NULL);
            offer(line, word);
        }
    }
}

static void offer_kinds(const struct line *line, struct run *run)
{
    g_auto(GStrv) kinds = table_kinds(run);
    for (char **kind = kinds; *kind; kind++)
        offer(line, *kind);
}

/* Without --by, `plot` and `export` mean a series, and the others a total. */
static void offer_metrics(const struct line *line, struct run *run)
{
    if (!line->by && g_strv_contains((const char *[]){"plot", "export", NULL}, line->verb->name)) {
        struct error ignored;
        g_autoptr(GPtrArray) list = series_list(run, &ignored);
        for (guint i = 0; list && i < list->len; i++)
            offer(line, ((const struct series *)list->pdata[i])->spec.metric);
        return;
    }
    struct table *table = table_open(run, line->by ?: "run");
    for (size_t i = 1; i < table_width(table); i++)
        offer(line, table_column(table, i)->name);
    table_close(table);
}

static void offer_from_run(const struct line *line, void (*offer_some)(const struct line *, struct run *))
{
    struct error ignored;
    bool exists = line->first_operand && g_file_test(line->first_operand, G_FILE_TEST_IS_REGULAR);
    struct run *run = exists ? run_open(line->first_operand, &ignored) : NULL;
    if (run)
        offer_some(line, run);
    run_close(run);
}

/* By the word that the help has for an operand or a value. */
static void offer_paths(const struct line *line, const char *placeholder)
{
    if (strstr(placeholder, "FILE") || strstr(placeholder, "TRACE"))
        fputs(":files\n", line->out);
    else if (strstr(placeholder, "RUN"))
        fputs(":runs\n", line->out);
    else if (strstr(placeholder, "DIR") || strstr(placeholder, "FOLDER"))
        fputs(":folders\n", line->out);
}

static void offer_values(const struct line *line)
{
    const struct option_spec *option = line->wanting;
    g_auto(GStrv) choices = g_strsplit(option->choices ?: "", ", ", -1);
    for (char **choice = choices; *choice; choice++)
        offer(line, *choice);
    if (strcmp(option->name, "profiler") == 0)
        offer_profilers(line);
    else if (strcmp(option->argument, "KIND") == 0)
        offer_from_run(line, offer_kinds);
    else if (strcmp(option->argument, "METRIC") == 0)
        offer_from_run(line, offer_metrics);
    else if (strcmp(option->argument, "FORMAT") == 0 && !option->choices)
        for (const struct importer *const *importer = importers; *importer; importer++)
            offer(line, (*importer)->name);
    offer_paths(line, option->argument);
}

static void offer_operands(const struct line *line)
{
    if (strstr(line->verb->operands, "VERB"))
        offer_verbs(line);
    if (strstr(line->verb->operands, "PROFILER"))
        offer_profilers(line);
    offer_paths(line, line->verb->operands);
}

void completion_print(FILE *out, char **words)
{
    struct error ignored;
    int last = (int)g_strv_length(words) - 1;
    struct line line = {out, last < 0 || strcmp(words[last], "=") == 0 ? "" : words[last]};
    if (last <= 0) {
        offer_verbs(&line);
        return;
    }
    line.verb = verb_find(words[0], &ignored);
    if (!line.verb) {
        fputs(":files\n", out);
        return;
    }
    read_words(&line, words, last);
    if (line.wanting)
        offer_values(&line);
    else if (!line.program && line.typed[0] == '-')
        offer_options(&line);
    else if (line.verb->runs_program)
        fprintf(out, ":command %d\n", line.program ?: last);
    else
        offer_operands(&line);
}
