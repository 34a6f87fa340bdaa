#include "formats/perf/line.h"

#include <math.h>
#include <string.h>

#include "formats/number.h"

enum { TIME_DECIMALS = 9, CSV_DECIMALS = 2 };

#define DIGITS "0123456789"

static const struct perf_count no_count = {
    .time_s = NAN, .place = "", .event = "", .unit = "", .value = NAN, .share = NAN, .variation = NAN};

static char *skip_spaces(const char *text)
{
    while (*text == ' ' || *text == '\t')
        text++;
    return (char *)text;
}

/* perf never prints a count with three decimals, so a sign before exactly three digits groups thousands. */
static char *scan_count(const char *text, double *value)
{
    double with_comma;
    const char *point_end = number_scan(text, '.', value);
    if (!point_end || (*point_end != ',' && *point_end != '.' && !memchr(text, '.', (size_t)(point_end - text))))
        return (char *)point_end;
    const char *comma_end = number_scan(text, ',', &with_comma);
    if (!comma_end || comma_end < point_end)
        return (char *)point_end;
    *value = with_comma;
    return (char *)comma_end;
}

/* Times and percentages are never grouped. */
static char *scan_plain(const char *text, double *value)
{
    return (char *)number_scan(text, text[strspn(text, DIGITS)] == ',' ? ',' : '.', value);
}

static char *scan_value(const char *text, struct perf_count *count)
{
    static const char *const reasons[] = {"not supported", "not counted"};
    if (*text != '<')
        return g_ascii_isdigit(*text) ? scan_count(text, &count->value) : NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(reasons); i++) {
        size_t length = strlen(reasons[i]);
        if (g_ascii_strncasecmp(text + 1, reasons[i], length) == 0 && text[1 + length] == '>') {
            count->missing = reasons[i];
            return (char *)text + length + 2;
        }
    }
    return NULL;
}

/* Sockets, dies, cores and nodes ("S0-D0-C1", "N0") are followed by their number of CPUs. */
static bool has_cpu_count(const char *place)
{
    return (*place == 'S' || *place == 'N') && g_ascii_isdigit(place[1]);
}

static bool is_place(const char *word)
{
    const char *dash = strrchr(word, '-');
    return has_cpu_count(word) || (g_ascii_strncasecmp(word, "CPU", 3) == 0 && g_ascii_isdigit(word[3])) ||
           (dash && dash[1] && dash[1 + strspn(dash + 1, DIGITS)] == '\0');
}

/* Ends the word at `*text`, and moves on to the next. */
static char *take_word(char **text)
{
    char *word = *text;
    char *end = word;
    while (*end && *end != ' ' && *end != '\t')
        end++;
    *text = skip_spaces(end);
    *end = '\0';
    return word;
}

static bool is_unit(const char *word)
{
    static const char *const units[] = {"msec",  "ms",  "usec", "us", "nsec", "ns",    "Joules",
                                        "Bytes", "KiB", "MiB",  "MB", "C",    "mWatts"};
    for (size_t i = 0; i < G_N_ELEMENTS(units); i++) {
        if (g_ascii_strcasecmp(word, units[i]) == 0)
            return true;
    }
    return false;
}

/* "# 1.5 GHz  ( +- 0.9% )  (29.45%)" */
static void read_remarks(const char *text, struct perf_count *count)
{
    while ((text = strchr(text, '('))) {
        text = skip_spaces(text + 1);
        bool is_variation = g_str_has_prefix(text, "+-");
        double percent;
        const char *end = scan_plain(is_variation ? skip_spaces(text + 2) : text, &percent);
        if (end && *end == '%')
            *(is_variation ? &count->variation : &count->share) = percent;
    }
}

static inline bool starts_remark(char c)
{
    return c == '\0' || c == '#' || c == '(' || c == '[';
}

bool perf_parse_text(char *line, struct perf_count *count)
{
    *count = no_count;
    char *at = skip_spaces(line);
    size_t whole = strspn(at, DIGITS);
    if (whole > 0 && (at[whole] == '.' || at[whole] == ',') && strspn(at + whole + 1, DIGITS) == TIME_DECIMALS)
        scan_plain(take_word(&at), &count->time_s);
    if (!g_ascii_isdigit(*at) && *at != '<') {
        if (!is_place(count->place = take_word(&at)))
            return false;
        if (has_cpu_count(count->place))
            take_word(&at);
    }
    char *end = scan_value(at, count);
    if (!end || (at = skip_spaces(end)) == end || starts_remark(*at))
        return false;
    count->event = take_word(&at);
    if (!starts_remark(*at) && is_unit(count->event)) {
        count->unit = count->event;
        count->event = take_word(&at);
    }
    if (!starts_remark(*at) && !*count->place && strcmp(count->event, "seconds") != 0)
        count->place = take_word(&at);
    if (g_str_has_prefix(at, "(msec)"))
        count->unit = "msec";
    read_remarks(at, count);
    return starts_remark(*at) && g_ascii_isalpha(*count->event);
}

static bool is_digits(const char *text)
{
    return *text && text[strspn(text, DIGITS)] == '\0';
}

/* With -x, perf quotes nothing: a decimal comma, or one inside "cpu/event=1,umask=2/", splits a field in two. */
static void join_with_next(struct csv_fields *fields, int index)
{
    char *end = strchr(fields->at[index], '\0');
    *end = ',';
    memmove(end + 1, fields->at[index + 1], strlen(fields->at[index + 1]) + 1);
    fields->count--;
    memmove(&fields->at[index + 1], &fields->at[index + 2], (size_t)(fields->count - index - 1) * sizeof *fields->at);
}

