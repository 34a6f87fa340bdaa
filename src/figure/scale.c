#include "figure/scale.h"

#include <glib.h>
#include <stdio.h>
#include <string.h>

/* A range narrower than this share of its ends has too few distinct doubles for ticks. */
static const double MIN_RELATIVE_WIDTH = 1e-12;
/* How far below its maximum a logarithmic axis starts when its minimum is not positive. */
static const double LOG_FALLBACK_RATIO = 1e-3;
/* A tick this share of the range outside it is at its end but for rounding. */
static const double ROUNDING_SLACK = 1e-9;
static const double TINY = 1e-30;

enum { MAX_PREFIXED_DECIMALS = 3, MAX_DECIMALS = 9 };

struct prefixes {
    double base;
    size_t count;
    const char *names[7];
};

static const struct prefixes DECIMAL = {1000, 7, {"", "k", "M", "G", "T", "P", "E"}};
static const struct prefixes TIME = {1000, 4, {" ns", " µs", " ms", " s"}};
static const struct prefixes BINARY = {1024, 7, {" B", " KiB", " MiB", " GiB", " TiB", " PiB", " EiB"}};

struct interval interval_or(struct interval wanted, struct interval fallback)
{
    return (struct interval){isnan(wanted.min) ? fallback.min : wanted.min,
                             isnan(wanted.max) ? fallback.max : wanted.max};
}

struct scale scale_make(struct interval range, bool log, enum notation notation)
{
    double min = isfinite(range.min) ? CLAMP(range.min, -SCALE_LIMIT, SCALE_LIMIT) : 0;
    double max = isfinite(range.max) ? CLAMP(range.max, -SCALE_LIMIT, SCALE_LIMIT) : min;
    if (log) {
        max = max > TINY ? max : 1;
        min = min > TINY * LOG_FALLBACK_RATIO ? min : max * LOG_FALLBACK_RATIO;
    }
    if (max - min < TINY)
        max = min + fmax(log ? 0 : 1, fabs(min));
    max = fmax(max, min + fabs(min) * MIN_RELATIVE_WIDTH);
    return (struct scale){{min, max}, log, notation};
}

double scale_fraction(const struct scale *scale, double value)
{
    const struct interval *range = &scale->range;
    if (scale->log)
        return value > 0 ? log(value / range->min) / log(range->max / range->min) : -INFINITY;
    return (value - range->min) / (range->max - range->min);
}

static const struct prefixes *prefixes_of(enum notation notation)
{
    if (notation == NOTATION_TIME)
        return &TIME;
    return notation == NOTATION_BYTES ? &BINARY : &DECIMAL;
}

static size_t prefix_for(const struct prefixes *prefixes, double magnitude)
{
    size_t power = 0;
    while (power + 1 < prefixes->count && magnitude >= pow(prefixes->base, (double)power + 1))
        power++;
    return power;
}

void notation_format(enum notation notation, double value, char label[TICK_LABEL_SIZE])
{
    const struct prefixes *prefixes = prefixes_of(notation);
    size_t power = prefix_for(prefixes, fabs(value));
    double scaled = value / pow(prefixes->base, (double)power);
    g_snprintf(label, TICK_LABEL_SIZE, "%.*g%s", fabs(scaled) >= 999.5 ? 4 : 3, scaled, prefixes->names[power]);
}

static int decimals_for(double step)
{
    int decimals = 0;
    while (decimals <= MAX_DECIMALS && fabs(step - round(step)) > step * 1e-6) {
        step *= 10;
        decimals++;
    }
    return decimals;
}

/* Deep in a long run, ticks differ only in their last digits: 1,250,500 reads better than 1.2505M. */
static void format_in_full(double value, const char *suffix, char *label)
{
    char digits[TICK_LABEL_SIZE];
    g_snprintf(digits, sizeof digits, "%.0f", fabs(value));
    g_autoptr(GString) text = g_string_new(digits);
    for (gssize at = (gssize)text->len - 3; at > 0; at -= 3)
        g_string_insert_c(text, at, ',');
    g_snprintf(label, TICK_LABEL_SIZE, "%s%s%s", value < 0 ? "-" : "", text->str, suffix);
}

