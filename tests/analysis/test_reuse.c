#include <glib.h>

#include "analysis/reuse.h"
#include "support/testing.h"

/* The definition itself: a stack with the latest line on top. */
static uint64_t touch_stack(GArray *stack, uint64_t line)
{
    uint64_t distance = REUSE_COLD;
    for (guint i = stack->len; i-- > 0 && distance == REUSE_COLD;) {
        if (g_array_index(stack, uint64_t, i) == line) {
            distance = stack->len - 1 - i;
            g_array_remove_index(stack, i);
        }
    }
    g_array_append_val(stack, line);
    return distance;
}

static void test_random_touches_agree_with_a_stack(void **state)
{
    /* Enough touches for time to run out and the lines to be renumbered, more than once. */
    enum { TOUCHES = 1200000, LINES = 3000, CHUNK = 1000 };
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    g_autoptr(GArray) stack = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    struct reuse *single = reuse_new(), *batched = reuse_new();
    struct reuse_histogram expected = {0};
    uint64_t lines[CHUNK];
    for (int i = 0; i < TOUCHES; i++) {
        uint64_t pick = (uint64_t)g_rand_int_range(random, 0, g_rand_int_range(random, 0, 50) ? 20 : LINES);
        lines[i % CHUNK] = pick % 7 ? pick : pick << 50;
        uint64_t distance = touch_stack(stack, lines[i % CHUNK]);
        assert_int_equal(reuse_touch(single, lines[i % CHUNK]), distance);
        reuse_histogram_add(&expected, distance, 1);
        if (i % CHUNK == CHUNK - 1)
            reuse_touch_all(batched, lines, CHUNK);
    }
    assert_int_equal(reuse_histogram(batched)->cold, stack->len);
    assert_memory_equal(reuse_histogram(batched)->counts, expected.counts, stack->len * sizeof(uint64_t));
    free(expected.counts);
    reuse_free(single);
    reuse_free(batched);
}

static void test_a_scan_there_and_back_has_every_distance_once(void **state)
{
    enum { LINES = 700000 };
    struct reuse *reuse = reuse_new();
    for (uint64_t line = 0; line < LINES; line++)
        assert_int_equal(reuse_touch(reuse, line), REUSE_COLD);
    for (uint64_t back = 0; back < LINES; back++)
        assert_int_equal(reuse_touch(reuse, LINES - 1 - back), back);
    reuse_free(reuse);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_random_touches_agree_with_a_stack),
        cmocka_unit_test(test_a_scan_there_and_back_has_every_distance_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
