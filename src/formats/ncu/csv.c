/*
 * ncu --csv. The raw page has a row for each launch and a column for each metric, with a row of units under the header.
 * The details page and the summary have a row for each metric.
 */
#include <string.h>

#include "formats/csv_reader.h"
#include "formats/ncu/launches.h"

enum field {
    ID,
    PROCESS,
    PROGRAM,
    HOST,
    KERNEL,
    GRID,
    BLOCK,
    DEVICE,
    CC,
    CONTEXT,
    STREAM,
    KERNEL_TIME,
    INVOCATIONS,
    SECTION,
    METRIC,
    UNIT,
    VALUE,
    MINIMUM,
    MAXIMUM,
    AVERAGE,
    RULE,
    ADVICE,
    SPEEDUP,
    FIELD_COUNT
};

static const char *const field_names[FIELD_COUNT] = {
    "ID",
    "Process ID",
    "Process Name",
    "Host Name",
    "Kernel Name|Function Name|Demangled Name",
    "Grid Size",
    "Block Size",
    "Device",
    "CC",
    "Context",
    "Stream",
    "Kernel Time",
    "Invocations",
    "Section Name",
    "Metric Name",
    "Metric Unit",
    "Metric Value",
    "Minimum",
    "Maximum",
    "Average",
    "Rule Name",
    "Rule Description",
    "Estimated Speedup",
};

static const char *const required[] = {"Kernel Name|Function Name|Demangled Name", "Process ID|Metric Name", NULL};

struct reader {
    struct csv_reader csv;
    struct ncu_launches *launches;
    int at[FIELD_COUNT];
    GString *identity, *next_identity; /* of the open launch, and of the row */
    struct ncu_column **raw;           /* by CSV column, for the raw page */
};

static const char *field(const struct reader *reader, enum field which)
{
    return csv_field(&reader->csv, reader->at[which]);
}

static bool start_launch(struct reader *reader, struct error *err)
{
    if (reader->identity->len == 0) {
        ncu_launches_set_fact(reader->launches, "command", field(reader, PROGRAM));
        ncu_launches_set_fact(reader->launches, "compute_capability", field(reader, CC));
    }
    struct ncu_launch launch = {field(reader, KERNEL), field(reader, GRID), field(reader, BLOCK),
                                field(reader, DEVICE)};
    g_string_assign(reader->identity, reader->next_identity->str);
    return (reader->at[INVOCATIONS] < 0 || csv_number(&reader->csv, reader->at[INVOCATIONS], &launch.count, err)) &&
           ncu_launches_start(reader->launches, &launch, err);
}

static bool is_next_launch(struct reader *reader)
{
    static const enum field with_id[] = {ID, PROCESS, FIELD_COUNT};
    static const enum field without_id[] = {PROCESS, KERNEL, GRID, BLOCK, DEVICE, FIELD_COUNT};
    g_string_truncate(reader->next_identity, 0);
    for (const enum field *which = reader->at[ID] >= 0 ? with_id : without_id; *which != FIELD_COUNT; which++)
        g_string_append_c(g_string_append(reader->next_identity, field(reader, *which)), '\n');
    return !g_string_equal(reader->next_identity, reader->identity);
}

static bool set_value(struct reader *reader, struct ncu_column *column, int at, struct error *err)
{
    if (!ncu_launches_wants(reader->launches, column))
        return true;
    double value;
    enum csv_value kind = csv_value(&reader->csv, at, &value, err);
    if (kind == CSV_NUMBER)
        ncu_launches_set(reader->launches, column, value);
    else if (kind == CSV_TEXT && strcmp(csv_field(&reader->csv, at), "no data") != 0)
        ncu_launches_set_text(reader->launches, column, csv_field(&reader->csv, at));
    return kind != CSV_AMBIGUOUS;
}

