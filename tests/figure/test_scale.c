#include "support/testing.h"

#include "figure/scale.h"

static void assert_labels(struct interval range, bool log, enum notation notation, double wanted, const char *expected)
{
    struct scale scale = scale_make(range, log, notation);
    struct ticks ticks;
    scale_ticks(&scale, wanted, &ticks);
    g_autoptr(GString) labels = g_string_new(NULL);
    for (size_t i = 0; i < ticks.count; i++)
        g_string_append_printf(labels, "%s%s", i ? "|" : "", ticks.at[i].label);
    assert_string_equal(labels->str, expected);
}

static void test_ticks_are_round_and_share_a_prefix(void **state)
{
    assert_labels((struct interval){0, 1}, false, NOTATION_PLAIN, 5, "0|0.2|0.4|0.6|0.8|1.0");
    assert_labels((struct interval){0, 20000}, false, NOTATION_WHOLE, 4, "0|5k|10k|15k|20k");
    assert_labels((struct interval){0, 2}, false, NOTATION_WHOLE, 10, "0|1|2");
    assert_labels((struct interval){0, 3e6}, false, NOTATION_TIME, 3, "0|1 ms|2 ms|3 ms");
    assert_labels((struct interval){0, 3 << 20}, false, NOTATION_BYTES, 3, "0|1 MiB|2 MiB|3 MiB");
    assert_labels((struct interval){1, 1e4}, true, NOTATION_PLAIN, 4, "1|10|100|1k|10k");
}

static void test_a_deep_zoom_shows_every_digit(void **state)
{
    assert_labels((struct interval){1e9, 1e9 + 1000}, false, NOTATION_WHOLE, 2,
                  "1,000,000,000|1,000,000,500|1,000,001,000");
}

static void test_any_range_gives_rising_ticks_inside_it(void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(4);
    for (int round = 0; round < 5000; round++) {
        double min = g_rand_double_range(random, -1, 1) * pow(10, g_rand_int_range(random, -40, 120));
        double width = g_rand_double_range(random, -0.1, 1) * pow(10, g_rand_int_range(random, -40, 120));
        struct scale scale =
            scale_make((struct interval){min, min + width}, g_rand_boolean(random), g_rand_int_range(random, 0, 4));
        assert_true(scale.range.max > scale.range.min);
        struct ticks ticks;
        scale_ticks(&scale, g_rand_double_range(random, 0, 200), &ticks);
        for (size_t i = 0; i < ticks.count; i++) {
            double fraction = scale_fraction(&scale, ticks.at[i].value);
            assert_true(fraction > -0.01 && fraction < 1.01);
            assert_true(i == 0 || ticks.at[i].value > ticks.at[i - 1].value);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_ticks_are_round_and_share_a_prefix),
        cmocka_unit_test(test_a_deep_zoom_shows_every_digit),
        cmocka_unit_test(test_any_range_gives_rising_ticks_inside_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