/* All labels of a linear axis share one prefix and one number of decimals. */
static void label_linear(const struct scale *scale, double step, struct tick *tick)
{
    const struct prefixes *prefixes = prefixes_of(scale->notation);
    double magnitude = fmax(fabs(scale->range.min), fabs(scale->range.max));
    bool short_enough = prefixes == &DECIMAL && magnitude < 1e4;
    size_t power = short_enough ? 0 : prefix_for(prefixes, magnitude);
    if (prefixes == &BINARY && power > 0 && step < pow(prefixes->base, (double)power) / 4)
        power--;
    double unit = pow(prefixes->base, (double)power);
    int decimals = decimals_for(step / unit);

    if (tick->value == 0)
        g_strlcpy(tick->label, "0", TICK_LABEL_SIZE);
    else if (decimals > MAX_DECIMALS || magnitude / unit > 1e15)
        g_snprintf(tick->label, TICK_LABEL_SIZE, "%.12g", tick->value);
    else if (decimals > MAX_PREFIXED_DECIMALS && step >= 1 && prefixes != &TIME)
        format_in_full(tick->value, prefixes->names[0], tick->label);
    else
        g_snprintf(tick->label, TICK_LABEL_SIZE, "%.*f%s", decimals, tick->value / unit, prefixes->names[power]);
}

static double round_step(double rough, enum notation notation)
{
    if (notation != NOTATION_PLAIN && rough < 1)
        return 1;
    if (notation == NOTATION_BYTES)
        return exp2(round(log2(rough)));
    double decade = pow(10, floor(log10(rough)));
    double leading = rough / decade;
    if (leading < M_SQRT2)
        return decade;
    if (leading < sqrt(10))
        return 2 * decade;
    return leading < sqrt(50) ? 5 * decade : 10 * decade;
}

static void linear_ticks(const struct scale *scale, double wanted, struct ticks *ticks)
{
    double width = scale->range.max - scale->range.min;
    double step = round_step(width / wanted, scale->notation);
    double slack = ROUNDING_SLACK * width / step;
    double first = ceil(scale->range.min / step - slack);
    double last = floor(scale->range.max / step + slack);
    for (size_t i = 0; i < MAX_TICKS && first + (double)i <= last; i++) {
        struct tick *tick = &ticks->at[ticks->count++];
        tick->value = (first + (double)i) * step;
        label_linear(scale, step, tick);
    }
}

static void add_log_tick(const struct scale *scale, double value, struct ticks *ticks)
{
    double fraction = scale_fraction(scale, value);
    if (ticks->count == MAX_TICKS || fraction < -ROUNDING_SLACK || fraction > 1 + ROUNDING_SLACK)
        return;
    struct tick *tick = &ticks->at[ticks->count++];
    tick->value = value;
    notation_format(scale->notation, value, tick->label);
}

static void log_ticks(const struct scale *scale, double wanted, struct ticks *ticks)
{
    double base = scale->notation == NOTATION_BYTES ? 2 : 10;
    double low = log(scale->range.min) / log(base), high = log(scale->range.max) / log(base);
    int stride = MAX(1, (int)round((high - low) / wanted));
    bool subdivides = base == 10 && high - low < fmax(wanted / 3, 1.5);
    for (int power = (int)floor(low); power <= (int)ceil(high); power++) {
        if (power % stride == 0)
            add_log_tick(scale, pow(base, power), ticks);
        if (subdivides) {
            add_log_tick(scale, 2 * pow(base, power), ticks);
            add_log_tick(scale, 5 * pow(base, power), ticks);
        }
    }
}

void scale_ticks(const struct scale *scale, double wanted, struct ticks *ticks)
{
    wanted = CLAMP(wanted, 2, MAX_TICKS / 2.0);
    ticks->count = 0;
    if (scale->log)
        log_ticks(scale, wanted, ticks);
    if (ticks->count < 2) {
        ticks->count = 0;
        linear_ticks(scale, wanted, ticks);
    }
}
