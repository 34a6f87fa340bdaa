#include "formats/gpgpusim/log.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "formats/gpgpusim/tags.h"
#include "formats/number.h"

enum {
    MAX_TAGS = 8192,
    MAX_TAG_LENGTH = 128,
    MAX_SAMPLE_NUMBERS = 1 << 24,
    EXACT_DIGITS = 15,
    NO_CYCLE = -1,
};

struct gpgpusim_log {
    struct input *in;
    GHashTable *tags; /* by lower-case name */
    struct gpgpusim_tag *first_tag, *cycle_tag;

    struct gpgpusim_sample samples[2];
    struct gpgpusim_sample *open, *previous;

    /* The line that ended the last sample by beginning this one. */
    const char *waiting;
    size_t waiting_length;

    bool last_line_may_be_cut, has_ended;
    char *problem;
};

static void free_tag(void *pointer)
{
    struct gpgpusim_tag *tag = pointer;
    g_free(tag->name);
    g_free(tag);
}

struct gpgpusim_log *gpgpusim_log_new(struct input *in)
{
    struct gpgpusim_log *log = g_new0(struct gpgpusim_log, 1);
    log->in = in;
    log->tags = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_tag);
    log->open = &log->samples[0];
    log->previous = &log->samples[1];
    return log;
}

void gpgpusim_log_free(struct gpgpusim_log *log)
{
    for (size_t i = 0; i < G_N_ELEMENTS(log->samples); i++) {
        g_free(log->samples[i].lines);
        g_free(log->samples[i].numbers);
    }
    g_hash_table_unref(log->tags);
    g_free(log->problem);
    g_free(log);
}

G_GNUC_PRINTF(2, 3) static bool stop(struct gpgpusim_log *log, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *cause = g_strdup_vprintf(format, args);
    va_end(args);
    if (!log->problem)
        log->problem = g_strdup_printf("line %" PRId64 " %s", input_line_number(log->in), cause);
    return false;
}

static struct gpgpusim_tag *intern_tag(struct gpgpusim_log *log, const char *name, size_t length)
{
    g_autofree char *key = g_ascii_strdown(name, (gssize)length);
    struct gpgpusim_tag *tag = g_hash_table_lookup(log->tags, key);
    if (tag || g_hash_table_size(log->tags) == MAX_TAGS)
        return tag;
    tag = g_new0(struct gpgpusim_tag, 1);
    tag->name = g_strndup(name, length);
    tag->length = length;
    uint64_t core;
    bool is_cflog =
        g_str_has_prefix(key, "cflog") && number_parse_u64(key + strlen("cflog"), 10, &core) && core < MAX_TAGS;
    tag->cflog_core = is_cflog ? (int64_t)core : -1;
    tag->is_known = is_cflog || gpgpusim_tag_meaning(key);
    if (strcmp(key, GPGPUSIM_CYCLE_TAG) == 0)
        log->cycle_tag = tag;
    g_hash_table_insert(log->tags, g_steal_pointer(&key), tag);
    return tag;
}

/* Finds the line's tag and moves `*text` past its colon. Samples repeat their lines, so the guess is mostly right. */
static inline struct gpgpusim_tag *read_tag(struct gpgpusim_log *log, const char **text, size_t length)
{
    uint32_t place = log->open->line_count;
    struct gpgpusim_tag *tag = place < log->previous->line_count ? log->previous->lines[place].tag : log->first_tag;
    if (G_LIKELY(tag && length > tag->length && (*text)[tag->length] == ':' &&
                 memcmp(*text, tag->name, tag->length) == 0)) {
        *text += tag->length + 1;
        return tag;
    }
    const char *name = *text + strspn(*text, " \t");
    size_t name_length = 0;
    while (g_ascii_isgraph(name[name_length]) && name[name_length] != ':')
        name_length++;
    const char *colon = name + name_length + strspn(name + name_length, " \t");
    if (*colon != ':' || name_length == 0 || name_length > MAX_TAG_LENGTH)
        return NULL;
    *text = colon + 1;
    return intern_tag(log, name, name_length);
}

static inline bool ends_number(char c)
{
    return c == ' ' || c == '\0' || c == '\t' || c == ',';
}

/* Anything but a short whole number. Returns its end; `*is_number` turns false for a word. */
static const char *read_unusual_number(const char *text, double *value, bool *is_number)
{
    char *end;
    *value = g_ascii_strtod(text, &end);
    bool is_word = end == text || !ends_number(*end);
    if (is_word || !isfinite(*value))
        *value = NAN;
    *is_number &= !is_word;
    return end + strcspn(end, " \t,");
}

