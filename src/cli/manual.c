#include "cli/manual.h"

#include "cli/help.h"

static const char HEAD[] =
    ".TH MEMLENS 1 \"\" \"memlens " MEMLENS_VERSION "\"\n"
    ".nh\n.ad l\n"
    ".SH NAME\nmemlens \\- " HELP_PURPOSE "\n"
    ".SH SYNOPSIS\n.B memlens\n.IR VERB \" [\" options \"] ...\"\n"
    ".SH DESCRIPTION\n"
    "\\fBrecord\\fR runs an unmodified program under one of the profilers and writes a run file.\n"
    "\\fBimport\\fR makes one from another tool's output.\n"
    "The other verbs read run files.\n"
    "Results go to standard output, and messages to standard error.\n"
    ".PP\nIn place of a verb, memlens takes MemSysExplorer's command line:\n"
    "see \\fBmemlens \\-p sniper \\-\\-help\\fR.\n"
    ".SH VERBS\n";

static const char TAIL[] = ".SH EXIT STATUS\n"
                           "0 on success, 2 for a mistake in the options and 1 for any other failure,\n"
                           "except where a verb says otherwise.\n"
                           ".SH FILES\n"
                           ".TP\n.I ~/.config/memlens/\nThe viewer's favourites.\n"
                           ".TP\n.I ~/.cache/memlens/\nWhat was slow to read or to measure. It may be deleted.\n"
                           ".SH SEE ALSO\n"
                           "The tutorials and the reference, which start at\n.I share/doc/memlens/README.md\n"
                           "where memlens is installed.\n";

/* As it would be typed: roff would take a leading dot for a request, and set hyphens and quotes as typography. */
static void print_text(FILE *out, const char *before, const char *text, const char *after)
{
    fprintf(out, "%s\\&", before);
    for (; *text; text++) {
        const char *escape = *text == '\\'   ? "\\e"
                             : *text == '-'  ? "\\-"
                             : *text == '\'' ? "\\(aq"
                             : *text == '`'  ? "\\(ga"
                             : *text == '^'  ? "\\(ha"
                                             : (char[]){*text, '\0'};
        fputs(escape, out);
    }
    fputs(after, out);
}

static void print_options(FILE *out, const struct option_spec *table)
{
    for (; table->name; table++) {
        if (table->letter == 'h')
            continue;
        fputs(".TP\n", out);
        if (table->letter)
            fprintf(out, "\\fB\\-%c\\fR, ", table->letter);
        print_text(out, "\\fB\\-\\-", table->name, "\\fR");
        if (table->argument)
            print_text(out, " \\fI", table->argument, "\\fR");
        print_text(out, "\n", table->help, "\n");
    }
}

static void print_verb(FILE *out, const struct verb *verb)
{
    g_autofree char *description = help_description(verb);
    fprintf(out, ".SS memlens %s [options] ", verb->name);
    print_text(out, "", verb->operands, "\n");
    print_text(out, "", description, "\n");
    print_text(out, ".PP\n.RS\n.EX\n", verb->example, "\n.EE\n.RE\n");
    g_autoptr(GArray) sections = help_sections(verb, NULL);
    for (guint i = 0; i < sections->len; i++) {
        const struct help_section *section = &g_array_index(sections, struct help_section, i);
        if (section->title)
            print_text(out, ".PP\n\\fB", section->title, "\\fR:\n");
        if (section->summary)
            print_text(out, "", section->summary, "\n");
        for (guint table = 0; table < section->tables->len; table++)
            print_options(out, section->tables->pdata[table]);
    }
}

void manual_print(FILE *out)
{
    fputs(HEAD, out);
    for (const struct verb *const *verb = verbs; *verb; verb++)
        print_verb(out, *verb);
    fputs(TAIL, out);
}
