#include "support/testing.h"

#include "figure/favourites.h"

static const char BOOKMARKS[] = "START = \"TRUE\"\n"
                                "ReasonForFile = \"favorites\"\n"
                                "title = \"IPC, and \"banks\"\"\n"
                                "description = \"a = b\"\n"
                                "dataChosenX = \"globalCycle\"\n"
                                "dataChosenY = \"globalInsn\"\n"
                                "graphChosen = \"Line\"\n"
                                "dydx = \"1\"\n"
                                "dataChosenX = \"globalInsn\"\n"
                                "dataChosenY = \"dramglobal_acc_r\"\n"
                                "graphChosen = \"Parallel Intensity Plot (Sum)\"\n"
                                "dydx = \"0\"\n";

static const char EXPECTED[] =
    "[{'title': 'IPC, and \\\"banks\\\"', 'description': 'a = b', 'imported': true, 'figure': {'subplots': ["
    "{'against': null, 'metric': 'globalInsn', 'type': 'line', 'derivative': 1},"
    "{'against': 'globalInsn', 'metric': 'dramglobal_acc_r', 'type': 'heatmap', 'units': 'group', 'derivative': 0}]}}]";

static struct error err;

static void assert_reads_as_expected(const char *text)
{
    g_autofree char *quoted = g_strdelimit(g_strdup(EXPECTED), "'", '"');
    json_auto_t *expected = json_loads(quoted, 0, NULL);
    json_auto_t *list = json_array();
    assert_true(bookmarks_parse(text, "bookmarks.txt", list, &err));
    assert_true(json_equal(list, expected));
}

static void test_bookmarks_become_figures_however_the_file_was_saved(void **state)
{
    assert_reads_as_expected(BOOKMARKS);
    g_autoptr(GString) text = g_string_new(BOOKMARKS);
    g_string_replace(text, "\n", " \r\n\r\n", 0);
    g_string_replace(text, "graphChosen = \"Line\"", "GRAPHCHOSEN=line", 0);
    g_string_prepend(text, "\xef\xbb\xbf");
    assert_reads_as_expected(text->str);
}

static void test_an_unknown_plot_is_named_with_its_line(void **state)
{
    json_auto_t *list = json_array();
    assert_false(bookmarks_parse("START = \"TRUE\"\ngraphChosen = \"Pie\"\n", "bookmarks.txt", list, &err));
    assert_string_equal(err.text, "bookmarks.txt:2: \"Pie\" is not one of AerialVision's plots");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_bookmarks_become_figures_however_the_file_was_saved),
        cmocka_unit_test(test_an_unknown_plot_is_named_with_its_line),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