static inline const char *read_number(const char *text, double *value, bool *is_number)
{
    const char *at = text;
    uint64_t digits = 0;
    for (; (unsigned)(*at - '0') <= 9; at++)
        digits = digits * 10 + (uint64_t)(*at - '0');
    *value = (double)(int64_t)digits;
    if (G_UNLIKELY(*at == '.' && at > text)) {
        double scale = 1;
        for (at++; (unsigned)(*at - '0') <= 9; at++, scale *= 10)
            digits = digits * 10 + (uint64_t)(*at - '0');
        *value = (double)digits / scale;
    }
    if (G_LIKELY(ends_number(*at) && at - text <= EXACT_DIGITS))
        return at;
    return read_unusual_number(text, value, is_number);
}

static bool make_room(struct gpgpusim_sample *sample, size_t line_length)
{
    size_t numbers = sample->number_count + line_length / 2 + 1;
    if (G_LIKELY(sample->line_count < sample->line_capacity && numbers <= sample->number_capacity))
        return true;
    if (numbers > MAX_SAMPLE_NUMBERS || sample->line_count > MAX_SAMPLE_NUMBERS)
        return false;
    sample->line_capacity = MAX(sample->line_capacity, 2 * (sample->line_count + 1));
    sample->number_capacity = MAX(sample->number_capacity, (uint32_t)(2 * numbers));
    sample->lines = g_renew(struct gpgpusim_line, sample->lines, sample->line_capacity);
    sample->numbers = g_renew(double, sample->numbers, sample->number_capacity);
    return true;
}

/* Fills in the next line of the open sample, without counting it yet. Returns whether it held numbers only. */
static inline bool read_numbers(struct gpgpusim_sample *sample, struct gpgpusim_tag *tag, const char *at,
                                const char *end)
{
    struct gpgpusim_line line = {.tag = tag, .first = sample->number_count};
    double *numbers = sample->numbers + line.first;
    bool all_numbers = true;
    while (*at) {
        if (ends_number(*at))
            line.has_pairs |= *at++ == ',';
        else
            at = read_number(at, &numbers[line.count++], &all_numbers);
    }
    sample->lines[sample->line_count] = line;
    return all_numbers && at == end;
}

static bool add_line(struct gpgpusim_log *log, struct gpgpusim_tag *tag, const char *text, const char *end)
{
    struct gpgpusim_sample *sample = log->open;
    if (!make_room(sample, (size_t)(end - text)))
        return stop(log, "has no room in a sample of %d numbers", MAX_SAMPLE_NUMBERS);
    /* A fork may print words under a tag of its own; under a known tag they mean damage. */
    if (!read_numbers(sample, tag, text, end) && tag->is_known)
        return stop(log, "holds something other than numbers");
    const struct gpgpusim_line *line = &sample->lines[sample->line_count];
    if (G_UNLIKELY(tag == log->cycle_tag)) {
        double cycle = line->count == 1 ? sample->numbers[line->first] : NAN;
        if (sample->cycle != NO_CYCLE)
            return stop(log, "gives its sample a second cycle count");
        if (!(cycle >= 0 && cycle <= GPGPUSIM_MAX_CYCLES))
            return stop(log, "has no cycle count from 0 to %.0f", GPGPUSIM_MAX_CYCLES);
        sample->cycle = (int64_t)cycle;
    }
    if (G_UNLIKELY(sample->line_count == 0))
        sample->start = input_line_mark(log->in);
    sample->line_count++;
    sample->number_count += line->count;
    return true;
}

/* Text above the log may look like a tag ("Run: 3"), but it does not come round again. */
static const char *find_first_line(struct gpgpusim_log *log, size_t *length)
{
    size_t size;
    g_autofree char *head = g_strdup(input_peek(log->in, &size));
    const char *cycle = strcasestr(head, GPGPUSIM_CYCLE_TAG);
    g_autoptr(GHashTable) tried = g_hash_table_new(NULL, NULL);
    for (const char *line; (line = input_line(log->in, length));) {
        const char *text = line;
        struct gpgpusim_tag *tag = read_tag(log, &text, *length);
        if (!tag || !g_hash_table_add(tried, tag))
            continue;
        g_autofree char *again = g_strconcat("\n", tag->name, ":", NULL);
        if (tag->is_known || (cycle && strstr(cycle, again))) {
            log->first_tag = tag;
            return line;
        }
    }
    return NULL;
}

static bool begins_next_sample(const struct gpgpusim_log *log, const struct gpgpusim_tag *tag)
{
    if (tag != log->first_tag || log->open->line_count == 0)
        return false;
    /* A tag with a line for each channel comes round within a sample too. */
    return log->open->cycle != NO_CYCLE || g_ascii_strncasecmp(tag->name, "dram", strlen("dram")) != 0;
}

/* Only a space after it, or being a lone zero, shows that an unended line's last number has all its digits. */
static bool may_be_cut(const char *line, size_t length)
{
    return line[length - 1] != ' ' && !g_str_has_suffix(line, " 0");
}

