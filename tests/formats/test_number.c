/* Numbers in every locale, against the C library. */
#include <stdio.h>
#include <string.h>

#include "formats/number.h"
#include "support/testing.h"

static char *spell(const char *plain, const char *group, char decimal)
{
    GString *text = g_string_new(NULL);
    size_t whole = strcspn(plain, ".");
    for (size_t i = 0; plain[i]; i++) {
        if (i > 0 && i < whole && (whole - i) % 3 == 0)
            g_string_append(text, group);
        g_string_append_c(text, plain[i] == '.' ? decimal : plain[i]);
    }
    return g_string_free(text, false);
}

static void test_every_spelling_gives_the_nearest_double(void **state)
{
    static const struct {
        const char *group;
        char decimal;
    } locales[] = {{"", '.'}, {"", ','}, {",", '.'}, {".", ','}, {" ", ','}, {"\u202f", ','}, {"'", '.'}};
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int round = 0; round < 20000; round++) {
        double size = (double)(UINT64_C(1) << g_rand_int_range(random, 0, 63));
        g_autofree char *plain = g_strdup_printf("%.*f", g_rand_int_range(random, 0, 10), g_rand_double(random) * size);
        size_t locale = round % G_N_ELEMENTS(locales);
        g_autofree char *text = spell(plain, locales[locale].group, locales[locale].decimal);
        double value;
        assert_true(number_parse(text, locales[locale].decimal, &value));
        assert_true(value == g_ascii_strtod(plain, NULL));
        char sign = number_decimal_sign(text);
        assert_true(sign == 0 || sign == locales[locale].decimal);

        char written[NUMBER_TEXT_BYTES];
        *number_format(written, value) = '\0';
        assert_true(g_ascii_strtod(written, NULL) == value);
    }
}

static void test_what_is_not_a_number(void **state)
{
    static const char *const texts[] = {"",         "-",     ".",  "1,23",  "1,2345",
                                        "1234,567", "0,123", "1e", "1.2.3", "12 apples"};
    double value;
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        assert_false(number_parse(texts[i], '.', &value));
    uint64_t whole;
    assert_true(number_parse_u64("0xFFFFffffFFFFffff", 10, &whole) && whole == UINT64_MAX);
    assert_false(number_parse_u64("18446744073709551616", 10, &whole));
    assert_true(number_parse_whole("13,405,630,806,889,529.0", '.', &whole) && whole == UINT64_C(13405630806889529));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_every_spelling_gives_the_nearest_double),
        cmocka_unit_test(test_what_is_not_a_number),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
