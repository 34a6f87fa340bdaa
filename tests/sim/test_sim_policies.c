/* Each case is one set of four ways. Letters are lines, and the expected string has H for a hit and . for a miss. */
#include "sim/sim_testing.h"

static uint64_t ticks;
static bool hit;

static void expect(enum cache_policy policy, const char *lines, const char *expected)
{
    struct cache *cache = cache_new((struct cache_shape){1, 4, policy, 2, 2}, &ticks, false);
    g_autofree char *outcome = g_strdup(lines);
    for (char *at = outcome; *at; at++) {
        cache_access(cache, (uint64_t)*at, &hit);
        *at = hit ? 'H' : '.';
    }
    cache_free(cache);
    assert_string_equal(outcome, expected);
}

static void test_lru(void **state)
{
    expect(CACHE_LRU, "abcdeabcde", ".........."); /* each leaves just before its reuse */
    expect(CACHE_LRU, "abcdaeab", "....H.H.");     /* e replaces b */
}

static void test_mru(void **state)
{
    expect(CACHE_MRU, "abcdeabcde", ".....HHH.H"); /* e replaces d, and d replaces c */
}

static void test_round_robin_ignores_hits(void **state)
{
    expect(CACHE_ROUND_ROBIN, "abcdaebab", "....H.H.."); /* e replaces a, and a replaces b */
}

static void test_plru(void **state)
{
    expect(CACHE_PLRU, "abcdaebc", "....H.H."); /* a's hit points the tree at c, where LRU would take b */
}

static void test_nru(void **state)
{
    /* Filling d clears the others' bits. After a and b are used again, only c's is clear. */
    expect(CACHE_NRU, "abcdabeabdc", "....HH.HHH.");
}

static void test_nmru(void **state)
{
    expect(CACHE_NMRU, "abcdaeab", "....H.H."); /* the pointer stands at a, the newest, and moves on to b */
    expect(CACHE_NMRU, "abcdabea", "....HH.."); /* now a is not the newest; LRU would take c */
}

static void test_srrip_outlasts_a_scan(void **state)
{
    expect(CACHE_SRRIP, "aaabbbcdefghab", ".HH.HH......HH");
    expect(CACHE_LRU, "aaabbbcdefghab", ".HH.HH........");
}

static void test_random_takes_every_way_alike(void **state)
{
    struct cache *cache = cache_new((struct cache_shape){1, 4, CACHE_RANDOM}, &ticks, false);
    unsigned taken[4] = {0};
    for (uint64_t line = 0; line < 4000; line++) {
        cache_access(cache, line, &hit);
        taken[(cache_lookup(cache, line) - cache->slots) & 3]++;
    }
    for (int way = 0; way < 4; way++)
        assert_in_range(taken[way], 900, 1100);
    cache_free(cache);
}

static void test_qbs_spares_a_line_that_a_nearer_cache_holds(void **state)
{
    const enum cache_policy policies[] = {CACHE_LRU_QBS, CACHE_SRRIP_QBS};
    for (int i = 0; i < 4; i++) {
        unsigned held = 1 + i / 2;
        struct cache *cache = cache_new((struct cache_shape){1, 4, policies[i % 2], 2, 2}, &ticks, false);
        for (uint64_t line = 0; line < 4; line++) {
            cache_access(cache, line, &hit);
            cache->slots[line].holders = line < held;
        }
        assert_ptr_equal(cache_victim(cache, 9), &cache->slots[1]); /* the second attempt is the last, held or not */
        cache_free(cache);
    }
}

static void test_mod_hash(void **state)
{
    struct cache *cache = cache_new((struct cache_shape){3, 1}, &ticks, false);
    for (uint64_t line = 0; line < 4; line++)
        cache_access(cache, line, &hit);
    assert_null(cache_lookup(cache, 0));
    assert_ptr_equal(cache_lookup(cache, 3), &cache->slots[0]);
    assert_ptr_equal(cache_lookup(cache, 2), &cache->slots[2]);
    cache_free(cache);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_lru),
        cmocka_unit_test(test_mru),
        cmocka_unit_test(test_round_robin_ignores_hits),
        cmocka_unit_test(test_plru),
        cmocka_unit_test(test_nru),
        cmocka_unit_test(test_nmru),
        cmocka_unit_test(test_srrip_outlasts_a_scan),
        cmocka_unit_test(test_random_takes_every_way_alike),
        cmocka_unit_test(test_qbs_spares_a_line_that_a_nearer_cache_holds),
        cmocka_unit_test(test_mod_hash),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
