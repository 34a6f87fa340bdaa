#include "formats/number.h"

#include <glib.h>
#include <math.h>
#include <stdckdint.h>
#include <string.h>

#include "base/text.h"

enum {
    GROUP_DIGITS = 3,
    INDIAN_GROUP_DIGITS = 2, /* 12,34,567 */
    EXACT_DIGITS = 15,       /* so many decimal digits always fit a double, as does that power of ten */
    ROUND_TRIP_DIGITS = 17,
    LONGEST_NUMBER = 64,
};

static const double powers_of_ten[EXACT_DIGITS + 1] = {1e0, 1e1, 1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                                       1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15};

static inline bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static inline size_t count_digits(const char *text)
{
    size_t count = 0;
    while (is_digit(text[count]))
        count++;
    return count;
}

static size_t group_sign_length(const char *text, char decimal)
{
    if (*text == ',' || *text == '.' || *text == '\'' || *text == ' ')
        return *text != decimal;
    if ((unsigned char)*text < 0x80)
        return 0;
    static const char *const signs[] = {"\u00a0", "\u202f", "\u2009", "\u2019"};
    for (size_t i = 0; i < G_N_ELEMENTS(signs); i++) {
        if (strncmp(text, signs[i], strlen(signs[i])) == 0)
            return strlen(signs[i]);
    }
    return 0;
}

/* The end of the whole part that starts at `text`. */
static const char *skip_whole_part(const char *text, char decimal)
{
    size_t digits = count_digits(text);
    const char *end = text + digits;
    if (digits == 0 || digits > GROUP_DIGITS || *text == '0')
        return end;
    const char *at = end;
    for (size_t sign; (sign = group_sign_length(at, decimal)) > 0; at += sign + digits) {
        digits = count_digits(at + sign);
        if (digits == GROUP_DIGITS)
            end = at + sign + digits;
        else if (digits != INDIAN_GROUP_DIGITS)
            break;
    }
    return end;
}

static const char *skip_exponent(const char *text)
{
    if (*text != 'e' && *text != 'E')
        return text;
    const char *digits = text + 1 + (text[1] == '+' || text[1] == '-');
    return is_digit(*digits) ? digits + count_digits(digits) : text;
}

static double convert_slowly(const char *text, const char *end, char decimal)
{
    char plain[LONGEST_NUMBER + 1];
    size_t length = 0;
    for (; text < end; text++) {
        if (*text == decimal)
            plain[length++] = '.';
        else if (g_ascii_isalnum(*text) || *text == '-' || *text == '+')
            plain[length++] = *text;
    }
    plain[length] = '\0';
    return g_ascii_strtod(plain, NULL);
}

/* In one pass, a text that is only a short number, perhaps with groups of three and a fraction. Otherwise NULL. */
static inline const char *scan_usual(const char *text, char decimal, double *value)
{
    uint64_t mantissa = 0;
    const char *at = text;
    for (; is_digit(*at); at++)
        mantissa = mantissa * 10 + (uint64_t)(*at - '0');
    size_t digits = (size_t)(at - text), decimals = 0;
    char group = digits > GROUP_DIGITS || *text == '0' ? decimal : decimal == '.' ? ',' : '.';
    if (digits == 0)
        return NULL;
    for (; group != decimal && *at == group && count_digits(at + 1) == GROUP_DIGITS; at += 1 + GROUP_DIGITS) {
        mantissa = mantissa * 1000 + (uint64_t)((at[1] - '0') * 100 + (at[2] - '0') * 10 + (at[3] - '0'));
        digits += GROUP_DIGITS;
    }
    if (*at && *at == decimal && is_digit(at[1])) {
        for (at++; is_digit(*at); at++, decimals++)
            mantissa = mantissa * 10 + (uint64_t)(*at - '0');
    }
    if (*at || digits + decimals > EXACT_DIGITS)
        return NULL;
    *value = decimals ? (double)(int64_t)mantissa / powers_of_ten[decimals] : (double)(int64_t)mantissa;
    return at;
}

const char *number_scan(const char *text, char decimal, double *value)
{
    const char *usual_end = scan_usual(text, decimal, value);
    if (usual_end)
        return usual_end;

    const char *start = text + (*text == '-' || *text == '+');
    const char *end = skip_whole_part(start, decimal);
    size_t decimals = *end == decimal ? count_digits(end + 1) : 0;
    if (decimals > 0)
        end += 1 + decimals;
    const char *exponent_end = skip_exponent(end);
    if (end == start || exponent_end - text > LONGEST_NUMBER)
        return NULL;

    uint64_t mantissa = 0;
    int digits = 0;
    for (const char *at = start; at < end; at++) {
        if (is_digit(*at) && ++digits <= EXACT_DIGITS)
            mantissa = mantissa * 10 + (uint64_t)(*at - '0');
    }
    if (digits > EXACT_DIGITS || exponent_end > end)
        *value = convert_slowly(text, exponent_end, decimal);
    else
        *value = (*text == '-' ? -1.0 : 1.0) * (double)mantissa / powers_of_ten[decimals];
    return exponent_end;
}

bool number_parse(const char *text, char decimal, double *value)
{
    const char *end = number_scan(text, decimal, value);
    return end && *end == '\0';
}

char number_decimal_sign(const char *text)
{
    double value;
    const char *with_point = number_scan(text, '.', &value);
    const char *with_comma = number_scan(text, ',', &value);
    if (with_point == with_comma)
        return 0;
    return !with_comma || (with_point && with_point > with_comma) ? '.' : ',';
}

bool number_parse_u64(const char *text, unsigned base, uint64_t *value)
{
    if (text[0] == '0' && (text[1] == 'x' || text[1] == 'X')) {
        text += 2;
        base = 16;
    }
    uint64_t result = 0;
    const char *at = text;
    for (; *at; at++) {
        unsigned letter = (unsigned)(*at | 0x20) - 'a';
        unsigned digit = is_digit(*at) ? (unsigned)(*at - '0') : letter < 6 ? letter + 10 : base;
        if (digit >= base || ckd_mul(&result, result, base) || ckd_add(&result, result, digit))
            return false;
    }
    *value = result;
    return at > text;
}

bool number_parse_whole(const char *text, char decimal, uint64_t *value)
{
    if (number_parse_u64(text, 10, value))
        return true;
    const char *end = skip_whole_part(text, decimal);
    if (*end && ((*end != '.' && *end != ',') || end[1 + strspn(end + 1, "0")] != '\0'))
        return false;
    char digits[LONGEST_NUMBER + 1];
    size_t length = 0;
    for (; text < end && length < LONGEST_NUMBER; text++) {
        if (is_digit(*text))
            digits[length++] = *text;
    }
    digits[length] = '\0';
    return number_parse_u64(digits, 10, value);
}

char *number_format(char *text, double value)
{
    if (fabs(value) < 0x1p62 && value == (double)(int64_t)value) {
        if (value < 0)
            *text++ = '-';
        return text_put_number(text, (uint64_t)fabs(value), 10);
    }
    static const char *const formats[] = {"%.15g", "%.16g", "%.17g"};
    for (int digits = EXACT_DIGITS; digits <= ROUND_TRIP_DIGITS; digits++) {
        g_ascii_formatd(text, NUMBER_TEXT_BYTES, formats[digits - EXACT_DIGITS], value);
        if (g_ascii_strtod(text, NULL) == value)
            break;
    }
    return text + strlen(text);
}