/* Reads until the next sample begins, and returns whether one did. */
static bool read_lines(struct gpgpusim_log *log)
{
    size_t length = log->waiting_length;
    const char *line = log->first_tag ? log->waiting : find_first_line(log, &length);
    for (; line; line = input_line(log->in, &length)) {
        const char *text = line;
        struct gpgpusim_tag *tag = read_tag(log, &text, length);
        if (G_UNLIKELY(!tag)) {
            size_t indent = strspn(line, " \t");
            if (indent == length || line[indent] == '#')
                continue;
            if (g_hash_table_size(log->tags) == MAX_TAGS)
                return stop(log, "has none of the log's first %d tags, and there is no room for more", MAX_TAGS);
            return stop(log, input_line_was_ended(log->in) ? "is not of the form 'tag: numbers'" : "is cut short");
        }
        if (G_UNLIKELY(begins_next_sample(log, tag))) {
            log->waiting = line;
            log->waiting_length = length;
            return log->open->cycle != NO_CYCLE || stop(log, "ends a sample that has no " GPGPUSIM_CYCLE_TAG);
        }
        if (!add_line(log, tag, text, line + length))
            return false;
        log->last_line_may_be_cut = G_UNLIKELY(!input_line_was_ended(log->in)) && may_be_cut(line, length);
    }
    return false;
}

static uint32_t count_lines(const struct gpgpusim_sample *sample, const struct gpgpusim_tag *tag)
{
    uint32_t count = 0;
    for (uint32_t i = 0; i < sample->line_count; i++)
        count += sample->lines[i].tag == tag;
    return count;
}

/* No later sample vouches for the last one, so it has to end as the one before it did. */
static bool last_sample_is_whole(const struct gpgpusim_log *log)
{
    const struct gpgpusim_sample *sample = log->open;
    if (sample->cycle == NO_CYCLE || log->last_line_may_be_cut)
        return false;
    const struct gpgpusim_line *last = &sample->lines[sample->line_count - 1];
    const char *reason;
    bool ended_cleanly = !log->problem && input_line_was_ended(log->in) && input_ending(log->in, &reason) != INPUT_CUT;
    if (log->previous->line_count == 0)
        return ended_cleanly && gpgpusim_tag_may_end_sample(last->tag->name, log->first_tag->name);
    const struct gpgpusim_line *model = &log->previous->lines[log->previous->line_count - 1];
    return count_lines(sample, model->tag) >= count_lines(log->previous, model->tag) &&
           (ended_cleanly || last->count >= model->count);
}

double gpgpusim_sample_value(const struct gpgpusim_sample *sample, const char *tag)
{
    for (uint32_t i = sample->line_count; i-- > 0;) {
        const struct gpgpusim_line *line = &sample->lines[i];
        if (line->count > 0 && g_ascii_strcasecmp(line->tag->name, tag) == 0)
            return sample->numbers[line->first];
    }
    return NAN;
}

static double instructions(const struct gpgpusim_sample *sample)
{
    return gpgpusim_sample_value(sample, GPGPUSIM_EARLIER_INSTRUCTIONS_TAG) +
           gpgpusim_sample_value(sample, GPGPUSIM_INSTRUCTIONS_TAG);
}

/* Cycles restart with each kernel, but the count of all instructions falls only where two logs were joined. */
static bool stop_at_another_simulation(struct gpgpusim_log *log)
{
    if (log->open->cycle > log->previous->cycle || !(instructions(log->open) < instructions(log->previous)))
        return false;
    log->has_ended = true;
    g_free(log->problem);
    log->problem = g_strdup_printf("the instruction count falls in the sample above line %" PRId64
                                   ", so another simulation begins there; import each log by itself",
                                   input_line_number(log->in));
    return true;
}

const struct gpgpusim_sample *gpgpusim_log_next(struct gpgpusim_log *log)
{
    if (log->has_ended)
        return NULL;
    struct gpgpusim_sample *sample = log->previous;
    log->previous = log->open;
    log->open = sample;
    sample->line_count = sample->number_count = 0;
    sample->cycle = NO_CYCLE;
    if (read_lines(log))
        return stop_at_another_simulation(log) ? NULL : sample;

    log->has_ended = true;
    bool is_whole = last_sample_is_whole(log);
    const char *reason;
    if (!log->problem || !input_line_was_ended(log->in)) {
        if (input_ending(log->in, &reason) != INPUT_WHOLE) {
            g_free(log->problem);
            log->problem = g_strdup(reason);
        } else if (!is_whole && sample->line_count > 0) {
            stop(log, log->last_line_may_be_cut ? "has no line end, so it may be cut short"
                                                : "is the last, and its sample is unfinished");
        }
    }
    return is_whole && !stop_at_another_simulation(log) ? sample : NULL;
}

const char *gpgpusim_log_problem(const struct gpgpusim_log *log)
{
    return log->problem;
}