static bool is_inside_slashes(const char *text)
{
    const char *slash = strchr(text, '/');
    return slash && !strchr(slash + 1, '/');
}

/* The fields before the value: [time] [place [CPUs]]. Returns the value's index, or -1. */
static int read_csv_head(struct csv_fields *fields, int value, struct perf_count *count)
{
    char **at = fields->at;
    int next = 0;
    bool may_be_split = value > 0 && *at[value + 1] && is_digits(at[value - 1]) && strlen(at[value]) == CSV_DECIMALS;
    if (next < value && g_ascii_strcasecmp(at[0], "summary") == 0)
        count->is_summary = ++next;
    else if (next < value - may_be_split && !is_place(at[0]) && scan_plain(at[0], &count->time_s))
        next++;
    if (next < value && is_place(at[next])) {
        count->place = at[next];
        next += 1 + has_cpu_count(at[next]);
    }
    if (next == value - 1 && may_be_split)
        join_with_next(fields, --value);
    return next == value ? value : -1;
}

/* The fields after the event: [cgroup] [variation] runtime share [metric unit]. */
static bool read_csv_tail(struct csv_fields *fields, int next, struct perf_count *count)
{
    enum { FIELDS_AFTER_SHARE = 2 };
    char **at = fields->at;
    if (next < fields->count && !g_ascii_isdigit(*at[next]) && !*count->place)
        count->place = at[next++];
    if (next + 1 < fields->count && is_digits(at[next]) && strlen(at[next + 1]) == CSV_DECIMALS + 1 &&
        at[next + 1][CSV_DECIMALS] == '%' && next + 3 < fields->count)
        join_with_next(fields, next);
    if (next < fields->count && g_str_has_suffix(at[next], "%"))
        scan_plain(at[next++], &count->variation);
    if (++next >= fields->count || !g_ascii_isdigit(*at[next - 1]))
        return false;
    if (fields->count - next > FIELDS_AFTER_SHARE + 1 && is_digits(at[next]) && is_digits(at[next + 1]) &&
        strlen(at[next + 1]) == CSV_DECIMALS)
        join_with_next(fields, next);
    const char *end = scan_plain(at[next], &count->share);
    return end && *end == '\0' && count->share <= 100;
}

bool perf_parse_csv(char *line, char separator, struct csv_fields *scratch, struct perf_count *count)
{
    enum { MAX_HEAD_FIELDS = 4, MAX_EVENT_TERMS = 32 };
    *count = no_count;
    if (!csv_split(scratch, line, separator))
        return false;
    char **at = scratch->at;
    int value = 0;
    for (;; value++) {
        if (value > MAX_HEAD_FIELDS || value + 2 >= scratch->count)
            return false;
        if ((g_ascii_isdigit(*at[value]) || *at[value] == '<') && !g_ascii_isdigit(*at[value + 1]) &&
            g_ascii_isalpha(*at[value + 2]))
            break;
    }
    if ((value = read_csv_head(scratch, value, count)) < 0)
        return false;
    int event = value + 2;
    for (int terms = 0; terms < MAX_EVENT_TERMS && is_inside_slashes(at[event]) && event + 1 < scratch->count; terms++)
        join_with_next(scratch, event);
    count->unit = at[value + 1];
    count->event = at[event];
    const char *end = scan_value(at[value], count);
    return end && *end == '\0' && read_csv_tail(scratch, event + 1, count);
}

static char *take_string(char **text)
{
    char *start = *text + 1;
    char *end = strchr(start, '"');
    if (!end)
        return NULL;
    *end = '\0';
    *text = end + 1;
    return start;
}

static void set_json_member(struct perf_count *count, const char *key, const char *text, bool *has_value)
{
    static const char *const places[] = {"cpu",    "core",  "die",     "socket", "node",
                                         "thread", "cache", "cluster", "cgroup", NULL};
    if (strcmp(key, "counter-value") == 0)
        *has_value = scan_value(text, count);
    else if (strcmp(key, "event") == 0)
        count->event = text;
    else if (strcmp(key, "unit") == 0)
        count->unit = text;
    else if (strcmp(key, "pcnt-running") == 0)
        scan_plain(text, &count->share);
    else if (strcmp(key, "interval") == 0 || strcmp(key, "timestamp") == 0)
        scan_plain(text, &count->time_s);
    else if (strcmp(key, "variance") == 0)
        scan_plain(text, &count->variation);
    else if (*key != 'm' && *key != 'e' && g_strv_contains(places, key))
        count->place = text;
}

/* Not for a JSON library: in many locales perf writes its numbers with a decimal comma, which is not JSON. */
bool perf_parse_json(char *line, struct perf_count *count)
{
    *count = no_count;
    bool has_value = false;
    char *at = skip_spaces(line);
    if (*at != '{' || !strchr(at, '}'))
        return false;
    while ((at = strchr(at, '"'))) {
        const char *key = take_string(&at);
        if (!key || *(at = skip_spaces(at)) != ':')
            return false;
        at = skip_spaces(at + 1);
        const char *text = *at == '"' ? take_string(&at) : at;
        if (!text)
            return false;
        set_json_member(count, key, text, &has_value);
    }
    return has_value && *count->event;
}

const char *perf_parse_seconds(const char *line, double *seconds, double *error)
{
    const char *at = scan_plain(skip_spaces(line), seconds);
    *error = NAN;
    if (at && g_str_has_prefix(at = skip_spaces(at), "+-"))
        at = scan_plain(skip_spaces(at + 2), error);
    if (!at || g_ascii_strncasecmp(at = skip_spaces(at), "seconds ", strlen("seconds ")) != 0)
        return NULL;
    return skip_spaces(at + strlen("seconds "));
}