static bool read_metric_row(struct reader *reader, struct error *err)
{
    if (is_next_launch(reader) && !start_launch(reader, err))
        return false;
    double low;
    double high;
    if (*field(reader, ADVICE) && csv_value(&reader->csv, reader->at[SPEEDUP], &high, err) != CSV_AMBIGUOUS)
        ncu_launches_advise(reader->launches, field(reader, RULE), field(reader, ADVICE), high);
    if (!*field(reader, METRIC))
        return true;
    struct ncu_column *column =
        ncu_launches_column(reader->launches, field(reader, SECTION), field(reader, METRIC), field(reader, UNIT));
    if (reader->at[AVERAGE] < 0)
        return set_value(reader, column, reader->at[VALUE], err);
    if (csv_value(&reader->csv, reader->at[MINIMUM], &low, err) == CSV_AMBIGUOUS ||
        csv_value(&reader->csv, reader->at[MAXIMUM], &high, err) == CSV_AMBIGUOUS)
        return false;
    if (ncu_launches_wants(reader->launches, column))
        ncu_launches_set_range(reader->launches, column, low, high);
    return set_value(reader, column, reader->at[AVERAGE], err);
}

/* With no row of units, the values are taken to be in base units. */
static void read_units(struct reader *reader, bool is_unit_row)
{
    int count = (int)reader->csv.header->len;
    if (!reader->raw)
        reader->raw = g_new0(struct ncu_column *, count);
    for (int at = 0; at < count; at++) {
        const char *name = reader->csv.header->pdata[at];
        const char *unit = is_unit_row ? csv_field(&reader->csv, at) : "";
        int which = 0;
        while (which < FIELD_COUNT && reader->at[which] != at)
            which++;
        if (which == FIELD_COUNT && *name)
            reader->raw[at] = ncu_launches_column(reader->launches, "", name, unit);
    }
}

static bool read_launch_row(struct reader *reader, struct error *err)
{
    bool is_unit_row = !*field(reader, KERNEL);
    if (is_unit_row || !reader->raw)
        read_units(reader, is_unit_row);
    if (is_unit_row)
        return true;
    is_next_launch(reader);
    bool ok = start_launch(reader, err);
    for (int at = 0; ok && at < (int)reader->csv.header->len; at++)
        ok = set_value(reader, reader->raw[at], at, err);
    return ok;
}

static bool read_rows(struct reader *reader, struct error *err)
{
    for (int which = 0; which < FIELD_COUNT; which++)
        reader->at[which] = csv_column(&reader->csv, field_names[which]);
    while (csv_next_row(&reader->csv)) {
        const char *first = csv_field(&reader->csv, 0);
        ncu_note_log_line(reader->launches, first);
        bool is_other_output =
            g_str_has_prefix(first, "==") || reader->csv.row.count <= MAX(reader->at[KERNEL], reader->at[METRIC]);
        const char *number = field(reader, reader->at[ID] >= 0 ? ID : PROCESS);
        is_other_output |= *number && !g_ascii_isdigit(*number); /* such as a row of totals from a spreadsheet */
        if (!is_other_output &&
            !(reader->at[METRIC] >= 0 ? read_metric_row(reader, err) : read_launch_row(reader, err)))
            return false;
    }
    return true;
}

static bool read_csv(struct import *import, struct input *in, struct error *err)
{
    g_autoptr(GString) identity = g_string_new(NULL);
    g_autoptr(GString) next_identity = g_string_new(NULL);
    struct ncu_launches *launches = ncu_launches_new(import);
    struct reader reader = {.csv = {.on_preamble = ncu_note_log_line, .context = launches},
                            .launches = launches,
                            .identity = identity,
                            .next_identity = next_identity};
    bool ok = csv_reader_start(&reader.csv, in, required, err) && read_rows(&reader, err);
    ok = ncu_launches_finish(launches, ok, err);
    import_note_cut_row(import, &reader.csv);
    csv_reader_clear(&reader.csv);
    g_free(reader.raw);
    return ok;
}

static bool recognizes_csv(const char *head, size_t size)
{
    return csv_has_header(head, required);
}

const struct importer ncu_csv_importer = {
    .name = "ncu-csv",
    .tool = NCU_TOOL,
    .summary = "Nsight Compute's --csv: the raw page, the details page or the summary",
    .role = IMPORT_ONE,
    .columns = required,
    .recognizes = recognizes_csv,
    .read = read_csv,
};
